/* The four send modes, in blocking, nonblocking and persistent form. */
#include "mpi/p2p/groups.h"

#include <stdlib.h>
#include <string.h>

static void send_once(enum send_mode mode, enum call_style style, size_t bytes, bool posted_first)
{
    test_context("%s %s send of %zu bytes", call_style_names[style], send_mode_names[mode], bytes);
    int tag = style * SEND_MODES + mode;
    void *out = filled_buffer(bytes, message_seed(test_rank, bytes + tag));
    struct typed_buffer in = typed_empty(MPI_BYTE, bytes + bytes % 3);
    MPI_Request receive = MPI_REQUEST_NULL;
    if (mode == BUFFERED) {
        attach_send_buffer(bytes, 1);
    }
    if (posted_first) {
        receive = start_receive(style, in.origin, in.count, MPI_BYTE, previous_rank(), tag, WORLD);
        MPI_Barrier(WORLD);
    }
    MPI_Request send = start_send(mode, style, out, bytes, MPI_BYTE, next_rank(), tag, WORLD);
    if (!posted_first) {
        MPI_Probe(previous_rank(), tag, WORLD, MPI_STATUS_IGNORE);
        receive = start_receive(style, in.origin, in.count, MPI_BYTE, previous_rank(), tag, WORLD);
    }

    /* A completed send no longer needs its buffer. */
    finish(send);
    explicit_bzero(out, bytes);
    MPI_Status status = finish(receive);
    CHECK_STATUS(status, previous_rank(), tag, bytes);
    CHECK_TYPED(in, bytes, message_seed(previous_rank(), bytes + tag));
    if (mode == BUFFERED) {
        detach_send_buffer();
    }
    typed_free(&in);
    free(out);
}

static void every_send_meets_a_posted_receive(void)
{
    const struct sizes *sizes = threshold_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        for (int mode = 0; mode < SEND_MODES; mode++) {
            for (int style = 0; style < CALL_STYLES; style++) {
                send_once(mode, style, sizes->bytes[i], true);
            }
        }
    }
}

static void every_send_arrives_before_its_receive(void)
{
    const struct sizes *sizes = threshold_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        for (int mode = 0; mode < READY; mode++) {
            send_once(mode, NONBLOCKING, sizes->bytes[i], false);
            send_once(mode, PERSISTENT, sizes->bytes[i], false);
        }
        send_once(BUFFERED, BLOCKING, sizes->bytes[i], false);
    }
}

static void blocking_calls_pass_a_token(void)
{
    const struct sizes *sizes = threshold_sizes();
    for (size_t i = 0; i < 2 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 2];
        enum send_mode mode = i % 2 ? SYNCHRONOUS : STANDARD;
        test_context("%s send of %zu bytes", send_mode_names[mode], bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        struct typed_buffer in = typed_empty(MPI_BYTE, bytes);
        MPI_Request first = MPI_REQUEST_NULL;
        if (test_rank == 0) {
            first = start_send(mode, test_size > 1 ? BLOCKING : NONBLOCKING, out, bytes, MPI_BYTE,
                               next_rank(), 1, WORLD);
        }
        MPI_Status status;
        MPI_Recv(in.origin, in.count, MPI_BYTE, previous_rank(), 1, WORLD, &status);
        if (test_rank != 0) {
            start_send(mode, BLOCKING, out, bytes, MPI_BYTE, next_rank(), 1, WORLD);
        }
        finish(first);
        CHECK_STATUS(status, previous_rank(), 1, bytes);
        CHECK_TYPED(in, bytes, message_seed(previous_rank(), i));
        typed_free(&in);
        free(out);
    }
}

/* Covers the limits that UCX's transports set, which no variable shows, at every alignment. */
static void every_size_up_to_a_fragment(void)
{
    enum {
        LAST = 8448,
        WINDOW = 32,
        PITCH = LAST + 2 * WINDOW + 1
    };
    char *out = test_alloc(WINDOW * PITCH);
    char *in = test_alloc(WINDOW * PITCH);
    for (size_t first = 0; first < LAST; first += WINDOW) {
        /* A slow machine keeps to where such limits lie: a header's length below a power of two. */
        bool near_limit = (first ^ (first + 192)) > first || first >= 8192;
        if (!near_limit && test_scaled(2) < 2) {
            continue;
        }
        MPI_Request sends[WINDOW];
        for (size_t i = 0; i < WINDOW; i++) {
            test_fill(out + i * PITCH, first + i, message_seed(test_rank, first + i));
            MPI_Isend(out + i * PITCH, first + i, MPI_BYTE, next_rank(), 2, WORLD, &sends[i]);
        }
        for (size_t i = 0; i < WINDOW; i++) {
            size_t bytes = first + i;
            char *place = in + (i * 7 + first / WINDOW) % WINDOW * PITCH;
            MPI_Status status;
            test_context("%zu bytes", bytes);
            place[bytes] = 'g';
            MPI_Recv(place, PITCH, MPI_BYTE, previous_rank(), 2, WORLD, &status);
            CHECK_STATUS(status, previous_rank(), 2, bytes);
            CHECK_FILLED(place, bytes, message_seed(previous_rank(), bytes));
            CHECK_EQ(place[bytes], 'g');
        }
        MPI_Waitall(WINDOW, sends, MPI_STATUSES_IGNORE);
    }
    free(in);
    free(out);
}

