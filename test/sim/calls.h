/* MPI's point-to-point calls, made as src/ompi/pml makes them. Each is recorded as an operation,
 * and model.h judges them all when the schedule ends. */
#ifndef FERRY_TEST_SIM_CALLS_H
#define FERRY_TEST_SIM_CALLS_H

#include "pt2pt/message.h"
#include "sim.h"

#define SIM_MAX_SIZE 40000

typedef struct sim_comm {
    int size;
    int members[SIM_MAX_RANKS]; /* indexes of sim.ranks */
    ferry_comm_id_t id;         /* an extended one's context is each member's choice */

    /* By index */
    ferry_comm_t *attached[SIM_MAX_RANKS];
    unsigned requests[SIM_MAX_RANKS];
} sim_comm_t;

enum {
    SIM_BLOCKING = 1 << 0, /* it starts as a blocking call does; sim_wait is the other half */
    SIM_SYNCHRONOUS = 1 << 1,
    SIM_BUFFERED = 1 << 2,
    SIM_PERSISTENT = 1 << 3,
    SIM_GAPS = 1 << 4,    /* the buffer is not contiguous */
    SIM_UNWANTED = 1 << 5 /* a send that the program never receives */
};

typedef enum sim_op_kind {
    SIM_SEND,
    SIM_RECEIVE,
    SIM_PROBE /* that found a message, and left it */
} sim_op_kind_t;

typedef struct sim_op {
    sim_op_kind_t kind;
    unsigned id;
    unsigned flags;
    sim_rank_t *rank;
    sim_comm_t *comm;
    ferry_pattern_t pattern; /* the destination or source, and the tag */
    size_t size;
    struct sim_request *request; /* NULL once complete */
    ferry_message_t *message;    /* from a matched probe until its receive */
    bool is_freed;

    /* By the model's clock, or 0 */
    uint64_t started_at;
    uint64_t cancel_called_at;
    uint64_t completed_at;
    ferry_status_t status;

    /* model.c */
    struct sim_op *next;
    struct sim_op *match;
    char *memory; /* `size` bytes in blocks, among guard bytes */
    size_t block;
    size_t stride;
    char *received;
} sim_op_t;

typedef struct sim_request {
    ferry_request_t super;
    sim_op_t *op;
    ferry_deferred_t deferred;
    ferry_convertor_t convertor;
} sim_request_t;

void sim_request_construct(void *object);

/* Of all ranks, with the id 0. */
sim_comm_t *sim_comm_world(void);
/* -1 if it is no member. */
int sim_comm_rank(const sim_comm_t *comm, const sim_rank_t *rank);
void sim_comm_attach(sim_rank_t *rank, sim_comm_t *comm);
/* Waits for the rank's requests on it. */
void sim_comm_free(sim_rank_t *rank, sim_comm_t *comm);
/* What MPI_Finalize does with those that are left. */
void sim_comms_finalize(sim_rank_t *rank);

/* With SIM_GAPS, the size may be rounded down. */
sim_op_t *sim_send(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t to, size_t size,
                   unsigned flags);
sim_op_t *sim_receive(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from, size_t size,
                      unsigned flags);
/* Neither polls, and both return NULL if there is no message. The second returns a receive, which
 * sim_mreceive starts. Both set its status. */
sim_op_t *sim_probe(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from);
sim_op_t *sim_mprobe(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from);
void sim_mreceive(sim_op_t *op, size_t size, unsigned flags);
/* These do nothing to an operation that is complete. */
void sim_cancel_op(sim_op_t *op);
void sim_free_op(sim_op_t *op);
void sim_wait(sim_op_t *op);
/* The same outside MPI. */
void sim_leave_to_helper(sim_op_t *op);
/* To diag it looks like sim_wait, but something else ends it. */
void sim_wait_for_op_until(sim_op_t *op, bool (*is_done)(const void *argument),
                           const void *argument);

#endif
