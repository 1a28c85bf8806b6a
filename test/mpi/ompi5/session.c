#include "mpi/ompi5/session.h"

#include <stdio.h>
#include <stdlib.h>

#if OMPI_MAJOR_VERSION >= 5

static MPI_Group whole_job(MPI_Session session)
{
    MPI_Group group;
    CHECK_EQ(MPI_Group_from_session_pset(session, "mpi://WORLD", &group), MPI_SUCCESS);
    return group;
}

MPI_Session open_session(bool with_threads)
{
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", with_threads ? "MPI_THREAD_MULTIPLE" : "MPI_THREAD_SINGLE");
    CHECK_EQ(MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session), MPI_SUCCESS);
    MPI_Info_free(&info);
    test_check_pml();
    MPI_Group group = whole_job(session);
    MPI_Group_rank(group, &test_rank);
    MPI_Group_size(group, &test_size);
    MPI_Group_free(&group);
    return session;
}

MPI_Group job_group(MPI_Session session, int first, int step)
{
    MPI_Group whole = whole_job(session);
    MPI_Group part;
    int range[1][3] = {{first, step > 0 ? test_size - 1 : 0, step}};
    MPI_Group_range_incl(whole, 1, range, &part);
    MPI_Group_free(&whole);
    return part;
}

MPI_Comm comm_from_group(MPI_Group group)
{
    /* The run-time knows a group by its tag alone. A group is one rank, or the whole job. */
    static int counts[2];
    int size;
    MPI_Group_size(group, &size);
    char tag[64];
    snprintf(tag, sizeof(tag), "ferry.test.%d.%d", size == 1 ? test_rank : -1, counts[size == 1]++);
    MPI_Comm comm;
    CHECK_EQ(MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm),
             MPI_SUCCESS);
    MPI_Group_free(&group);
    return comm;
}

MPI_Comm job_comm(MPI_Session session)
{
    return comm_from_group(job_group(session, 0, 1));
}

void pass_around(MPI_Comm comm, int rounds)
{
    static const size_t sizes[] = {0, 8, 1000, 20000, 300000};
    int rank;
    int size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int previous = (rank + size - 1) % size;
    for (size_t i = 0; i < rounds * COUNT_OF(sizes); i++) {
        size_t bytes = sizes[i % COUNT_OF(sizes)];
        void *out = filled_buffer(bytes, message_seed(rank, i));
        void *in = test_alloc(bytes);
        MPI_Status status;
        MPI_Sendrecv(out, (int)bytes, MPI_BYTE, (rank + 1) % size, (int)i, in, (int)bytes, MPI_BYTE,
                     i % 2 ? MPI_ANY_SOURCE : previous, i % 3 ? MPI_ANY_TAG : (int)i, comm,
                     &status);
        CHECK_STATUS(status, previous, (int)i, bytes);
        CHECK_FILLED(in, bytes, message_seed(previous, i));
        free(in);
        free(out);
    }
}

void accumulate_around(MPI_Comm comm, bool allocated)
{
    int rank;
    int size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int own;
    int *cell = &own;
    MPI_Win win;
    if (allocated) {
        MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &cell, &win);
    } else {
        MPI_Win_create(cell, sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &win);
    }
    *cell = 1000;
    MPI_Win_fence(0, win);
    MPI_Accumulate(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(*cell, 1000 + (rank + size - 1) % size);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    MPI_Accumulate(&size, 1, MPI_INT, rank, 0, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_unlock(rank, win);
    CHECK_EQ(*cell, size);
    MPI_Win_free(&win);
}

#endif
