/* Runs one workaround, named by the argument, on a host that has been changed to fail its check.
 * The host must be left as it was; workarounds.suite judges the notice. The workarounds are linked
 * in, and another PML carries the job, so nothing else has applied them. */
#include "ompi/compat/compat.h"

#include <errno.h>
#include <ompi/communicator/communicator.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ompi/workarounds/blocking_pmix.h"
#include "ompi/workarounds/imports.h"
#include "ompi/workarounds/init_fences.h"
#include "ompi/workarounds/selected_pml.h"
#include "ompi/workarounds/sysv_mode.h"

#define CHECK(condition) check(condition, #condition)

static int refused_command = -1;

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", condition);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void never_called(void)
{
    check(false, "never called");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int shmctl(int id, int command, struct shmid_ds *status)
{
    if (command == refused_command) {
        errno = EPERM;
        return -1;
    }
    return (int)syscall(SYS_shmctl, id, command, status);
}

static void blocking_pmix(void)
{
#if FERRY_OMPI_5
    /* A tool has taken the slot first. */
    ferry_import_t tool;
    CHECK(ferry_import_redirect(&tool, (const void *)ompi_comm_free, "PMIx_Fence", never_called));
    ferry_blocking_pmix_replace(never_called);
    CHECK(*tool.slot == never_called);
    ferry_blocking_pmix_restore();
    CHECK(*tool.slot == never_called);
    ferry_import_restore(&tool);
    CHECK(!ferry_import_redirect(&tool, (const void *)ompi_comm_free, "absent", never_called));
#else
    opal_pmix_base_module_t original = opal_pmix;
    opal_pmix.fence_nb = NULL;
    ferry_blocking_pmix_replace(never_called);
    CHECK(opal_pmix.fence == original.fence);
    ferry_blocking_pmix_restore();
    CHECK(opal_pmix.fence == original.fence);
    opal_pmix = original;
#endif
}

/* No other rank is in a fence, so one that was joined would hang. */
static void init_fences(void)
{
    if (OPAL_PROC_MY_NAME.vpid != 1) {
        ferry_init_fences_join(OPAL_PROC_MY_NAME.vpid == 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void selected_pml(void)
{
    mca_pml_base_module_enable_fn_t original = mca_pml.pml_enable;
    mca_pml.pml_enable = NULL;
    CHECK(!ferry_selected_pml_hook(never_called));
    CHECK(mca_pml.pml_enable == NULL);
    mca_pml.pml_enable = original;
}

static int make_segment(int mode)
{
    int id = shmget(IPC_PRIVATE, 1, mode);
    CHECK(id >= 0 && shmat(id, NULL, 0) != (void *)-1 && shmctl(id, IPC_RMID, NULL) == 0);
    return id;
}

static int mode_of(int id)
{
    struct shmid_ds status;
    CHECK(shmctl(id, IPC_STAT, &status) == 0);
    return (int)status.shm_perm.mode & 0777;
}

static void sysv_mode(void)
{
    int like_ucx = make_segment(0660);
    int programs_own = make_segment(0664);
    refused_command = SHM_INFO;
    ferry_sysv_mode_restrict();
    ferry_sysv_mode_restrict();
    CHECK(mode_of(like_ucx) == 0660);
    refused_command = -1;
    ferry_sysv_mode_restrict();
    CHECK(mode_of(like_ucx) == 0600);
    CHECK(mode_of(programs_own) == 0664);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"blocking_pmix", blocking_pmix},
                 {"init_fences", init_fences},
                 {"selected_pml", selected_pml},
                 {"sysv_mode", sysv_mode}};
    MPI_Init(&argc, &argv);
    for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return MPI_Finalize();
        }
    }
    check(false, "the argument names a case");
}
