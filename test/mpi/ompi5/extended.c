/* Communicators with extended ids, whose numbers differ from rank to rank. */
#include "mpi/ompi5/session.h"

#include <stdlib.h>

#include "mpi/support/traffic.h"

#if OMPI_MAJOR_VERSION >= 5

static MPI_Session session;
static MPI_Comm spacers[3];

/* The host gives a new communicator the lowest number that is free in this process. */
static void take_numbers_unevenly(void)
{
    session = open_session(false);
    for (int i = 0; i < test_rank % 3; i++) {
        spacers[i] = comm_from_group(job_group(session, test_rank, test_size));
    }
}

static void give_numbers_back(void)
{
    for (int i = 0; i < test_rank % 3; i++) {
        MPI_Comm_free(&spacers[i]);
    }
    MPI_Session_finalize(&session);
}

static void every_protocol_and_wildcard(void)
{
    MPI_Comm comm = job_comm(session);
    exchange_with_all(comm);
    prepare_random_traffic(1);
    random_traffic(comm, test_seed(), test_scaled(3));
    detach_send_buffer();
    MPI_Comm_free(&comm);
}

/* Rank 0's number for each is rank 1's number for the one before. The receiver is already
 * waiting on one when a message of the same source and tag comes on another. */
static void equal_numbers_are_not_confused(void)
{
    MPI_Comm comms[4];
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        comms[i] = job_comm(session);
    }
    for (int round = 0; round < test_scaled(200) && test_rank < 2 && test_size > 1; round++) {
        int peer = 1 - test_rank;
        int sender = round % 2;
        int wanted = 1 + round / 2 % 2;
        int order[] = {wanted + (sender == 0 ? 1 : -1), wanted};
        for (int i = 0; i < 2; i++) {
            int which = order[test_rank == sender ? i : 1 - i];
            int value = which;
            if (test_rank == sender) {
                MPI_Send(&value, 1, MPI_INT, peer, 0, comms[which]);
            } else {
                MPI_Recv(&value, 1, MPI_INT, peer, 0, comms[which], MPI_STATUS_IGNORE);
                CHECK_EQ(value, which);
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        MPI_Comm_free(&comms[i]);
    }
}

/* Nothing holds the first message back until its receiver has the communicator. Odd ranks free
 * each a round late, so that one number means different ones at the same time. */
static void numbers_are_used_again(void)
{
    MPI_Comm former = MPI_COMM_NULL;
    for (int round = 0; round < test_scaled(12); round++) {
        MPI_Comm comm = comm_from_group(round % 2 ? job_group(session, test_size - 1, -1)
                                                  : job_group(session, 0, 1));
        pass_around(comm, 1);
        if (former != MPI_COMM_NULL) {
            MPI_Comm_free(&former);
        }
        if (test_rank % 2) {
            former = comm;
        } else {
            MPI_Comm_free(&comm);
        }
    }
    if (former != MPI_COMM_NULL) {
        MPI_Comm_free(&former);
    }
}

static void a_send_outlives_its_communicator(void)
{
    MPI_Comm first = job_comm(session);
    int out = test_rank;
    int in = -1;
    MPI_Request send;
    MPI_Isend(&out, 1, MPI_INT, next_rank(), 1, first, &send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    if (test_rank == 0) {
        MPI_Recv(&in, 1, MPI_INT, previous_rank(), 1, first, MPI_STATUS_IGNORE);
        MPI_Comm_free(&first);
    }
    MPI_Comm second = job_comm(session);
    pass_around(second, 1);
    if (test_rank != 0) {
        MPI_Recv(&in, 1, MPI_INT, previous_rank(), 1, first, MPI_STATUS_IGNORE);
        MPI_Comm_free(&first);
    }
    CHECK_EQ(in, previous_rank());
    MPI_Comm_free(&second);
}

/* The host waits for the run-time there, with no progress of its own. */
static void a_buffered_send_moves_during_creation(void)
{
    size_t bytes = large_size();
    void *data = filled_buffer(bytes, message_seed(test_rank, 0));
    attach_send_buffer(bytes, 1);
    if (test_rank == 0 && test_size > 1) {
        MPI_Bsend(data, (int)bytes, MPI_BYTE, 1, 2, WORLD);
    } else if (test_rank == 1) {
        MPI_Recv(data, (int)bytes, MPI_BYTE, 0, 2, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(data, bytes, message_seed(0, 0));
    }
    MPI_Comm comm = job_comm(session);
    MPI_Comm_free(&comm);
    detach_send_buffer();
    free(data);
}

static void a_send_is_cancelled(void)
{
    MPI_Comm comm = job_comm(session);
    int value = 0;
    int flag;
    MPI_Request request;
    MPI_Status status;
    MPI_Issend(&value, 1, MPI_INT, next_rank(), 3, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
    MPI_Barrier(comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, &status);
    CHECK(!flag);
    MPI_Comm_free(&comm);
}

static void use_and_free(MPI_Comm *comm)
{
    exchange_with_all(*comm);
    MPI_Comm_free(comm);
}

static void duplicates_splits_and_windows(void)
{
    MPI_Comm comm = job_comm(session);
    MPI_Comm derived;
    MPI_Request request;
    MPI_Comm_dup(comm, &derived);
    use_and_free(&derived);
    MPI_Comm_idup(comm, &derived, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use_and_free(&derived);
    MPI_Comm_split(comm, test_rank % 2, -test_rank, &derived);
    use_and_free(&derived);
    accumulate_around(comm, true);
    accumulate_around(comm, false);
    MPI_Comm_free(&comm);
}

static void intercommunicators_from_groups(void)
{
    if (test_size < 2) {
        test_skip("it needs two ranks");
        return;
    }
    MPI_Group own = job_group(session, test_rank % 2, 2);
    MPI_Group other = job_group(session, 1 - test_rank % 2, 2);
    MPI_Comm inter;
    MPI_Comm derived;
    CHECK_EQ(MPI_Intercomm_create_from_groups(own, 0, other, 0, "ferry.test.inter", MPI_INFO_NULL,
                                              MPI_ERRORS_ARE_FATAL, &inter),
             MPI_SUCCESS);
    MPI_Comm_dup(inter, &derived);
    use_and_free(&derived);
    MPI_Intercomm_merge(inter, test_rank % 2, &derived);
    use_and_free(&derived);
    use_and_free(&inter);
    MPI_Group_free(&other);
    MPI_Group_free(&own);
}

static const struct test_case cases[] = {
    TEST_CASE(take_numbers_unevenly),
    TEST_CASE(every_protocol_and_wildcard),
    TEST_CASE(equal_numbers_are_not_confused),
    TEST_CASE(numbers_are_used_again),
    TEST_CASE(a_send_outlives_its_communicator),
    TEST_CASE(a_buffered_send_moves_during_creation),
    TEST_CASE(a_send_is_cancelled),
    TEST_CASE(duplicates_splits_and_windows),
    TEST_CASE(intercommunicators_from_groups),
    TEST_CASE(give_numbers_back),
    TEST_END,
};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}

#endif
