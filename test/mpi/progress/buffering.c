/* Programs that need their unexpected messages buffered, which MPI does not promise. */
#include "mpi/progress/groups.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BYTES = 4000,
    FLOOD_TAG = 1,
    LAST_TAG = 2
};

static void send_many(int target, int count)
{
    char message[BYTES];
    for (int i = 0; i < count; i++) {
        test_fill(message, BYTES, message_seed(test_rank, i));
        MPI_Send(message, BYTES, MPI_BYTE, target, FLOOD_TAG, WORLD);
    }
}

static void receive_many(int source, int count)
{
    char message[BYTES];
    for (int i = 0; i < count; i++) {
        MPI_Recv(message, BYTES, MPI_BYTE, source, FLOOD_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(message, BYTES, message_seed(source, i));
    }
}

static void all_send_then_receive(int count)
{
    for (int step = 1; step < test_size; step++) {
        send_many((test_rank + step) % test_size, count);
    }
    for (int step = 1; step < test_size; step++) {
        receive_many((test_rank + step) % test_size, count);
    }
}

static int messages_in_budget(void)
{
    return (int)(test_cvar("pml_ferry_credit_budget") / (BYTES + 256));
}

static void what_fits_the_budget_never_waits_for_credit(void)
{
    all_send_then_receive(messages_in_budget() / (test_size - 1) - 1);
    CHECK_EQ(test_pvar("pml_ferry_credit_stalls"), 0);
}

/* Whether they travel with their envelope may depend on the cores, but not whether they finish. */
static void head_to_head_up_to_the_eager_limit(void)
{
    int limit = (int)test_cvar("pml_ferry_ring_eager_limit");
    char *out = filled_buffer(limit, test_rank);
    char *in = test_alloc(limit);
    int peer = test_rank ^ 1;
    warm_up(1);
    MPI_Request other;
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, LAST_TAG, WORLD, &other);
    for (int bytes = 1024; bytes <= limit; bytes *= 2) {
        for (int round = 0; round < 30; round++) {
            int target = round % 3 == 0 ? test_rank : peer;
            MPI_Send(out, bytes, MPI_BYTE, target, FLOOD_TAG, WORLD);
            MPI_Recv(in, bytes, MPI_BYTE, target, FLOOD_TAG, WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(in, bytes, target);
        }
    }
    MPI_Send(NULL, 0, MPI_BYTE, peer, LAST_TAG, WORLD);
    MPI_Wait(&other, MPI_STATUS_IGNORE);
    free(in);
    free(out);
}

/* The rest need more than the budget. progress.suite expects ferry to say so, once. */

/* A sender whose receiver is slow to read may keep another 8 MiB as copies. */
static int messages_past_budget(void)
{
    return messages_in_budget() + 10 * 1024 * 1024 / BYTES;
}

static void all_send_past_the_budget(void)
{
    all_send_then_receive(messages_past_budget());
}

static void a_rank_sends_itself_past_the_budget(void)
{
    send_many(test_rank, 3 * messages_in_budget());
    receive_many(test_rank, 3 * messages_in_budget());
}

/* Rank 1 takes rank 0's flood only after `await_last`, whose message goes round all other ranks. */
static void flood_then_pass_on(void (*await_last)(int source))
{
    int count = 2 * messages_in_budget();
    if (test_rank == 0) {
        send_many(1, count);
    } else {
        await_last(next_rank());
    }
    if (test_rank == 1) {
        receive_many(0, count);
    } else {
        MPI_Send(NULL, 0, MPI_BYTE, previous_rank(), LAST_TAG, WORLD);
    }
}

static void await_by_receive(int source)
{
    MPI_Recv(NULL, 0, MPI_BYTE, test_rank == 1 ? MPI_ANY_SOURCE : source, LAST_TAG, WORLD,
             MPI_STATUS_IGNORE);
}

static void await_by_test(int source)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, source, LAST_TAG, WORLD, &request);
    for (int done = 0; !done;) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
}

static void await_by_slow_probe(int source)
{
    for (int found = 0; !found; usleep(300)) {
        MPI_Iprobe(source, LAST_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    }
    await_by_receive(source);
}

static void a_cycle_runs_through_other_ranks(void)
{
    flood_then_pass_on(await_by_receive);
}

static void a_cycle_runs_through_tests(void)
{
    flood_then_pass_on(await_by_test);
}

static void a_cycle_runs_through_slow_probes(void)
{
    flood_then_pass_on(await_by_slow_probe);
}

static void a_cycle_runs_through_a_nonblocking_collective(void)
{
    int count = 2 * messages_in_budget();
    if (test_rank == 0) {
        send_many(1, count);
    }
    MPI_Request barrier;
    MPI_Ibarrier(WORLD, &barrier);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    if (test_rank == 1) {
        receive_many(0, count);
    }
}

static void *flood_and_drain(void *unused)
{
    all_send_then_receive(messages_past_budget());
    return unused;
}

static void threads_send_past_the_budget(void)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, flood_and_drain, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* No cycle: rank 2 computes, for far longer than ferry takes to find one. Rank 1 also has a receive
 * for the flooding rank, which it does not wait for. */
static void flood_behind_a_busy_rank(void (*await_last)(int source))
{
    int count = 20 * messages_in_budget();
    if (test_rank == 0) {
        send_many(1, count);
        MPI_Send(NULL, 0, MPI_BYTE, 1, LAST_TAG + 1, WORLD);
    } else if (test_rank == 1) {
        MPI_Request end;
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, LAST_TAG + 1, WORLD, &end);
        await_last(2);
        CHECK_GE(test_pvar("pml_ferry_unexpected_peak"), messages_in_budget());
        CHECK_LE(test_pvar("pml_ferry_unexpected_depth"), 2 * messages_in_budget());
        receive_many(0, count);
        MPI_Wait(&end, MPI_STATUS_IGNORE);
    } else if (test_rank == 2) {
        usleep(1500000);
        MPI_Send(NULL, 0, MPI_BYTE, 1, LAST_TAG, WORLD);
    }
}

static void a_flood_behind_a_busy_rank_stays_bounded(void)
{
    flood_behind_a_busy_rank(await_by_receive);
    MPI_Barrier(WORLD);
    flood_behind_a_busy_rank(await_by_test);
}

const struct test_case buffering[] = {
    TEST_CASE(what_fits_the_budget_never_waits_for_credit),
    TEST_CASE_BY_NAME(head_to_head_up_to_the_eager_limit),
    TEST_CASE_BY_NAME(all_send_past_the_budget),
    TEST_CASE_BY_NAME(a_rank_sends_itself_past_the_budget),
    TEST_CASE_BY_NAME(a_cycle_runs_through_other_ranks),
    TEST_CASE_BY_NAME(a_cycle_runs_through_tests),
    TEST_CASE_BY_NAME(a_cycle_runs_through_slow_probes),
    TEST_CASE_BY_NAME(a_cycle_runs_through_a_nonblocking_collective),
    TEST_CASE_BY_NAME(threads_send_past_the_budget),
    TEST_CASE_BY_NAME(a_flood_behind_a_busy_rank_stays_bounded),
    TEST_END,
};
