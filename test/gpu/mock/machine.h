/* A pretended GPU. Its memory is one file mapped twice: programs get addresses in a view that
 * faults on any access, and only the mocks know the other. machine.c is preloaded, and the rest use
 * it. */
#ifndef FERRY_TEST_GPU_MACHINE_H
#define FERRY_TEST_GPU_MACHINE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define MOCK_API __attribute__((visibility("default")))

struct mock_counts {
    atomic_ulong questions;    /* about an address */
    atomic_ulong ucp_copies;   /* local ones, with a device's memory type */
    atomic_ulong host_copies;  /* by Open MPI's support */
    atomic_ulong bulk_sent;    /* bytes that UCP's rendezvous read from the device */
    atomic_ulong bulk_fetched; /* and wrote to it */
    atomic_ulong gdr_contexts; /* UCP contexts that were told to open gdr_copy */
};

extern MOCK_API struct mock_counts mock_counts;

MOCK_API void *mock_alloc(size_t size);
MOCK_API void mock_free(void *address);
/* False for host memory. The other two arguments may be NULL. */
MOCK_API bool mock_find(const void *address, void **base, size_t *size);
/* Where the CPU can reach it. Aborts if it leaves its allocation. */
MOCK_API void *mock_reach(const void *address, size_t length);
MOCK_API void mock_copy(void *to, const void *from, size_t length);

#endif
