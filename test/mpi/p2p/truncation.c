/*
 * A message longer than its receive. MPI_COMM_WORLD keeps its fatal handler, so an error that is
 * raised on the wrong communicator ends the job.
 */
#include "mpi/p2p/groups.h"

#include <stdlib.h>

enum receive_way {
    RECV,
    IRECV_POSTED_FIRST,
    IRECV_AFTER_ARRIVAL,
    WAITALL,
    START,
    MRECV,
    IMRECV,
    RECEIVE_WAYS
};

static MPI_Comm comm;
static int handler_calls;

static void count_error(MPI_Comm *raised_on, int *code, ...)
{
    (void)code;
    CHECK(*raised_on == comm);
    handler_calls++;
}

static void open_comm(void)
{
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
}

/* Returns the error code. The request is the one posted first, if any. */
static int receive(enum receive_way way, const struct typed_buffer *in, MPI_Request *request,
                   MPI_Status *status)
{
    MPI_Message message;
    if (way == MRECV || way == IMRECV) {
        MPI_Mprobe(previous_rank(), 1, comm, &message, MPI_STATUS_IGNORE);
    } else if (way == IRECV_AFTER_ARRIVAL) {
        MPI_Probe(previous_rank(), 1, comm, MPI_STATUS_IGNORE);
    }
    switch (way) {
    case RECV:
        return MPI_Recv(in->origin, in->count, in->type, previous_rank(), 1, comm, status);
    case MRECV:
        return MPI_Mrecv(in->origin, in->count, in->type, &message, status);
    case IMRECV:
        CHECK_CLASS(MPI_Imrecv(in->origin, in->count, in->type, &message, request), MPI_SUCCESS);
        break;
    case IRECV_POSTED_FIRST:
        break;
    default:
        *request = start_receive(way == START ? PERSISTENT : NONBLOCKING, in->origin, in->count,
                                 in->type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm);
    }
    if (way == WAITALL) {
        CHECK_CLASS(MPI_Waitall(1, request, status), MPI_ERR_IN_STATUS);
        return status->MPI_ERROR;
    }
    return MPI_Wait(request, status);
}

static void truncate_once(enum receive_way way, size_t bytes, MPI_Datatype type, int count)
{
    static size_t nth;
    nth++;
    void *out = filled_buffer(bytes, message_seed(test_rank, nth));
    struct typed_buffer in = typed_empty(type, count);
    test_context("%zu bytes into %zu, way %d", bytes, in.capacity, way);
    MPI_Request request = MPI_REQUEST_NULL;
    if (way == IRECV_POSTED_FIRST) {
        request = start_receive(NONBLOCKING, in.origin, count, type, previous_rank(), 1, comm);
        MPI_Barrier(WORLD);
    }
    MPI_Request send = start_send(nth % 3 ? STANDARD : SYNCHRONOUS, NONBLOCKING, out, bytes,
                                  MPI_BYTE, next_rank(), 1, comm);

    MPI_Status status;
    handler_calls = 0;
    CHECK_CLASS(receive(way, &in, &request, &status), MPI_ERR_TRUNCATE);
    CHECK_EQ(handler_calls, 1);
    if (request != MPI_REQUEST_NULL) {
        MPI_Request_free(&request);
    }
    /* The sender sees no error. */
    finish(send);
    /* MPI leaves the count open. ferry gives the bytes that fitted. */
    if (test_on_ferry()) {
        CHECK_STATUS(status, previous_rank(), 1, in.capacity);
    }
    CHECK_TYPED(in, in.capacity, message_seed(previous_rank(), nth));
    typed_free(&in);
    free(out);
}

static void every_receive_reports_truncation_and_stays_in_its_buffer(void)
{
    const struct sizes *sizes = protocol_sizes();
    open_comm();
    for (size_t i = 1; i < sizes->count; i++) {
        size_t bytes = sizes->bytes[i];
        for (int way = 0; way < RECEIVE_WAYS; way++) {
            truncate_once(way, bytes, MPI_BYTE, 0);
            truncate_once(way, bytes, MPI_BYTE, 5);
            truncate_once(way, bytes, MPI_BYTE, bytes / 2);
            truncate_once(way, bytes, MPI_BYTE, bytes - 1);
        }
    }
    /* Nothing of those messages is left to disturb later ones. */
    exchange_with_all(comm);
    MPI_Comm_free(&comm);
}

static void truncation_at_every_threshold(void)
{
    const struct sizes *sizes = threshold_sizes();
    open_comm();
    for (size_t i = 1; i < sizes->count; i++) {
        truncate_once(i % RECEIVE_WAYS, sizes->bytes[i], MPI_BYTE, sizes->bytes[i - 1]);
        truncate_once(i % RECEIVE_WAYS, sizes->bytes[sizes->count - 1], MPI_BYTE,
                      sizes->bytes[i - 1]);
    }
    MPI_Comm_free(&comm);
}

static void truncation_leaves_the_gaps_of_a_datatype(void)
{
    const struct sizes *sizes = protocol_sizes();
    struct layouts layouts;
    layouts_create(&layouts);
    open_comm();
    for (size_t i = 1; i < sizes->count; i++) {
        for (size_t k = 0; k < layouts.of_bytes; k++) {
            const struct layout *layout = &layouts.all[k];
            truncate_once((i + k) % RECEIVE_WAYS, sizes->bytes[i], layout->type,
                          layout_count(layout, sizes->bytes[i]) - 1);
        }
    }
    MPI_Comm_free(&comm);
    layouts_free(&layouts);
}

