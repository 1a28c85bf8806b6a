#include "rma/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>

static char *map(int id)
{
    void *memory = shmat(id, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

/* The nonce follows the caller's bytes. */
char *ferry_segment_create(size_t size, ferry_segment_key_t *key)
{
    key->id = -1;
    if (getrandom(&key->nonce, sizeof(key->nonce), 0) != sizeof(key->nonce)) {
        return NULL;
    }
    int id = shmget(IPC_PRIVATE, size + sizeof(key->nonce), IPC_CREAT | S_IRUSR | S_IWUSR);
    if (id < 0) {
        return NULL;
    }
    char *segment = map(id);
    int cause = errno;
    shmctl(id, IPC_RMID, NULL);
    errno = cause;
    if (segment != NULL) {
        memcpy(segment + size, &key->nonce, sizeof(key->nonce));
        key->id = id;
    }
    return segment;
}

char *ferry_segment_attach(size_t size, const ferry_segment_key_t *key)
{
    struct shmid_ds status;
    if (shmctl((int)key->id, IPC_STAT, &status) != 0) {
        return NULL;
    }
    if (status.shm_segsz == size + sizeof(key->nonce)) {
        char *segment = map((int)key->id);
        if (segment == NULL || memcmp(segment + size, &key->nonce, sizeof(key->nonce)) == 0) {
            return segment;
        }
        ferry_segment_detach(segment, size);
    }
    errno = EINVAL;
    return NULL;
}

/* Not shmdt: the host's hook on it reads the whole list of mappings to learn the size. */
void ferry_segment_detach(char *segment, size_t size)
{
    munmap(segment, size + sizeof(uint64_t));
}
