/* A send is an operation of its endpoint until there is room on the wire. Only then is its payload
 * read, into a packet, which the receiver's poll delivers once it is due. */
#include "fake.h"

#include <stdlib.h>

#include "core/log.h"
#include "transport/address.h"
#include "transport/pending.h"
#include "transport/reorder.h"
#include "transport/send.h"

typedef enum operation_state {
    WAITS_FOR_ROOM,
    WAITS_FOR_RECEIVER, /* a rendezvous, at its sender */
    FETCHES,            /* the same at its receiver */
    IS_DONE,            /* its completion is due */
    HAS_FAILED,         /* it waits for the purge */
    IS_OVER
} operation_state_t;

typedef struct operation {
    ucs_list_link_t in_operations;
    operation_state_t state;
    ferry_pending_send_t *send;
    ferry_completion_t *completion;
    bool is_outstanding;

    ferry_fragment_t fragment;
    char header[FERRY_MAX_HEADER];
    bool is_claimed; /* the sender's operation is the descriptor of its rendezvous */

    struct operation *source;
    char *buffer;
    ferry_sink_t *sink;
    size_t fetched;
} operation_t;

typedef struct packet {
    ucs_list_link_t in_packets;
    uint64_t due_ns;
    ferry_fragment_t fragment;
    char misalignment;
    char bytes[];
} packet_t;

typedef struct fake_ep {
    ferry_ep_t super;
    struct wire *out;
    struct wire *in;
    bool has_noticed;
    uint32_t next_sequence;
    unsigned waiting; /* operations, for room */
    ferry_reorder_t reorder;
    ucs_list_link_t operations;
} fake_ep_t;

/* From one rank to another. */
typedef struct wire {
    ucs_list_link_t packets;
    unsigned count;
    fake_ep_t *sender; /* NULL unless it exists */
    uint64_t sender_polls;
    uint64_t polls_at_fetch;
    bool is_broken;
    uint64_t noticed_ns; /* by the sender, if broken */
} wire_t;

typedef struct fake_iface {
    ferry_iface_t super;
    ferry_callback_t progress;
    int index;
} fake_iface_t;

static wire_t wires[SIM_MAX_RANKS][SIM_MAX_RANKS];
static char resources[] = "fake/wire";

static int index_of_peer(const fake_ep_t *ep)
{
    return sim_rank_of(ep->super.peer->name)->index;
}

static void drop_packet(wire_t *wire, packet_t *packet)
{
    ucs_list_del(&packet->in_packets);
    wire->count--;
    free(packet);
}

static void break_wire(wire_t *wire, unsigned percent_lost)
{
    wire->noticed_ns = wire->is_broken ? wire->noticed_ns : sim.now_ns + SIM_US * sim_magnitude(16);
    wire->is_broken = true;
    packet_t *packet;
    packet_t *next;
    ucs_list_for_each_safe (packet, next, &wire->packets, in_packets) {
        packet->due_ns = 0;
        if (sim_chance(percent_lost)) {
            drop_packet(wire, packet);
        }
    }
}

void sim_fake_cut(int a, int b)
{
    SIM_TRACE("the connection between %d and %d breaks", a, b);
    break_wire(&wires[a][b], 20);
    break_wire(&wires[b][a], 20);
}

void sim_fake_kill(const sim_rank_t *rank)
{
    for (int other = 0; other < sim.settings.ranks; other++) {
        if (other != rank->index) {
            sim_fake_cut(rank->index, other);
        }
    }
}

void sim_fake_reset(void)
{
    for (int from = 0; from < SIM_MAX_RANKS; from++) {
        for (int to = 0; to < SIM_MAX_RANKS; to++) {
            wires[from][to] = (wire_t){0};
            ucs_list_head_init(&wires[from][to].packets);
        }
    }
}

void sim_fake_check(void)
{
    for (int from = 0; from < sim.settings.ranks; from++) {
        for (int to = 0; to < sim.settings.ranks; to++) {
            break_wire(&wires[from][to], 100);
        }
    }
    sim_fake_check_memory();
}

