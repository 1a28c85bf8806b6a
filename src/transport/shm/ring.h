/* A queue of fragments in shared memory, with one writer and one reader.
 *
 *   | consumed | claim | echo | armed | slot 0 | slot 1 | ... | data ...      |
 *
 *   slot: | stamp 4 | length 2 | type 1 | header size 1 | header, payload 56 |
 *
 * A slot is one cache line, so a small message crosses between cores in one transfer. A payload
 * that does not fit beside its header takes the next free cache lines of the data area. The stamp
 * counts fragments, so a slot never needs clearing. */
#ifndef FERRY_TRANSPORT_SHM_RING_H
#define FERRY_TRANSPORT_SHM_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/am.h"
#include "hints.h"

/* The unit of the layout. Where a line is longer, two slots share one, which costs only time. */
#define FERRY_CACHE_LINE 64
#define FERRY_RING_SLOTS 1024
#define FERRY_RING_MAX_FRAGMENT 32768
#define FERRY_RING_PREPARED 4096

typedef struct ferry_slot {
    _Atomic uint32_t stamp;
    uint16_t length;
    uint8_t type;
    uint8_t header_size;
    char body[FERRY_MAX_HEADER];
} ferry_slot_t;

_Static_assert(sizeof(ferry_slot_t) == FERRY_CACHE_LINE, "a slot is one cache line");

typedef struct ferry_ring_position {
    uint32_t slot;
    uint32_t byte;
} ferry_ring_position_t;

typedef struct ferry_ring {
    _Alignas(FERRY_CACHE_PAD) _Atomic uint64_t consumed; /* slot << 32 | byte */
    _Alignas(FERRY_CACHE_PAD) _Atomic uint64_t claim;    /* see pt2pt/shared_copy.c */
    _Alignas(FERRY_CACHE_PAD) _Atomic uint32_t echo;     /* see distance.h */
    _Alignas(FERRY_CACHE_PAD) _Atomic uint32_t is_armed; /* see doorbell.c */
    _Alignas(FERRY_CACHE_PAD) ferry_slot_t slots[FERRY_RING_SLOTS];
    char data[];
} ferry_ring_t;

/* One side's private view. Positions count up without end and wrap at 2^32. */
typedef struct ferry_ring_end {
    ferry_ring_t *ring;
    ferry_ring_position_t next;
    ferry_ring_position_t consumed; /* as last read (writer) or written (reader) */
    uint32_t data_size;             /* a power of two */
} ferry_ring_end_t;

static inline size_t ferry_ring_footprint(size_t data_size)
{
    return sizeof(ferry_ring_t) + data_size;
}

/* The reader reports only each quarter of the ring. With payloads of at most a quarter, a ring
 * that has been read to its end always has room all the same. */
static inline size_t ferry_ring_max_payload(size_t data_size)
{
    return FERRY_MIN(data_size / 4, (size_t)FERRY_RING_MAX_FRAGMENT);
}

/* A payload never wraps: both sides skip to the start of the data area instead. */
static inline char *ferry_ring_place(const ferry_ring_end_t *end, size_t length, uint32_t *after)
{
    uint32_t size = ((uint32_t)length + FERRY_CACHE_LINE - 1) & ~(uint32_t)(FERRY_CACHE_LINE - 1);
    uint32_t start = end->next.byte;
    uint32_t offset = start & (end->data_size - 1);
    if (offset + size > end->data_size) {
        start += end->data_size - offset;
        offset = 0;
    }
    *after = start + size;
    return end->ring->data + offset;
}

static inline ferry_slot_t *ferry_ring_slot(const ferry_ring_end_t *end)
{
    return &end->ring->slots[end->next.slot % FERRY_RING_SLOTS];
}

static inline bool ferry_ring_has_room(const ferry_ring_end_t *writer, uint32_t after)
{
    return writer->next.slot - writer->consumed.slot < FERRY_RING_SLOTS &&
           after - writer->consumed.byte <= writer->data_size;
}

static inline void ferry_ring_learn_consumed(ferry_ring_end_t *writer)
{
    /* Acquire: the reader is done with what we are about to overwrite. */
    uint64_t consumed = atomic_load_explicit(&writer->ring->consumed, memory_order_acquire);
    writer->consumed = (ferry_ring_position_t){(uint32_t)(consumed >> 32), (uint32_t)consumed};
}

