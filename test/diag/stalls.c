/* Programs that hang, or only seem to. stalls.suite judges what ferry says about them. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/harness.h"

/* Longer than the suite's pml_ferry_stall_seconds, and the rounds of a proof. */
#define LONG_PAUSE_S 2
#define LARGE (4 << 20)

static int value;

static void receive(int source, int tag)
{
    int received;
    MPI_Recv(&received, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send(int target, int tag)
{
    MPI_Send(&value, 1, MPI_INT, target, tag, MPI_COMM_WORLD);
}

static void pairs_receive_first(void)
{
    for (int round = 0; round < 50; round++) { /* enough for rings to be granted */
        MPI_Barrier(MPI_COMM_WORLD);
    }
    receive(test_rank ^ 1, 4242 + test_rank % 2);
}

static void ring_receives_first(void)
{
    receive((test_rank + 1) % test_size, 5);
}

static void both_send_large(void)
{
    MPI_Send(test_alloc(LARGE), LARGE, MPI_BYTE, test_rank ^ 1, 9, MPI_COMM_WORLD);
}

static void wrong_tag_then_finalize(void)
{
    if (test_rank == 1) {
        send(0, 4243);
    } else if (test_rank == 0) {
        receive(1, 4242);
    }
}

static void barrier_against_probe(void)
{
    if (test_rank == 1) {
        MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void all_receive_from_anyone(void)
{
    receive(MPI_ANY_SOURCE, 3);
}

static void receive_from_self(void)
{
    receive(test_rank, 6);
}

/* Rank 1 keeps waking, so that the report is the sender's. */
static void a_flood_waits_for_a_busy_third(void)
{
    for (;;) {
        if (test_rank == 0) {
            send(1, 13);
        } else if (test_rank == 1) {
            receive(2, 14);
        } else {
            usleep(50000);
            send(1, 14);
        }
    }
}

static void pair_up(MPI_Request *requests, int *values, int first, int second)
{
    MPI_Irecv(&values[0], 1, MPI_INT, first, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&values[1], 1, MPI_INT, second, 0, MPI_COMM_WORLD, &requests[1]);
}

/* Rank 2 might yet send, but rank 0 needs rank 1's message as well. */
static void waitall_with_a_busy_third(void)
{
    MPI_Request requests[2];
    int values[2];
    if (test_rank == 0) {
        pair_up(requests, values, 2, 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else if (test_rank == 1) {
        receive(0, 0);
    } else {
        sleep(100);
    }
}

/* Ranks 0 and 1 wait for each other, but rank 2 can free rank 0, and does. */
static void saved_by_a_third(void (*rank_0_waits)(void))
{
    if (test_rank == 0) {
        rank_0_waits();
    } else if (test_rank == 1) {
        receive(0, 0);
        send(0, 0);
    } else {
        sleep(LONG_PAUSE_S);
        send(0, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void wait_for_any_source(void)
{
    receive(MPI_ANY_SOURCE, 0);
    send(1, 0);
    receive(1, 0);
}

static void wait_for_any_request(void)
{
    MPI_Request requests[2];
    int values[2];
    int index;
    pair_up(requests, values, 1, 2);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    send(1, 0);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void saved_from_wildcards(void)
{
    saved_by_a_third(wait_for_any_source);
    saved_by_a_third(wait_for_any_request);
}

static void *send_late(void *unused)
{
    sleep(LONG_PAUSE_S);
    send(test_rank ^ 1, 0);
    return unused;
}

static void threads_save_each_other(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, send_late, NULL), 0);
    receive(test_rank ^ 1, 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void threads_receive_first(void)
{
    pairs_receive_first();
}

static void *receive_from_partner(void *tag)
{
    receive(test_rank ^ 1, *(int *)tag);
    return NULL;
}

/* The main thread sleeps until one of them ends. */
static void threads_all_receive(void)
{
    int tags[] = {21, 22};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(pthread_create(&threads[i], NULL, receive_from_partner, &tags[i]), 0);
    }
    CHECK_EQ(pthread_join(threads[0], NULL), 0);
}

static void *sleep_for_long(void *unused)
{
    sleep(100);
    return unused;
}

static void threads_receive_beside_a_sleeper(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, sleep_for_long, NULL), 0);
    pairs_receive_first();
}

/* Longer than pml_ferry_stall_seconds is by default. */
static void *send_much_later(void *unused)
{
    sleep(11);
    return send_late(unused);
}

static void threads_save_each_other_much_later(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, send_much_later, NULL), 0);
    receive(test_rank ^ 1, 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void *relay(void *unused)
{
    receive(2, 0);
    send(1, 0);
    return unused;
}

/* The main threads of ranks 0 and 1 wait for each other, but rank 0's other wait will end. */
static void threads_relay_from_a_third(void)
{
    if (test_rank == 0) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, relay, NULL), 0);
        receive(1, 0);
        CHECK_EQ(pthread_join(thread, NULL), 0);
    } else if (test_rank == 1) {
        receive(0, 0);
        send(0, 0);
    } else {
        sleep(LONG_PAUSE_S);
        send(0, 0);
    }
}

/* Listeners wait for each other while the main threads are at work. */
static void threads_listen(void)
{
    int tag = 0;
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, receive_from_partner, &tag), 0);
    sleep(LONG_PAUSE_S);
    send(test_rank ^ 1, tag);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void split_against_allreduce(void)
{
    MPI_Comm comm;
    if (test_rank == 1) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
}

static void dup_against_barrier(void)
{
    MPI_Comm comm;
    if (test_rank == 1) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
}

/* Rank 0's barrier waits for rank 1, which waits for rank 0. Its MPI_Comm_dup needs only rank 2. */
static void dup_beside_a_pending_barrier(void)
{
    MPI_Comm with_1;
    MPI_Comm with_2;
    MPI_Comm copy;
    MPI_Request barrier;
    MPI_Comm_split(MPI_COMM_WORLD, test_rank == 2, 0, &with_1);
    MPI_Comm_split(MPI_COMM_WORLD, test_rank == 1, 0, &with_2);
    if (test_rank == 1) {
        receive(0, 0);
    } else if (test_rank == 2) {
        sleep(LONG_PAUSE_S);
    }
    MPI_Ibarrier(with_1, &barrier);
    MPI_Comm_dup(with_2, &copy);
    if (test_rank == 0) {
        send(1, 0);
    }
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

static void all_wait_for_a_busy_rank(void)
{
    if (test_rank == 1) {
        sleep(100);
    }
    receive(1, 77);
}

static void all_wait_for_a_busy_rank_0(void)
{
    if (test_rank == 0) {
        sleep(100);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 2's stall begins while rank 0's is being reported, and outlasts it. */
static void one_stall_hides_another(void)
{
    static const unsigned pauses_s[] = {0, 5, 1, 12};
    MPI_Barrier(MPI_COMM_WORLD);
    sleep(pauses_s[test_rank]);
    if (test_rank % 2 == 0) {
        receive(test_rank + 1, 60 + test_rank);
    } else {
        send(test_rank - 1, 59 + test_rank);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void one_is_late_to_finalize(void)
{
    if (test_rank == test_size - 2) {
        sleep(100);
    }
}

static void one_is_stopped(void)
{
    if (test_rank == 1) {
        raise(SIGSTOP);
    }
    receive(1, 0);
}

static void test_in_a_loop(void)
{
    MPI_Request request;
    if (test_rank == 1) {
        sleep(100);
    }
    MPI_Irecv(&value, 1, MPI_INT, 1, 31, MPI_COMM_WORLD, &request);
    for (int done = 0; !done;) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static MPI_Win make_window(void)
{
    MPI_Win window;
    MPI_Win_create(&value, sizeof(value), sizeof(value), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_set_name(window, "halo");
    return window;
}

static void a_lock_is_never_released(void)
{
    MPI_Win window = make_window();
    if (test_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 takes both locks, and then serves without waiting, so the report can only be rank 0's. */
static MPI_Win make_window_that_rank_1_keeps(void)
{
    MPI_Win window = make_window();
    if (test_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    while (test_rank == 1) {
        int found;
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        usleep(1000);
    }
    return window;
}

static void a_holder_keeps_its_locks(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, make_window_that_rank_1_keeps());
}

static void *lock_rank_0(void *window)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, *(MPI_Win *)window);
    return NULL;
}

static void threads_wait_for_kept_locks(void)
{
    MPI_Win window = make_window_that_rank_1_keeps();
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, lock_rank_0, &window), 0);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void both_expose_and_wait(void)
{
    MPI_Win window = make_window();
    MPI_Group world;
    MPI_Group other;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &test_rank, &other);
    MPI_Win_post(other, 0, window);
    MPI_Win_wait(window);
}

static void one_misses_a_fence(void)
{
    MPI_Win window = make_window();
    if (test_rank == 0) {
        MPI_Win_fence(0, window);
    }
    receive(0, 12);
}

/* Rank 1 signals mpirun, as a user would, while the others wait for it. */
static void asked_by_signal(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank != 1) {
        receive(1, 88);
        return;
    }
    usleep(500000);
    CHECK_EQ(kill(getppid(), SIGUSR1), 0);
    for (int step = 0; step < 40; step++) {
        usleep(100000);
    }
    for (int rank = 0; rank < test_size; rank++) {
        if (rank != 1) {
            send(rank, 88);
        }
    }
}

/* Between two ranks: 8 of 0 bytes, 5 of 100 bytes and 2 large ones, and a self-send each. */
static void known_traffic(void)
{
    static const int sizes[][2] = {{8, 0}, {5, 100}, {2, LARGE}};
    char *buffer = test_alloc(LARGE);
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        for (int message = 0; message < sizes[i][0]; message++) {
            if (test_rank == 1) {
                MPI_Send(buffer, sizes[i][1], MPI_BYTE, 0, 0, MPI_COMM_WORLD);
            } else {
                MPI_Recv(buffer, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        }
    }
    send(test_rank, 0);
    receive(test_rank, 0);
    free(buffer);
}

static const struct test_case scenarios[] = {TEST_CASE(pairs_receive_first),
                                             TEST_CASE(ring_receives_first),
                                             TEST_CASE(both_send_large),
                                             TEST_CASE(wrong_tag_then_finalize),
                                             TEST_CASE(barrier_against_probe),
                                             TEST_CASE(all_receive_from_anyone),
                                             TEST_CASE(receive_from_self),
                                             TEST_CASE(waitall_with_a_busy_third),
                                             TEST_CASE(a_flood_waits_for_a_busy_third),
                                             TEST_CASE(saved_from_wildcards),
                                             TEST_CASE(threads_save_each_other),
                                             TEST_CASE(threads_receive_first),
                                             TEST_CASE(threads_all_receive),
                                             TEST_CASE(threads_receive_beside_a_sleeper),
                                             TEST_CASE(threads_relay_from_a_third),
                                             TEST_CASE(threads_listen),
                                             TEST_CASE(threads_save_each_other_much_later),
                                             TEST_CASE(split_against_allreduce),
                                             TEST_CASE(dup_against_barrier),
                                             TEST_CASE(dup_beside_a_pending_barrier),
                                             TEST_CASE(all_wait_for_a_busy_rank),
                                             TEST_CASE(all_wait_for_a_busy_rank_0),
                                             TEST_CASE(one_stall_hides_another),
                                             TEST_CASE(one_is_late_to_finalize),
                                             TEST_CASE(one_is_stopped),
                                             TEST_CASE(test_in_a_loop),
                                             TEST_CASE(a_lock_is_never_released),
                                             TEST_CASE(a_holder_keeps_its_locks),
                                             TEST_CASE(threads_wait_for_kept_locks),
                                             TEST_CASE(both_expose_and_wait),
                                             TEST_CASE(one_misses_a_fence),
                                             TEST_CASE(asked_by_signal),
                                             TEST_CASE(known_traffic),
                                             TEST_END};

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    const char *name = argv[1];
    bool threads = strncmp(name, "threads", strlen("threads")) == 0;
    test_init(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    for (const struct test_case *scenario = scenarios; scenario->name != NULL; scenario++) {
        if (strcmp(scenario->name, name) == 0) {
            scenario->run();
            return MPI_Finalize();
        }
    }
    FAIL("no scenario named %s", name);
}
