/* What the parts of the generator share. Each function named add_..._step adds one step. */
#ifndef FERRY_TEST_GENERATOR_H
#define FERRY_TEST_GENERATOR_H

#include "programs/program.h"

#define KIB ((size_t)1024)

enum {
    TAGS_PER_STEP = 8,
    /* ob1's eager limit in shared memory is 4 KiB, with its header. */
    EAGER_BYTES = 4000
};

struct comm {
    int size; /* 0 if the slot is free */
    int world_ranks[MAX_RANKS];
    int thread; /* the only one that uses it */
    int windows;
    bool has_had_collectives;
};

struct window {
    bool exists;
    enum call flavor;
    int comm;
    size_t part_bytes;
    int rotation;
};

struct generator {
    struct program *program;
    uint64_t random;
    int thread; /* the one that gets the actions */
    int files;
    struct comm comms[MAX_COMMS];
    struct window windows[MAX_WINDOWS];
};

/* draw.c */

int draw_below(struct generator *generator, int bound);
bool one_in(struct generator *generator, int chances);
enum call draw_call(struct generator *generator, enum call first, enum call last);
/* Small sizes are the most likely, and then those near a power of two, where protocols change. */
size_t draw_bytes(struct generator *generator, size_t most);
void draw_permutation(struct generator *generator, int *ranks, int size);
int draw_comm(struct generator *generator);

/* program.c */

/* For that rank of action.comm. */
void add(struct generator *generator, int rank, struct action action);
void add_to_all(struct generator *generator, struct action action);
void add_barrier(struct generator *generator, int comm);
void add_completion(struct generator *generator, int comm);

/* messages.c */

/* An action with the step's tag and data of its own, for the caller to give a call. */
struct action new_message(struct generator *generator, int comm, int from, int to, size_t bytes);
void add_send(struct generator *generator, enum call call, struct action message);
void add_receive(struct generator *generator, enum call call, struct action message);
/* An empty message, received at once. */
void add_token(struct generator *generator, enum call send, int comm, int from, int to);

void add_pair_step(struct generator *generator);
void add_ready_step(struct generator *generator);
void add_reversed_step(struct generator *generator);
void add_shift_step(struct generator *generator);
void add_fan_in_step(struct generator *generator);
void add_flood_step(struct generator *generator);

/* communicators.c */

/* Returns its slot, or -1 if none is free. */
int add_comm(struct generator *generator, enum call call, int parent);
void add_comm_free(struct generator *generator, int comm);
void add_comm_step(struct generator *generator);
void add_collective_step(struct generator *generator);

/* windows.c */

/* Makes a window if the slot that it draws has none. */
int draw_window(struct generator *generator);
void add_window_free(struct generator *generator, int window);
/* A lock, calls from first to last, and the unlock. */
void add_lock_epoch(struct generator *generator, int window, int origin, int target, int lock_type,
                    enum call first, enum call last);
void add_epoch_step(struct generator *generator);
void add_lock_queue_step(struct generator *generator);

/* spells.c */

void add_compute(struct generator *generator, int comm, int rank, int microseconds);
void add_compute_step(struct generator *generator);
void add_file_step(struct generator *generator);

#endif
