/* The life of a connection: how it starts, and how it fails. transport/shutdown.h ends it. */
#ifndef FERRY_TRANSPORT_CONNECT_H
#define FERRY_TRANSPORT_CONNECT_H

#include "transport/transport.h"

/* Fetches the peer's address, without connecting. On failure the user has been told why. */
FERRY_INTERNAL bool ferry_peer_identify(ferry_peer_t *peer);
FERRY_INTERNAL ucs_status_t ferry_peer_connect_slow(ferry_peer_t *peer);
/* ferry_peer_connect for a diagnostic message: it tells nobody, and leaves the peer unused. */
ucs_status_t ferry_peer_connect_quietly(ferry_peer_t *peer);
/* "sysv/memory cma/memory": what UCX chose for the base endpoint. Slow. */
FERRY_INTERNAL ferry_label_t ferry_peer_transports(const ferry_peer_t *peer);
/* Tells the user, once, why the peer cannot be used. */
FERRY_INTERNAL void ferry_peer_report_failure(ferry_peer_t *peer);
/* Takes the peer out of use. Its sends and observers are failed from a later poll, and until then
 * new sends wait in its pending queue. */
FERRY_INTERNAL void ferry_peer_fail(ferry_peer_t *peer, ucs_status_t status);

/* Whether the peer may be sent to. If not, the user has been told why. One that is_failing passes,
 * connected or not, because its failure may not be told yet. */
static inline ucs_status_t ferry_peer_connect(ferry_peer_t *peer)
{
    return FERRY_LIKELY(peer->status == UCS_OK) ? UCS_OK : ferry_peer_connect_slow(peer);
}

/* For the transports. */

/* A peer of another job may have ended since it sent what has just been read. So a callback that
 * acts on it waits until the network has nothing more, by when its FIN has been seen. True if
 * `callback` has been scheduled again for that reason. */
bool ferry_peer_postpone(ferry_peer_t *peer, ferry_callback_t *callback);
/* peer->disconnect */
unsigned ferry_peer_progress_disconnect(ferry_callback_t *callback);
/* For a message from a dead peer. If it is the program's first, the failure is told after all. */
void ferry_peer_note_dropped(ferry_peer_t *peer, unsigned type);
/* Purges both endpoints. */
void ferry_peer_purge(ferry_peer_t *peer, ucs_status_t status);

#endif
