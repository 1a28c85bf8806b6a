/* Which receive gets which message: order, wildcards and tags. */
#include "mpi/p2p/groups.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static MPI_Request receive_of_kind(size_t kind, void *buffer, size_t bytes, int tag)
{
    return start_receive(NONBLOCKING, buffer, bytes, MPI_BYTE,
                         kind & 1 ? MPI_ANY_SOURCE : previous_rank(), kind & 2 ? MPI_ANY_TAG : tag,
                         WORLD);
}

/* Returns once everything that the previous rank sent before it has arrived. */
static void await_arrival(void)
{
    enum {
        TAG = 30000
    };
    MPI_Sendrecv(NULL, 0, MPI_BYTE, next_rank(), TAG, NULL, 0, MPI_BYTE, previous_rank(), TAG,
                 WORLD, MPI_STATUS_IGNORE);
}

/* Every sequence of four receives over the four wildcard kinds. */
static void receives_match_in_the_order_posted(void)
{
    static const int out[4] = {0, 1, 2, 3};
    for (size_t sequence = 0; sequence < 256; sequence++) {
        test_context("kinds %zu, in base 4", sequence);
        int in[4];
        MPI_Request receives[4];
        MPI_Request sends[4];
        for (int i = 0; i < 4; i++) {
            receives[i] = receive_of_kind(sequence >> 2 * i, &in[i], sizeof(int), 1);
        }
        MPI_Barrier(WORLD);
        for (int i = 0; i < 4; i++) {
            MPI_Isend(&out[i], 1, MPI_INT, next_rank(), 1, WORLD, &sends[i]);
        }
        MPI_Waitall(4, receives, MPI_STATUSES_IGNORE);
        MPI_Waitall(4, sends, MPI_STATUSES_IGNORE);
        CHECK_BYTES(in, out, sizeof(out));
    }
}

static void send_mixed_sizes(bool posted_first, uint64_t random)
{
    enum {
        MESSAGES = 40
    };
    const struct sizes *sizes = threshold_sizes();
    size_t bytes[MESSAGES];
    void *out[MESSAGES];
    void *in[MESSAGES];
    MPI_Request sends[MESSAGES];
    MPI_Request receives[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++) {
        bytes[i] = i % 2 ? i : sizes->bytes[test_random_below(&random, sizes->count)];
        out[i] = filled_buffer(bytes[i], message_seed(test_rank, i));
        in[i] = test_alloc(bytes[i]);
    }
    if (posted_first) {
        for (size_t i = 0; i < MESSAGES; i++) {
            receives[i] = receive_of_kind(test_random(&random), in[i], bytes[i], 2);
        }
        MPI_Barrier(WORLD);
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        sends[i] = start_send(i % 5 ? STANDARD : SYNCHRONOUS, NONBLOCKING, out[i], bytes[i],
                              MPI_BYTE, next_rank(), 2, WORLD);
    }
    if (!posted_first) {
        await_arrival();
        for (size_t i = 0; i < MESSAGES; i++) {
            receives[i] = receive_of_kind(test_random(&random), in[i], bytes[i], 2);
        }
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        test_context("message %zu, of %zu bytes", i, bytes[i]);
        MPI_Status status = finish(receives[i]);
        CHECK_STATUS(status, previous_rank(), 2, bytes[i]);
        CHECK_FILLED(in[i], bytes[i], message_seed(previous_rank(), i));
        finish(sends[i]);
        free(in[i]);
        free(out[i]);
    }
}

static void small_messages_do_not_overtake_large_ones(void)
{
    for (int i = 0; i < 4; i++) {
        send_mixed_sizes(i % 2, message_seed(0, i));
    }
}

static void deep_queues_match_in_any_order(void)
{
    int depth = test_scaled(3000);
    int *in = test_alloc(depth * sizeof(int));
    int *out = test_alloc(depth * sizeof(int));
    MPI_Request *all = test_alloc(2 * depth * sizeof(MPI_Request));
    for (int posted_first = 0; posted_first < 2; posted_first++) {
        for (int step = 0; step < 2; step++) {
            for (int i = 0; i < depth; i++) {
                if (step == posted_first) {
                    out[i] = 2 * i + posted_first;
                    MPI_Isend(&out[i], 1, MPI_INT, next_rank(), i, WORLD, &all[i]);
                } else {
                    int tag = depth - 1 - i;
                    all[depth + i] = receive_of_kind(i % 2, &in[tag], sizeof(int), tag);
                }
            }
            await_arrival();
            MPI_Barrier(WORLD);
        }
        MPI_Waitall(2 * depth, all, MPI_STATUSES_IGNORE);
        CHECK_BYTES(in, out, depth * sizeof(int));
    }
    free(all);
    free(out);
    free(in);
}