static void synchronous_sends_wait_for_the_receive(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < 2 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 2];
        test_context("%zu bytes", bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        void *in = test_alloc(bytes);
        MPI_Request send = start_send(SYNCHRONOUS, i % 2 ? PERSISTENT : NONBLOCKING, out, bytes,
                                      MPI_BYTE, next_rank(), 3, WORLD);
        MPI_Probe(previous_rank(), 3, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        make_progress();
        int done;
        MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        MPI_Recv(in, bytes, MPI_BYTE, previous_rank(), 3, WORLD, MPI_STATUS_IGNORE);
        finish(send);
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        free(in);
        free(out);
    }
}

static void buffered_sends_complete_without_a_receive(void)
{
    const struct sizes *sizes = protocol_sizes();
    size_t messages = CALL_STYLES * sizes->count;
    void *buffer = test_alloc(large_size());
    attach_send_buffer(messages * large_size(), messages);
    for (size_t i = 0; i < messages; i++) {
        size_t bytes = sizes->bytes[i % sizes->count];
        test_fill(buffer, bytes, message_seed(test_rank, i));
        finish(
            start_send(BUFFERED, i / sizes->count, buffer, bytes, MPI_BYTE, next_rank(), 4, WORLD));
    }
    MPI_Barrier(WORLD);
    for (size_t i = 0; i < messages; i++) {
        size_t bytes = sizes->bytes[i % sizes->count];
        test_context("message %zu, of %zu bytes", i, bytes);
        MPI_Status status;
        MPI_Recv(buffer, large_size(), MPI_BYTE, previous_rank(), 4, WORLD, &status);
        CHECK_STATUS(status, previous_rank(), 4, bytes);
        CHECK_FILLED(buffer, bytes, message_seed(previous_rank(), i));
    }
    detach_send_buffer();
    free(buffer);
}

static void a_buffered_send_without_room_is_refused(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    char *buffer = test_alloc(large_size());
    attach_send_buffer(0, 1);
    CHECK_CLASS(MPI_Bsend(buffer, large_size(), MPI_BYTE, next_rank(), 5, comm), MPI_ERR_BUFFER);

    /* The refused message must leave no hole in the order. ob1 leaves one. */
    if (test_on_ferry()) {
        MPI_Status status;
        CHECK_CLASS(MPI_Bsend(buffer, 10, MPI_BYTE, next_rank(), 6, comm), MPI_SUCCESS);
        MPI_Recv(buffer, 10, MPI_BYTE, previous_rank(), MPI_ANY_TAG, comm, &status);
        CHECK_STATUS(status, previous_rank(), 6, 10);
    }
    detach_send_buffer();
    free(buffer);
    MPI_Comm_free(&comm);
}

/* MPI promises no buffering, but many programs count on a little. */
static void small_blocking_sends_need_no_receive(void)
{
    enum {
        MESSAGES = 4
    };
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Send(&i, 1, MPI_INT, next_rank(), 7, WORLD);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < MESSAGES; i++) {
        int value;
        MPI_Recv(&value, 1, MPI_INT, previous_rank(), 7, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, i);
    }
}

static void sendrecv_replace_shifts_data(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        size_t bytes = sizes->bytes[i];
        test_context("%zu bytes", bytes);
        void *buffer = filled_buffer(bytes, message_seed(test_rank, i));
        MPI_Status status;
        MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, next_rank(), 8, previous_rank(), 8, WORLD,
                             &status);
        CHECK_STATUS(status, previous_rank(), 8, bytes);
        CHECK_FILLED(buffer, bytes, message_seed(previous_rank(), i));
        free(buffer);
    }
}

const struct test_case modes[] = {
    TEST_CASE(every_send_meets_a_posted_receive),
    TEST_CASE(every_send_arrives_before_its_receive),
    TEST_CASE(blocking_calls_pass_a_token),
    TEST_CASE(every_size_up_to_a_fragment),
    TEST_CASE(synchronous_sends_wait_for_the_receive),
    TEST_CASE(buffered_sends_complete_without_a_receive),
    TEST_CASE(a_buffered_send_without_room_is_refused),
    TEST_CASE(small_blocking_sends_need_no_receive),
    TEST_CASE(sendrecv_replace_shifts_data),
    TEST_END,
};
