#include "link/am.h"
#include "link/flight.h"

/* Sends that UCP may have pending for one peer. The rest wait in the backlog, which is cheaper and
 * can join them. */
#define MAX_FLIGHTS 64
#define MAX_TCP_FLIGHTS 4

/* This many sends of a burst leave at once, so that a halo exchange is never held. A send costs a
 * system call on TCP, and far less elsewhere, where only a long burst of tiny ones gains. */
#define TCP_FREE_SENDS 3
#define UCP_FREE_SENDS 16
#define MAX_UCP_HELD_PAYLOAD 256
#define UCP_BATCH_BYTES 384
#define MAX_JOINED_PAYLOAD 8192

/* The flight that a lent frame takes if UCP is not done with it at once. */
static ucp_request_param_t lent_params;

static FERRY_ALWAYS_INLINE size_t prefix_size(const ferry_peer_t *peer)
{
    return FERRY_UNLIKELY(ferry_peer_is_foreign(peer)) ? FERRY_MAX_WIRE_PREFIX
                                                       : sizeof(ferry_am_prefix_t);
}

static FERRY_ALWAYS_INLINE void write_prefix(char *wire, const ferry_peer_t *peer, unsigned kind)
{
    ferry_am_prefix_t prefix = {ferry_link.name.rank, peer->sent_sequence << 8 | kind};
    memcpy(wire, &prefix, sizeof(prefix));
    if (FERRY_UNLIKELY(ferry_peer_is_foreign(peer))) {
        memcpy(wire + sizeof(prefix), &ferry_link.name.job, sizeof(ferry_link.name.job));
    }
}

static FERRY_ALWAYS_INLINE size_t write_wire_header(char *wire, const ferry_peer_t *peer,
                                                    unsigned kind, const void *header,
                                                    size_t header_size)
{
    size_t size = prefix_size(peer);
    write_prefix(wire, peer, kind);
    ferry_copy(wire + size, header, header_size);
    return size + header_size;
}

static unsigned am_id(const ferry_peer_t *peer)
{
    return ferry_peer_is_foreign(peer) ? FERRY_AM_FOREIGN : 0;
}

static bool may_coalesce(const ferry_peer_t *peer, unsigned flags, size_t length)
{
    return flags == FERRY_SEND_MAY_WAIT && ferry_link.settings.coalesce &&
           (peer->lane == FERRY_LANE_TCP ||
            (peer->lane == FERRY_LANE_UCP && length <= MAX_UCP_HELD_PAYLOAD));
}

/* A burst is the sends to one peer with no poll between them. */
static uint32_t burst_length(ferry_peer_t *peer)
{
    if (peer->burst_poll != ferry_link.polls) {
        peer->burst_poll = ferry_link.polls;
        peer->burst_length = 0;
    }
    return peer->burst_length;
}

static FERRY_ALWAYS_INLINE bool burst_is_long(ferry_peer_t *peer)
{
    return burst_length(peer) >= (peer->lane == FERRY_LANE_TCP ? TCP_FREE_SENDS : UCP_FREE_SENDS);
}

static FERRY_ALWAYS_INLINE void count_sent(ferry_peer_t *peer, bool in_burst)
{
    peer->sent_sequence++;
    if (in_burst) {
        peer->burst_length++;
    }
    ferry_link_expect_ucp();
}

bool ferry_am_send_now(ferry_peer_t *peer, unsigned kind, unsigned flags, const void *header,
                       size_t header_size, const void *data, size_t length)
{
    static const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    bool in_burst = may_coalesce(peer, flags, length);
    if (peer->status != UCS_OK || (in_burst && burst_is_long(peer))) {
        return false;
    }
    char wire[FERRY_MAX_WIRE_PREFIX + FERRY_MAX_HEADER];
    size_t wire_size = write_wire_header(wire, peer, kind, header, header_size);
    if (ucp_am_send_nbx(peer->ep, am_id(peer), wire, wire_size, data, length, &at_once) != NULL) {
        return false;
    }
    count_sent(peer, in_burst);
    return true;
}

static size_t record_size(const ferry_outgoing_t *outgoing)
{
    return sizeof(ferry_batch_record_t) + outgoing->header_size + outgoing->remaining;
}

static bool can_join(const ferry_outgoing_t *outgoing, size_t room)
{
    return (outgoing->flags & ~FERRY_SEND_MAY_WAIT) == 0 && outgoing->kind != FERRY_FRAME_MORE &&
           outgoing->remaining <= MAX_JOINED_PAYLOAD && record_size(outgoing) <= room;
}

