#include "transport/shutdown.h"

#include "transport/pending.h"
#include "transport/send.h"

static void send_fin(ferry_peer_t *peer)
{
    if (!peer->fin_sent && !UCS_STATUS_IS_ERR(peer->status)) {
        peer->fin_sent = true;
        ferry_send_header(peer, FERRY_AM_FIN, &peer->needs_fin, sizeof(bool), NULL);
        /* The peer frees its ring when it reads this, and may yet need the answer to a cancel. */
        peer->ep = peer->base;
    }
}

static void on_fin(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    memcpy(&peer->awaits_fin, header, sizeof(bool));
    peer->fin_received = true;
    ferry_worker_schedule(peer->worker, &peer->disconnect);
}

void ferry_shutdown_init(ferry_worker_t *worker)
{
    worker->handlers[FERRY_AM_FIN] = on_fin;
}

static void close_endpoints(ferry_peer_t *peer)
{
    if (peer->upgrade != NULL) {
        peer->upgrade->ops->disconnect(peer->upgrade);
    }
    peer->upgrade_countdown = 0;
    /* A firewall may be dropping what was only a diagnostic message. */
    if (peer->status == UCS_OK && !peer->has_been_heard && !ferry_peer_is_used(peer) &&
        !peer->shares_memory && !ferry_peer_is_self(peer)) {
        peer->status = UCS_ERR_UNREACHABLE;
    }
    /* A flush on a broken endpoint may never end. Closing the transport removes it. */
    bool is_broken = UCS_STATUS_IS_ERR(peer->status);
    if (!is_broken) {
        peer->status = UCS_ERR_NOT_CONNECTED;
    } else if (!peer->is_closing) {
        ferry_peer_purge(peer, peer->status);
    }
    ferry_pending_purge(peer, UCS_ERR_CANCELED);
    if (peer->is_connected && !is_broken) {
        peer->is_connected = false;
        if (peer->base->ops->disconnect != NULL) {
            peer->base->ops->disconnect(peer->base);
        }
    }
}

void ferry_shutdown_answer_fin(ferry_peer_t *peer)
{
    /* If we have not connected yet, the peer may have given up waiting and be gone. It loses
     * nothing by our silence but a moment of its patience, unless MPI still connects us. */
    if (peer->is_connected || peer->awaits_fin) {
        send_fin(peer);
    }
    if (!ucs_list_is_empty(&peer->pending) && peer->status == UCS_OK) {
        ferry_worker_schedule(peer->worker, &peer->disconnect);
    } else {
        close_endpoints(peer);
    }
}

void ferry_shutdown_send_fins(ferry_worker_t *worker)
{
    worker->finalizing = true;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        /* The callback that answers a FIN might not run before the endpoints close. */
        bool is_expected =
            peer->fin_received ? peer->awaits_fin : peer->is_connected || peer->has_been_heard;
        if (ferry_peer_is_foreign(peer) && is_expected) {
            send_fin(peer);
        }
    }
}

ferry_peer_t *ferry_shutdown_awaited_peer(ferry_worker_t *worker, bool patient)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        if (peer->fin_sent && peer->status == UCS_OK && (patient || peer->needs_fin)) {
            return peer;
        }
    }
    return NULL;
}

void ferry_shutdown_close_endpoints(ferry_worker_t *worker)
{
    worker->endpoints_closed = true;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        close_endpoints(peer);
    }
}

ferry_peer_t *ferry_shutdown_closing_peer(ferry_worker_t *worker, bool patient)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        if (peer->is_closing && (patient || !ferry_peer_is_foreign(peer))) {
            return peer;
        }
    }
    return NULL;
}
