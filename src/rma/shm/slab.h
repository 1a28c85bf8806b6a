/* Shared memory for a window. A node has only so many segments, so small windows lie side by side
 * in one: a slab of equal slots, which the first rank of each window's node hands out.
 *
 * A segment is System V's, and marked for removal from the start. Linux lets others attach it all
 * the same, and frees it with its last user, however they end. */
#ifndef FERRY_RMA_SHM_SLAB_H
#define FERRY_RMA_SHM_SLAB_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucs/datastruct/list.h>

typedef struct ferry_slabs {
    pthread_mutex_t mutex;
    ucs_list_link_t list; /* the latest used comes first */
} ferry_slabs_t;

/* What another process needs to attach a slot. */
typedef struct ferry_slot_key {
    int64_t id;     /* of the segment; negative if there is none */
    uint64_t nonce; /* follows its bytes: in another IPC namespace, the id leads to other memory */
    uint64_t size;  /* of the slab */
    uint64_t offset;
} ferry_slot_key_t;

typedef struct ferry_slab_slot {
    char *memory; /* NULL if there is none */
    size_t size;
    struct ferry_slab *slab;
} ferry_slab_slot_t;

void ferry_slabs_init(ferry_slabs_t *slabs);
/* Slots that were never released stay mapped. */
void ferry_slabs_cleanup(ferry_slabs_t *slabs);

/* Any thread may call these, outside the worker's lock. The first attaches the slot of a key, or
 * allocates one if the key has no id yet. It gives zeroed memory aligned to a page, or returns
 * false with errno set. */
bool ferry_slab_acquire(ferry_slabs_t *slabs, ferry_slab_slot_t *slot, size_t size,
                        ferry_slot_key_t *key);
/* The rank that allocated the slot may call this only once no other will touch it again. */
void ferry_slab_release(ferry_slabs_t *slabs, ferry_slab_slot_t *slot);

#endif
