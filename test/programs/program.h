/*
 * A whole MPI program, as data: a list of actions for each thread of each rank.
 *
 * The generator makes it in steps. Every thread has its part of the steps in the same order, and a
 * call that blocks needs only what others do in that step or before it, so no program deadlocks.
 * What a step receives does not depend on timing, or is recorded without regard to order.
 */
#ifndef FERRY_TEST_PROGRAM_H
#define FERRY_TEST_PROGRAM_H

#include "harness/harness.h"

#include <stdio.h>

enum {
    MIN_RANKS = 3,
    MAX_RANKS = 8,
    MAX_THREADS = 3,
    MAX_COMMS = 8, /* the first is MPI_COMM_WORLD */
    MAX_WINDOWS = 3,
    WORD = sizeof(uint64_t)
};

/* What a program may rely on. Each level adds to those before it, and ob1 on one node has all. */
enum reliance {
    ON_THE_STANDARD,
    ON_EAGER_SENDS,        /* they need no receive, and no further call by the sender */
    ON_SHARED_MEMORY,      /* allocated and shared windows need no call by the target */
    ON_CROSS_MEMORY_ATTACH /* nor do other windows; a large message needs none by its sender */
};

/* The generator draws from ranges of these, so their order matters. */
enum call {
    SEND,
    SSEND,
    BSEND,
    ISEND,
    ISSEND,
    IBSEND,
    SEND_INIT,
    RSEND,
    IRSEND,
    SENDRECV,
    IRECV,
    RECV_INIT,
    RECV,
    PROBE, /* each kind of probe goes on to receive the message */
    IPROBE,
    MPROBE,
    IMPROBE,

    WAITALL, /* these complete all requests of the thread */
    WAITANY,
    WAITSOME,
    TESTALL,
    TEST,

    BARRIER,
    ALLREDUCE,
    ALLTOALL,
    IBARRIER,
    IBCAST,
    IREDUCE,
    IALLREDUCE,
    ISCAN,
    IALLGATHER,
    IALLTOALL,

    COMM_DUP,
    COMM_IDUP,
    COMM_SPLIT,
    COMM_FREE,

    WIN_CREATE,
    WIN_CREATE_DYNAMIC,
    WIN_ALLOCATE,
    WIN_ALLOCATE_SHARED,
    WIN_FREE,

    WIN_FENCE,
    WIN_POST,
    WIN_START,
    WIN_COMPLETE,
    WIN_WAIT,
    WIN_TEST,
    WIN_LOCK,
    WIN_UNLOCK,
    WIN_LOCK_ALL,
    WIN_UNLOCK_ALL,
    WIN_FLUSH,
    WIN_FLUSH_ALL,
    WIN_SYNC, /* and records the rank's own window memory */

    RPUT,
    RGET,
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    FETCH_AND_OP,
    COMPARE_AND_SWAP,

    COMPUTE,
    CREATE_FILE,
    AWAIT_FILE,
    START_THREAD,
    JOIN_THREAD,
    END_THREAD,
    CALLS
};

enum operation {
    SUM,
    BXOR,
    REPLACE,
    OPERATIONS
};

/* Ranks are those of the action's communicator or window. */
struct action {
    enum call call;
    int step;
    int comm;
    int window;
    int to;   /* destination, target or root */
    int from; /* may be MPI_ANY_SOURCE */
    int tag;  /* may be MPI_ANY_TAG */
    int repeats;
    size_t bytes;
    size_t offset;
    bool strided;   /* a gap follows each word; in one-sided calls, at the target */
    bool contended; /* other origins update the same words, so what is fetched is not determined */
    uint64_t seed;  /* of the data */
    union {
        int new_comm;
        int assertion;
        int lock_type;
        unsigned group; /* a bit for each rank */
        enum operation operation;
        int microseconds;
        int file;
        int thread;
    };
    int key; /* of a split; MPI_UNDEFINED leaves the rank out */
};

struct action_list {
    struct action *actions;
    int count;
    int capacity;
};

struct program {
    uint64_t seed;
    int ranks;
    enum reliance reliance;
    bool threaded;

    int steps;
    size_t buffered_bytes[MAX_RANKS];
    struct action_list lists[MAX_RANKS][MAX_THREADS];
};

/* Fills in the rest from the first four fields, which alone decide it. */
void generate_program(struct program *program);
void free_program(struct program *program);

void print_action(FILE *stream, const struct action *action);
void print_program(FILE *stream, const struct program *program);

/* Runs this rank's part, and prints a digest of what each step has received. */
void run_program(const struct program *program, FILE *results);

/* Prints the action that each thread is in. Any thread may call it. */
void print_positions(FILE *stream);

#endif
