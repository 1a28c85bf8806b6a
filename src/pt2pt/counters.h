/* What this process has sent and holds. Users see these through MPI_T and pml_ferry_summary. */
#ifndef FERRY_PT2PT_COUNTERS_H
#define FERRY_PT2PT_COUNTERS_H

#include "transport/transport.h"

typedef enum ferry_protocol {
    FERRY_EAGER,
    FERRY_RENDEZVOUS,
    FERRY_PROTOCOLS
} ferry_protocol_t;

/* Class n holds the sizes of n bits: 0 B, 1 B, 2-3 B, 4-7 B, and so on. */
#define FERRY_SIZE_CLASSES 64

typedef struct ferry_traffic {
    uint64_t messages;
    uint64_t bytes;
} ferry_traffic_t;

/* Each peer has its own. */
typedef struct ferry_sent {
    ferry_traffic_t by[FERRY_PROTOCOLS][FERRY_EP_KINDS];
} ferry_sent_t;

typedef struct ferry_gauge {
    uint64_t depth;
    uint64_t peak;
} ferry_gauge_t;

typedef struct ferry_counters {
    ferry_gauge_t posted;
    ferry_gauge_t unexpected;
    uint64_t sent_by_size[FERRY_SIZE_CLASSES];
    uint64_t shared_copy_bytes;
    uint64_t credit_stalls;
} ferry_counters_t;

static inline void ferry_count_send(ferry_counters_t *counters, ferry_sent_t *sent,
                                    ferry_protocol_t protocol, ferry_ep_kind_t kind, size_t size)
{
    sent->by[protocol][kind].messages++;
    sent->by[protocol][kind].bytes += size;
    counters->sent_by_size[63 - __builtin_clzll((uint64_t)size << 1 | 1)]++;
}

static inline void ferry_gauge_raise(ferry_gauge_t *gauge)
{
    if (FERRY_UNLIKELY(++gauge->depth > gauge->peak)) {
        gauge->peak = gauge->depth;
    }
}

#endif
