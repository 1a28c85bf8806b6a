#include "rma/slab.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <ucs/datastruct/list.h>
#include <unistd.h>

#include "core/log.h"

/* Pages that are never touched take no memory. */
#define SLAB_BYTES ((size_t)16 * 1024 * 1024)
#define MOST_SLOTS 256
#define LEAST_SLOTS 4

typedef struct ferry_slab {
    ucs_list_link_t in_slabs;
    char *memory;
    size_t size;
    ferry_segment_key_t key;
    unsigned users;
    size_t slot_size; /* 0 if another process hands the slots out */
    unsigned free_count;
    uint8_t free_slots[MOST_SLOTS];
} slab_t;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static UCS_LIST_HEAD(slabs); /* the latest used comes first */

static slab_t *add_slab(char *memory, size_t size, const ferry_segment_key_t *key)
{
    if (memory == NULL) {
        return NULL;
    }
    slab_t *slab = ferry_require_memory(malloc(sizeof(*slab)), "a window");
    *slab = (slab_t){.memory = memory, .size = size, .key = *key};
    ucs_list_add_head(&slabs, &slab->in_slabs);
    return slab;
}

static slab_t *create_slab(size_t slot_size, size_t slots)
{
    ferry_segment_key_t key;
    char *memory = ferry_segment_create(slot_size * slots, &key);
    slab_t *slab = add_slab(memory, slot_size * slots, &key);
    if (slab != NULL) {
        slab->slot_size = slot_size;
        while (slots > 0) {
            slab->free_slots[slab->free_count++] = (uint8_t)--slots;
        }
    }
    return slab;
}

static slab_t *find_room(size_t size)
{
    if (size > SLAB_BYTES / LEAST_SLOTS) {
        return create_slab(size, 1);
    }
    size_t slot_size = (size_t)sysconf(_SC_PAGESIZE);
    while (slot_size < size) {
        slot_size *= 2;
    }
    slab_t *slab;
    ucs_list_for_each (slab, &slabs, in_slabs) {
        if (slab->slot_size == slot_size && slab->free_count > 0) {
            return slab;
        }
    }
    slab = create_slab(slot_size, FERRY_MIN(SLAB_BYTES / slot_size, (size_t)MOST_SLOTS));
    return slab != NULL ? slab : create_slab(size, 1);
}

static slab_t *find_attached(const ferry_slot_key_t *key)
{
    slab_t *slab;
    ucs_list_for_each (slab, &slabs, in_slabs) {
        if (slab->key.id == key->segment.id && slab->key.nonce == key->segment.nonce) {
            return slab;
        }
    }
    return add_slab(ferry_segment_attach(key->segment_size, &key->segment), key->segment_size,
                    &key->segment);
}

static void use(slab_t *slab, ferry_slab_slot_t *slot, size_t offset, size_t size)
{
    *slot = (ferry_slab_slot_t){slab->memory + offset, size, slab};
    slab->users++;
    ucs_list_del(&slab->in_slabs);
    ucs_list_add_head(&slabs, &slab->in_slabs);
}

bool ferry_slab_allocate(ferry_slab_slot_t *slot, size_t size, ferry_slot_key_t *key)
{
    pthread_mutex_lock(&mutex);
    slab_t *slab = find_room(size);
    int cause = errno;
    if (slab != NULL) {
        *key = (ferry_slot_key_t){slab->key, slab->size,
                                  slab->free_slots[--slab->free_count] * slab->slot_size};
        use(slab, slot, key->offset, size);
    }
    pthread_mutex_unlock(&mutex);
    errno = cause;
    return slab != NULL;
}

bool ferry_slab_attach(ferry_slab_slot_t *slot, size_t size, const ferry_slot_key_t *key)
{
    pthread_mutex_lock(&mutex);
    slab_t *slab = find_attached(key);
    int cause = errno;
    if (slab != NULL) {
        use(slab, slot, key->offset, size);
    }
    pthread_mutex_unlock(&mutex);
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

void ferry_slab_release(ferry_slab_slot_t *slot)
{
    slab_t *slab = slot->slab;
    pthread_mutex_lock(&mutex);
    bool is_last = --slab->users == 0;
    if (is_last) {
        ucs_list_del(&slab->in_slabs);
    } else {
        recycle(slab, slot);
    }
    pthread_mutex_unlock(&mutex);
    if (is_last) {
        ferry_segment_detach(slab->memory, slab->size);
        free(slab);
    }
    slot->memory = NULL;
}
