/* The life of a request: restarts, early frees, and the ways to complete one. */
#include "mpi/p2p/groups.h"

#include <stdlib.h>

static void each_start_completes_once_with_its_own_data(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        restart_persistent_pair(WORLD, 1, STANDARD, sizes->bytes[i], test_scaled(20));
        restart_persistent_pair(WORLD, 2, SYNCHRONOUS, sizes->bytes[i], test_scaled(20));
    }
}

static void a_persistent_receive_keeps_its_wildcards(void)
{
    const struct sizes *sizes = protocol_sizes();
    void *in = test_alloc(large_size());
    MPI_Request receive;
    MPI_Recv_init(in, large_size(), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
    for (int i = 0; i < 3 * (int)sizes->count; i++) {
        size_t bytes = sizes->bytes[i * 3 % sizes->count];
        int source = (test_rank + test_size - i % test_size) % test_size;
        test_context("start %d, %zu bytes", i, bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        MPI_Status status;
        MPI_Start(&receive);
        MPI_Send(out, bytes, MPI_BYTE, (test_rank + i) % test_size, i, WORLD);
        MPI_Wait(&receive, &status);
        CHECK_STATUS(status, source, i, bytes);
        CHECK_FILLED(in, bytes, message_seed(source, i));
        free(out);
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&receive);
    free(in);
}

/* Each start completes at once, while the messages of earlier starts are still on their way. */
static void a_persistent_buffered_send_restarts_before_delivery(void)
{
    enum {
        STARTS = 4
    };
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        size_t bytes = sizes->bytes[i];
        test_context("%zu bytes", bytes);
        void *buffer = test_alloc(bytes);
        MPI_Request send;
        attach_send_buffer(STARTS * bytes, STARTS);
        MPI_Bsend_init(buffer, bytes, MPI_BYTE, next_rank(), 3, WORLD, &send);
        for (int start = 0; start < STARTS; start++) {
            test_fill(buffer, bytes, message_seed(test_rank, start));
            MPI_Start(&send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(&send);
        MPI_Barrier(WORLD);
        for (int start = 0; start < STARTS; start++) {
            MPI_Recv(buffer, bytes, MPI_BYTE, previous_rank(), 3, WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(buffer, bytes, message_seed(previous_rank(), start));
        }
        detach_send_buffer();
        free(buffer);
    }
}

static void an_inactive_request_has_an_empty_status(void)
{
    int value = 0;
    MPI_Request pair[2];
    MPI_Recv_init(&value, 1, MPI_INT, previous_rank(), 4, WORLD, &pair[0]);
    MPI_Send_init(&test_rank, 1, MPI_INT, next_rank(), 4, WORLD, &pair[1]);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 2; i++) {
            MPI_Status status;
            MPI_Wait(&pair[i], &status);
            CHECK(pair[i] != MPI_REQUEST_NULL);
            CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        }
        int index;
        MPI_Waitany(2, pair, &index, MPI_STATUS_IGNORE);
        CHECK_EQ(index, MPI_UNDEFINED);
        MPI_Startall(2, pair);
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        CHECK_EQ(value, previous_rank());
    }
    MPI_Request_free(&pair[0]);
    MPI_Request_free(&pair[1]);
}

static void a_freed_send_is_still_delivered(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < 4 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 4];
        test_context("%zu bytes, variant %zu", bytes, i % 4);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        void *in = test_alloc(bytes);
        MPI_Request send =
            start_send(i & 1 ? SYNCHRONOUS : STANDARD, i & 2 ? PERSISTENT : NONBLOCKING, out, bytes,
                       MPI_BYTE, next_rank(), 5, WORLD);
        MPI_Request_free(&send);
        CHECK(send == MPI_REQUEST_NULL);
        /* These would reuse the request, were it recycled too early. */
        MPI_Barrier(WORLD);
        MPI_Recv(in, bytes, MPI_BYTE, previous_rank(), 5, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        MPI_Barrier(WORLD);
        free(in);
        free(out);
    }
}

static void a_freed_receive_still_takes_its_message(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < 2 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 2];
        test_context("%zu bytes", bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        struct typed_buffer in = typed_empty(MPI_BYTE, bytes);
        MPI_Request receive = start_receive(i % 2 ? PERSISTENT : NONBLOCKING, in.origin, in.count,
                                            MPI_BYTE, previous_rank(), 6, WORLD);
        MPI_Request_free(&receive);
        CHECK(receive == MPI_REQUEST_NULL);
        MPI_Barrier(WORLD);
        MPI_Ssend(out, bytes, MPI_BYTE, next_rank(), 6, WORLD);
        MPI_Status status;
        MPI_Sendrecv(NULL, 0, MPI_BYTE, next_rank(), 7, NULL, 0, MPI_BYTE, previous_rank(),
                     MPI_ANY_TAG, WORLD, &status);
        CHECK_STATUS(status, previous_rank(), 7, 0);
        MPI_Barrier(WORLD);
        make_progress();
        CHECK_TYPED(in, bytes, message_seed(previous_rank(), i));
        typed_free(&in);
        free(out);
    }
}

enum {
    MANY = 64
};

/* Completes some of the requests by the nth of MPI's calls, and returns how many. */
static int complete_some(int call, MPI_Request *pending, int *indices, MPI_Status *statuses)
{
    int count = 1;
    switch (call) {
    case 0:
        MPI_Waitany(MANY, pending, indices, statuses);
        break;
    case 1:
        MPI_Testany(MANY, pending, indices, &count, statuses);
        break;
    case 2:
        MPI_Waitsome(MANY, pending, &count, indices, statuses);
        break;
    case 3:
        MPI_Testsome(MANY, pending, &count, indices, statuses);
        break;
    default:
        MPI_Testall(MANY, pending, &count, statuses);
        for (int i = 0; i < MANY; i++) {
            indices[i] = i;
        }
        count = count ? MANY : 0;
    }
    return count;
}