bool sim_fake_has_work(const sim_rank_t *rank)
{
    bool any = false;
    for (int other = 0; other < sim.settings.ranks; other++) {
        const wire_t *out = &wires[rank->index][other];
        any |= wires[other][rank->index].count > 0 || out->is_broken ||
               (out->sender != NULL && !ucs_list_is_empty(&out->sender->operations));
    }
    return any;
}

static bool has_room(const fake_ep_t *ep)
{
    bool is_unlimited =
        sim.settings.rank_0_has_room && ((fake_iface_t *)ep->super.iface)->index == 0;
    return (is_unlimited || ep->out->count < sim.settings.room) && !ep->out->is_broken;
}

static void transmit(fake_ep_t *ep, const ferry_fragment_t *fragment)
{
    size_t length = fragment->is_rndv ? 0 : fragment->length;
    packet_t *packet =
        ferry_require_memory(malloc(sizeof(*packet) + fragment->header_size + length), "a packet");
    packet->due_ns = sim.now_ns + sim_below(sim.settings.latency_ns + 1);
    packet->fragment = *fragment;
    packet->fragment.header = packet->bytes;
    ferry_copy(packet->bytes, fragment->header, fragment->header_size);
    if (!fragment->is_rndv) {
        packet->fragment.data = packet->bytes + fragment->header_size;
        ferry_copy(packet->bytes + fragment->header_size, fragment->data, length);
    }
    ucs_list_add_tail(&ep->out->packets, &packet->in_packets);
    ep->out->count++;
}

static unsigned transmit_waiting(fake_ep_t *ep)
{
    unsigned events = 0;
    operation_t *operation;
    ucs_list_for_each (operation, &ep->operations, in_operations) {
        if (ep->waiting == 0 || !has_room(ep)) {
            break;
        }
        if (operation->state == WAITS_FOR_ROOM) {
            ferry_fragment_t fragment = operation->fragment;
            fragment.data = fragment.is_rndv ? (const char *)operation : fragment.data;
            transmit(ep, &fragment);
            operation->state = fragment.is_rndv ? WAITS_FOR_RECEIVER : IS_DONE;
            ep->waiting--;
            events++;
        }
    }
    return events;
}

static operation_t *start(fake_ep_t *ep, operation_state_t state, ferry_completion_t *completion)
{
    operation_t *operation = sim_alloc(sizeof(*operation));
    operation->state = state;
    operation->completion = completion;
    ucs_list_add_tail(&ep->operations, &operation->in_operations);
    ferry_worker_expect_network(ep->super.iface->worker);
    return operation;
}

static void notify(fake_ep_t *ep, operation_t *operation, ucs_status_t status)
{
    ucs_list_del(&operation->in_operations);
    ep->waiting -= operation->state == WAITS_FOR_ROOM;
    operation->state = IS_OVER;
    ep->super.outstanding -= operation->is_outstanding;
    ferry_send_review_pace(ep->super.peer);
    if (operation->send != NULL) {
        ferry_pending_send_release(operation->send, status);
    }
    ferry_completion_call(operation->completion, status);
}

static bool can_transmit_at_once(const fake_ep_t *ep)
{
    return ep->waiting == 0 && has_room(ep) && !sim_fake_refuses();
}

