/* The fragments of an operation: cutting them at the origin, and reading them at the target. */
#ifndef FERRY_RMA_AM_FRAGMENT_H
#define FERRY_RMA_AM_FRAGMENT_H

#include "rma/am/am.h"
#include "rma/device.h"

typedef struct ferry_op_fragment {
    ferry_op_header_t header;

    /* At the target */
    ferry_window_t *window; /* NULL if it no longer exists; the next two are then unset */
    ferry_layout_t memory;
    const char *operand;

    ferry_run_t runs[FERRY_RMA_AM_MAX_RUNS];
} ferry_op_fragment_t;

/* Takes the next fragment of the `left` bytes that remain, sized for the transport to the peer. The
 * header has the update, and gets the length and the memory. */
void ferry_op_fragment_cut(ferry_op_fragment_t *fragment, const ferry_peer_t *peer,
                           ferry_cursor_t *remote, size_t left);
/* Puts one run into the header. */
void ferry_op_header_set_run(ferry_op_header_t *header, ferry_run_t run);
/* Sends it, and steps over its operand. With a request, a large operand is read in place. Without
 * one nothing is reserved, and the operand may be reused at once. */
void ferry_op_fragment_send(ferry_peer_t *peer, unsigned type, const ferry_op_fragment_t *fragment,
                            ferry_cursor_t *operands, ferry_rma_request_t *request);

/* For a handler, with its arguments. False if it will be called again with the whole payload. */
static FERRY_ALWAYS_INLINE bool ferry_op_fragment_read(ferry_op_fragment_t *fragment,
                                                       ferry_am_handler_t *handler,
                                                       ferry_peer_t *peer, const void *wire,
                                                       const char *data, size_t length)
{
    ferry_op_header_t *header = &fragment->header;
    memcpy(header, wire, offsetof(ferry_op_header_t, block));
    if (header->flags & FERRY_RMA_AM_STRIDED) {
        memcpy(header, wire, sizeof(*header));
    }
    size_t runs_size = header->run_count * sizeof(ferry_run_t);
    size_t total = runs_size + ferry_operand_size(header->update, header->length);
    if (FERRY_UNLIKELY(length < total)) {
        ferry_rma_am_reassemble(peer, handler, wire, ferry_op_header_size(header), data, length,
                                total);
        return false;
    }
    fragment->window = ferry_rma_find_window(peer, header->window);
    if (FERRY_UNLIKELY(fragment->window == NULL)) {
        return true;
    }
    fragment->operand = data;
    if (FERRY_LIKELY(runs_size == 0)) {
        ferry_op_header_layout(header, &fragment->memory);
    } else {
        memcpy(fragment->runs, data, runs_size);
        fragment->operand += runs_size;
        fragment->memory = (ferry_layout_t){.run_count = header->run_count, .runs = fragment->runs};
        for (size_t i = 0; i < header->run_count; i++) {
            fragment->memory.size += ferry_run_size(&fragment->runs[i]);
        }
    }
    fragment->memory.base += (uintptr_t)fragment->window->base;
    return true;
}

/* Where its memory starts, if that is adjacent bytes of the host; else NULL. */
static inline char *ferry_op_fragment_address(const ferry_op_fragment_t *fragment)
{
    const ferry_layout_t *memory = &fragment->memory;
    return ferry_layout_is_contiguous(memory) && fragment->window->device == NULL
               ? (char *)(memory->base + memory->only.start)
               : NULL;
}

/* `old`, unless NULL, gets what was there. For an atomic one the caller has the accumulate lock. */
static FERRY_ALWAYS_INLINE void ferry_op_fragment_apply(const ferry_op_fragment_t *fragment,
                                                        char *old)
{
    const ferry_op_header_t *header = &fragment->header;
    char *address = ferry_op_fragment_address(fragment);
    if (FERRY_LIKELY(address != NULL)) {
        if (old != NULL) {
            ferry_copy(old, address, header->length);
        }
        ferry_update_adjacent(header->update, address, fragment->operand, header->length);
        return;
    }
    ferry_cursor_t memory = ferry_cursor(&fragment->memory);
    const ferry_gpu_t *device = fragment->window->device;
    if (device == NULL) {
        ferry_update_at(header->update, &memory, fragment->operand, old, header->length);
    } else {
        ferry_device_update(device, header->update, &memory, fragment->operand, old,
                            header->length);
    }
}

/* Before a reply: what we have stored must be visible to local peers before the origin tells them
 * of it. */
static FERRY_ALWAYS_INLINE void ferry_publish_stores(void)
{
    atomic_thread_fence(memory_order_release);
}

#endif
