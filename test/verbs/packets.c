/* Prints how many packets Soft-RoCE sends for messages of each size, acknowledgements included,
 * as "STYLE BYTES PACKETS" for a round trip. It runs on any PML, so that ferry can be compared with
 * pml/ucx. Both ranks use the same port, whose counter thus sees both directions. */
#include "harness/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNTER "/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"
#define CLOCK_TICK_US 10000
#define REPEATS 3
#define KIB 1024
#define MOST_BYTES (4 * KIB * KIB)

typedef enum style {
    SEND,
    ISEND,
    SSEND,
    STRIDED,
    STYLES
} style_t;

static const char *const style_names[STYLES] = {"send", "isend", "ssend", "strided"};

/* Since the last call. The kernel reads the counter once in each clock tick at most. */
static long count_new_packets(void)
{
    static long before;
    char line[32];
    usleep(CLOCK_TICK_US);
    FILE *file = fopen(COUNTER, "r");
    CHECK(file != NULL && fgets(line, sizeof(line), file) != NULL);
    fclose(file);
    long packets = strtol(line, NULL, 10) - before;
    before += packets;
    return packets;
}

static void send_by(style_t style, const char *data, int count, MPI_Datatype type)
{
    int peer = 1 - test_rank;
    MPI_Request request;
    if (style == ISEND) {
        MPI_Isend(data, count, type, peer, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (style == SSEND) {
        MPI_Ssend(data, count, type, peer, 0, MPI_COMM_WORLD);
    } else {
        MPI_Send(data, count, type, peer, 0, MPI_COMM_WORLD);
    }
}

/* Rank 0's count is whole: rank 1 only answers, and its answer has arrived. */
static long count_round_trip(style_t style, char *out, char *in, int bytes)
{
    MPI_Datatype type = MPI_BYTE;
    int count = bytes;
    if (style == STRIDED) {
        MPI_Type_vector(bytes / 8, 8, 16, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        count = 1;
    }
    for (int turn = 0; turn < 2; turn++) {
        if (turn % 2 == test_rank) {
            send_by(style, out, count, type);
        } else {
            MPI_Recv(in, count, type, 1 - test_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    long packets = test_rank == 0 ? count_new_packets() : 0;
    if (style == STRIDED) {
        MPI_Type_free(&type);
    } else {
        CHECK_FILLED(in, bytes, 1 - test_rank);
    }
    return packets;
}

/* UCX's flow control adds a packet now and then, which only a small message would show. */
static long count_fewest(style_t style, char *out, char *in, int bytes)
{
    long fewest = count_round_trip(style, out, in, bytes);
    for (int repeat = 0; repeat < REPEATS && bytes <= 64 * KIB; repeat++) {
        long packets = count_round_trip(style, out, in, bytes);
        fewest = packets < fewest ? packets : fewest;
    }
    return fewest;
}

int main(int argc, char **argv)
{
    static const int sizes[] = {0,        8,        256,    KIB,       4 * KIB,   8 * KIB,
                                16 * KIB, 64 * KIB, 100000, 256 * KIB, KIB * KIB, MOST_BYTES};
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_EQ(test_size, 2);
    char *out = test_alloc((size_t)MOST_BYTES);
    char *in = test_alloc((size_t)MOST_BYTES);
    test_fill(out, (size_t)MOST_BYTES, test_rank);
    /* Connects. */
    count_round_trip(SSEND, out, in, 4 * KIB);
    for (style_t style = 0; style < STYLES; style++) {
        for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
            if (style <= ISEND || (sizes[i] > 0 && sizes[i] <= 64 * KIB)) {
                long packets = count_fewest(style, out, in, sizes[i]);
                if (test_rank == 0) {
                    printf("%s %d %ld\n", style_names[style], sizes[i], packets);
                }
            }
        }
    }
    free(in);
    free(out);
    MPI_Finalize();
    return 0;
}
