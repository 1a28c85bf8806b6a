#include "link/bulk.h"

#include <stdlib.h>

#include "link/am.h"
#include "link/card.h"
#include "link/flight.h"
#include "link/say.h"

/* UCP's lanes may deliver pieces in any order, and a sink takes them only in order. */
typedef struct early_piece {
    ucs_list_link_t in_pieces;
    size_t offset;
    size_t length;
    char bytes[];
} early_piece_t;

static ucp_datatype_t sink_datatype;

static void keep_piece(ferry_flight_t *flight, size_t offset, const void *data, size_t length)
{
    early_piece_t *piece = ferry_require_memory(malloc(sizeof(*piece) + length),
                                                "part of a message that arrived out of order");
    piece->offset = offset;
    piece->length = length;
    memcpy(piece->bytes, data, length);
    ucs_list_link_t *before = flight->early_pieces.prev;
    while (before != &flight->early_pieces &&
           ucs_container_of(before, early_piece_t, in_pieces)->offset > offset) {
        before = before->prev;
    }
    ucs_list_insert_after(before, &piece->in_pieces);
}

static ucs_status_t unpack_piece(void *state, size_t offset, const void *data, size_t length)
{
    ferry_flight_t *flight = state;
    if (flight->peer == NULL) {
        return UCS_OK;
    }
    if (offset != flight->delivered) {
        keep_piece(flight, offset, data, length);
        return UCS_OK;
    }
    flight->delivered += length;
    flight->sink->take(flight->sink, data, length);

    early_piece_t *piece;
    early_piece_t *next;
    ucs_list_for_each_safe (piece, next, &flight->early_pieces, in_pieces) {
        if (piece->offset != flight->delivered) {
            break;
        }
        flight->delivered += piece->length;
        flight->sink->take(flight->sink, piece->bytes, piece->length);
        ucs_list_del(&piece->in_pieces);
        free(piece);
    }
    return UCS_OK;
}

static void *start_unpack(void *context, void *flight, size_t count)
{
    (void)context;
    (void)count;
    return flight;
}

static size_t packed_size(void *flight)
{
    return ((ferry_flight_t *)flight)->length;
}

static void finish(void *flight)
{
    (void)flight;
}

ucs_status_t ferry_bulk_init(void)
{
    static const ucp_generic_dt_ops_t receive_only = {.start_unpack = start_unpack,
                                                      .packed_size = packed_size,
                                                      .unpack = unpack_piece,
                                                      .finish = finish};
    return ucp_dt_create_generic(&receive_only, NULL, &sink_datatype);
}

void ferry_bulk_cleanup(void)
{
    if (sink_datatype != 0) {
        ucp_dt_destroy(sink_datatype);
        sink_datatype = 0;
    }
}

bool ferry_bulk_peer_serves(ferry_peer_t *peer, int memory_type)
{
    return ferry_peer_connect(peer) == UCS_OK && peer->card != NULL &&
           (peer->card->device_types & 1U << memory_type) != 0;
}

static void on_fetched(void *request, ucs_status_t status, size_t length, void *flight)
{
    (void)length;
    ucp_request_free(request);
    ferry_flight_land(flight, status);
}

static void fetch(ferry_flight_t *flight, const void *ticket, void *buffer, size_t count,
                  ucp_datatype_t datatype, int memory_type)
{
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                      UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                  .cb.recv_am = on_fetched,
                                  .user_data = flight,
                                  .datatype = datatype,
                                  .memory_type = (ucs_memory_type_t)memory_type};
    ferry_flight_depart(
        flight, ucp_am_recv_data_nbx(ferry_link.worker, (void *)ticket, buffer, count, &params));
}

void ferry_bulk_fetch(ferry_peer_t *peer, const void *ticket, const ferry_buffer_t *buffer,
                      size_t length, ferry_done_t *done)
{
    ferry_flight_t *flight = ferry_flight_new(peer);
    flight->done = done;
    flight->writes = true;
    fetch(flight, ticket, buffer->base, length, ucp_dt_make_contig(1),
          ferry_buffer_memory_type(buffer));
}

void ferry_bulk_fetch_to_sink(ferry_peer_t *peer, const void *ticket, ferry_sink_t *sink,
                              size_t length, ferry_done_t *done)
{
    ferry_flight_t *flight = ferry_flight_new(peer);
    flight->done = done;
    flight->sink = sink;
    flight->length = length;
    flight->delivered = 0;
    ucs_list_head_init(&flight->early_pieces);
    fetch(flight, ticket, flight, 1, sink_datatype, UCS_MEMORY_TYPE_HOST);
}

void ferry_bulk_drop(const void *ticket)
{
    if (!ferry_am_drop_arriving(ticket)) {
        ucp_am_data_release(ferry_link.worker, (void *)ticket);
        ferry_link_expect_ucp();
    }
}
