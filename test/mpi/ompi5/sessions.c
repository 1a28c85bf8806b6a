/* The ways in which sessions start and end. The argument names one; a healthy one is silent. */
#include "mpi/ompi5/session.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#if OMPI_MAJOR_VERSION >= 5

#include <pmix.h>

enum {
    THREADS = 4,
    LARGE = 1 << 20
};

static void talk(MPI_Session session)
{
    MPI_Comm comm = job_comm(session);
    pass_around(comm, 5);
    accumulate_around(comm, true);
    accumulate_around(comm, false);
    MPI_Comm_free(&comm);
}

static void without_mpi_init(void)
{
    MPI_Session session = open_session(false);
    talk(session);
    MPI_Session_finalize(&session);
}

/* PMIx 5.0's server may take a client that leaves for one that died, and then counts it out of all
 * later fences, under any PML. This reference, which the host then drops, keeps the
 * connection for the next start. */
static void hold_pmix(void)
{
    pmix_proc_t self;
    CHECK_EQ(PMIx_Init(&self, NULL, 0), PMIX_SUCCESS);
}

static void again_after_finalize(void)
{
    for (int round = 0; round < 2; round++) {
        MPI_Session session = open_session(false);
        talk(session);
        hold_pmix();
        MPI_Session_finalize(&session);
    }
    without_mpi_init();
}

static void after_mpi_finalize(void)
{
    test_init(NULL, NULL, MPI_THREAD_SINGLE);
    pass_around(WORLD, 5);
    hold_pmix();
    MPI_Finalize();
    without_mpi_init();
}

static void around_mpi_init(void)
{
    MPI_Session session = open_session(false);
    MPI_Comm comm = job_comm(session);
    pass_around(comm, 1);
    test_init(NULL, NULL, MPI_THREAD_SINGLE);
    pass_around(WORLD, 1);
    MPI_Finalize();
    /* These must really go, or the next ones, which get their numbers, would inherit from them. */
    for (int round = 0; round < 3; round++) {
        MPI_Comm half;
        MPI_Comm_split(comm, round == 1 ? 0 : test_rank % 2, -round * test_rank, &half);
        pass_around(half, 1);
        MPI_Comm_free(&half);
    }
    MPI_Comm_free(&comm);
    talk(session);
    MPI_Session_finalize(&session);
}

static void ranks_end_in_different_orders(void)
{
    test_init(NULL, NULL, MPI_THREAD_SINGLE);
    MPI_Session session = open_session(false);
    talk(session);
    if (test_rank % 2) {
        MPI_Session_finalize(&session);
        MPI_Finalize();
    } else {
        MPI_Finalize();
        MPI_Session_finalize(&session);
    }
}

static void *pass_around_in_thread(void *comm)
{
    pass_around(*(MPI_Comm *)comm, test_scaled(40));
    return NULL;
}

static void talk_in_threads(MPI_Session session)
{
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        comms[i] = job_comm(session);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQ(pthread_create(&threads[i], NULL, pass_around_in_thread, &comms[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&comms[i]);
    }
}

static void with_threads(void)
{
    MPI_Session session = open_session(true);
    talk_in_threads(session);
    MPI_Session_finalize(&session);
}

static void threads_come_with_the_second(void)
{
    MPI_Session first = open_session(false);
    talk(first);
    MPI_Session second = open_session(true);
    talk_in_threads(second);
    MPI_Session_finalize(&first);
    talk_in_threads(second);
    MPI_Session_finalize(&second);
}

/* The host ends a session with no fence. The last rank answers only once all others have begun to
 * end theirs, and some of them it has never met. */
static void senders_leave_first(void)
{
    MPI_Session session = open_session(false);
    MPI_Comm comm = job_comm(session);
    int last = test_size - 1;
    void *data = filled_buffer(LARGE, message_seed(test_rank, 0));
    if (test_rank != last) {
        MPI_Request request;
        MPI_Isend(data, LARGE, MPI_BYTE, last, 1, comm, &request);
        MPI_Request_free(&request);
        MPI_Send(NULL, 0, MPI_BYTE, last, 2, comm);
    }
    for (int i = 0; test_rank == last && i < 2 * last; i++) {
        MPI_Recv(data, LARGE, MPI_BYTE, i % last, i < last ? 2 : 1, comm, MPI_STATUS_IGNORE);
        CHECK_FILLED(data, i < last ? 0 : LARGE, message_seed(i % last, 0));
    }
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    free(data);
}

static void a_message_is_never_received(void)
{
    MPI_Session session = open_session(false);
    MPI_Comm comm = job_comm(session);
    MPI_Comm other = job_comm(session);
    /* It arrives when its communicator is gone. */
    if (test_rank == 1) {
        MPI_Comm_free(&comm);
    }
    MPI_Barrier(other);
    if (test_rank == 0) {
        MPI_Send(NULL, 0, MPI_BYTE, 1, 4321, comm);
    }
    if (test_rank != 1) {
        MPI_Comm_free(&comm);
    }
    MPI_Barrier(other);
    MPI_Comm_free(&other);
    MPI_Session_finalize(&session);
}

static void one_waits_on_the_wrong_communicator(void)
{
    MPI_Session session = open_session(false);
    MPI_Comm comms[] = {job_comm(session), job_comm(session)};
    MPI_Comm_set_name(comms[0], "left");
    MPI_Comm_set_name(comms[1], "right");
    if (test_rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 7, comms[0], MPI_STATUS_IGNORE);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 7, comms[1]);
    }
    MPI_Session_finalize(&session);
}

static const struct test_case scenarios[] = {
    TEST_CASE(without_mpi_init),
    TEST_CASE(again_after_finalize),
    TEST_CASE(after_mpi_finalize),
    TEST_CASE(around_mpi_init),
    TEST_CASE(ranks_end_in_different_orders),
    TEST_CASE(with_threads),
    TEST_CASE(threads_come_with_the_second),
    TEST_CASE(senders_leave_first),
    TEST_CASE(a_message_is_never_received),
    TEST_CASE(one_waits_on_the_wrong_communicator),
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return EXIT_SUCCESS;
        }
    }
    FAIL("name one scenario");
}

#endif
