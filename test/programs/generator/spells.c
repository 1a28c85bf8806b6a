/* Steps in which a rank stays outside MPI: for a while, or until another rank creates a file. */
#include "programs/generator/generator.h"

enum {
    /* ob1 completes a blocking send of up to this size without the receiver. */
    INLINE_BYTES = 200,
    /* Smaller messages go through a queue of 4 KiB in ob1, and wait at the sender if it is full. */
    FAST_BOX_MESSAGE_BYTES = 1024,
    FAST_BOX_BYTES = 2500,
    FAST_BOX_HEADER_BYTES = 32,
    LONGEST_BURST = 26,
    LONGEST_BURST_OF_FRAGMENTS = 12
};

void add_compute(struct generator *generator, int comm, int rank, int microseconds)
{
    add(generator, rank,
        (struct action){.call = COMPUTE, .comm = comm, .microseconds = microseconds});
}

void add_compute_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    int rank = draw_below(generator, generator->comms[comm].size);
    add_compute(generator, comm, rank, 50 << draw_below(generator, 7));
}

static void add_file(struct generator *generator, int comm, int creator, int absent)
{
    struct action action = {.call = CREATE_FILE, .comm = comm, .file = generator->files++};
    add(generator, creator, action);
    action.call = AWAIT_FILE;
    add(generator, absent, action);
}

static struct action draw_burst(struct generator *generator, int comm, int from, int to,
                                size_t most)
{
    struct action burst = new_message(generator, comm, from, to, draw_bytes(generator, most));
    int longest = burst.bytes > FAST_BOX_MESSAGE_BYTES
                      ? LONGEST_BURST_OF_FRAGMENTS
                      : FAST_BOX_BYTES / (burst.bytes + FAST_BOX_HEADER_BYTES);
    longest = longest < LONGEST_BURST ? longest : LONGEST_BURST;
    burst.repeats = longest - draw_below(generator, longest / 2 + 1);
    return burst;
}

static void add_absent_sender(struct generator *generator, int comm, int absent, int other)
{
    static const enum call sends[] = {SEND, BSEND, ISEND, ISEND, IBSEND, SEND_INIT};
    enum call send = sends[draw_below(generator, sizeof(sends) / sizeof(sends[0]))];
    struct action burst = draw_burst(generator, comm, absent, other, EAGER_BYTES);
    if (generator->program->reliance >= ON_CROSS_MEMORY_ATTACH && one_in(generator, 4)) {
        send = ISEND;
        burst.bytes = (8 * KIB) << draw_below(generator, 8);
        burst.repeats = 1;
    }
    add_token(generator, SSEND, comm, absent, other);
    add_send(generator, send, burst);
    add_receive(generator, draw_call(generator, RECV, IMPROBE), burst);
    add_file(generator, comm, other, absent);
}

static void add_absent_receiver(struct generator *generator, int comm, int absent, int other)
{
    bool eager = generator->program->reliance >= ON_EAGER_SENDS && one_in(generator, 2);
    struct action burst =
        draw_burst(generator, comm, other, absent, eager ? INLINE_BYTES : 256 * KIB);
    add_token(generator, SSEND, comm, other, absent);
    add_token(generator, SSEND, comm, absent, other);
    add_send(generator, eager ? SEND : BSEND, burst);
    add_file(generator, comm, other, absent);
    add_receive(generator, draw_call(generator, IRECV, IMPROBE), burst);
}

static void add_absent_target(struct generator *generator, int window, int absent, int other)
{
    int comm = generator->windows[window].comm;
    int lock_type = one_in(generator, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
    add_token(generator, SSEND, comm, absent, other);
    add_lock_epoch(generator, window, other, absent, lock_type, RPUT, GET);
    add_file(generator, comm, other, absent);
}

static bool may_be_absent(const struct generator *generator, int window)
{
    bool mapped = generator->windows[window].flavor >= WIN_ALLOCATE;
    return generator->program->reliance >= (mapped ? ON_SHARED_MEMORY : ON_CROSS_MEMORY_ATTACH);
}

/*
 * A rank that waits for a file makes no progress, so its partner must need nothing else from it.
 * All earlier traffic is therefore completed, and later traffic held back. A synchronous token
 * proves that the partner has come this far.
 */
void add_file_step(struct generator *generator)
{
    int window = one_in(generator, 2) ? draw_window(generator) : -1;
    int comm = window < 0 ? draw_comm(generator) : generator->windows[window].comm;
    int size = generator->comms[comm].size;
    int ranks[MAX_RANKS] = {0};
    draw_permutation(generator, ranks, size);

    add_completion(generator, 0);
    add_barrier(generator, 0);
    for (int i = 0; i + 1 < size; i += 2) {
        if (window >= 0 && may_be_absent(generator, window)) {
            add_absent_target(generator, window, ranks[i], ranks[i + 1]);
        } else if (generator->program->reliance >= ON_EAGER_SENDS && !one_in(generator, 3)) {
            add_absent_sender(generator, comm, ranks[i], ranks[i + 1]);
        } else {
            add_absent_receiver(generator, comm, ranks[i], ranks[i + 1]);
        }
    }
    add_barrier(generator, 0);
}