/* Returns NULL if the fragment has left, and otherwise its operation. */
static operation_t *post(fake_ep_t *ep, ferry_fragment_t fragment, bool at_once)
{
    ferry_ep_t *super = &ep->super;
    SIM_REQUIRE(super->peer->is_connected, "a send on an endpoint that is not connected");
    SIM_REQUIRE(fragment.header_size <= FERRY_MAX_HEADER &&
                    (fragment.is_rndv ? (super->flags & FERRY_EP_RNDV) && fragment.length > 0
                                      : fragment.length <= super->max_fragment),
                "a fragment that the endpoint does not take");
    fragment.sequence = ep->next_sequence++ & FERRY_SEQUENCE_MASK;
    super->short_sends_due -= super->short_sends_due > 0;
    ferry_worker_expect_network(super->iface->worker);
    SIM_TRACE("posts packet %u to %d: type %u, %zu bytes%s", fragment.sequence, index_of_peer(ep),
              fragment.type, fragment.length, fragment.is_rndv ? ", rendezvous" : "");
    if (at_once && !fragment.is_rndv) {
        transmit(ep, &fragment);
        return NULL;
    }
    operation_t *operation = start(ep, WAITS_FOR_ROOM, NULL);
    operation->fragment = fragment;
    operation->fragment.header = operation->header;
    ferry_copy(operation->header, fragment.header, fragment.header_size);
    operation->is_outstanding = !fragment.is_rndv;
    super->outstanding += operation->is_outstanding;
    ep->waiting++;
    if (at_once) {
        transmit_waiting(ep);
    }
    return operation;
}

static ucs_status_t send_immediate(ferry_ep_t *super, unsigned type, unsigned flags,
                                   const void *header, size_t header_size, const void *data,
                                   size_t length, ferry_completion_t *completion)
{
    fake_ep_t *ep = (fake_ep_t *)super;
    bool at_once = can_transmit_at_once(ep);
    bool may_last = (completion != NULL && super->outstanding < sim.settings.max_outstanding &&
                     !sim_fake_refuses()) ||
                    (flags & FERRY_SEND_URGENT);
    if (!at_once && !may_last) {
        return UCS_ERR_NO_RESOURCE;
    }
    operation_t *operation =
        post(ep, (ferry_fragment_t){0, type, false, header, header_size, data, length}, at_once);
    if (operation == NULL) {
        return UCS_OK;
    }
    operation->completion = completion;
    return UCS_INPROGRESS;
}

static bool send_pending(ferry_ep_t *super, ferry_pending_send_t *send)
{
    fake_ep_t *ep = (fake_ep_t *)super;
    if (super->outstanding >= sim.settings.max_outstanding) {
        return false;
    }
    bool is_rndv = (send->flags & FERRY_SEND_RNDV) != 0;
    size_t length = is_rndv ? send->remaining : FERRY_MIN(send->remaining, super->max_fragment);
    char *data;
    if (ferry_buffer_is_contiguous(&send->payload)) {
        data = send->payload.base + send->offset;
    } else {
        SIM_REQUIRE(!is_rndv, "a rendezvous from a buffer with gaps");
        data = sim_alloc(length);
        ferry_buffer_pack(&send->payload, send->offset, data, length);
    }
    operation_t *operation = post(
        ep,
        (ferry_fragment_t){0, send->type, is_rndv, send->header, send->header_size, data, length},
        can_transmit_at_once(ep));
    ferry_pending_send_advance(send, length);
    if (operation == NULL) {
        ferry_pending_send_release(send, UCS_OK);
    } else {
        operation->send = send;
    }
    return true;
}

static bool holds(ferry_ep_t *ep, const ferry_pending_send_t *send)
{
    return ep->iface->worker->config.coalesce && (send->flags & FERRY_SEND_MAY_WAIT) &&
           sim_chance(30);
}

static operation_t *claim(const void *descriptor)
{
    operation_t *source = (operation_t *)descriptor;
    SIM_REQUIRE(!source->is_claimed, "a descriptor is used twice");
    source->is_claimed = true;
    return source;
}

static void rndv_receive(ferry_ep_t *super, const void *descriptor, const ferry_buffer_t *buffer,
                         ferry_sink_t *sink, size_t length, ferry_completion_t *completion)
{
    operation_t *operation = start((fake_ep_t *)super, FETCHES, completion);
    operation->source = claim(descriptor);
    operation->buffer = buffer == NULL ? NULL : buffer->base;
    operation->sink = sink;
    SIM_REQUIRE(
        length == operation->source->fragment.length &&
            (buffer == NULL || (ferry_buffer_is_contiguous(buffer) && buffer->size >= length)),
        "a rendezvous into a buffer that does not suit it");
}

