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
    TEST_CASE_BY_NAME(truncation_is_fatal_by_default),
    TEST_END,
};
