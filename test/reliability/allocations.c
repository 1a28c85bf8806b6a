/*
 * allocations PHASE N: in rank 1, the Nth place in ferry's code that asks for memory gets none.
 * PHASE says when counting starts: "init" at once, "traffic" after MPI_Init.
 * allocations limit: rank 1 starts sends until a real limit on its memory stops it.
 */
#include "mpi/support/messages.h"
#include "mpi/support/traffic.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_PLACES 1024
#define EXPORTED __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static _Thread_local long doomed_place;
static void *places[MAX_PLACES];
static long place_count;

static bool must_fail(void *caller)
{
    struct dl_find_object object;
    if (doomed_place == 0 || _dl_find_object(caller, &object) != 0) {
        return false;
    }
    const char *file = strrchr(object.dlfo_link_map->l_name, '/');
    if (file == NULL || strstr(file, "ferry") == NULL) {
        return false;
    }
    for (long i = 0; i < place_count; i++) {
        if (places[i] == caller) {
            return false;
        }
    }
    places[place_count++] = caller;
    if (place_count != doomed_place) {
        return false;
    }
    doomed_place = 0;
    fprintf(stderr, "no memory for %s+%#lx\n", file + 1,
            (unsigned long)((uintptr_t)caller - object.dlfo_link_map->l_addr));
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED void *malloc(size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

EXPORTED void *realloc(void *old, size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_realloc(old, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_memalign(alignment, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static size_t address_space(void)
{
    size_t pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fscanf(file, "%zu", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

static void limit_address_space(rlim_t bytes)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

/* The host's MPI_ERRORS_ARE_FATAL allocates its message, and can crash if it gets no memory. */
static void lift_limit_and_abort(MPI_Comm *comm, int *error, ...)
{
    limit_address_space(RLIM_INFINITY);
    MPI_Abort(*comm, *error);
}

static void send_until_the_limit(void)
{
    exchange_with_all(WORLD);
    if (test_rank == 1) {
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(lift_limit_and_abort, &handler);
        MPI_Comm_set_errhandler(WORLD, handler);
        limit_address_space(address_space() + (size_t)32 * 1024 * 1024);
        for (int i = 0; i < 1000000; i++) {
            MPI_Request request;
            MPI_Issend(NULL, 0, MPI_INT, 0, 1, WORLD, &request);
        }
        FAIL("the limit was never reached");
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    long place =
        argc == 3 && rank != NULL && strcmp(rank, "1") == 0 ? strtol(argv[2], NULL, 10) : 0;
    if (place > 0 && strcmp(argv[1], "init") == 0) {
        doomed_place = place;
        place = 0;
    }
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    if (argc == 2) {
        send_until_the_limit();
    }
    doomed_place = place;
    prepare_random_traffic(1);
    random_traffic(WORLD, test_seed(), 10);
    detach_send_buffer();
    exchange_with_all(WORLD);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