static void waitall_names_the_truncated_request(void)
{
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int out[2] = {11, 22};
    int in[3][2] = {{0}};
    MPI_Request receives[3];
    MPI_Status statuses[3];
    for (int i = 0; i < 3; i++) {
        MPI_Irecv(in[i], i == 1 ? 1 : 2, MPI_INT, previous_rank(), 2, comm, &receives[i]);
        MPI_Send(out, 2, MPI_INT, next_rank(), 2, comm);
    }
    for (int done = 0; !done;) {
        MPI_Request_get_status(receives[2], &done, MPI_STATUS_IGNORE);
    }
    CHECK_CLASS(MPI_Waitall(3, receives, statuses), MPI_ERR_IN_STATUS);
    CHECK_CLASS(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_CLASS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_CLASS(statuses[2].MPI_ERROR, MPI_SUCCESS);
    CHECK_EQ(in[1][1], 0);
    CHECK_EQ(in[2][1], 22);
    MPI_Comm_free(&comm);
}

enum completion {
    BY_WAIT,
    BY_TEST,
    BY_WAITANY,
    BY_TESTANY,
    BY_WAITALL,
    BY_TESTALL,
    BY_WAITSOME,
    BY_TESTSOME,
    COMPLETIONS
};

static int complete_by(enum completion call, MPI_Request *request, MPI_Status *status, int *done)
{
    int index;
    *done = 1;
    switch (call) {
    case BY_WAIT:
        return MPI_Wait(request, status);
    case BY_TEST:
        return MPI_Test(request, done, status);
    case BY_WAITANY:
        return MPI_Waitany(1, request, &index, status);
    case BY_TESTANY:
        return MPI_Testany(1, request, &index, done, status);
    case BY_WAITALL:
        return MPI_Waitall(1, request, status);
    case BY_TESTALL:
        return MPI_Testall(1, request, done, status);
    case BY_WAITSOME:
        return MPI_Waitsome(1, request, done, &index, status);
    default:
        return MPI_Testsome(1, request, done, &index, status);
    }
}

static void truncate_and_complete(enum completion call, enum call_style style, MPI_Status *status)
{
    test_context("completion %d, %s", call, call_style_names[style]);
    int in;
    MPI_Request request = start_receive(style, &in, 1, MPI_INT, previous_rank(), 4, comm);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, next_rank(), 4, comm);
    handler_calls = 0;
    int error = MPI_SUCCESS;
    for (int done = 0; !done;) {
        error = complete_by(call, &request, status, &done);
    }
    CHECK_CLASS(error, call < BY_WAITALL ? MPI_ERR_TRUNCATE : MPI_ERR_IN_STATUS);
    CHECK_EQ(handler_calls, 1);
    if (request != MPI_REQUEST_NULL) {
        MPI_Request_free(&request);
    }
}

static void every_completion_call_reports_truncation(void)
{
    open_comm();
    for (int call = 0; call < COMPLETIONS; call++) {
        for (int style = NONBLOCKING; style <= PERSISTENT; style++) {
            truncate_and_complete(call, style, &(MPI_Status){0});
            truncate_and_complete(call, style, MPI_STATUS_IGNORE);
        }
    }
    MPI_Comm_free(&comm);
}

/* The host frees every request of the array that shows an error, complete or not. A gapped message
 * to this rank itself cannot arrive without progress, which neither call here makes. */
static void an_error_leaves_a_pending_truncated_receive_alone(void)
{
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int count = (int)large_size();
    char *out = filled_buffer(2 * large_size(), 1);
    char *in = test_alloc(count);
    MPI_Datatype gapped;
    MPI_Type_vector(count, 1, 2, MPI_BYTE, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Request send = start_send(STANDARD, NONBLOCKING, out, 1, gapped, test_rank, 5, comm);
    MPI_Send(out, 2, MPI_BYTE, test_rank, 6, comm);
    MPI_Probe(test_rank, 6, comm, MPI_STATUS_IGNORE);

    char small;
    int index;
    MPI_Request receives[2];
    MPI_Irecv(&small, 1, MPI_BYTE, test_rank, 6, comm, &receives[0]);
    MPI_Irecv(in, count - 1, MPI_BYTE, test_rank, 5, comm, &receives[1]);
    CHECK_CLASS(MPI_Waitany(2, receives, &index, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_EQ(index, 0);
    CHECK_CLASS(MPI_Wait(&receives[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    finish(send);
    MPI_Type_free(&gapped);
    MPI_Comm_free(&comm);
    free(in);
    free(out);
}

/* The suite expects this to end the job, with the error's name. */
static void truncation_is_fatal_by_default(void)
{
    int values[2] = {0};
    MPI_Request request = start_receive(NONBLOCKING, values, 1, MPI_INT, previous_rank(), 3, WORLD);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, next_rank(), 3, WORLD);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    FAIL("MPI_Waitall returned");
}

const struct test_case truncation[] = {
    TEST_CASE(every_receive_reports_truncation_and_stays_in_its_buffer),
    TEST_CASE(truncation_at_every_threshold),
    TEST_CASE(truncation_leaves_the_gaps_of_a_datatype),
    TEST_CASE(waitall_names_the_truncated_request),
    TEST_CASE(every_completion_call_reports_truncation),
    TEST_CASE(an_error_leaves_a_pending_truncated_receive_alone),
    TEST_CASE_BY_NAME(truncation_is_fatal_by_default),
    TEST_END,
};