static void finish_source(fake_ep_t *ep, operation_t *source)
{
    if (source->state == WAITS_FOR_RECEIVER && !ep->in->is_broken) {
        source->state = IS_DONE;
    }
}

static void rndv_release(ferry_ep_t *ep, const void *descriptor)
{
    finish_source((fake_ep_t *)ep, claim(descriptor));
}

/* Without RDMA or shared memory, each part takes a poll by the sender. */
static unsigned fetch_part(fake_ep_t *ep, operation_t *operation)
{
    operation_t *source = operation->source;
    const fake_ep_t *sender = ep->in->sender;
    if (source->state != WAITS_FOR_RECEIVER || ((sender->super.flags & FERRY_EP_SOCKET) &&
                                                ep->in->sender_polls == ep->in->polls_at_fetch)) {
        return 0;
    }
    ep->in->polls_at_fetch = ep->in->sender_polls;
    if (sim_fake_refuses()) {
        return 0;
    }
    size_t rest = source->fragment.length - operation->fetched;
    size_t length = sim_chance(50) ? rest : 1 + sim_below(rest);
    const char *data = source->fragment.data + operation->fetched;
    SIM_TRACE("fetches %zu of %zu bytes from %d", length, rest, index_of_peer(ep));
    if (operation->sink != NULL) {
        operation->sink->take(operation->sink, data, length);
    } else {
        memcpy(operation->buffer + operation->fetched, data, length);
    }
    operation->fetched += length;
    if (length == rest) {
        operation->state = IS_DONE;
        finish_source(ep, source);
    }
    return 1;
}

static bool writes(const operation_t *operation)
{
    return operation->state == FETCHES && operation->buffer != NULL;
}

static bool may_write(ferry_ep_t *ep)
{
    operation_t *operation;
    ucs_list_for_each (operation, &((fake_ep_t *)ep)->operations, in_operations) {
        if (writes(operation)) {
            return true;
        }
    }
    return false;
}

static void purge(ferry_ep_t *super, ucs_status_t status)
{
    fake_ep_t *ep = (fake_ep_t *)super;
    SIM_REQUIRE(!may_write(super) || super->iface->worker->finalizing,
                "a receive is given up while the transport may write to its buffer");
    while (!ucs_list_is_empty(&ep->operations)) {
        notify(ep, ucs_list_head(&ep->operations, operation_t, in_operations), status);
    }
    ferry_reorder_purge(&ep->reorder);
}

/* As with UCP, an operation on a failed endpoint may never end. One that writes does. */
static unsigned fail_operation(fake_ep_t *ep, operation_t *operation)
{
    ferry_peer_t *peer = ep->super.peer;
    if (operation->state == HAS_FAILED ||
        (peer->is_failing && (!writes(operation) || sim_chance(70)))) {
        return 0;
    }
    ferry_peer_fail(peer, UCS_ERR_CONNECTION_RESET);
    if (peer->is_failing) {
        ep->waiting -= operation->state == WAITS_FOR_ROOM;
        operation->state = HAS_FAILED;
    } else {
        notify(ep, operation, UCS_ERR_CONNECTION_RESET);
    }
    return 1;
}

/* Completions may start operations, which wait for the next poll. */
static unsigned progress_operations(fake_ep_t *ep)
{
    unsigned events = 0;
    const ucs_list_link_t *last = ep->operations.prev;
    operation_t *operation;
    operation_t *next;
    ucs_list_for_each_safe (operation, next, &ep->operations, in_operations) {
        if (operation->state == IS_DONE && (ep->out->is_broken || !sim_fake_refuses())) {
            notify(ep, operation, UCS_OK);
            events++;
        } else if (ep->has_noticed) {
            events += fail_operation(ep, operation);
        } else if (operation->state == FETCHES && !ep->in->is_broken) {
            events += fetch_part(ep, operation);
        }
        if (&operation->in_operations == last) {
            break;
        }
    }
    return events;
}

