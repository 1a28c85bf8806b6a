#include "link/shutdown.h"

#include <limits.h>

#include "link/backlog.h"
#include "link/flight.h"
#include "link/ring_lane.h"

static void say_goodbye(ferry_peer_t *peer)
{
    if (!peer->said_goodbye && !UCS_STATUS_IS_ERR(peer->status)) {
        peer->said_goodbye = true;
        ferry_send_header(peer, FERRY_FRAME_GOODBYE, &peer->must_hear_goodbye, sizeof(bool), NULL);
    }
}

static void on_goodbye(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    memcpy(&peer->awaits_goodbye, header, sizeof(bool));
    peer->heard_goodbye = true;
    ferry_peer_add_chore(peer, FERRY_CHORE_PART);
}

void ferry_shutdown_init(void)
{
    ferry_link.handlers[FERRY_FRAME_GOODBYE] = on_goodbye;
}

static void on_closed(void *request, ucs_status_t status, void *peer)
{
    (void)status;
    ucp_request_free(request);
    ((ferry_peer_t *)peer)->closing = false;
}

static void close_endpoint(ferry_peer_t *peer)
{
    ferry_ring_lane_release(peer);
    /* A flush on a broken endpoint may never end. Destroying the worker removes it. */
    bool broken = UCS_STATUS_IS_ERR(peer->status);
    if (broken) {
        ferry_flights_fail(peer, peer->status);
    } else {
        peer->status = UCS_ERR_NOT_CONNECTED;
    }
    ferry_backlog_fail(peer, UCS_ERR_CANCELED);
    if (peer->ep == NULL || broken) {
        return;
    }
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                  .cb.send = on_closed,
                                  .user_data = peer};
    peer->closing = UCS_PTR_IS_PTR(ucp_ep_close_nbx(peer->ep, &params));
    peer->ep = NULL;
    ferry_link.endpoint_count--;
    ferry_link_expect_ucp();
}

void ferry_shutdown_part(ferry_peer_t *peer)
{
    /* With no endpoint yet, the peer may have given up waiting and be gone. It loses nothing by
     * our silence but a moment of its patience, unless MPI still connects us. */
    if (peer->ep != NULL || peer->awaits_goodbye) {
        say_goodbye(peer);
    }
    if (!ucs_list_is_empty(&peer->backlog) && peer->status == UCS_OK) {
        ferry_peer_add_chore(peer, FERRY_CHORE_PART);
        return;
    }
    close_endpoint(peer);
}

void ferry_shutdown_say_goodbye(void)
{
    ferry_link.finalizing = true;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        /* The chore that answers a goodbye might not run before the link is muted. */
        bool expected = peer->heard_goodbye ? peer->awaits_goodbye
                                            : peer->ep != NULL || peer->received_sequence > 0;
        if (ferry_peer_is_foreign(peer) && expected) {
            say_goodbye(peer);
        }
    }
}

ferry_peer_t *ferry_shutdown_awaited_peer(bool patient)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        if (peer->said_goodbye && peer->status == UCS_OK && (patient || peer->must_hear_goodbye)) {
            return peer;
        }
    }
    return NULL;
}

void ferry_shutdown_close_endpoints(void)
{
    ferry_link.muted = true;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        /* Messages that nobody received are counted, those still in a ring too. */
        if (peer->inlet != NULL && peer->inlet->started) {
            ferry_inlet_poll(peer->inlet, UINT_MAX);
        }
        close_endpoint(peer);
    }
}

ferry_peer_t *ferry_shutdown_closing_peer(bool patient)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        if (peer->closing && (patient || !ferry_peer_is_foreign(peer))) {
            return peer;
        }
    }
    return NULL;
}
