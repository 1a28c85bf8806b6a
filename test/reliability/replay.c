/*
 * replay TABLE DIVISOR: every rank sends the messages of a table of sizes and counts, shuffled, to
 * random peers, and receives from MPI_ANY_SOURCE. Each count is divided by DIVISOR, rounding up.
 *
 * A message's tag is its number between its two ranks, and seeds its bytes together with the ranks
 * and its size. So a message that is lost, repeated, misdelivered, reordered, cut or changed fails.
 */
#include "mpi/support/messages.h"

#include <stdio.h>
#include <stdlib.h>

#define WINDOW 1024
#define MAX_ROWS 256

struct row {
    size_t bytes;
    size_t left;
};

static struct row rows[MAX_ROWS];
static size_t messages_left;
static size_t largest;

static void read_table(const char *path, size_t divisor)
{
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        FAIL("cannot read %s", path);
    }
    char line[512];
    for (struct row *row = rows; fgets(line, sizeof(line), file) != NULL;) {
        CHECK(row < rows + MAX_ROWS);
        if (sscanf(line, "%zu %zu", &row->bytes, &row->left) == 2) {
            row->left = (row->left + divisor - 1) / divisor;
            messages_left += row->left;
            largest = row->bytes > largest ? row->bytes : largest;
            row++;
        }
    }
    fclose(file);
    CHECK_GE(messages_left, 1);
}

static size_t draw_size(uint64_t *random)
{
    struct row *row = rows;
    for (size_t nth = test_random_below(random, messages_left--); nth >= row->left; row++) {
        nth -= row->left;
    }
    row->left--;
    return row->bytes;
}

static uint64_t seed_of(int from, int to, int nth, size_t bytes)
{
    uint64_t state = message_seed(from * test_size + to, nth);
    return test_random(&state) + bytes;
}

/* Every rank draws every rank's peers, and so knows how much it will receive. */
static uint64_t peer_generator(int rank)
{
    uint64_t state = test_seed() * test_size + rank;
    return test_random(&state);
}

static int draw_peer(uint64_t *random, int rank)
{
    return (rank + 1 + (int)test_random_below(random, test_size - 1)) % test_size;
}

static size_t count_incoming(void)
{
    size_t incoming = 0;
    for (int rank = 0; rank < test_size; rank++) {
        uint64_t random = peer_generator(rank);
        for (size_t i = 0; i < messages_left; i++) {
            incoming += draw_peer(&random, rank) == test_rank;
        }
    }
    return incoming;
}

/* A queue of requests that are finished in the order in which they were started. */
struct window {
    MPI_Request requests[WINDOW];
    char *buffers;
    int *count_by_peer;
    size_t started;
    size_t finished;
};

static struct window new_window(void)
{
    return (struct window){.buffers = test_alloc(WINDOW * largest),
                           .count_by_peer = test_alloc(test_size * sizeof(int))};
}

static char *buffer_of(const struct window *window, size_t nth)
{
    return window->buffers + nth % WINDOW * largest;
}

static bool finish_oldest(struct window *window, MPI_Status *status)
{
    int done = 0;
    if (window->finished < window->started) {
        MPI_Test(&window->requests[window->finished % WINDOW], &done, status);
    }
    window->finished += done;
    return done;
}

static void advance_sends(struct window *sends, uint64_t *sizes, uint64_t *peers)
{
    for (; messages_left > 0 && sends->started - sends->finished < WINDOW; sends->started++) {
        size_t bytes = draw_size(sizes);
        int peer = draw_peer(peers, test_rank);
        int nth = sends->count_by_peer[peer]++;
        char *buffer = buffer_of(sends, sends->started);
        test_fill(buffer, bytes, seed_of(test_rank, peer, nth, bytes));
        MPI_Isend(buffer, bytes, MPI_BYTE, peer, nth, WORLD,
                  &sends->requests[sends->started % WINDOW]);
    }
    while (finish_oldest(sends, MPI_STATUS_IGNORE)) {
    }
}

static void advance_receives(struct window *receives, size_t incoming)
{
    for (; receives->started < incoming && receives->started - receives->finished < WINDOW;
         receives->started++) {
        MPI_Irecv(buffer_of(receives, receives->started), largest, MPI_BYTE, MPI_ANY_SOURCE,
                  MPI_ANY_TAG, WORLD, &receives->requests[receives->started % WINDOW]);
    }
    MPI_Status status;
    while (finish_oldest(receives, &status)) {
        int bytes;
        MPI_Get_count(&status, MPI_BYTE, &bytes);
        CHECK_EQ(status.MPI_TAG, receives->count_by_peer[status.MPI_SOURCE]++);
        CHECK_FILLED(buffer_of(receives, receives->finished - 1), bytes,
                     seed_of(status.MPI_SOURCE, test_rank, status.MPI_TAG, bytes));
    }
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_EQ(argc, 3);
    CHECK_GE(test_size, 2);
    long divisor = strtol(argv[2], NULL, 10);
    CHECK_GE(divisor, 1);
    read_table(argv[1], divisor);

    size_t incoming = count_incoming();
    uint64_t peers = peer_generator(test_rank);
    uint64_t sizes = ~peers;
    struct window sends = new_window();
    struct window receives = new_window();
    while (messages_left > 0 || sends.finished < sends.started || receives.finished < incoming) {
        advance_sends(&sends, &sizes, &peers);
        advance_receives(&receives, incoming);
    }

    unsigned long long totals[] = {receives.finished, test_pvar("pml_ferry_ring_messages"),
                                   test_pvar("pml_ferry_ucp_messages")};
    MPI_Allreduce(MPI_IN_PLACE, totals, 3, MPI_UNSIGNED_LONG_LONG, MPI_SUM, WORLD);
    CHECK_EQ(totals[0], sends.finished * test_size);
    if (test_rank == 0) {
        printf("%llu messages, %llu by ring, %llu by ucp\n", totals[0], totals[1], totals[2]);
    }
    free(sends.buffers);
    free(sends.count_by_peer);
    free(receives.buffers);
    free(receives.count_by_peer);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
