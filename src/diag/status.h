/* Where the ranks of a job are: what ferry-status and stall reports show. Each rank has a small
 * record, and ranks that are in the same call at the same place share a large one. Neither holds a
 * pointer. Packed, as ranks send it and ferry-status reads it:
 *
 *  0            4            8
 *  | call_count | rank_count | call records | rank records | */
#ifndef FERRY_DIAG_STATUS_H
#define FERRY_DIAG_STATUS_H

#include <stddef.h>

#include "diag/call_site.h"

#define FERRY_STATUS_EDGES 12

/* Of two records of one rank, the one that comes first here knows more. */
typedef enum ferry_rank_state {
    /* By its own word */
    FERRY_STATUS_WAITING,
    FERRY_STATUS_POLLING,
    FERRY_STATUS_FINALIZING,
    FERRY_STATUS_COMPUTING,
    /* It does not answer */
    FERRY_STATUS_STOPPED,
    FERRY_STATUS_BUSY, /* its process is there, and not stopped */
    FERRY_STATUS_NETWORK_DEAD,
    FERRY_STATUS_CLOSED,
    FERRY_STATUS_SILENT,
    FERRY_STATUS_NOT_ASKED,
    FERRY_STATUS_STATES
} ferry_rank_state_t;

typedef struct ferry_call_status {
    ferry_call_site_t site; /* while it computes, only the name of its last call */
    char comm[80];          /* "" unless the call is a collective */
    uint8_t state;
    uint8_t awaits_all; /* it needs every rank of the job, or would take a message from any */
    uint8_t may_go_on;  /* it pauses between its polls, or its main thread is in no wait */

    /* The details are those of one of its ranks. */
    uint32_t example;
    char text[1200]; /* lines, each after a newline */
    char hint[480];  /* the same, and a red herring unless that rank is stuck */
} ferry_call_status_t;

typedef struct ferry_rank_status {
    uint32_t rank;
    uint32_t call; /* an index */
    int32_t pid;   /* 0 if unknown */
    uint32_t seconds;
    uint8_t state;
    uint8_t is_deadlocked;  /* a stall report has found so */
    uint8_t has_more_edges; /* it may be waiting for any other rank too */
    uint8_t edge_count;
    uint32_t waits_for[FERRY_STATUS_EDGES];
    char host[64];
} ferry_rank_status_t;

/* It starts as all zeros but the job's size. */
typedef struct ferry_job_status {
    uint32_t job_size;
    uint32_t call_count;
    uint32_t rank_count;
    ferry_call_status_t *calls;
    ferry_rank_status_t *ranks;
} ferry_job_status_t;

void ferry_status_free(ferry_job_status_t *status);
/* Sets the rank's `call` and `state`. */
void ferry_status_add(ferry_job_status_t *status, const ferry_call_status_t *call,
                      const ferry_rank_status_t *rank);
/* For a rank that does not answer. */
void ferry_status_add_silent(ferry_job_status_t *status, ferry_rank_state_t state, uint32_t rank,
                             int32_t pid, const char *host);
/* To be freed. It starts with `header_size` bytes for the caller, which `size` includes. */
void *ferry_status_pack(const ferry_job_status_t *status, size_t header_size, size_t *size);
/* False, having added nothing, if it is damaged. */
bool ferry_status_merge(ferry_job_status_t *status, const void *packed, size_t size);
/* Leaves exactly one record for each rank of the job, in order. */
void ferry_status_complete(ferry_job_status_t *status);

static inline bool ferry_status_waits(unsigned state)
{
    return state < FERRY_STATUS_COMPUTING;
}

#endif
