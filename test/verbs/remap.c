/* A buffer that gets new pages at its old address must send and receive through the new ones.
 * RDMA reaches pages, not addresses, so a registration that outlives them loses data silently. */
#include "mpi/progress/groups.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BYTES = 1 << 20,
    ROUNDS = 4
};

static void *map(void *address, int flags)
{
    void *buffer =
        mmap(address, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    CHECK(buffer != MAP_FAILED);
    return buffer;
}

/* Both ranks renew their buffer after every message. */
static void send_through(void *buffer, void *(*renew)(void *buffer))
{
    for (int round = 0; round < ROUNDS; round++) {
        test_context("round %d", round);
        if (test_rank == round / 2 % 2) {
            test_fill(buffer, BYTES, round);
            MPI_Send(buffer, BYTES, MPI_BYTE, 1 - test_rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, BYTES, MPI_BYTE, 1 - test_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_FILLED(buffer, BYTES, round);
        }
        uintptr_t address = (uintptr_t)buffer;
        buffer = renew(buffer);
        CHECK_EQ((uintptr_t)buffer, address);
        /* For a message that came sooner, the helper thread might map memory in the gap. */
        signal_rank(1 - test_rank);
        await_signal();
    }
}

static void *unmap_and_map(void *buffer)
{
    CHECK_EQ(munmap(buffer, BYTES), 0);
    return map(buffer, MAP_FIXED_NOREPLACE);
}

static void *map_over(void *buffer)
{
    return map(buffer, MAP_FIXED);
}

static void *discard_pages(void *buffer)
{
    CHECK_EQ(madvise(buffer, BYTES, MADV_DONTNEED), 0);
    return buffer;
}

static void *free_and_allocate(void *buffer)
{
    free(buffer);
    return test_alloc(BYTES);
}

static void *unmap_unseen_and_map(void *buffer)
{
    CHECK_EQ(syscall(SYS_munmap, buffer, BYTES), 0);
    CHECK_EQ(syscall(SYS_mmap, buffer, BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
             (intptr_t)buffer);
    return buffer;
}

static void after_munmap(void)
{
    send_through(map(NULL, 0), unmap_and_map);
}

static void after_a_fixed_mmap(void)
{
    send_through(map(NULL, 0), map_over);
}

static void after_madvise(void)
{
    send_through(map(NULL, 0), discard_pages);
}

static void after_free(void)
{
    CHECK(mallopt(M_MMAP_THRESHOLD, BYTES / 2));
    send_through(test_alloc(BYTES), free_and_allocate);
}

/* Must fail: no hook sees a bare system call. It shows that the cache is in use, and that the
 * other cases would notice a stale entry. */
static void after_an_unseen_munmap(void)
{
    send_through(map(NULL, 0), unmap_unseen_and_map);
}

static const struct test_case cases[] = {TEST_CASE(after_munmap),
                                         TEST_CASE(after_a_fixed_mmap),
                                         TEST_CASE(after_madvise),
                                         TEST_CASE(after_free),
                                         TEST_CASE_BY_NAME(after_an_unseen_munmap),
                                         TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
