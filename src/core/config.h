/* The settings of a worker. Each is the MCA parameter pml_ferry_NAME, which docs/parameters.md
 * describes. */
#ifndef FERRY_CORE_CONFIG_H
#define FERRY_CORE_CONFIG_H

#include <stdbool.h>
#include <stddef.h>

enum {
    FERRY_PROGRESS_OFF,
    FERRY_PROGRESS_ON,
    FERRY_PROGRESS_AUTO
};

typedef struct ferry_config {
    int progress;
    bool ring;
    bool shared_copy;
    bool coalesce;
    bool coalesce_is_set; /* by the user, so it applies off TCP and with no helper thread too */
    unsigned ring_after;
    unsigned ring_far_ns;
    size_t ring_size;
    size_t ring_budget;
    size_t ring_fragment;
    size_t ring_eager_limit;
    size_t ring_far_eager_limit;
    size_t ucp_eager_limit;
    size_t ucp_blocking_eager_limit;
    size_t tcp_eager_limit;
    /* One of these three that the user has set outranks UCP's thresholds. */
    bool ucp_eager_limit_is_set;
    bool ucp_blocking_eager_limit_is_set;
    bool tcp_eager_limit_is_set;
    size_t tcp_fragment;
    size_t copy_chunk;
    size_t credit_allowance;
    size_t credit_budget;
} ferry_config_t;

#endif