/* Where to put the payload of the next fragment, or NULL if the ring is full. ferry_ring_publish
 * must follow. */
static FERRY_ALWAYS_INLINE char *ferry_ring_reserve(ferry_ring_end_t *writer, size_t header_size,
                                                    size_t length)
{
    uint32_t after = writer->next.byte;
    char *payload = header_size + length <= FERRY_MAX_HEADER
                        ? ferry_ring_slot(writer)->body + header_size
                        : ferry_ring_place(writer, length, &after);
    if (FERRY_UNLIKELY(!ferry_ring_has_room(writer, after))) {
        ferry_ring_learn_consumed(writer);
        if (!ferry_ring_has_room(writer, after)) {
            return NULL;
        }
    }
    writer->next.byte = after;
    return payload;
}

static inline void ferry_prefetch_to_write(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* The reader still has the coming lines from the last lap. Taking them back now keeps that out of
 * the next fragment's way. The very next slot is left to the reader, who polls it. */
static FERRY_ALWAYS_INLINE void ferry_ring_prepare(const ferry_ring_end_t *writer, size_t length)
{
    ferry_prefetch_to_write(&writer->ring->slots[(writer->next.slot + 4) % FERRY_RING_SLOTS]);
    for (size_t at = 0; at < FERRY_MIN(length, (size_t)FERRY_RING_PREPARED);
         at += FERRY_CACHE_LINE) {
        ferry_prefetch_to_write(writer->ring->data +
                                ((writer->next.byte + at) & (writer->data_size - 1)));
    }
}

static FERRY_ALWAYS_INLINE void ferry_ring_publish(ferry_ring_end_t *writer, unsigned type,
                                                   const void *header, size_t header_size,
                                                   size_t length)
{
    ferry_slot_t *slot = ferry_ring_slot(writer);
    if (__builtin_constant_p(header_size) && header_size % sizeof(uint32_t) == 0) {
        /* Field by field. A wider load of fields just stored would wait for all earlier stores, and
         * so for the last fragment's cache miss. */
#pragma GCC unroll 14
        for (size_t at = 0; at < header_size; at += sizeof(uint32_t)) {
            __builtin_memcpy(slot->body + at, (const char *)header + at, sizeof(uint32_t));
        }
    } else if (header_size > 0) {
        __builtin_memcpy(slot->body, header, header_size);
    }
    slot->length = (uint16_t)length;
    slot->type = (uint8_t)type;
    slot->header_size = (uint8_t)header_size;
    /* Release: a reader that sees the stamp sees the whole fragment. */
    atomic_store_explicit(&slot->stamp, ++writer->next.slot, memory_order_release);
    ferry_ring_prepare(writer, header_size + length <= FERRY_MAX_HEADER ? 0 : length);
}

/* The next fragment, or NULL. */
static inline const ferry_slot_t *ferry_ring_peek(const ferry_ring_end_t *reader)
{
    const ferry_slot_t *slot = ferry_ring_slot(reader);
    uint32_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);
    return stamp == reader->next.slot + 1 ? slot : NULL;
}

/* Call once for each fragment, then ferry_ring_consume. */
static inline const char *ferry_ring_payload(ferry_ring_end_t *reader, const ferry_slot_t *slot)
{
    return slot->header_size + slot->length <= FERRY_MAX_HEADER
               ? slot->body + slot->header_size
               : ferry_ring_place(reader, slot->length, &reader->next.byte);
}

static inline void ferry_ring_consume(ferry_ring_end_t *reader)
{
    reader->next.slot++;
    if (FERRY_UNLIKELY(reader->next.slot - reader->consumed.slot >= FERRY_RING_SLOTS / 4 ||
                       reader->next.byte - reader->consumed.byte >= reader->data_size / 4)) {
        reader->consumed = reader->next;
        /* Release: our reads of these fragments come before the writer's next use of them. */
        atomic_store_explicit(&reader->ring->consumed,
                              (uint64_t)reader->next.slot << 32 | reader->next.byte,
                              memory_order_release);
    }
}

#endif
