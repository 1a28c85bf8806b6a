/* One message above 4 GiB, from rank 0 to rank 1. */
#include "mpi/p2p/groups.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * Both buffers show the same few MiB over and over, which saves the memory and the time to fault
 * it in. Blocks at the start, on both sides of 2 and 4 GiB, and at the end have pages of their own.
 */
enum {
    BLOCK = 4 << 20,
    BLOCKS = 1024 + 2
};

static const size_t own_blocks[] = {0, 1, 511, 512, 1023, 1024, BLOCKS - 1};
static const size_t total = (size_t)BLOCKS * BLOCK;

static char *map_buffer(void)
{
    int file = memfd_create("huge", 0);
    CHECK(file >= 0 && ftruncate(file, BLOCK) == 0);
    char *buffer = mmap(NULL, total, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(buffer != MAP_FAILED);
    for (size_t block = 0, own = 0; block < BLOCKS; block++) {
        if (block == own_blocks[own]) {
            own++;
        } else {
            CHECK(mmap(buffer + block * BLOCK, BLOCK, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
        }
    }
    close(file);
    return buffer;
}

static void a_message_above_4_gib(void)
{
    enum {
        REPEATED_BLOCK = 2
    };
    CHECK_EQ(test_size, 2);
    char *buffer = map_buffer();
    MPI_Datatype block;
    MPI_Type_contiguous(BLOCK / sizeof(double), MPI_DOUBLE, &block);
    MPI_Type_commit(&block);

    if (test_rank == 0) {
        test_fill(buffer + REPEATED_BLOCK * (size_t)BLOCK, BLOCK, REPEATED_BLOCK);
        for (size_t i = 0; i < COUNT_OF(own_blocks); i++) {
            test_fill(buffer + own_blocks[i] * BLOCK, BLOCK, own_blocks[i]);
        }
        MPI_Send(buffer, BLOCKS, block, 1, 1, WORLD);
    } else {
        MPI_Status status;
        MPI_Probe(0, 1, WORLD, &status);
        CHECK_STATUS(status, 0, 1, total);
        MPI_Recv(buffer, total / sizeof(double), MPI_DOUBLE, 0, 1, WORLD, &status);
        CHECK_STATUS(status, 0, 1, total);
        CHECK_FILLED(buffer + REPEATED_BLOCK * (size_t)BLOCK, BLOCK, REPEATED_BLOCK);
        for (size_t i = 0; i < COUNT_OF(own_blocks); i++) {
            test_context("block %zu", own_blocks[i]);
            CHECK_FILLED(buffer + own_blocks[i] * BLOCK, BLOCK, own_blocks[i]);
        }
    }
    MPI_Type_free(&block);
    munmap(buffer, total);
}

const struct test_case huge[] = {TEST_CASE_BY_NAME(a_message_above_4_gib), TEST_END};
