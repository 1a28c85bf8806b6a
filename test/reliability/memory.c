/* Memory stays bounded under floods, and flow control deadlocks no correct program. */
#include "mpi/support/messages.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define GROWTH_LIMIT (64 * MIB)
#define FLOOD_MESSAGES 600000
#define PENDING_SENDS 100000

/* It walks the program's whole heap, which can take a second. */
__attribute__((visibility("default"))) int malloc_trim(size_t pad)
{
    FAIL("the library trimmed the program's heap (pad %zu)", pad);
}

/* A line of /proc/self/status. Shared memory that this process has touched counts too. */
static size_t status_bytes(const char *field)
{
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status != NULL);
    size_t bytes = 0;
    char line[256];
    while (fgets(line, sizeof(line), status) != NULL) {
        if (strncmp(line, field, strlen(field)) == 0) {
            bytes = strtoull(line + strlen(field), NULL, 10) * KIB;
        }
    }
    fclose(status);
    CHECK_GE(bytes, 1);
    return bytes;
}

/* Resets the kernel's record of the peak, and returns what is resident now. */
static size_t start_measuring(void)
{
    /* Opening MPI_T loads every component of the host. */
    test_pvar("pml_ferry_endpoints");
    MPI_Barrier(WORLD);
    FILE *reset = fopen("/proc/self/clear_refs", "w");
    CHECK(reset != NULL);
    fputs("5", reset);
    CHECK_EQ(fclose(reset), 0);
    return status_bytes("VmRSS:");
}

static long long peak_growth(size_t before)
{
    return (long long)status_bytes("VmHWM:") - (long long)before;
}

/* For whoever wants the figures: they stay out of the job's output. */
static void note(const char *what, long long bytes)
{
    FILE *file = fopen("figures", "a");
    CHECK(file != NULL);
    fprintf(file, "rank %d: %s: %.1f MiB\n", test_rank, what, (double)bytes / MIB);
    fclose(file);
}

/* Takes in whatever the library will, until nothing more has come for a while. */
static void dawdle(void)
{
    unsigned long long depth;
    do {
        depth = test_pvar("pml_ferry_unexpected_depth");
        for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.2;) {
            int found;
            MPI_Iprobe(MPI_ANY_SOURCE, 999, WORLD, &found, MPI_STATUS_IGNORE);
        }
    } while (test_pvar("pml_ferry_unexpected_depth") != depth);
}

static void flood(int senders, int each)
{
    char message[KIB];
    size_t before = start_measuring();
    if (test_rank == 0) {
        int *next = test_alloc(test_size * sizeof(*next));
        for (int i = 0; i < senders * each; i++) {
            if (i % (senders * each / 2) == 0) {
                dawdle();
            }
            MPI_Status status;
            MPI_Recv(message, KIB, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, &status);
            CHECK_FILLED(message, KIB, message_seed(status.MPI_SOURCE, next[status.MPI_SOURCE]++));
        }
        free(next);
    } else if (test_rank <= senders) {
        unsigned long long stalls = test_pvar("pml_ferry_credit_stalls");
        for (int i = 0; i < each; i++) {
            test_fill(message, KIB, message_seed(test_rank, i));
            MPI_Send(message, KIB, MPI_BYTE, 0, 1, WORLD);
        }
        CHECK_GE(test_pvar("pml_ferry_credit_stalls") - stalls, 1);
    }
    note(senders == 1 ? "growth under one flood" : "growth under all floods", peak_growth(before));
    CHECK_LE(peak_growth(before), GROWTH_LIMIT);
}

static void one_sender_floods(void)
{
    flood(1, FLOOD_MESSAGES);
}

/* All together send twice the limit or more. */
static void every_peer_floods(void)
{
    CHECK_GE(test_size, 8);
    flood(test_size - 1, 20000);
}