/* A program that computes between its sends, and never polls, must not have them pile up. */
static bool burst_is_quick(ferry_peer_t *peer)
{
    uint32_t before_ms = peer->burst_ms;
    peer->burst_ms = (uint32_t)ferry_coarse_ms();
    return peer->burst_ms == before_ms;
}

bool ferry_am_hold(ferry_peer_t *peer, const ferry_outgoing_t *outgoing)
{
    if (!may_coalesce(peer, outgoing->flags, outgoing->remaining)) {
        return false;
    }
    bool is_long = burst_is_long(peer) && burst_is_quick(peer);
    peer->burst_length++;
    peer->held_bytes += record_size(outgoing);
    /* Well under a frame, so that the peer reads one batch while the next is gathered. */
    size_t enough = peer->lane == FERRY_LANE_TCP ? peer->fragment / 2 : UCP_BATCH_BYTES;
    return is_long && can_join(outgoing, peer->fragment) && peer->held_bytes < enough;
}

static void on_sent(void *request, ucs_status_t status, void *flight)
{
    ucp_request_free(request);
    ferry_flight_land(flight, status);
}

static ucp_request_param_t send_params(ferry_flight_t *flight, bool bulk)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                 UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = bulk ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER,
                                 .cb.send = on_sent,
                                 .user_data = flight};
}

static void transmit(ferry_flight_t *flight, size_t wire_size, const void *data, size_t length,
                     bool bulk)
{
    ferry_peer_t *peer = flight->peer;
    unsigned id = am_id(peer);
    if (peer->outlet.ring != NULL) {
        id |= FERRY_AM_UNORDERED;
    } else {
        peer->sent_sequence++;
    }
    /* A bulk parcel lasts until the peer wants it, so it must not hold up others. */
    flight->counted = !bulk;
    peer->flight_count += flight->counted;
    ucp_request_param_t params = send_params(flight, bulk);
    if (bulk) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
        params.memory_type = (ucs_memory_type_t)ferry_buffer_memory_type(&flight->carried->payload);
    }
    ferry_flight_depart(flight, ucp_am_send_nbx(peer->ep, id, flight->wire_header, wire_size, data,
                                                length, &params));
}

void ferry_am_send_unordered(ferry_peer_t *peer, unsigned kind, const void *header,
                             size_t header_size)
{
    ferry_flight_t *flight = ferry_flight_new(peer);
    size_t wire_size = write_wire_header(flight->wire_header, peer, kind, header, header_size);
    ucp_request_param_t params = send_params(flight, false);
    ferry_flight_depart(flight, ucp_am_send_nbx(peer->ep, am_id(peer) | FERRY_AM_UNORDERED,
                                                flight->wire_header, wire_size, NULL, 0, &params));
}

/* The flight takes over the backlog's hold on each parcel. */
static void send_batch(ferry_peer_t *peer)
{
    ferry_flight_t *flight = ferry_flight_new(peer);
    char *batch = ferry_flight_bounce(flight);
    ferry_outgoing_t **tail = &flight->carried;
    size_t size = 0;
    while (!ucs_list_is_empty(&peer->backlog)) {
        ferry_outgoing_t *outgoing = ucs_list_head(&peer->backlog, ferry_outgoing_t, in_backlog);
        if (!can_join(outgoing, peer->fragment - size)) {
            break;
        }
        ferry_batch_record_t record = {(uint16_t)outgoing->remaining, outgoing->kind,
                                       outgoing->header_size};
        char *header = batch + size + sizeof(record);
        memcpy(batch + size, &record, sizeof(record));
        ferry_copy(header, outgoing->header, record.header_size);
        ferry_buffer_pack(&outgoing->payload, outgoing->offset, header + record.header_size,
                          record.length);
        size += record_size(outgoing);
        ferry_outgoing_advance(outgoing, record.length);
        *tail = outgoing;
        tail = &outgoing->next_in_batch;
    }
    transmit(flight, write_wire_header(flight->wire_header, peer, FERRY_FRAME_BATCH, NULL, 0),
             batch, size, false);
}

/* Parcels that found the lane full have waited anyway, and leave together. */
static bool starts_batch(ferry_peer_t *peer, ferry_outgoing_t *first)
{
    return first->in_backlog.next != &peer->backlog && can_join(first, peer->fragment) &&
           can_join(ucs_list_next(&first->in_backlog, ferry_outgoing_t, in_backlog),
                    peer->fragment - record_size(first));
}

