/* What the parts of the interpreter share. Each function named run_... carries out one action. */
#ifndef FERRY_TEST_INTERPRETER_H
#define FERRY_TEST_INTERPRETER_H

#include "programs/program.h"

/* A call whose buffer is still MPI's. */
struct transfer {
    const struct action *action;
    uint64_t seed;
    char *buffer;
    size_t buffer_bytes;
};

struct transfer_list {
    struct transfer *transfers;
    MPI_Request *requests;
    int count;
    int capacity;
};

struct rma_window {
    MPI_Win win;
    MPI_Comm comm;
    enum call flavor;
    void *base;
    size_t bytes;
    MPI_Aint displacements[MAX_RANKS];
    struct transfer_list accesses; /* since the last synchronisation */
};

struct process {
    const struct program *program;
    MPI_Datatype strided_word;
    MPI_Comm comms[MAX_COMMS];
    struct rma_window windows[MAX_WINDOWS];
    uint64_t *digests; /* by step; no two threads share a step */
};

/* transfers.c */

/* The buffer is zeroed. */
struct transfer new_transfer(const struct action *action, uint64_t seed, size_t buffer_bytes);
/* Returns the place for the transfer's request. */
MPI_Request *keep_transfer(struct transfer_list *list, struct transfer transfer);
void free_transfer_list(struct transfer_list *list);
/* Adds to the step's digest, in which order does not count. */
void record(struct process *process, const struct action *action, uint64_t label, const void *data,
            size_t bytes);

/* messages.c */

void run_send(struct process *process, struct transfer_list *pending, const struct action *action);
void run_receive(struct process *process, struct transfer_list *pending,
                 const struct action *action);
void finish_receive(struct process *process, struct transfer transfer, const MPI_Status *status);

/* completion.c */

void run_completion(struct process *process, struct transfer_list *pending,
                    const struct action *action);

/* communicators.c */

void run_collective(struct process *process, struct transfer_list *pending,
                    const struct action *action);
void finish_collective(struct process *process, struct transfer transfer);
void run_comm_call(struct process *process, const struct action *action);

/* windows.c */

void run_window_creation(struct process *process, const struct action *action);
void run_window_free(struct process *process, const struct action *action);
void run_synchronization(struct process *process, const struct action *action);
void run_access(struct process *process, const struct action *action);

#endif
