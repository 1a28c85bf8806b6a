/* The summary of a job, at rank 0: the ranks' records added up, and what stands out in them.
 *
 *   ferry_job_init, ferry_job_add for each rank, ferry_job_conclude
 *   ferry_job_text, or summary/file.h
 *   ferry_arena_free */
#ifndef FERRY_SUMMARY_JOB_H
#define FERRY_SUMMARY_JOB_H

#include "select/text.h"
#include "summary/record.h"

#define FERRY_JOB_TRANSPORTS 32
#define FERRY_JOB_FINDINGS 8

typedef struct ferry_job_rank {
    ferry_rank_times_t times;
    const char *host; /* printable */
    ferry_traffic_t sent;
    ferry_traffic_t one_sided;
    uint64_t unexpected_peak;
    bool is_straggler;
} ferry_job_rank_t;

typedef struct ferry_job_site {
    double seconds; /* of all ranks together */
    ferry_call_site_t site;
    ferry_awaited_t longest; /* the rank that spent most there */
    const char *call;        /* both printable, once concluded */
    const char *location;
} ferry_job_site_t;

typedef struct ferry_finding {
    const char *code;
    const char *text;
    const char *advice;
} ferry_finding_t;

typedef struct ferry_job {
    ferry_arena_t arena;
    const char *program; /* printable */
    uint32_t size;
    uint32_t reported;
    double seconds;      /* of the rank that took longest */
    double rank_seconds; /* these two are sums */
    double mpi_seconds;
    ferry_job_rank_t *ranks;
    ferry_cell_t (*matrix)[FERRY_MATRIX_SIDE];
    ferry_counters_t counters;
    ferry_sent_t sent;
    ferry_traffic_t one_sided[FERRY_ONE_SIDED_KINDS];
    ferry_transport_use_t transports[FERRY_JOB_TRANSPORTS];
    ferry_job_site_t *sites;
    size_t site_count;

    /* Once concluded */
    double median_compute_seconds;
    ferry_finding_t findings[FERRY_JOB_FINDINGS];
    size_t finding_count;
} ferry_job_t;

FERRY_INTERNAL void ferry_job_init(ferry_job_t *job, const char *program, uint32_t size);
FERRY_INTERNAL void ferry_job_add(ferry_job_t *job, const ferry_rank_record_t *record);
FERRY_INTERNAL void ferry_job_conclude(ferry_job_t *job);
/* text.c. Several lines, with no newline at the end. */
FERRY_INTERNAL const char *ferry_job_text(ferry_job_t *job);

/* findings.c */
void ferry_job_find(ferry_job_t *job);

static inline double ferry_compute_seconds(const ferry_job_rank_t *rank)
{
    return rank->times.seconds - rank->times.mpi_seconds;
}

#endif