/* More messages than a 16-bit sequence number counts, from all ranks to one at once. */
static void a_flood_keeps_each_senders_order(void)
{
    int messages = test_scaled(test_size <= 2 ? 70000 : 10000);
    int *expected = test_alloc(test_size * sizeof(int));
    for (int i = 0; i < messages; i++) {
        MPI_Send(&i, 1, MPI_INT, 0, i % 7, WORLD);
        for (int k = 0; test_rank == 0 && k < test_size; k++) {
            int value;
            MPI_Status status;
            /* Rank 0 takes its own message first, so that its sends never pile up. */
            MPI_Recv(&value, 1, MPI_INT, k == 0 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            CHECK_EQ(value, expected[status.MPI_SOURCE]++);
            CHECK_EQ(status.MPI_TAG, value % 7);
        }
    }
    free(expected);
}

enum {
    BURST = 120,
    BURST_ROOM = 3000
};

/* Mostly tiny, and now and then too long to be held, or to pass as a header. */
static int burst_bytes(int nth)
{
    return nth % 41 == 40 ? BURST_ROOM : nth % 29 == 28 ? 257 : nth % 7 * 4;
}

/* Late sends of a burst are held and joined, and a short blocking receive has no request. */
static void a_long_burst_keeps_its_order(void)
{
    char *out = test_alloc((size_t)BURST * BURST_ROOM);
    char in[BURST_ROOM];
    MPI_Request sends[BURST];
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < BURST; i++) {
            char *message = out + (size_t)i * BURST_ROOM;
            test_fill(message, burst_bytes(i), message_seed(test_rank, round * BURST + i));
            MPI_Isend(message, burst_bytes(i), MPI_BYTE, next_rank(), i, WORLD, &sends[i]);
        }
        for (int i = 0; i < BURST; i++) {
            MPI_Status status;
            int bytes;
            MPI_Recv(in, i % 2 == 0 ? BURST_ROOM : burst_bytes(i), MPI_BYTE,
                     round % 2 == 0 ? previous_rank() : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                     &status);
            MPI_Get_count(&status, MPI_BYTE, &bytes);
            CHECK_EQ(status.MPI_SOURCE, previous_rank());
            CHECK_EQ(status.MPI_TAG, i);
            CHECK_EQ(bytes, burst_bytes(i));
            CHECK_FILLED(in, bytes, message_seed(previous_rank(), round * BURST + i));
        }
        MPI_Waitall(BURST, sends, MPI_STATUSES_IGNORE);
    }
    free(out);
}

/* The sender makes no MPI call but its sends until the last has arrived, which a file tells. */
static void sends_between_computations_are_not_held(void)
{
    enum {
        SENDS = 20
    };
    static const char arrived[] = "slow-sends-arrived";
    int numbers[SENDS];
    if (test_rank == 0) {
        unlink(arrived);
        /* Until the connection stands, UCX itself holds messages. */
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, SENDS, WORLD);
        MPI_Request sends[SENDS];
        for (int i = 0; i < SENDS; i++) {
            usleep(25000);
            numbers[i] = i;
            MPI_Isend(&numbers[i], 1, MPI_INT, 1, i, WORLD, &sends[i]);
        }
        for (int naps = 0; unlink(arrived) != 0; naps++) {
            CHECK_LE(naps, 6000);
            usleep(10000);
        }
        MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    } else if (test_rank == 1) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, SENDS, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < SENDS; i++) {
            MPI_Recv(&numbers[i], 1, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(numbers[i], i);
        }
        CHECK_EQ(close(creat(arrived, 0600)), 0);
    }
}

static void every_tag_up_to_int_max_comes_back_intact(void)
{
    static const int tags[] = {0,       32767,   32768,   65535,       65536,  8388607,
                               8388608, 1 << 24, 1 << 30, INT_MAX - 1, INT_MAX};
    int *bound;
    int found;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &found);
    CHECK(found);
    CHECK_EQ(*bound, INT_MAX);

    const struct sizes *sizes = protocol_sizes();
    void *out = test_alloc(large_size());
    void *in = test_alloc(large_size());
    for (size_t k = 0; k < sizes->count; k++) {
        size_t bytes = sizes->bytes[k];
        MPI_Request sends[COUNT_OF(tags)];
        for (size_t i = 0; i < COUNT_OF(tags); i++) {
            MPI_Isend(out, bytes, MPI_BYTE, next_rank(), tags[i], WORLD, &sends[i]);
        }
        /* From the last, so that a tag cut to fewer bits would match an earlier message. */
        for (size_t i = COUNT_OF(tags); i-- > 0;) {
            size_t kind = i == 0 ? 2 : i % 2;
            MPI_Status status = finish(receive_of_kind(kind, in, bytes, tags[i]));
            CHECK_STATUS(status, previous_rank(), tags[i], bytes);
        }
        MPI_Waitall(COUNT_OF(tags), sends, MPI_STATUSES_IGNORE);
    }
    free(in);
    free(out);
}

