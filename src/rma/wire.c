#include "rma/wire.h"

#include <stdlib.h>

#include "rma/pending.h"

typedef struct assembly {
    ferry_sink_t sink;
    ucs_list_link_t in_assemblies;
    ferry_peer_t *peer;
    ferry_am_handler_t *handler;
    size_t received;
    size_t total;
    char header[FERRY_MAX_HEADER];
    char bytes[];
} assembly_t;

static UCS_LIST_HEAD(assemblies);

static void on_payload_sent(ferry_completion_t *done, ucs_status_t status)
{
    ferry_payload_t *payload = ucs_container_of(done, ferry_payload_t, done);
    if (payload->payer != NULL) {
        ferry_target_refund(payload->payer, FERRY_PART_COST + payload->size);
        if (status != UCS_OK) {
            ferry_target_fail(payload->payer, MPI_ERR_OTHER);
        }
    }
    free(payload);
}

ferry_payload_t *ferry_payload_new(ferry_target_t *payer, size_t size)
{
    ferry_payload_t *payload =
        ferry_require_memory(malloc(sizeof(*payload) + size), "a one-sided operation");
    *payload = (ferry_payload_t){{on_payload_sent}, payer, size};
    if (payer != NULL) {
        ferry_target_charge(payer, FERRY_PART_COST + size);
    }
    return payload;
}

void ferry_wire_lend(ferry_peer_t *peer, unsigned kind, unsigned flags, const void *header,
                     size_t header_size, const void *data, size_t length, ferry_completion_t *done)
{
    ferry_buffer_t buffer;
    ferry_buffer_init(&buffer, data, length);
    ferry_send(peer, &(ferry_am_t){.type = kind,
                                   .flags = flags,
                                   .header = header,
                                   .header_size = header_size,
                                   .payload = &buffer,
                                   .length = length,
                                   .completion = done});
}

void ferry_payload_send(ferry_peer_t *peer, unsigned kind, unsigned flags, const void *header,
                        size_t header_size, ferry_payload_t *payload)
{
    ferry_wire_lend(peer, kind, flags, header, header_size, payload->bytes, payload->size,
                    &payload->done);
}

void ferry_wire_note(ferry_target_t *target, ferry_note_kind_t kind, bool exclusive)
{
    if (kind == FERRY_NOTE_ASK || kind == FERRY_NOTE_UNLOCK) {
        target->asked++;
        target->unconfirmed = false;
    }
    ferry_note_t note;
    memset(&note, 0, sizeof(note)); /* its padding travels too */
    note.cookie = (uintptr_t)target;
    note.window = target->window_id;
    note.rank = target->window->rank;
    note.kind = kind;
    note.exclusive = exclusive;
    /* No call should wait for a target that computes to make room for a resume. */
    ferry_wire_send(target->peer, kind == FERRY_NOTE_RESUME ? NULL : target, FERRY_FRAME_NOTE, 0,
                    &note, sizeof(note), NULL, 0);
}

void ferry_wire_reply(ferry_peer_t *peer, uint64_t cookie, ferry_reply_kind_t kind, int error)
{
    ferry_reply_t reply = {.cookie = cookie, .kind = kind, .error = (uint16_t)error};
    ferry_wire_send(peer, NULL, FERRY_FRAME_REPLY, 0, &reply, sizeof(reply), NULL, 0);
}

static void drop(assembly_t *assembly)
{
    assembly->peer->sink = NULL;
    ucs_list_del(&assembly->in_assemblies);
    free(assembly);
}

static void take(ferry_sink_t *sink, const void *data, size_t length)
{
    assembly_t *assembly = ucs_container_of(sink, assembly_t, sink);
    ferry_copy(assembly->bytes + assembly->received, data, length);
    assembly->received += length;
    if (assembly->received == assembly->total) {
        assembly->handler(assembly->peer, assembly->header, assembly->bytes, assembly->total);
        drop(assembly);
    }
}

void ferry_wire_assemble(ferry_peer_t *peer, ferry_am_handler_t *handler, const void *header,
                         size_t header_size, const void *data, size_t length, size_t total)
{
    assembly_t *assembly =
        ferry_require_memory(malloc(sizeof(*assembly) + total), "a one-sided operation");
    *assembly = (assembly_t){.sink = {take}, .peer = peer, .handler = handler, .total = total};
    memcpy(assembly->header, header, header_size);
    ucs_list_add_tail(&assemblies, &assembly->in_assemblies);
    peer->sink = &assembly->sink;
    take(&assembly->sink, data, length);
}

void ferry_wire_forget(const ferry_peer_t *peer)
{
    assembly_t *assembly;
    assembly_t *next;
    ucs_list_for_each_safe (assembly, next, &assemblies, in_assemblies) {
        if (peer == NULL || assembly->peer == peer) {
            drop(assembly);
        }
    }
}
