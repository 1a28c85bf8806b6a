#include "link/privacy.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#define UCX_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IWGRP)
/* All that an ordinary process has, and under a millisecond of reading. */
#define MAPPINGS_PAST_NEWEST 1024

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

/* A segment's id is its inode in the list of mappings. That is in order of address, and Linux
 * places new mappings below old ones, so the read ends long before a program's many older mappings.
 */
void ferry_keep_segments_private(const void *newest)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (maps == NULL) {
        return;
    }
    char line[256];
    bool starts_line = true;
    unsigned past = 0;
    while (fgets(line, sizeof(line), maps) != NULL) {
        char *end;
        uintptr_t start = strtoul(line, &end, 16);
        if (newest != NULL && starts_line && start > (uintptr_t)newest &&
            ++past > MAPPINGS_PAST_NEWEST) {
            break;
        }
        starts_line = strchr(end, '\n') != NULL;
        int id;
        if (strstr(line, " /SYSV00000000") != NULL &&
            sscanf(line, "%*s %*s %*s %*s %d", &id) == 1) {
            restrict_if_from_ucx(id);
        }
    }
    fclose(maps);
}
