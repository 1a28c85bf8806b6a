/* A message that nobody received must not reach a later communicator with the same id. Such a
 * program is erroneous, and ferry counts the messages at MPI_Finalize. */
#include "mpi/progress/groups.h"

static void expect_only_new(MPI_Comm comm)
{
    int rank;
    int size;
    int value = 2;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Status status;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + size - 1) % size, 7, MPI_ANY_SOURCE, 7, comm,
                         &status);
    CHECK_EQ(value, 2);
    CHECK_EQ(status.MPI_SOURCE, (rank + 1) % size);
}

/* Rank 0 frees the communicator after the message has come, before it has, or before it is sent.
 * In the last case the id goes to a communicator of rank 0's own first. */
static void old_messages_stay_off_new_communicators(void)
{
    enum {
        COME,
        ON_ITS_WAY,
        NOT_YET_SENT,
        MOMENTS
    };
    for (int round = 0; round < 50 * MOMENTS; round++) {
        int moment = round % MOMENTS;
        int old = 1;
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        expect_only_new(comm);
        MPI_Barrier(WORLD);
        if (test_rank == 1) {
            await_signal();
            MPI_Send(&old, 1, MPI_INT, 0, 7, comm);
            signal_rank(0);
        } else if (test_rank == 0) {
            if (moment == NOT_YET_SENT) {
                MPI_Comm_free(&comm);
                MPI_Comm_dup(MPI_COMM_SELF, &comm);
            }
            signal_rank(1);
            await_signal();
            if (moment == COME) {
                MPI_Probe(1, 7, comm, MPI_STATUS_IGNORE);
            } else if (moment == NOT_YET_SENT) {
                expect_only_new(comm);
            }
        }
        MPI_Comm_free(&comm);
    }
}

const struct test_case stale[] = {
    TEST_CASE_BY_NAME(old_messages_stay_off_new_communicators),
    TEST_END,
};
