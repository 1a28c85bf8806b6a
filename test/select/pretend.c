/* Preloaded, this makes the libraries look like ones that this machine does not have.
 *
 *   PRETEND_UCX=8             UCX says that it is 1.8
 *   PRETEND_MPI=5.0.7         Open MPI says that it is that
 *   PRETEND_LARGER=ompi_win_t that class of Open MPI's has 16 bytes more
 *   PRETEND_CUDA=1            Open MPI says that it was built with CUDA
 *   PRETEND_BROKEN=tcp        that transport's interfaces do not open
 *   PRETEND_NO_THREADS=1      workers have no lock, as without --enable-mt
 *   PRETEND_NO_ATTACH=1       a real seccomp filter refuses cross-memory attach
 *   PRETEND_ENDLESS_SLEEP=1   ferry never wakes from sleep()
 *
 * With SHOW_TCP=1 it prints how UCX connects, and the largest header, which follows the segment. */
#include <ompi_config.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mpi.h>
#include <opal/class/opal_object.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

#define VISIBLE __attribute__((visibility("default")))
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

VISIBLE void ucp_get_version(unsigned *major_version, unsigned *minor_version,
                             unsigned *release_number)
{
    REAL(ucp_get_version)(major_version, minor_version, release_number);
    const char *minor = getenv("PRETEND_UCX");
    if (minor != NULL) {
        *minor_version = (unsigned)strtoul(minor, NULL, 10);
    }
}

VISIBLE int PMPI_Get_library_version(char *version, int *resultlen)
{
    const char *number = getenv("PRETEND_MPI");
    if (number == NULL) {
        return REAL(PMPI_Get_library_version)(version, resultlen);
    }
    *resultlen = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Open MPI v%s, package", number);
    return MPI_SUCCESS;
}

VISIBLE ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker,
                                    const uct_iface_params_t *params,
                                    const uct_iface_config_t *config, uct_iface_h *iface_p)
{
    const char *broken = getenv("PRETEND_BROKEN");
    if (broken != NULL && (params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE) &&
        strcmp(params->mode.device.tl_name, broken) == 0) {
        return UCS_ERR_IO_ERROR;
    }
    return REAL(uct_iface_open)(md, worker, params, config, iface_p);
}

VISIBLE ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *params,
                                       ucp_worker_h *worker_p)
{
    ucp_worker_params_t granted = *params;
    if (getenv("PRETEND_NO_THREADS") != NULL && granted.thread_mode == UCS_THREAD_MODE_MULTI) {
        granted.thread_mode = UCS_THREAD_MODE_SINGLE;
    }
    ucs_status_t status = REAL(ucp_worker_create)(context, &granted, worker_p);
    ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    if (getenv("SHOW_TCP") != NULL && status == UCS_OK &&
        ucp_worker_query(*worker_p, &worker) == UCS_OK) {
        fprintf(stderr, "headers of up to %zu KiB\n", (worker.max_am_header + 512) / 1024);
    }
    return status;
}

static bool is_in(const void *address, const char *library)
{
    Dl_info caller;
    return dladdr(address, &caller) != 0 && strstr(caller.dli_fname, library) != NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
VISIBLE int connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    int domain = AF_UNIX;
    getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)});
    /* UCX's FUSE module also connects, to a local daemon. */
    if (getenv("SHOW_TCP") != NULL && domain != AF_UNIX &&
        is_in(__builtin_return_address(0), "libucs")) {
        fprintf(stderr, "connects %s\n",
                fcntl(descriptor, F_GETFL) & O_NONBLOCK ? "without blocking" : "and blocks");
    }
    return REAL(connect)(descriptor, address, length);
}

VISIBLE unsigned sleep(unsigned seconds)
{
    if (getenv("PRETEND_ENDLESS_SLEEP") != NULL &&
        is_in(__builtin_return_address(0), "mca_pml_ferry")) {
        for (;;) {
            pause();
        }
    }
    return REAL(sleep)(seconds);
}

__attribute__((constructor)) static void change_host(void)
{
    char name[64];
    const char *type = getenv("PRETEND_LARGER");
    snprintf(name, sizeof(name), "%s_class", type != NULL ? type : "");
    opal_class_t *class = dlsym(RTLD_DEFAULT, name);
    if (type != NULL && class != NULL) {
        class->cls_sizeof += 16;
    }
    bool *has_cuda = dlsym(RTLD_DEFAULT, "opal_built_with_cuda_support");
    if (getenv("PRETEND_CUDA") != NULL && has_cuda != NULL) {
        *has_cuda = true;
    }
}

__attribute__((constructor)) static void forbid_attach(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
    struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};
    if (getenv("PRETEND_NO_ATTACH") != NULL &&
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)) {
        perror("seccomp");
        abort();
    }
}
