/*
 * Steps of point-to-point traffic. A step posts the receives for all of its messages, and has tags
 * of its own. So either wildcard alone still determines which messages a receive can match.
 */
#include "programs/generator/generator.h"

#define LARGEST_MESSAGE (3072 * KIB)
/* What one rank may get early in a flood: most of ferry's default credit budget. */
#define LARGEST_FLOOD (20480 * KIB)

struct action new_message(struct generator *generator, int comm, int from, int to, size_t bytes)
{
    return (struct action){.comm = comm,
                           .from = from,
                           .to = to,
                           .tag = generator->program->steps * TAGS_PER_STEP,
                           .bytes = bytes,
                           .seed = test_random(&generator->random)};
}

void add_send(struct generator *generator, enum call call, struct action message)
{
    message.call = call;
    add(generator, message.from, message);
}

void add_receive(struct generator *generator, enum call call, struct action message)
{
    message.call = call;
    add(generator, message.to, message);
}

void add_token(struct generator *generator, enum call send, int comm, int from, int to)
{
    struct action token = new_message(generator, comm, from, to, 0);
    token.tag += TAGS_PER_STEP - 1;
    add_send(generator, send, token);
    add_receive(generator, RECV, token);
}

static struct action draw_message(struct generator *generator, int comm, int from, int to)
{
    return new_message(generator, comm, from, to, draw_bytes(generator, LARGEST_MESSAGE));
}

static struct action draw_layout(struct generator *generator, struct action message)
{
    message.strided = message.bytes % WORD == 0 && one_in(generator, 2);
    return message;
}

static struct action draw_wildcard(struct generator *generator, struct action message)
{
    int choice = draw_below(generator, 4);
    if (choice == 0) {
        message.from = MPI_ANY_SOURCE;
    } else if (choice == 1) {
        message.tag = MPI_ANY_TAG;
    }
    return message;
}

static void add_any_receive(struct generator *generator, struct action message)
{
    message = draw_wildcard(generator, draw_layout(generator, message));
    add_receive(generator, draw_call(generator, IRECV, IMPROBE), message);
}

/* A few messages in any modes, perhaps from a rank to itself. */
void add_pair_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    int from = draw_below(generator, generator->comms[comm].size);
    int to = draw_below(generator, generator->comms[comm].size);
    for (int count = 1 + draw_below(generator, 5); count > 0; count--) {
        struct action message = draw_message(generator, comm, from, to);
        enum call send = draw_call(generator, from == to ? BSEND : SEND, SEND_INIT);
        add_send(generator, send, draw_layout(generator, message));
        add_any_receive(generator, message);
    }
}

void add_ready_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    int ranks[MAX_RANKS] = {0};
    draw_permutation(generator, ranks, generator->comms[comm].size);
    struct action message = draw_message(generator, comm, ranks[0], ranks[1]);
    add_receive(generator, IRECV, draw_wildcard(generator, message));
    add_token(generator, SEND, comm, message.to, message.from);
    add_send(generator, draw_call(generator, RSEND, IRSEND), message);
}

/* The last message is received first, so the others have to wait as unexpected ones. */
void add_reversed_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    int from = draw_below(generator, generator->comms[comm].size);
    int to = draw_below(generator, generator->comms[comm].size);
    struct action messages[TAGS_PER_STEP];
    int count = 2 + draw_below(generator, TAGS_PER_STEP - 1);
    for (int i = 0; i < count; i++) {
        messages[i] = draw_message(generator, comm, from, to);
        messages[i].tag += i;
        add_send(generator, draw_call(generator, BSEND, SEND_INIT), messages[i]);
    }
    for (int i = count - 1; i >= 0; i--) {
        add_receive(generator, draw_call(generator, IRECV, IMPROBE), messages[i]);
    }
}

/* Every rank sends to the one at some distance, as in a halo exchange. */
void add_shift_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    int size = generator->comms[comm].size;
    int distance = draw_below(generator, size);
    struct action message = draw_layout(generator, draw_message(generator, comm, 0, 0));
    for (int rank = 0; rank < size; rank++) {
        struct action out = message;
        struct action in = message;
        out.from = in.to = rank;
        out.to = (rank + distance) % size;
        in.from = (rank + size - distance) % size;
        int order = draw_below(generator, 3);
        if (order == 0) {
            in.call = SENDRECV;
            in.to = out.to;
            add(generator, rank, in);
        } else if (order == 1) {
            add_receive(generator, IRECV, draw_wildcard(generator, in));
            add_send(generator, draw_call(generator, SEND, SEND_INIT), out);
        } else {
            add_send(generator, draw_call(generator, BSEND, SEND_INIT), out);
            add_any_receive(generator, in);
        }
    }
    if (one_in(generator, 2)) {
        add_completion(generator, comm);
    }
}

/* One rank hears from all others in any order. On a communicator with no other use, any tag does.
 */
void add_fan_in_step(struct generator *generator)
{
    int parent = draw_comm(generator);
    int own =
        generator->thread == 0 && one_in(generator, 2) ? add_comm(generator, COMM_DUP, parent) : -1;
    int comm = own < 0 ? parent : own;
    int size = generator->comms[comm].size;
    struct action in = draw_message(generator, comm, MPI_ANY_SOURCE, draw_below(generator, size));
    for (int rank = 0; rank < size; rank++) {
        if (rank != in.to) {
            struct action out = in;
            out.from = rank;
            out.bytes = draw_bytes(generator, in.bytes);
            add_send(generator, draw_call(generator, SEND, SEND_INIT), out);
        }
    }
    in.tag = own < 0 ? in.tag : MPI_ANY_TAG;
    for (int i = 1; i < size; i++) {
        add_receive(generator, draw_call(generator, IRECV, IMPROBE), in);
    }
    if (own >= 0) {
        add_comm_free(generator, own);
    }
}

/* Every rank sends to every other with blocking calls, and only then receives. */
void add_flood_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    int size = generator->comms[comm].size;
    bool eager = generator->program->reliance >= ON_EAGER_SENDS;
    struct action message = new_message(generator, comm, 0, 0, draw_bytes(generator, EAGER_BYTES));
    message.repeats = 1 + draw_below(generator, 100);
    /* Only in one thread, and with a barrier after it, so that no two of them add up. */
    bool largest = eager && generator->thread == 0 && one_in(generator, 16);
    if (largest) {
        message.bytes = EAGER_BYTES;
        message.repeats = LARGEST_FLOOD / EAGER_BYTES / (size - 1);
    }
    for (int pair = 0; pair < size * size; pair++) {
        message.from = pair / size;
        message.to = pair % size;
        if (message.from != message.to) {
            add_send(generator, eager ? SEND : BSEND, message);
        }
    }
    for (int pair = 0; pair < size * size; pair++) {
        message.from = pair / size;
        message.to = pair % size;
        if (message.from != message.to) {
            add_receive(generator, RECV, message);
        }
    }
    if (largest) {
        add_barrier(generator, 0);
    }
}