/* Not what MPI promises, but what many programs count on. */
static void all_send_before_any_receives(void)
{
    char message[KIB];
    for (int peer = 0; peer < test_size; peer++) {
        test_fill(message, KIB, message_seed(test_rank, peer));
        MPI_Send(message, KIB, MPI_BYTE, peer, 2, WORLD);
    }
    for (int peer = 0; peer < test_size; peer++) {
        MPI_Recv(message, KIB, MPI_BYTE, peer, 2, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(message, KIB, message_seed(peer, test_rank));
    }
}

/* Enough rounds to use up the allowance several times, so that it must come back. */
static void head_to_head_again_and_again(void)
{
    for (size_t sent = 0; sent < 3 * test_cvar("pml_ferry_credit_allowance"); sent += KIB) {
        all_send_before_any_receives();
    }
}

/* Ranks 2 and up take all of the budgets of ranks 0 and 1, who then talk head to head. */
static void head_to_head_with_the_budget_spent(void)
{
    CHECK_GE(test_size, 5);
    int count = test_cvar("pml_ferry_credit_budget") / KIB;
    char message[KIB] = {0};
    MPI_Comm flooded;
    MPI_Comm_dup(WORLD, &flooded);
    MPI_Request *sends = test_alloc(2 * count * sizeof(*sends));
    for (int i = 0; i < 2 * count; i++) {
        sends[i] = MPI_REQUEST_NULL;
        if (test_rank >= 2) {
            MPI_Isend(message, KIB, MPI_BYTE, i % 2, 3, flooded, &sends[i]);
        }
    }
    MPI_Barrier(WORLD);
    if (test_rank < 2) {
        while (test_pvar("pml_ferry_unexpected_depth") < (size_t)count * (test_size - 2)) {
            make_progress();
        }
        for (int round = 0; round < 1000; round++) {
            test_fill(message, KIB, message_seed(test_rank, round));
            MPI_Send(message, KIB, MPI_BYTE, 1 - test_rank, 4, WORLD);
            MPI_Recv(message, KIB, MPI_BYTE, 1 - test_rank, 4, WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(message, KIB, message_seed(1 - test_rank, round));
        }
        for (int i = 0; i < count * (test_size - 2); i++) {
            MPI_Recv(message, KIB, MPI_BYTE, MPI_ANY_SOURCE, 3, flooded, MPI_STATUS_IGNORE);
        }
    }
    MPI_Waitall(2 * count, sends, MPI_STATUSES_IGNORE);
    free(sends);
    MPI_Comm_free(&flooded);
}

/* Message n starts n words into one buffer, so that each differs and the test needs no memory. */
static void want_the_last_first(size_t bytes)
{
    size_t span = bytes + PENDING_SENDS * sizeof(uint64_t);
    uint64_t *words = filled_buffer(span, test_seed());
    char *message = filled_buffer(bytes, 0);
    MPI_Request *sends = filled_buffer(PENDING_SENDS * sizeof(*sends), 0);
    size_t before = start_measuring();
    if (test_rank == 1) {
        for (int i = 0; i < PENDING_SENDS; i++) {
            MPI_Isend(words + i, bytes, MPI_BYTE, 0, i, WORLD, &sends[i]);
        }
        MPI_Waitall(PENDING_SENDS, sends, MPI_STATUSES_IGNORE);
    } else if (test_rank == 0) {
        for (int i = 0; i < PENDING_SENDS; i++) {
            int nth = i == 0 ? PENDING_SENDS - 1 : i - 1;
            MPI_Status status;
            MPI_Recv(message, bytes, MPI_BYTE, 1, i == 0 ? nth : MPI_ANY_TAG, WORLD, &status);
            CHECK_STATUS(status, 1, nth, bytes);
            CHECK_BYTES(message, words + nth, bytes);
        }
        CHECK_LE(peak_growth(before), GROWTH_LIMIT);
    }
    note(bytes == KIB ? "growth, 100,000 small sends" : "growth, 100,000 large sends",
         peak_growth(before));
    free(sends);
    free(message);
    free(words);
}

static void last_of_many_small_sends_first(void)
{
    want_the_last_first(KIB);
}

/* memory.suite lowers the eager limits, or this would have to move 13 GB. */
static void last_of_many_large_sends_first(void)
{
    unsigned long long eager = test_pvar("pml_ferry_eager_messages");
    want_the_last_first(8 * KIB + 8);
    CHECK_LE(test_pvar("pml_ferry_eager_messages") - eager, 10);
}

static void memory_comes_back_after_a_burst(void)
{
    size_t before = start_measuring();
    last_of_many_small_sends_first();
    long long burst = peak_growth(before);
    CHECK_GE(burst, 24 * MIB);
    long long kept;
    double start = MPI_Wtime();
    do {
        make_progress();
        kept = (long long)status_bytes("VmRSS:") - (long long)before;
    } while (kept > burst / 4 && MPI_Wtime() - start < 20);
    note("kept after the burst", kept);
    CHECK_LE(kept, burst / 4);
}

/* Each rank in turn fills most of rank 0's budget, with no send left waiting for credit. */
static void the_budget_serves_each_peer_in_turn(void)
{
    char data[1000] = "";
    int burst = (int)(test_cvar("pml_ferry_credit_budget") / 4 * 3 / sizeof(data));
    MPI_Request *sends = test_alloc(burst * sizeof(*sends));
    for (int sender = 1; sender < test_size; sender++) {
        if (test_rank == sender) {
            for (int i = 0; i < burst; i++) {
                MPI_Isend(data, sizeof(data), MPI_BYTE, 0, i, MPI_COMM_WORLD, &sends[i]);
            }
            MPI_Waitall(burst, sends, MPI_STATUSES_IGNORE);
        }
        for (int i = burst - 1; test_rank == 0 && i >= 0; i--) {
            MPI_Recv(data, sizeof(data), MPI_BYTE, sender, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(WORLD);
    }
    CHECK_EQ(test_pvar("pml_ferry_credit_stalls"), 0);
    free(sends);
}

static const struct test_case cases[] = {
    TEST_CASE_BY_NAME(one_sender_floods),
    TEST_CASE_BY_NAME(the_budget_serves_each_peer_in_turn),
    TEST_CASE_BY_NAME(every_peer_floods),
    TEST_CASE_BY_NAME(head_to_head_again_and_again),
    TEST_CASE_BY_NAME(all_send_before_any_receives),
    TEST_CASE_BY_NAME(head_to_head_with_the_budget_spent),
    TEST_CASE_BY_NAME(last_of_many_small_sends_first),
    TEST_CASE_BY_NAME(last_of_many_large_sends_first),
    TEST_CASE_BY_NAME(memory_comes_back_after_a_burst),
    TEST_END,
};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
