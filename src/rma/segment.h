/* Memory that the ranks of a node share. It is System V's, and marked for removal from the start:
 * Linux lets others attach it all the same, and frees it with its last user, however they end. */
#ifndef FERRY_RMA_SEGMENT_H
#define FERRY_RMA_SEGMENT_H

#include <stddef.h>
#include <stdint.h>

typedef struct ferry_segment_key {
    int64_t id;     /* negative if there is no segment */
    uint64_t nonce; /* in another IPC namespace, the id would lead to other memory */
} ferry_segment_key_t;

/* Both return zeroed memory aligned to a page, or NULL with errno set. */
char *ferry_segment_create(size_t size, ferry_segment_key_t *key);
char *ferry_segment_attach(size_t size, const ferry_segment_key_t *key);
void ferry_segment_detach(char *segment, size_t size);

#endif