/* Frames of equal size: a last one of a few bytes would cost as much as a full one. */
static size_t frame_length(const ferry_peer_t *peer, size_t remaining)
{
    if (remaining <= peer->fragment) {
        return remaining;
    }
    size_t frames = (remaining + peer->fragment - 1) / peer->fragment;
    size_t even = ((remaining + frames - 1) / frames + FERRY_CACHE_LINE - 1) &
                  ~(size_t)(FERRY_CACHE_LINE - 1);
    return FERRY_MIN(even, peer->fragment);
}

static bool has_enough_flights(const ferry_peer_t *peer)
{
    return peer->flight_count >= (peer->ucp_lane == FERRY_LANE_TCP ? MAX_TCP_FLIGHTS : MAX_FLIGHTS);
}

void ferry_am_reserve_flight(void)
{
    ferry_flight_t *flight = ferry_flight_reserve();
    lent_params = send_params(flight, false);
    ferry_link.lent_header = flight->wire_header + FERRY_MAX_WIRE_PREFIX;
}

static FERRY_NOINLINE ferry_lent_t follow_lent(ferry_peer_t *peer, ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_ERR(request)) {
        /* A caller that tries again learns of the failure. */
        ferry_peer_fail(peer, UCS_PTR_STATUS(request));
        return FERRY_NOT_SENT;
    }
    ferry_flight_t *flight = lent_params.user_data;
    ferry_flight_assign(flight, peer);
    flight->counted = true;
    peer->flight_count++;
    ferry_am_reserve_flight();
    return FERRY_IN_FLIGHT;
}

/* Stores queue up behind the last frame's cache miss, so this makes as few as it can. */
ferry_lent_t ferry_am_lend(ferry_peer_t *peer, unsigned kind, unsigned flags, size_t header_size,
                           const void *data, size_t length)
{
    bool in_burst = may_coalesce(peer, flags, length);
    if ((in_burst && burst_is_long(peer)) || has_enough_flights(peer)) {
        return FERRY_NOT_SENT;
    }
    char *wire = (char *)ferry_link.lent_header - prefix_size(peer);
    write_prefix(wire, peer, kind);
    count_sent(peer, in_burst);
    size_t wire_size = prefix_size(peer) + header_size;
    /* UCP puts its header last, where the receiver finds it one cache miss later. A network card
     * could otherwise send the payload without a copy. */
    ucs_status_ptr_t request =
        length <= ferry_link.max_swapped && peer->shares_memory
            ? ucp_am_send_nbx(peer->ep, am_id(peer) | FERRY_AM_SWAPPED, data, length, wire,
                              wire_size, &lent_params)
            : ucp_am_send_nbx(peer->ep, am_id(peer), wire, wire_size, data, length, &lent_params);
    return FERRY_LIKELY(request == NULL) ? FERRY_GONE : follow_lent(peer, request);
}

void ferry_am_adopt(ferry_peer_t *peer, ferry_done_t *done)
{
    ucs_list_tail(&peer->flights, ferry_flight_t, in_flights)->done = done;
}

bool ferry_am_send_frame(ferry_peer_t *peer, ferry_outgoing_t *outgoing)
{
    if (has_enough_flights(peer)) {
        return false;
    }
    if (starts_batch(peer, outgoing)) {
        send_batch(peer);
        return true;
    }

    bool bulk = (outgoing->flags & FERRY_SEND_BULK) != 0;
    size_t length = bulk ? outgoing->remaining : frame_length(peer, outgoing->remaining);
    ferry_flight_t *flight = ferry_flight_new(peer);
    char *data;
    if (ferry_buffer_is_contiguous(&outgoing->payload) || bulk) {
        data = outgoing->payload.base + outgoing->offset;
    } else {
        data = ferry_flight_bounce(flight);
        ferry_buffer_pack(&outgoing->payload, outgoing->offset, data, length);
    }
    size_t wire_size = write_wire_header(flight->wire_header, peer, outgoing->kind,
                                         outgoing->header, outgoing->header_size);
    flight->carried = outgoing;
    if (!ferry_outgoing_advance(outgoing, length)) {
        outgoing->holds++;
    }
    transmit(flight, wire_size, data, length, bulk);
    return true;
}
