/* Made-up machines, and questions to ask of a verdict. */
#ifndef FERRY_TEST_SELECT_SUPPORT_H
#define FERRY_TEST_SELECT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "select/inventory.h"

#define ON_NODE "self/memory0 posix/memory sysv/memory cma/memory "
#define PLAIN_NODE ON_NODE "tcp/lo tcp/eth0 "
#define CONNECTX_NODE                                                                              \
    PLAIN_NODE "rc_verbs/mlx5_0:1 rc_mlx5/mlx5_0:1 dc_mlx5/mlx5_0:1 ud_verbs/mlx5_0:1 "            \
               "ud_mlx5/mlx5_0:1 "

/* The machine and settings of the case that is running, and its latest verdict. */
extern ferry_inventory_t *machine;
extern ferry_settings_t settings;
extern ferry_verdict_t *verdict;

/* Each starts afresh, with default settings and UCX 1.13. */
void make_machine(const char *resources);
void parse_machine(const char *listing);
/* To be freed. */
char *read_sample(const char *name);
int forget_machine(void **state);

ferry_device_t *add_card(const char *name, ferry_port_state_t state);
void set_tls(const char *value);
void set_net_devices(const char *value);

void judge(void);
const ferry_decision_t *decision_on(const char *resource);
/* The allowed resources, or the notices' codes, in order, with spaces between. */
const char *allowed(void);
const char *codes(void);
const ferry_notice_t *notice(const char *code);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

#define assert_verdict(expected_outcome, expected_priority, expected_codes)                        \
    do {                                                                                           \
        judge();                                                                                   \
        assert_string_equal(codes(), expected_codes);                                              \
        assert_int_equal(verdict->outcome, expected_outcome);                                      \
        assert_int_equal(verdict->priority, expected_priority);                                    \
    } while (0)

#endif
