#include "select/probe.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE 0xeffffffdu

uint64_t ferry_namespace_id(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool in_initial_user_namespace(void)
{
    uint64_t own = ferry_namespace_id("/proc/self/ns/user");
    return own == 0 || own == INITIAL_USER_NAMESPACE;
}

/* Root in a user namespace has capabilities that the kernel's limits do not honour. */
static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & (1u << capability)) &&
           in_initial_user_namespace();
}

static const char *find_cma_forbidden(ferry_arena_t *arena)
{
    const char *line = ferry_read_line(arena, "/proc/sys/kernel/yama", "ptrace_scope");
    long scope = line != NULL ? strtol(line, NULL, 10) : 0;
    /* Under 1, UCX lets its peers in with PR_SET_PTRACER. */
    if (scope > 2 || (scope == 2 && !has_capability(CAP_SYS_PTRACE))) {
        return ferry_format(arena, "kernel.yama.ptrace_scope is %ld", scope);
    }
    char bytes[2] = {0};
    struct iovec first = {&bytes[0], 1};
    struct iovec second = {&bytes[1], 1};
    if (process_vm_readv(getpid(), &first, 1, &second, 1, 0) != 1 ||
        process_vm_writev(getpid(), &first, 1, &second, 1, 0) != 1) {
        return ferry_format(arena, "the kernel or a seccomp filter refuses the calls (%s)",
                            strerror(errno));
    }
    return NULL;
}

/* The launcher makes each rank a process group, so it is the parent of the group's leader. */
static long launcher_pid(ferry_arena_t *arena)
{
    const char *line = ferry_read_line(arena, ferry_format(arena, "/proc/%d", getpgrp()), "stat");
    const char *after_name = line != NULL ? strrchr(line, ')') : NULL;
    return after_name != NULL && strlen(after_name) > strlen(") S ")
               ? strtol(after_name + strlen(") S "), NULL, 10)
               : 0;
}

static const char *find_isolation(ferry_arena_t *arena)
{
    if (prctl(PR_GET_DUMPABLE) != 1 && !has_capability(CAP_SYS_PTRACE)) {
        return "is not dumpable (setuid, or with file capabilities)";
    }
    /* Ranks that share the launcher's namespace also share each other's. */
    if (!in_initial_user_namespace() &&
        ferry_namespace_id("/proc/self/ns/user") !=
            ferry_namespace_id(ferry_format(arena, "/proc/%ld/ns/user", launcher_pid(arena)))) {
        return "has a user namespace of its own";
    }
    return NULL;
}

void ferry_probe_limits(ferry_inventory_t *inventory)
{
    ferry_limits_t *limits = &inventory->limits;
    struct rlimit memlock;
    if (getrlimit(RLIMIT_MEMLOCK, &memlock) == 0) {
        limits->memlock_known = true;
        limits->memlock = memlock.rlim_cur == RLIM_INFINITY ? FERRY_UNLIMITED : memlock.rlim_cur;
        limits->memlock_exempt = has_capability(CAP_IPC_LOCK);
    }

    const char *folder = getenv("UCX_POSIX_DIR");
    limits->shm_folder = ferry_strdup(&inventory->arena, folder != NULL ? folder : "/dev/shm");
    struct statvfs space;
    if (statvfs(limits->shm_folder, &space) == 0 && access(limits->shm_folder, W_OK) == 0) {
        /* A tmpfs mounted with no limit reports no blocks at all. */
        limits->shm_free =
            space.f_blocks == 0 ? FERRY_UNLIMITED : (uint64_t)space.f_bavail * space.f_frsize;
    }
    limits->cores = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    limits->cma_forbidden = find_cma_forbidden(&inventory->arena);
    limits->isolation = find_isolation(&inventory->arena);
}
