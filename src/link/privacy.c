#include "link/privacy.h"

#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#define UCX_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)

/* UCX's have no key, and are marked for removal at once. */
static void restrict_if_from_ucx(int id)
{
    struct shmid_ds status;
    if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_cpid == getpid() &&
        (status.shm_perm.mode & (SHM_DEST | ACCESSPERMS)) == (SHM_DEST | UCX_MODE)) {
        status.shm_perm.mode = S_IRUSR | S_IWUSR;
        shmctl(id, IPC_SET, &status);
    }
}

/* A segment's id is its inode in the list of mappings. */
void ferry_keep_segments_private(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (maps == NULL) {
        return;
    }
    char line[256];
    while (fgets(line, sizeof(line), maps) != NULL) {
        int id;
        if (strstr(line, " /SYSV00000000") != NULL &&
            sscanf(line, "%*s %*s %*s %*s %d", &id) == 1) {
            restrict_if_from_ucx(id);
        }
    }
    fclose(maps);
}
