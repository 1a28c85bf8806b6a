/* What local ranks share: segments, and cross-memory attach. The linker sends ferry's system calls
 * here (--wrap). */
#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/log.h"
#include "fake.h"

#define FIRST_PID 0x40000000

/* As with the kernel's, its memory outlasts its owner's use. */
typedef struct segment {
    bool is_freed;
    _Alignas(max_align_t) char bytes[];
} segment_t;

typedef ssize_t copy_t(pid_t pid, const struct iovec *local, unsigned long local_count,
                       const struct iovec *remote, unsigned long remote_count, unsigned long flags);

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
copy_t __real_process_vm_readv, __real_process_vm_writev;
copy_t __wrap_process_vm_readv, __wrap_process_vm_writev;
int __wrap_sched_yield(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int mappings;

static bool refuses_memory(ferry_ep_t *ep, bool is_gone)
{
    bool refuses = is_gone || (sim_fake_refuses() && sim_chance(25));
    sim_rank_of(ep->iface->worker->name)->lacks_a_ring |= refuses;
    mappings += !refuses;
    return refuses;
}

bool sim_fake_mem_alloc(ferry_ep_t *ep, size_t size, ferry_shared_memory_t *memory)
{
    if (refuses_memory(ep, false)) {
        return false;
    }
    segment_t *segment = sim_alloc(sizeof(*segment) + size);
    void *key = ferry_require_memory(malloc(sizeof(void *)), "a key");
    *memory = (ferry_shared_memory_t){segment->bytes, segment,
                                      memcpy(key, &segment, sizeof(void *)), sizeof(void *)};
    return true;
}

void sim_fake_mem_free(ferry_ep_t *ep, void *handle)
{
    (void)ep;
    segment_t *segment = handle;
    SIM_REQUIRE(!segment->is_freed, "a segment is freed twice");
    segment->is_freed = true;
    mappings--;
}

void *sim_fake_mem_attach(ferry_ep_t *ep, uint64_t address, const void *key, void **handle)
{
    memcpy(handle, key, sizeof(*handle));
    const segment_t *segment = *handle;
    return refuses_memory(ep, segment->is_freed) ? NULL : (void *)(uintptr_t)address;
}

void sim_fake_mem_detach(ferry_ep_t *ep, void *handle)
{
    (void)ep, (void)handle;
    mappings--;
}

void sim_fake_check_memory(void)
{
    SIM_REQUIRE(mappings == 0, "%d mappings of shared memory are left", mappings);
}

int sim_fake_pid(const sim_rank_t *rank)
{
    return FIRST_PID + rank->index;
}

/* Other ranks run meanwhile, as they would during a real copy. Returns the id to use, or 0. */
static pid_t begin_copy(pid_t pid, const struct iovec *remote)
{
    static pid_t own_pid;
    own_pid = own_pid == 0 ? getpid() : own_pid;
    const sim_rank_t *owner = &sim.ranks[pid - FIRST_PID];
    sim_note_event();
    sim_step();
    /* Only special mappings are refused, and the nonce is in none. */
    bool refuses = owner->is_gone || (remote->iov_base != &owner->worker.nonce &&
                                      sim_fake_refuses() && sim_chance(25));
    SIM_TRACE("cross-memory attach to %d, %zu bytes%s", owner->index, remote->iov_len,
              refuses ? ": refused" : "");
    errno = owner->is_gone ? ESRCH : EFAULT;
    return refuses ? 0 : own_pid;
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                                const struct iovec *remote, unsigned long remote_count,
                                unsigned long flags)
{
    pid = begin_copy(pid, remote);
    return pid == 0 ? -1
                    : __real_process_vm_readv(pid, local, local_count, remote, remote_count, flags);
}

ssize_t __wrap_process_vm_writev(pid_t pid, const struct iovec *local, unsigned long local_count,
                                 const struct iovec *remote, unsigned long remote_count,
                                 unsigned long flags)
{
    pid = begin_copy(pid, remote);
    return pid == 0
               ? -1
               : __real_process_vm_writev(pid, local, local_count, remote, remote_count, flags);
}

int __wrap_sched_yield(void)
{
    sim_step();
    return 0;
}
