/* The pretended GPU's memory, its device file, and a guard on cross-memory attach. */
#include "machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Each allocation has a slot. The address is the same in every rank, between heap and stack. */
#define SLOTS 64
#define SLOT_BYTES ((size_t)256 << 20)
#define ARENA_BYTES (SLOTS * SLOT_BYTES)
#define ARENA_ADDRESS ((void *)0x600000000000)

struct mock_counts mock_counts;

static char *closed;
static char *open_view;
static atomic_size_t sizes[SLOTS];

static _Noreturn void die(const char *what, const void *address)
{
    fprintf(stderr, "FAILED: mock GPU: %s (%p)\n", what, address);
    abort();
}

__attribute__((constructor)) static void map_memory(void)
{
    int file = memfd_create("gpu", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, ARENA_BYTES) != 0) {
        die("no file", NULL);
    }
    closed = mmap(ARENA_ADDRESS, ARENA_BYTES, PROT_NONE, MAP_SHARED | MAP_NORESERVE, file, 0);
    open_view =
        mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (closed == MAP_FAILED || open_view == MAP_FAILED) {
        die("no mapping", NULL);
    }
    close(file);
}

static size_t offset_of(const void *address)
{
    return (uintptr_t)address - (uintptr_t)closed;
}

void *mock_alloc(size_t size)
{
    for (size_t slot = 0; slot < SLOTS && size > 0 && size <= SLOT_BYTES; slot++) {
        size_t unused = 0;
        if (atomic_compare_exchange_strong(&sizes[slot], &unused, size)) {
            return closed + slot * SLOT_BYTES;
        }
    }
    die("no memory", NULL);
}

void mock_free(void *address)
{
    sizes[offset_of(address) / SLOT_BYTES] = 0;
}

bool mock_find(const void *address, void **base, size_t *size)
{
    size_t slot = offset_of(address) / SLOT_BYTES;
    if (closed == NULL || slot >= SLOTS) {
        return false;
    }
    if (base != NULL) {
        *base = closed + slot * SLOT_BYTES;
    }
    if (size != NULL) {
        *size = sizes[slot];
    }
    return true;
}

void *mock_reach(const void *address, size_t length)
{
    size_t size;
    if (!mock_find(address, NULL, &size)) {
        return (void *)address;
    }
    if (offset_of(address) % SLOT_BYTES + length > size) {
        die("a copy leaves its allocation", address);
    }
    return open_view + offset_of(address);
}

void mock_copy(void *to, const void *from, size_t length)
{
    memmove(mock_reach(to, length), mock_reach(from, length), length);
}

/* Of the GPUs' device files, only the one in FERRY_TEST_GPU_FILE exists. */
MOCK_API int access(const char *name, int type)
{
    if (strcmp(name, "/dev/nvidiactl") != 0 && strcmp(name, "/dev/kfd") != 0 &&
        strcmp(name, "/dev/dxg") != 0) {
        return faccessat(AT_FDCWD, name, type, 0);
    }
    const char *present = getenv("FERRY_TEST_GPU_FILE");
    errno = ENOENT;
    return present != NULL && strcmp(name, present) == 0 ? 0 : -1;
}

/* The kernel would only refuse, and ferry would quietly take another way. */
static ssize_t attach(long call, pid_t pid, const struct iovec *here, unsigned long here_count,
                      const struct iovec *there, unsigned long there_count, unsigned long flags)
{
    if (mock_find(here->iov_base, NULL, NULL) || mock_find(there->iov_base, NULL, NULL)) {
        die("cross-memory attach was tried", here->iov_base);
    }
    /* As between two users. UCX tries only its own process, and so opens its transport. */
    if (getenv("FERRY_TEST_GPU_NO_ATTACH") != NULL && pid != getpid()) {
        errno = EPERM;
        return -1;
    }
    return syscall(call, pid, here, here_count, there, there_count, flags);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
MOCK_API ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
                                  const struct iovec *there, unsigned long there_count,
                                  unsigned long flags)
{
    return attach(SYS_process_vm_readv, pid, here, here_count, there, there_count, flags);
}

MOCK_API ssize_t process_vm_writev(pid_t pid, const struct iovec *here, unsigned long here_count,
                                   const struct iovec *there, unsigned long there_count,
                                   unsigned long flags)
{
    return attach(SYS_process_vm_writev, pid, here, here_count, there, there_count, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
