/* How long one rank is in MPI, where, and for whom it waits. None of it runs unless a summary was
 * asked for: src/ompi then puts entries in front of the modules' own (ompi/common/metered.h).
 *
 * Reading the clock twice would cost a fast call a tenth of its time. So there are three ways:
 *
 *   a long wait            is timed by its polls of the host's progress loop
 *   a rare or large call   is timed from its start to its end
 *   a frequent call        is timed at random, and stands for those since the one before
 *
 * A meter counts the calls of one kind down to the next that is timed. After every few milliseconds
 * in MPI, that time goes to the present call site and to the ranks that it waits for. */
#ifndef FERRY_SUMMARY_PROFILE_H
#define FERRY_SUMMARY_PROFILE_H

#include "diag/diag.h"
#include "summary/record.h"

typedef enum ferry_meter_kind {
    FERRY_METER_PUT, /* these three as in ferry_one_sided_names */
    FERRY_METER_GET,
    FERRY_METER_ACCUMULATE,
    FERRY_METER_FLUSH,
    FERRY_METER_EPOCH,
    FERRY_METER_FENCE,
    FERRY_METER_SEND,
    FERRY_METER_ISEND,
    FERRY_METER_RECV,
    FERRY_METER_IRECV,
    FERRY_METER_PROBE,
    FERRY_METER_WAIT,
    FERRY_METER_WAIT_MANY,
    FERRY_METER_TEST,
    FERRY_METERS
} ferry_meter_kind_t;

typedef struct ferry_meter {
    int32_t calls;  /* at which its countdown started */
    int32_t period; /* the mean of those */
    uint64_t timed;
    int64_t timed_ns;
    ferry_name_t target; /* of the last one-sided operation that it picked */
    size_t size;
} ferry_meter_t;

typedef struct ferry_profile {
    _Atomic int32_t countdowns[FERRY_METERS];
    _Atomic int32_t poll_countdown;
    ferry_worker_t *worker; /* NULL while it is off */
    ferry_meter_t meters[FERRY_METERS];
    unsigned seed;

    /* In nanoseconds */
    int64_t clock_cost;
    int64_t start;
    int64_t end;
    int64_t preempted_at_start;
    int64_t preempted;
    int64_t in_mpi;
    int64_t polling;    /* the part of it that polls have timed */
    int64_t estimated;  /* the part that stands for calls which were not timed */
    int64_t call_start; /* of the one call that is being timed; 0 if there is none */
    int64_t polled_at;
    int64_t charged; /* in_mpi, when time last went to a call site */
    int64_t next_charge;
    int64_t charge_cost;
    int64_t usage_at; /* when the next two were read */
    int64_t used;     /* the polling thread's time on a core */
    long sleeps;

    uint64_t calls_at_poll;
    uint64_t listed_at_poll; /* tells the oldest wait of that moment from others */
    bool is_only_call;       /* that being timed stands for no other */
    ferry_traffic_t one_sided[FERRY_ONE_SIDED_KINDS];
    struct ferry_profile_tables *tables;
} ferry_profile_t;

/* A call that is being timed. */
typedef struct ferry_timing {
    ferry_meter_kind_t kind;
    int32_t calls; /* for which it stands */
    bool is_large;
    bool is_timed; /* unless it lies inside another, or another thread's is */
    int64_t polling;
} ferry_timing_t;

/* False if the call is to be timed. Threads may lose each other's counts, which is cheaper than
 * keeping them. */
static FERRY_ALWAYS_INLINE bool ferry_count_down(_Atomic int32_t *countdown)
{
    int32_t left = atomic_load_explicit(countdown, memory_order_relaxed) - 1;
    atomic_store_explicit(countdown, left, memory_order_relaxed);
    return FERRY_LIKELY(left >= 0);
}

/* After ferry_diag_open. Closing one that is off does nothing. */
FERRY_INTERNAL void ferry_profile_open(ferry_profile_t *profile, ferry_worker_t *worker);
FERRY_INTERNAL void ferry_profile_close(ferry_profile_t *profile);

/* These take the worker's lock. The first forgets the time before it; the second may be repeated.
 */
FERRY_INTERNAL void ferry_profile_start(ferry_profile_t *profile);
FERRY_INTERNAL void ferry_profile_stop(ferry_profile_t *profile);
/* Around a call whose countdown has run out, or which `is_large` and was not counted. */
FERRY_INTERNAL ferry_timing_t ferry_profile_enter(ferry_profile_t *profile, ferry_meter_kind_t kind,
                                                  bool is_large);
FERRY_INTERNAL void ferry_profile_leave(ferry_profile_t *profile, const ferry_timing_t *timing);
/* After such a call that was a one-sided operation, and has succeeded. */
FERRY_INTERNAL void ferry_profile_count(ferry_profile_t *profile, const ferry_timing_t *timing,
                                        ferry_name_t target, size_t size);
/* From the host's progress loop, when poll_countdown has run out. */
FERRY_INTERNAL void ferry_profile_poll(ferry_profile_t *profile);

/* Once, after the last stop and while the endpoints are open. To be freed. */
FERRY_INTERNAL ferry_rank_record_t *ferry_profile_record(ferry_profile_t *profile);

#endif
