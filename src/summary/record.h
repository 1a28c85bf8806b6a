/* What each rank sends to rank 0 for the summary. It holds no pointer, so it is sent as it is, up
 * to its last call site. Its size does not grow with the job: in a large one, a cell of the matrix
 * stands for several ranks. */
#ifndef FERRY_SUMMARY_RECORD_H
#define FERRY_SUMMARY_RECORD_H

#include "diag/call_site.h"
#include "diag/counters.h"

#define FERRY_MATRIX_SIDE 128
#define FERRY_RECORD_AWAITED 3
#define FERRY_RECORD_TRANSPORTS 8
#define FERRY_RECORD_SITES 16
#define FERRY_ONE_SIDED_KINDS 3

static const char *const ferry_one_sided_names[FERRY_ONE_SIDED_KINDS] = {"put", "get",
                                                                         "accumulate"};

typedef struct ferry_cell {
    ferry_traffic_t sent;
    uint64_t one_sided_bytes;
    double wait_seconds;
} ferry_cell_t;

typedef struct ferry_awaited {
    uint32_t rank;
    double seconds;
} ferry_awaited_t;

typedef struct ferry_rank_times {
    double seconds; /* from MPI_Init to MPI_Finalize; 0 if the rank has not reported */
    double mpi_seconds;
    double estimated_seconds;                      /* of those */
    double preempted_seconds;                      /* inside MPI or not */
    ferry_awaited_t awaited[FERRY_RECORD_AWAITED]; /* the longest first; 0 seconds if unused */
    char host[72];
} ferry_rank_times_t;

typedef struct ferry_transport_use {
    ferry_label_t name; /* "" if unused */
    bool is_tcp;
    ferry_traffic_t sent;
} ferry_transport_use_t;

typedef struct ferry_site_time {
    double seconds;
    ferry_call_site_t site;
} ferry_site_time_t;

typedef struct ferry_rank_record {
    uint32_t rank;
    uint32_t site_count;
    ferry_rank_times_t times;
    ferry_counters_t counters;
    ferry_sent_t sent;
    ferry_traffic_t one_sided[FERRY_ONE_SIDED_KINDS];
    ferry_transport_use_t transports[FERRY_RECORD_TRANSPORTS];
    ferry_cell_t row[FERRY_MATRIX_SIDE];
    ferry_site_time_t sites[FERRY_RECORD_SITES];
} ferry_rank_record_t;

static inline size_t ferry_record_size(const ferry_rank_record_t *record)
{
    return offsetof(ferry_rank_record_t, sites) + record->site_count * sizeof(record->sites[0]);
}

static inline uint32_t ferry_ranks_per_cell(uint32_t job_size)
{
    return (job_size + FERRY_MATRIX_SIDE - 1) / FERRY_MATRIX_SIDE;
}

/* Adds to the entry of that name among `count`, or to the first unused one. */
void ferry_transport_use_add(ferry_transport_use_t *uses, size_t count,
                             const ferry_transport_use_t *use);

/* For qsort, on structures that start with a time: the longest first. */
static inline int ferry_longest_first(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

#endif
