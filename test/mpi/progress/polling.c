/* Every wait and test polls every source that has work under way, and no thread sleeps in one. */
#include "mpi/progress/groups.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define ROUNDS 100

typedef int progress_callback_t(void);

static int host_turns;

static int count_host_turn(void)
{
    host_turns++;
    return 0;
}

static void call_host(const char *function, progress_callback_t *callback)
{
    int (*call)(progress_callback_t *) = dlsym(RTLD_DEFAULT, function);
    CHECK(call != NULL);
    CHECK_EQ(call(callback), 0);
}

/* The messages have all come, so each receive needs one poll at most. */
static void receives_advance_a_nonblocking_collective(void)
{
    enum {
        MESSAGES = 20
    };
    MPI_Request barrier;
    warm_up(1);
    for (int i = 0; i < MESSAGES && test_rank == 1; i++) {
        await_signal();
        MPI_Send(NULL, 0, MPI_BYTE, 0, i, WORLD);
        signal_rank(0);
    }
    if (test_rank == 1) {
        await_signal();
    }
    MPI_Ibarrier(WORLD, &barrier);
    if (test_rank == 0) {
        call_host("opal_progress_register", count_host_turn);
        for (int i = 0; i < MESSAGES; i++) {
            signal_rank(1);
            await_signal();
            host_turns = 0;
            MPI_Recv(NULL, 0, MPI_BYTE, 1, i, WORLD, MPI_STATUS_IGNORE);
            CHECK_GE(host_turns, 1);
        }
        call_host("opal_progress_unregister", count_host_turn);
        signal_rank(1);
    }
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

static int test_by(int call, MPI_Request *request)
{
    int done;
    int index;
    if (call == 0) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    } else if (call == 1) {
        MPI_Testall(1, request, &done, MPI_STATUSES_IGNORE);
    } else {
        MPI_Testany(1, request, &index, &done, MPI_STATUS_IGNORE);
    }
    return done;
}

/* Rank 0 has room for one ring, which rank 1 gets. Rank 2's message comes through UCP, after a
 * tight loop of tests has found nothing. */
static void one_test_finds_a_message_beside_the_rings(void)
{
    CHECK_EQ(test_size, 3);
    for (int other = 1; other < test_size; other++) {
        if (test_rank == other) {
            await_signal();
        } else if (test_rank == 0) {
            signal_rank(other);
        }
        warm_up(other);
    }
    for (int round = 0; round < 9; round++) {
        if (test_rank == 0) {
            CHECK_EQ(test_pvar("pml_ferry_rings"), 1);
            MPI_Request request;
            MPI_Irecv(NULL, 0, MPI_BYTE, 2, 1, WORLD, &request);
            for (int i = 0; i < 20000 + round; i++) {
                CHECK(!test_by(round % 3, &request));
            }
            signal_rank(2);
            usleep(100);
            await_signal();
            CHECK(test_by(round % 3, &request));
        } else if (test_rank == 2) {
            await_signal();
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
            signal_rank(0);
        }
    }
    if (test_rank == 0) {
        signal_rank(1);
    } else if (test_rank == 1) {
        await_signal();
    }
}

static void *listen_for_the_end(void *unused)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static long sleeps(void)
{
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_THREAD, &usage), 0);
    return usage.ru_nvcsw;
}

static void await_answer(int call)
{
    MPI_Request request;
    int index;
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, WORLD, &request);
    if (call == 0) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (call == 1) {
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    } else {
        MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
    }
}

/* A thread that slept would be woken by the listener, and on one core wait for its time slice. */
static void threads_do_not_sleep_behind_a_listener(void)
{
    warm_up(1);
    if (test_rank == 0) {
        pthread_t listener;
        CHECK_EQ(pthread_create(&listener, NULL, listen_for_the_end, NULL), 0);
        usleep(10000);
        for (int call = 0; call < 3; call++) {
            long before = sleeps();
            for (int round = 0; round < ROUNDS; round++) {
                MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
                await_answer(call);
            }
            CHECK_LE(sleeps() - before, ROUNDS / 2);
        }
        CHECK_EQ(pthread_join(listener, NULL), 0);
    } else if (test_rank == 1) {
        for (int round = 0; round < 3 * ROUNDS; round++) {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
            usleep(1000);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
    }
}

const struct test_case polling[] = {
    TEST_CASE(receives_advance_a_nonblocking_collective),
    TEST_CASE_BY_NAME(one_test_finds_a_message_beside_the_rings),
    TEST_CASE_BY_NAME(threads_do_not_sleep_behind_a_listener),
    TEST_END,
};
