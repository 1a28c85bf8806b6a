/* UCX_TLS and the device lists, read as each release of UCX reads them. */
#ifndef FERRY_SELECT_UCX_LISTS_H
#define FERRY_SELECT_UCX_LISTS_H

#include <ferry/select.h>

#include "select/text.h"

enum {
    FERRY_MAX_DEVICE_WORDS = 64 /* UCX aborts on a longer list */
};

typedef enum ferry_list_error {
    FERRY_LIST_OK,
    FERRY_LIST_EMPTY,
    FERRY_LIST_ALL_NOT_ALONE,
    FERRY_LIST_TOO_LONG
} ferry_list_error_t;

typedef struct ferry_list {
    ferry_names_t words;
    bool everything; /* not set, or "all" */
    bool negated;
    ferry_list_error_t error; /* why UCX would refuse to start */
    unsigned ucx_version;
} ferry_list_t;

/* `value` may be NULL. */
ferry_list_t ferry_tls_parse(ferry_arena_t *arena, const char *value, unsigned ucx_version);
ferry_list_t ferry_devices_parse(ferry_arena_t *arena, const char *value, unsigned ucx_version);
bool ferry_devices_can_negate(unsigned ucx_version);

ferry_use_t ferry_tls_use(const ferry_list_t *list, const char *transport);
/* From UCX 1.22, "mlx5_0" stands for all its ports. */
bool ferry_device_word_names(const char *word, const char *device, unsigned ucx_version);
bool ferry_devices_include(const ferry_list_t *list, const char *device);

/* A value of UCX_TLS that opens what `list` does, less the `unwanted` transports. */
const char *ferry_tls_without(ferry_arena_t *arena, const ferry_list_t *list,
                              const ferry_names_t *unwanted);

#endif