static void every_completion_call_reports_each_request_once(void)
{
    for (int call = 0; call < 5; call++) {
        test_context("call %d", call);
        int in[MANY];
        int out[MANY];
        bool seen[MANY] = {false};
        MPI_Request receives[MANY];
        MPI_Request sends[MANY];
        for (int i = 0; i < MANY; i++) {
            MPI_Irecv(&in[i], 1, MPI_INT, previous_rank(), i, WORLD, &receives[i]);
        }
        for (int i = MANY - 1; i >= 0; i--) {
            out[i] = 1000 * call + i;
            MPI_Issend(&out[i], 1, MPI_INT, next_rank(), i, WORLD, &sends[i]);
        }
        for (int done = 0; done < MANY;) {
            int indices[MANY];
            MPI_Status statuses[MANY];
            int count = complete_some(call, receives, indices, statuses);
            for (int i = 0; i < count; i++, done++) {
                int index = indices[i];
                CHECK(!seen[index] && receives[index] == MPI_REQUEST_NULL);
                seen[index] = true;
                CHECK_STATUS(statuses[i], previous_rank(), index, sizeof(int));
                CHECK_EQ(in[index], 1000 * call + index);
            }
        }
        MPI_Waitall(MANY, sends, MPI_STATUSES_IGNORE);
    }
}

static void get_status_leaves_the_request_alive(void)
{
    int value;
    MPI_Request receive = start_receive(NONBLOCKING, &value, 1, MPI_INT, MPI_ANY_SOURCE, 8, WORLD);
    MPI_Send(&test_rank, 1, MPI_INT, next_rank(), 8, WORLD);
    MPI_Status status;
    for (int done = 0; !done;) {
        MPI_Request_get_status(receive, &done, &status);
    }
    CHECK_STATUS(status, previous_rank(), 8, sizeof(int));
    CHECK_EQ(value, previous_rank());
    status = finish(receive);
    CHECK_STATUS(status, previous_rank(), 8, sizeof(int));
}

/* Fortran's handles are indices in a table, from which a recycled request must be gone. */
static void requests_have_fortran_handles(void)
{
    for (int i = 0; i < 100; i++) {
        int value;
        MPI_Fint receive =
            MPI_Request_c2f(start_receive(i % 2, &value, 1, MPI_INT, previous_rank(), 9, WORLD));
        MPI_Fint send =
            MPI_Request_c2f(start_send(STANDARD, i % 2, &i, 1, MPI_INT, next_rank(), 9, WORLD));
        CHECK(send != receive);
        finish(MPI_Request_f2c(send));
        finish(MPI_Request_f2c(receive));
        CHECK_EQ(value, i);
    }
}

static void waitall_gives_fortran_handles_back(void)
{
    MPI_Fint first = 0;
    for (int i = 0; i < 100; i++) {
        int64_t sent = i;
        int64_t value;
        MPI_Request pair[2];
        MPI_Irecv(&value, 1, MPI_INT64_T, previous_rank(), 9, WORLD, &pair[0]);
        MPI_Isend(&sent, 1, MPI_INT64_T, next_rank(), 9, WORLD, &pair[1]);
        MPI_Fint handle = MPI_Request_c2f(pair[0]);
        first = i == 0 ? handle : first;
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        CHECK_EQ(value, i);
        CHECK_EQ(handle, first);
        CHECK(MPI_Request_f2c(handle) == NULL);
    }
}

static void the_null_process_completes_at_once(void)
{
    int value = 5;
    attach_send_buffer(sizeof(value), 1);
    for (int style = 0; style < CALL_STYLES; style++) {
        for (int mode = 0; mode < SEND_MODES; mode++) {
            finish(start_send(mode, style, &value, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD));
        }
    }
    detach_send_buffer();
    MPI_Status status =
        finish(start_receive(NONBLOCKING, &value, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD));
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);

    /* MPI_Startall meets the host's own requests among the PML's. */
    MPI_Request mixed[3];
    MPI_Recv_init(&value, 1, MPI_INT, previous_rank(), 10, WORLD, &mixed[0]);
    MPI_Send_init(&test_rank, 1, MPI_INT, MPI_PROC_NULL, 10, WORLD, &mixed[1]);
    MPI_Send_init(&test_rank, 1, MPI_INT, next_rank(), 10, WORLD, &mixed[2]);
    MPI_Startall(3, mixed);
    for (int i = 0; i < 3; i++) {
        finish(mixed[i]);
    }
    CHECK_EQ(value, previous_rank());
}

const struct test_case requests[] = {
    TEST_CASE(each_start_completes_once_with_its_own_data),
    TEST_CASE(a_persistent_receive_keeps_its_wildcards),
    TEST_CASE(a_persistent_buffered_send_restarts_before_delivery),
    TEST_CASE(an_inactive_request_has_an_empty_status),
    TEST_CASE(a_freed_send_is_still_delivered),
    TEST_CASE(a_freed_receive_still_takes_its_message),
    TEST_CASE(every_completion_call_reports_each_request_once),
    TEST_CASE(get_status_leaves_the_request_alive),
    TEST_CASE(requests_have_fortran_handles),
    TEST_CASE(waitall_gives_fortran_handles_back),
    TEST_CASE(the_null_process_completes_at_once),
    TEST_END,
};
