/* MPI_Cancel: either the cancellation succeeds or the message is delivered, never both. */
#include "mpi/p2p/groups.h"

#include <stdlib.h>

static bool was_cancelled(MPI_Status status)
{
    int cancelled;
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static bool cancel(MPI_Request request)
{
    MPI_Cancel(&request);
    return was_cancelled(finish(request));
}

static void a_cancelled_receive_takes_nothing(void)
{
    for (int kind = 0; kind < 4; kind++) {
        test_context("wildcard kind %d", kind);
        int source = kind & 1 ? MPI_ANY_SOURCE : previous_rank();
        int tag = kind & 2 ? MPI_ANY_TAG : 1;
        int values[3] = {-1, -1, -1};
        MPI_Request receives[3];
        for (int i = 0; i < 3; i++) {
            receives[i] = start_receive(NONBLOCKING, &values[i], 1, MPI_INT, source, tag, WORLD);
        }
        CHECK(cancel(receives[1]));
        MPI_Barrier(WORLD);
        for (int i = 0; i < 2; i++) {
            MPI_Send(&i, 1, MPI_INT, next_rank(), 1, WORLD);
        }
        CHECK(!was_cancelled(finish(receives[0])));
        CHECK(!was_cancelled(finish(receives[2])));
        CHECK_EQ(values[0], 0);
        CHECK_EQ(values[1], -1);
        CHECK_EQ(values[2], 1);
    }
}

static void a_cancelled_persistent_receive_starts_again(void)
{
    int value = -1;
    MPI_Request receive;
    MPI_Status status;
    MPI_Recv_init(&value, 1, MPI_INT, previous_rank(), 2, WORLD, &receive);
    for (int i = 0; i < 3; i++) {
        MPI_Start(&receive);
        MPI_Cancel(&receive);
        MPI_Wait(&receive, &status);
        CHECK(was_cancelled(status));
        MPI_Barrier(WORLD);
        MPI_Start(&receive);
        MPI_Send(&i, 1, MPI_INT, next_rank(), 2, WORLD);
        MPI_Wait(&receive, &status);
        CHECK_STATUS(status, previous_rank(), 2, sizeof(int));
        CHECK_EQ(value, i);
    }
    MPI_Request_free(&receive);
}

static void matched_operations_are_not_cancelled(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        size_t bytes = sizes->bytes[i];
        test_context("%zu bytes", bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        void *in = test_alloc(bytes);
        MPI_Request send =
            start_send(SYNCHRONOUS, NONBLOCKING, out, bytes, MPI_BYTE, next_rank(), 3, WORLD);
        MPI_Probe(previous_rank(), 3, WORLD, MPI_STATUS_IGNORE);
        CHECK(!cancel(start_receive(NONBLOCKING, in, bytes, MPI_BYTE, previous_rank(), 3, WORLD)));
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        finish(send);

        /* A matched probe is a match too. */
        MPI_Message message;
        send = start_send(SYNCHRONOUS, NONBLOCKING, out, bytes, MPI_BYTE, next_rank(), 4, WORLD);
        MPI_Mprobe(previous_rank(), 4, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Cancel(&send);
        MPI_Barrier(WORLD);
        test_fill(in, bytes, 0);
        MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        CHECK(!was_cancelled(finish(send)));
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        free(in);
        free(out);
    }
}

/* Tells the next rank whether its message was cancelled, and learns the same from the previous. */
static bool pass_on(bool cancelled)
{
    MPI_Sendrecv_replace(&cancelled, 1, MPI_C_BOOL, next_rank(), 99, previous_rank(), 99, WORLD,
                         MPI_STATUS_IGNORE);
    return cancelled;
}

static void an_unmatched_send_is_cancelled_or_delivered(void)
{
    if (!test_on_ferry()) {
        test_skip("only ferry cancels sends");
        return;
    }
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < 4 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 4];
        enum send_mode mode = i & 1 ? SYNCHRONOUS : STANDARD;
        enum call_style style = i & 2 ? PERSISTENT : NONBLOCKING;
        test_context("%s %s send of %zu bytes", call_style_names[style], send_mode_names[mode],
                     bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        void *in = test_alloc(bytes);
        bool cancelled =
            cancel(start_send(mode, style, out, bytes, MPI_BYTE, next_rank(), 5, WORLD));
        CHECK(cancelled || (mode == STANDARD && bytes < large_size()));

        if (!pass_on(cancelled)) {
            MPI_Recv(in, bytes, MPI_BYTE, previous_rank(), 5, WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        }
        int found;
        MPI_Iprobe(previous_rank(), 5, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Barrier(WORLD);
        free(in);
        free(out);
    }
}

static void cancelling_a_send_races_with_its_receive(void)
{
    const struct sizes *sizes = protocol_sizes();
    uint64_t random = message_seed(test_rank, 0);
    for (int i = 0; i < test_scaled(100); i++) {
        size_t bytes = sizes->bytes[i % sizes->count];
        test_context("race %d, of %zu bytes", i, bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        struct typed_buffer in = typed_empty(MPI_BYTE, bytes);
        MPI_Request send =
            start_send(SYNCHRONOUS, NONBLOCKING, out, bytes, MPI_BYTE, next_rank(), 6, WORLD);
        MPI_Cancel(&send);
        if (test_random_below(&random, 2)) {
            make_progress();
        }
        MPI_Request receive =
            start_receive(NONBLOCKING, in.origin, in.count, MPI_BYTE, previous_rank(), 6, WORLD);
        if (pass_on(was_cancelled(finish(send)))) {
            CHECK(cancel(receive));
            CHECK_TYPED(in, 0, 0);
        } else {
            finish(receive);
            CHECK_TYPED(in, bytes, message_seed(previous_rank(), i));
        }
        MPI_Barrier(WORLD);
        typed_free(&in);
        free(out);
    }
}

const struct test_case cancels[] = {
    TEST_CASE(a_cancelled_receive_takes_nothing),
    TEST_CASE(a_cancelled_persistent_receive_starts_again),
    TEST_CASE(matched_operations_are_not_cancelled),
    TEST_CASE(an_unmatched_send_is_cancelled_or_delivered),
    TEST_CASE(cancelling_a_send_races_with_its_receive),
    TEST_END,
};