/* An endpoint that is closing waits until its peer has read all. */
static unsigned progress_ep(fake_ep_t *ep)
{
    ferry_peer_t *peer = ep->super.peer;
    ep->out->sender_polls++;
    unsigned events =
        ep->waiting > 0 && has_room(ep) && !sim_fake_refuses() ? transmit_waiting(ep) : 0;
    events += progress_operations(ep);
    bool has_operations = !ucs_list_is_empty(&ep->operations);
    if (has_operations) {
        ferry_worker_expect_network(peer->worker);
    }
    if (ep->out->is_broken && !ep->has_noticed && sim.now_ns >= ep->out->noticed_ns &&
        ep->in->count == 0 && (peer->is_connected || peer->is_closing || has_operations)) {
        SIM_TRACE("notices that %d is lost", index_of_peer(ep));
        ep->has_noticed = true;
        ferry_peer_fail(peer, UCS_ERR_CONNECTION_RESET);
        events++;
    }
    if (peer->is_closing && (ep->has_noticed || (ep->waiting == 0 && ep->out->count == 0))) {
        peer->is_closing = false;
        events++;
    }
    return events;
}

static packet_t *first_due(wire_t *wire)
{
    packet_t *packet;
    ucs_list_for_each (packet, &wire->packets, in_packets) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it was unlinked before the free */
        if (packet->due_ns <= sim.now_ns) {
            return packet;
        }
        sim_expect_event(packet->due_ns);
    }
    return NULL;
}

/* Reads at least one packet that is due, and no more than there were. */
static unsigned receive(ferry_worker_t *worker, int from, wire_t *wire)
{
    /* A network card needs no poll for what it has been given. */
    if (wire->sender != NULL && !(wire->sender->super.flags & FERRY_EP_NEEDS_PROGRESS)) {
        transmit_waiting(wire->sender);
    }
    unsigned events = 0;
    packet_t *packet;
    for (unsigned count = wire->count; events < count && (packet = first_due(wire)) != NULL;) {
        ucs_list_del(&packet->in_packets);
        wire->count--;
        events++;
        const ferry_fragment_t *fragment = &packet->fragment;
        SIM_TRACE("reads packet %u from %d", fragment->sequence, from);
        ferry_peer_t *peer = ferry_peer_get(worker, sim_name_of(from));
        sim_rank_of(worker->name)->had_late_ring |=
            worker->endpoints_closed && worker->config.ring && peer->upgrade != NULL;
        if (!peer->is_dead) {
            ferry_reorder_receive(&((fake_ep_t *)peer->base)->reorder, peer, fragment);
        }
        explicit_bzero(packet->bytes,
                       fragment->header_size + (fragment->is_rndv ? 0 : fragment->length));
        free(packet);
        if (sim_fake_refuses()) {
            break;
        }
    }
    return events;
}

static unsigned progress(ferry_callback_t *callback)
{
    fake_iface_t *iface = ucs_container_of(callback, fake_iface_t, progress);
    unsigned events = 0;
    for (int other = 0; other < sim.settings.ranks; other++) {
        events += receive(iface->super.worker, other, &wires[other][iface->index]);
        if (wires[iface->index][other].sender != NULL) {
            events += progress_ep(wires[iface->index][other].sender);
        }
    }
    if (events > 0) {
        sim_note_event();
    }
    return events;
}

static ucs_status_t open_iface(ferry_iface_t *super, const void *config, const char **failed_step)
{
    (void)config, (void)failed_step;
    fake_iface_t *iface = (fake_iface_t *)super;
    iface->index = sim_rank_of(super->worker->name)->index;
    iface->progress.run = progress;
    ucs_list_add_tail(&super->worker->network_progress, &iface->progress.link);
    super->worker->abilities = sim.settings.abilities;
    super->worker->resources = resources;
    return UCS_OK;
}

