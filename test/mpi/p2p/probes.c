/* Probes, matched probes and their receives. */
#include "mpi/p2p/groups.h"

#include <stdlib.h>

static MPI_Status probe(bool blocking, int source, int tag)
{
    MPI_Status status;
    if (blocking) {
        MPI_Probe(source, tag, WORLD, &status);
    }
    for (int found = blocking; !found;) {
        MPI_Iprobe(source, tag, WORLD, &found, &status);
    }
    return status;
}

static MPI_Status matched_probe(bool blocking, int source, int tag, MPI_Message *message)
{
    MPI_Status status;
    if (blocking) {
        MPI_Mprobe(source, tag, WORLD, message, &status);
    }
    for (int found = blocking; !found;) {
        MPI_Improbe(source, tag, WORLD, &found, message, &status);
    }
    return status;
}

static void probes_see_a_message_and_leave_it(void)
{
    const struct sizes *sizes = threshold_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        size_t bytes = sizes->bytes[i];
        int tag = (int)i;
        test_context("%zu bytes", bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        void *in = test_alloc(bytes);
        MPI_Request send =
            start_send(STANDARD, NONBLOCKING, out, bytes, MPI_BYTE, next_rank(), tag, WORLD);
        for (size_t kind = i; kind < i + 8; kind++) {
            MPI_Status status = probe(kind & 1, kind & 2 ? MPI_ANY_SOURCE : previous_rank(),
                                      kind & 4 ? MPI_ANY_TAG : tag);
            CHECK_STATUS(status, previous_rank(), tag, bytes);
        }
        MPI_Recv(in, bytes, MPI_BYTE, previous_rank(), tag, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        finish(send);
        free(in);
        free(out);
    }
}

static void probes_find_nothing_that_does_not_match(void)
{
    MPI_Comm other;
    MPI_Comm_dup(WORLD, &other);
    MPI_Request send = start_send(STANDARD, NONBLOCKING, NULL, 0, MPI_BYTE, next_rank(), 1, WORLD);
    probe(true, previous_rank(), 1);

    int found;
    MPI_Message message;
    MPI_Iprobe(MPI_ANY_SOURCE, 2, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, other, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Improbe(previous_rank(), 2, WORLD, &found, &message, MPI_STATUS_IGNORE);
    CHECK(!found);
    for (int source = 0; source < test_size; source++) {
        MPI_Iprobe(source, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK_EQ(found, source == previous_rank());
    }
    MPI_Recv(NULL, 0, MPI_BYTE, previous_rank(), 1, WORLD, MPI_STATUS_IGNORE);
    finish(send);
    MPI_Comm_free(&other);
}

static void matched_messages_are_hidden_and_received_in_any_order(void)
{
    const struct sizes *sizes = threshold_sizes();
    MPI_Request sends[COUNT_OF(sizes->bytes)];
    MPI_Message messages[COUNT_OF(sizes->bytes)];
    void *out[COUNT_OF(sizes->bytes)];
    size_t count = sizes->count;
    for (size_t i = 0; i < count; i++) {
        out[i] = filled_buffer(sizes->bytes[i], message_seed(test_rank, i));
        sends[i] = start_send(i % 3 ? STANDARD : SYNCHRONOUS, NONBLOCKING, out[i], sizes->bytes[i],
                              MPI_BYTE, next_rank(), 3, WORLD);
    }
    for (size_t i = 0; i < count; i++) {
        MPI_Status status = matched_probe(i & 1, i & 2 ? MPI_ANY_SOURCE : previous_rank(),
                                          i & 4 ? MPI_ANY_TAG : 3, &messages[i]);
        CHECK_STATUS(status, previous_rank(), 3, sizes->bytes[i]);
    }
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);

    for (size_t i = count; i-- > 0;) {
        size_t bytes = sizes->bytes[i];
        test_context("%zu bytes", bytes);
        struct typed_buffer in = typed_empty(MPI_BYTE, bytes + 5);
        MPI_Status status;
        if (i % 2) {
            MPI_Mrecv(in.origin, in.count, MPI_BYTE, &messages[i], &status);
        } else {
            MPI_Request receive;
            MPI_Imrecv(in.origin, in.count, MPI_BYTE, &messages[i], &receive);
            status = finish(receive);
        }
        CHECK(messages[i] == MPI_MESSAGE_NULL);
        CHECK_STATUS(status, previous_rank(), 3, bytes);
        CHECK_TYPED(in, bytes, message_seed(previous_rank(), i));
        typed_free(&in);
    }
    for (size_t i = 0; i < count; i++) {
        finish(sends[i]);
        free(out[i]);
    }
}

static void a_posted_receive_comes_before_a_probe(void)
{
    int values[2] = {10, 20};
    int first;
    MPI_Request receive = start_receive(NONBLOCKING, &first, 1, MPI_INT, MPI_ANY_SOURCE, 4, WORLD);
    MPI_Send(values, 1, MPI_INT, next_rank(), 4, WORLD);
    MPI_Send(values, 2, MPI_INT, next_rank(), 4, WORLD);
    MPI_Status status = probe(true, previous_rank(), 4);
    CHECK_STATUS(status, previous_rank(), 4, sizeof(values));
    MPI_Recv(values, 2, MPI_INT, previous_rank(), 4, WORLD, MPI_STATUS_IGNORE);
    status = finish(receive);
    CHECK_STATUS(status, previous_rank(), 4, sizeof(first));
}

const struct test_case probes[] = {
    TEST_CASE(probes_see_a_message_and_leave_it),
    TEST_CASE(probes_find_nothing_that_does_not_match),
    TEST_CASE(matched_messages_are_hidden_and_received_in_any_order),
    TEST_CASE(a_posted_receive_comes_before_a_probe),
    TEST_END,
};
