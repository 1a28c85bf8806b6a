/* A long parcel is mostly followed by another. The lines of the ring that it will take are still in
 * the reader's cache from the last lap, so the writer takes them back while it has nothing to do.
 */
#ifndef FERRY_LINK_WARMING_H
#define FERRY_LINK_WARMING_H

#include "link/peer.h"

#define FERRY_WARMED_PER_POLL 1024

/* The writer has just ended a parcel of at most `length` bytes. */
static inline void ferry_warming_start(const ferry_ring_end_t *writer, size_t length)
{
    ferry_link.warming = (ferry_warming_t){writer, writer->next.byte,
                                           (uint32_t)FERRY_MIN(length, writer->data_size / 2)};
}

/* For an idle poll, while any bytes are left. The ring may have gone meanwhile. */
static inline void ferry_warming_step(void)
{
    ferry_warming_t *warming = &ferry_link.warming;
    const ferry_ring_end_t *writer = warming->writer;
    uint32_t step = FERRY_MIN(warming->left, (uint32_t)FERRY_WARMED_PER_POLL);
    for (uint32_t at = 0; at < step && writer->ring != NULL; at += FERRY_CACHE_LINE) {
        ferry_prefetch_to_write(writer->ring->data +
                                ((warming->next + at) & (writer->data_size - 1)));
    }
    warming->next += step;
    warming->left -= step;
}

#endif
