/* Charges each allocation and system call to the rank that makes it. The linker sends ferry's calls
 * here (--wrap). */
#include <dirent.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "job.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    __attribute__((used)) type __wrap_##name parameters;                                           \
    type __wrap_##name parameters

/* A node's ranks share one mapping of its latest, since each would add to the resident size. */
typedef struct segment {
    int id;
    void *address;
} segment_t;

static segment_t *node_segment(void)
{
    static segment_t segments[MAX_RANKS / MIN_PER_NODE];
    return &segments[node_of(job.current->index)];
}

static void charge(count_t count, int64_t amount)
{
    if (job.current != NULL) {
        int64_t *counts = job.current->counts;
        counts[count] += amount;
        counts[PEAK_HEAP] = FERRY_MAX(counts[PEAK_HEAP], counts[HEAP]);
    }
}

/* A large block is mapped, and malloc's rounding of it would look like growth. */
static int64_t size_of(void *memory)
{
    int64_t size = (int64_t)malloc_usable_size(memory);
    return size < MAPPED_FROM ? size : size - size % sysconf(_SC_PAGESIZE);
}

static void *charged(void *memory)
{
    charge(HEAP, size_of(memory));
    return memory;
}

static void *refunded(void *memory)
{
    charge(HEAP, -size_of(memory));
    return memory;
}

WRAP(void *, malloc, (size_t size))
{
    return charged(__real_malloc(size));
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return charged(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return charged(__real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, (void *memory, size_t size))
{
    return charged(__real_realloc(refunded(memory), size));
}

WRAP(void *, reallocarray, (void *memory, size_t count, size_t size))
{
    return charged(__real_reallocarray(refunded(memory), count, size));
}

WRAP(void, free, (void *memory))
{
    __real_free(refunded(memory));
}

/* One in place of other memory is the host's allgather. */
WRAP(void *, mmap, (void *address, size_t size, int protection, int flags, int file, off_t offset))
{
    charge(MAPPINGS, !(flags & MAP_FIXED));
    charge(POOLS, flags & MAP_FIXED ? 0 : (int64_t)size);
    return __real_mmap(address, size, protection, flags, file, offset);
}

WRAP(int, munmap, (void *address, size_t size))
{
    charge(MAPPINGS, -1);
    if (address == node_segment()->address) {
        return 0;
    }
    charge(POOLS, -(int64_t)size);
    return __real_munmap(address, size);
}

WRAP(int, shmget, (key_t key, size_t size, int flags))
{
    charge(SEGMENTS, 1);
    return __real_shmget(key, size, flags);
}

WRAP(void *, shmat, (int id, const void *address, int flags))
{
    charge(MAPPINGS, 1);
    segment_t *segment = node_segment();
    if (segment->address == NULL || segment->id != id) {
        *segment = (segment_t){id, __real_shmat(id, address, flags)};
    }
    return segment->address;
}

/* The rings of all ranks, made resident, would take gigabytes. */
WRAP(int, madvise, (void *address, size_t size, int advice))
{
    return advice == MADV_REMOVE ? __real_madvise(address, size, advice) : 0;
}

void *uncounted_alloc(size_t size)
{
    void *memory = __real_calloc(1, size);
    REQUIRE(memory != NULL, "out of memory");
    return memory;
}

void uncounted_free(void *memory)
{
    __real_free(memory);
}

void *uncounted_map(size_t size)
{
    void *memory = __real_mmap(NULL, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(memory != MAP_FAILED, "out of address space");
    return memory;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static uint32_t control_received(const rank_t *rank)
{
    uint32_t fragments = 0;
    for (size_t block = 0; block < COUNT(rank->worker.fragments_received); block++) {
        fragments += rank->worker.fragments_received[block];
    }
    return fragments - rank->receives;
}

void update_counts(rank_t *rank)
{
    rank->counts[ENDPOINTS] = (int64_t)rank->worker.endpoint_count;
    rank->counts[RINGS] = (int64_t)rank->worker.ring_count;
    rank->counts[CONTROL] = control_received(rank) - rank->control_before;
}

void restart_counts(rank_t *rank)
{
    rank->counts[PEAK_HEAP] = rank->counts[HEAP];
    rank->control_before = control_received(rank);
}

int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder != NULL, "/proc/self/fd cannot be read");
    int count = 0;
    while (readdir(folder) != NULL) {
        count++;
    }
    closedir(folder);
    return count;
}