/* The host's collectives send on the same communicator, with negative tags. */
static void any_tag_does_not_match_collectives(void)
{
    for (int posted = 0; posted < 2; posted++) {
        int values[2] = {-1, -1};
        MPI_Request wild[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        for (int i = 0; posted && i < 2; i++) {
            wild[i] = receive_of_kind(2 + i, &values[i], sizeof(int), 0);
        }
        int sum = test_rank + 1;
        MPI_Request collectives[2];
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &collectives[0]);
        MPI_Ibarrier(WORLD, &collectives[1]);
        for (int done = 0; !done;) {
            int found;
            MPI_Message message;
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
            CHECK(!found);
            MPI_Improbe(previous_rank(), MPI_ANY_TAG, WORLD, &found, &message, MPI_STATUS_IGNORE);
            CHECK(!found);
            MPI_Testall(2, collectives, &done, MPI_STATUSES_IGNORE);
        }
        CHECK_EQ(sum, test_size * (test_size + 1) / 2);
        MPI_Barrier(WORLD);
        for (int i = 0; posted && i < 2; i++) {
            MPI_Send(&i, 1, MPI_INT, next_rank(), 5, WORLD);
            MPI_Status status = finish(wild[i]);
            CHECK_STATUS(status, previous_rank(), 5, sizeof(int));
            CHECK_EQ(values[i], i);
        }
    }
}

/* Here a collective's message is already waiting, ahead of the user's, when the receive comes. */
static void any_tag_passes_over_a_waiting_collective_message(void)
{
    int value = test_rank == 0 ? 77 : 0;
    MPI_Request broadcast = MPI_REQUEST_NULL;
    if (test_rank == 0) {
        MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &broadcast);
        make_progress();
        for (int peer = 0; peer < test_size; peer++) {
            MPI_Send(NULL, 0, MPI_BYTE, peer, 6, WORLD);
        }
    }
    MPI_Status status;
    MPI_Probe(0, 6, WORLD, &status);
    MPI_Recv(NULL, 0, MPI_BYTE, test_rank % 2 ? MPI_ANY_SOURCE : 0, MPI_ANY_TAG, WORLD, &status);
    CHECK_STATUS(status, 0, 6, 0);
    if (test_rank != 0) {
        MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &broadcast);
    }
    finish(broadcast);
    CHECK_EQ(value, 77);
}

/* Rank 0 sits in a blocking call that ends only after its part of the collective has run. */
static void blocking_calls_drive_nonblocking_collectives(void)
{
    for (int call = 0; call < 4; call++) {
        test_context("call %d", call);
        int sum = 1;
        int last = test_size - 1;
        MPI_Request collective;
        MPI_Message message;
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &collective);
        if (test_rank == last && last != 0) {
            MPI_Wait(&collective, MPI_STATUS_IGNORE);
            if (call == 3) {
                MPI_Recv(NULL, 0, MPI_BYTE, 0, 7, WORLD, MPI_STATUS_IGNORE);
            } else {
                MPI_Send(NULL, 0, MPI_BYTE, 0, 7, WORLD);
            }
        } else if (test_rank == 0 && last != 0) {
            if (call == 3) {
                MPI_Ssend(NULL, 0, MPI_BYTE, last, 7, WORLD);
            } else if (call == 2) {
                MPI_Mprobe(last, 7, WORLD, &message, MPI_STATUS_IGNORE);
                MPI_Mrecv(NULL, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE);
            } else {
                if (call == 1) {
                    MPI_Probe(last, 7, WORLD, MPI_STATUS_IGNORE);
                }
                MPI_Recv(NULL, 0, MPI_BYTE, last, 7, WORLD, MPI_STATUS_IGNORE);
            }
        }
        finish(collective);
        CHECK_EQ(sum, test_size);
    }
}

const struct test_case ordering[] = {
    TEST_CASE(receives_match_in_the_order_posted),
    TEST_CASE(small_messages_do_not_overtake_large_ones),
    TEST_CASE(deep_queues_match_in_any_order),
    TEST_CASE(a_flood_keeps_each_senders_order),
    TEST_CASE(a_long_burst_keeps_its_order),
    TEST_CASE_BY_NAME(sends_between_computations_are_not_held),
    TEST_CASE(every_tag_up_to_int_max_comes_back_intact),
    TEST_CASE(any_tag_does_not_match_collectives),
    TEST_CASE(any_tag_passes_over_a_waiting_collective_message),
    TEST_CASE(blocking_calls_drive_nonblocking_collectives),
    TEST_END,
};
