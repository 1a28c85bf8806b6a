#include "rma/shm/slab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

#include "core/log.h"

/* Pages that are never touched take no memory. */
#define SLAB_BYTES ((size_t)16 * 1024 * 1024)
#define MAX_SLOTS 256
#define MIN_SLOTS 4

typedef struct ferry_slab {
    ucs_list_link_t in_slabs;
    char *memory;
    ferry_slot_key_t key;
    unsigned users;
    size_t slot_size; /* 0 if another process hands the slots out */
    unsigned free_count;
    uint8_t free_slots[MAX_SLOTS];
} slab_t;

static char *map(int id)
{
    void *memory = shmat(id, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

/* Not shmdt: the host's hook on it reads the whole list of mappings to learn the size. */
static void unmap(char *memory, const ferry_slot_key_t *key)
{
    munmap(memory, key->size + sizeof(key->nonce));
}

static slab_t *add_slab(ferry_slabs_t *slabs, char *memory, const ferry_slot_key_t *key)
{
    slab_t *slab = ferry_require_memory(malloc(sizeof(*slab)), "a window");
    *slab = (slab_t){.memory = memory, .key = *key};
    ucs_list_add_head(&slabs->list, &slab->in_slabs);
    return slab;
}

static slab_t *create_slab(ferry_slabs_t *slabs, size_t slot_size, size_t slots)
{
    ferry_slot_key_t key = {.size = slot_size * slots};
    if (getrandom(&key.nonce, sizeof(key.nonce), 0) != sizeof(key.nonce)) {
        return NULL;
    }
    key.id = shmget(IPC_PRIVATE, key.size + sizeof(key.nonce), IPC_CREAT | S_IRUSR | S_IWUSR);
    if (key.id < 0) {
        return NULL;
    }
    char *memory = map((int)key.id);
    int cause = errno;
    shmctl((int)key.id, IPC_RMID, NULL);
    errno = cause;
    if (memory == NULL) {
        return NULL;
    }
    memcpy(memory + key.size, &key.nonce, sizeof(key.nonce));
    slab_t *slab = add_slab(slabs, memory, &key);
    slab->slot_size = slot_size;
    while (slots > 0) {
        slab->free_slots[slab->free_count++] = (uint8_t)--slots;
    }
    return slab;
}

static slab_t *attach_slab(ferry_slabs_t *slabs, const ferry_slot_key_t *key)
{
    slab_t *slab;
    ucs_list_for_each (slab, &slabs->list, in_slabs) {
        if (slab->key.id == key->id && slab->key.nonce == key->nonce) {
            return slab;
        }
    }
    struct shmid_ds status;
    if (shmctl((int)key->id, IPC_STAT, &status) != 0) {
        return NULL;
    }
    if (status.shm_segsz == key->size + sizeof(key->nonce)) {
        char *memory = map((int)key->id);
        if (memory == NULL) {
            return NULL;
        }
        if (memcmp(memory + key->size, &key->nonce, sizeof(key->nonce)) == 0) {
            return add_slab(slabs, memory, key);
        }
        unmap(memory, key);
    }
    errno = EINVAL;
    return NULL;
}

static slab_t *find_room(ferry_slabs_t *slabs, size_t size)
{
    if (size > SLAB_BYTES / MIN_SLOTS) {
        return create_slab(slabs, size, 1);
    }
    size_t slot_size = (size_t)sysconf(_SC_PAGESIZE);
    while (slot_size < size) {
        slot_size *= 2;
    }
    slab_t *slab;
    ucs_list_for_each (slab, &slabs->list, in_slabs) {
        if (slab->slot_size == slot_size && slab->free_count > 0) {
            return slab;
        }
    }
    slab = create_slab(slabs, slot_size, FERRY_MIN(SLAB_BYTES / slot_size, (size_t)MAX_SLOTS));
    return slab != NULL ? slab : create_slab(slabs, size, 1);
}

bool ferry_slab_acquire(ferry_slabs_t *slabs, ferry_slab_slot_t *slot, size_t size,
                        ferry_slot_key_t *key)
{
    pthread_mutex_lock(&slabs->mutex);
    slab_t *slab = key->id < 0 ? find_room(slabs, size) : attach_slab(slabs, key);
    int cause = errno;
    if (slab != NULL) {
        if (key->id < 0) {
            *key = slab->key;
            key->offset = slab->free_slots[--slab->free_count] * slab->slot_size;
        }
        *slot = (ferry_slab_slot_t){slab->memory + key->offset, size, slab};
        slab->users++;
        ucs_list_del(&slab->in_slabs);
        ucs_list_add_head(&slabs->list, &slab->in_slabs);
    }
    pthread_mutex_unlock(&slabs->mutex);
    errno = cause;
    return slab != NULL;
}

static void recycle(slab_t *slab, const ferry_slab_slot_t *slot)
{
    /* The next window there gets other pages, so UCX must drop its registration of these. */
    ucm_vm_munmap(slot->memory, slot->size);
    if (slab->slot_size == 0) {
        return;
    }
    /* It fails on pages that the program has locked. */
    if (madvise(slot->memory, slab->slot_size, MADV_REMOVE) != 0) {
        memset(slot->memory, 0, slot->size);
    }
    slab->free_slots[slab->free_count++] =
        (uint8_t)((size_t)(slot->memory - slab->memory) / slab->slot_size);
}

void ferry_slab_release(ferry_slabs_t *slabs, ferry_slab_slot_t *slot)
{
    slab_t *slab = slot->slab;
    pthread_mutex_lock(&slabs->mutex);
    bool is_last = --slab->users == 0;
    if (is_last) {
        ucs_list_del(&slab->in_slabs);
    } else {
        recycle(slab, slot);
    }
    pthread_mutex_unlock(&slabs->mutex);
    if (is_last) {
        unmap(slab->memory, &slab->key);
        free(slab);
    }
    slot->memory = NULL;
}

void ferry_slabs_init(ferry_slabs_t *slabs)
{
    pthread_mutex_init(&slabs->mutex, NULL);
    ucs_list_head_init(&slabs->list);
}

void ferry_slabs_cleanup(ferry_slabs_t *slabs)
{
    slab_t *slab;
    slab_t *next;
    ucs_list_for_each_safe (slab, next, &slabs->list, in_slabs) {
        free(slab);
    }
    pthread_mutex_destroy(&slabs->mutex);
}
