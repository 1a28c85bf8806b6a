/* A job of thousands of workers in one process, and what each of them costs.
 *
 * The simulation in the folder above tries many orders of events on a few ranks. This one runs one
 * order, on a network that never fails or fills, and a rank with nothing to do sleeps. */
#ifndef FERRY_TEST_SIM_SCALE_JOB_H
#define FERRY_TEST_SIM_SCALE_JOB_H

#include "core/clock.h"

#include "pt2pt/request.h"
#include "rma/window.h"

#include "diag/diag.h"

#define MAX_RANKS 8192
#define MIN_PER_NODE 128
#define MAPPED_FROM 32768 /* bytes, for malloc */
#define MS UINT64_C(1000000)
#define SECOND (1000 * MS)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

typedef enum count {
    HEAP,      /* bytes, at the end of a phase */
    PEAK_HEAP, /* and during it */
    POOLS,     /* bytes that it has mapped for itself */
    ENDPOINTS,
    RINGS,
    SEGMENTS, /* System V ids that it has taken so far */
    MAPPINGS,
    DESCRIPTORS,
    CONTROL, /* messages that it received in the phase, other than the program's sends */
    COUNTS
} count_t;

typedef struct rank {
    ferry_worker_t worker;
    ferry_pt2pt_t pt2pt;
    ferry_diag_t diag;
    ferry_rma_t rma;
    ferry_window_t window;
    ferry_comm_t *world;
    int index;
    ucs_list_link_t packets;
    void *addresses[2]; /* for other nodes, and for its own */
    size_t address_sizes[2];
    int64_t counts[COUNTS];
    uint32_t receives; /* the program's */
    uint32_t control_before;
} rank_t;

typedef struct job {
    int size;
    int per_node;
    rank_t *ranks;
    rank_t *current; /* NULL in the scheduler */
    const char *phase;
    unsigned logs;
} job_t;

typedef struct phase {
    const char *name;
    const char *key; /* that asks for it on the command line; NULL if it always runs */
    void (*run)(rank_t *rank);
    const char *report; /* the text of the one report that it must give, or NULL */
} phase_t;

extern job_t job;

/* main.c */

FERRY_PRINTF(1) _Noreturn void fail(const char *format, ...);

/* program.c */

#define PHASES 10
#define WINDOW_PHASE 3
#define FIRST_LONG_PHASE 5
#define DEADLOCK_PHASE 8
extern const phase_t phases[PHASES];

/* scheduler.c */

void run_ranks(void (*body)(rank_t *rank));
void wake(const rank_t *rank);
/* Polls, and sleeps if that found nothing to do. */
void turn(rank_t *rank);
/* Stays outside MPI. */
void compute(uint64_t ns);
/* A barrier that sends nothing. `then`, unless NULL, runs once all are in it and have come to rest.
 */
void meet(rank_t *rank, void (*then)(void));

/* network.c */

extern const ferry_transport_ops_t network;

/* host.c */

void open_rank(rank_t *rank);
void close_rank(rank_t *rank);
ferry_request_t *start_send(rank_t *rank, int to, size_t size);
ferry_request_t *start_receive(rank_t *rank, int from, size_t size);
/* MPI_Waitall. A send that is complete already is NULL. With `gives_up`, they are cancelled once
 * that returns true. */
void wait_all(rank_t *rank, ferry_request_t **requests, size_t count, bool (*gives_up)(void));

/* counts.c */

/* Memory of the simulation's own, which no rank is charged for. */
void *uncounted_alloc(size_t size);
void uncounted_free(void *memory);
void *uncounted_map(size_t size);
/* Brings counts[] up to date at the end of a phase, and starts the next. */
void update_counts(rank_t *rank);
void restart_counts(rank_t *rank);
int open_descriptors(void);

static inline int node_of(int index)
{
    return index / job.per_node;
}

#endif