static void close_iface(ferry_iface_t *super)
{
    int index = ((fake_iface_t *)super)->index;
    for (int other = 0; other < sim.settings.ranks; other++) {
        wires[index][other].sender = NULL;
        break_wire(&wires[index][other], sim.settings.closing_resets ? 100 : 0);
        break_wire(&wires[other][index], 100);
    }
}

static ferry_ep_t *create_ep(ferry_iface_t *iface, ferry_peer_t *peer)
{
    fake_ep_t *ep = (fake_ep_t *)ferry_ep_new(iface, peer);
    int index = ((fake_iface_t *)iface)->index;
    ep->out = &wires[index][index_of_peer(ep)];
    ep->in = &wires[index_of_peer(ep)][index];
    ep->out->sender = ep;
    ferry_reorder_init(&ep->reorder);
    ucs_list_head_init(&ep->operations);
    return &ep->super;
}

static void set_attributes(ferry_ep_t *ep)
{
    const ferry_peer_t *peer = ep->peer;
    const sim_settings_t *settings = &sim.settings;
    const ferry_config_t *config = &settings->config;
    if (!peer->shares_memory && !(settings->abilities & FERRY_CAN_RDMA)) {
        ferry_ep_set_limits(ep, config->tcp_fragment, config->tcp_eager_limit);
        ep->flags = FERRY_EP_SOCKET | FERRY_EP_NEEDS_PROGRESS | FERRY_EP_RNDV |
                    (settings->rndv_is_slower ? FERRY_EP_RNDV_IS_SLOWER : 0);
        return;
    }
    ferry_ep_set_limits(ep, settings->max_fragment, config->ucp_eager_limit);
    if (!peer->is_far) {
        ep->blocking_eager_limit = FERRY_MAX(ep->eager_limit, config->ucp_blocking_eager_limit);
    }
    ep->flags = peer->shares_memory ? FERRY_EP_NEEDS_PROGRESS : 0;
    if (!peer->shares_memory || (settings->abilities & FERRY_CAN_MAP) || peer->allows_cma) {
        ep->flags |= FERRY_EP_RNDV;
    }
    ep->short_sends_due = peer->prefers_cma ? settings->short_sends : 0;
}

static ucs_status_t connect_ep(ferry_ep_t *super)
{
    fake_ep_t *ep = (fake_ep_t *)super;
    SIM_TRACE("connects to %d", index_of_peer(ep));
    set_attributes(super);
    if (ep->out->is_broken && sim_chance(50)) {
        return super->peer->shares_memory ? UCS_ERR_SHMEM_SEGMENT : UCS_ERR_UNREACHABLE;
    }
    super->iface->worker->endpoint_count++;
    ferry_worker_expect_network(super->iface->worker);
    return UCS_OK;
}

static void disconnect_ep(ferry_ep_t *ep)
{
    SIM_TRACE("closes its endpoint to %d", index_of_peer((fake_ep_t *)ep));
    ep->peer->is_closing = true;
    ep->iface->worker->endpoint_count--;
    ferry_worker_expect_network(ep->iface->worker);
}

static char *describe(const ferry_ep_t *ep)
{
    (void)ep;
    return strdup(resources);
}

const ferry_transport_ops_t sim_fake_transport = {
    .name = "fake",
    .kind = FERRY_EP_NETWORK,
    .iface_size = sizeof(fake_iface_t),
    .ep_size = sizeof(fake_ep_t),
    .open = open_iface,
    .close = close_iface,
    .create_ep = create_ep,
    .connect = connect_ep,
    .disconnect = disconnect_ep,
    .purge = purge,
    .describe = describe,
    .send_immediate = send_immediate,
    .send_pending = send_pending,
    .holds = holds,
    .rndv_receive = rndv_receive,
    .rndv_release = rndv_release,
    .may_write = may_write,
    .mem_alloc = sim_fake_mem_alloc,
    .mem_free = sim_fake_mem_free,
    .mem_attach = sim_fake_mem_attach,
    .mem_detach = sim_fake_mem_detach,
};
