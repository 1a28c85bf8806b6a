#include "ompi/workarounds/sysv_mode.h"

#include <ompi_config.h>

#include <errno.h>
#include <opal/util/proc.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ompi/workarounds/notice.h"

/* UCX marks its segments for removal at once. */
#define UCX_MODE (SHM_DEST | S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)

static void report(const char *command)
{
    static bool has_reported;
    ferry_workaround_left_out(!has_reported && OPAL_PROC_MY_NAME.vpid == 0,
                              "shmctl(%s) failed: %s. UCX's shared memory stays open to your "
                              "group. Set UCX_TLS=^sysv to keep it private.",
                              command, strerror(errno));
    has_reported = true;
}

void ferry_sysv_mode_restrict(void)
{
    struct shm_info table;
    int last = shmctl(0, SHM_INFO, (struct shmid_ds *)&table);
    if (last < 0 && errno != ENOSYS) { /* a kernel without System V has no such segments */
        report("SHM_INFO");
    }
    pid_t self = getpid();
    for (int index = 0; index <= last; index++) {
        struct shmid_ds segment;
        int id = shmctl(index, SHM_STAT, &segment);
        if (id >= 0 && segment.shm_cpid == self && segment.shm_perm.cuid == geteuid() &&
            (segment.shm_perm.mode & (SHM_DEST | ACCESSPERMS)) == UCX_MODE) {
            segment.shm_perm.mode = S_IRUSR | S_IWUSR;
            if (shmctl(id, IPC_SET, &segment) != 0) {
                report("IPC_SET");
            }
        }
    }
}
