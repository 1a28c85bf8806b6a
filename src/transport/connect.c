#include "transport/connect.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "transport/address.h"
#include "transport/cma.h"
#include "transport/pending.h"
#include "transport/shutdown.h"

/* When a rank aborts or crashes, every connection to it breaks. The launcher names that rank and
 * ends the job, which takes it a second or two. Its message and the rank's exit status should not
 * drown in ours. */
#define LAUNCHER_GRACE_MS 3000
/* For UCX to give up its operations on a failed endpoint. */
#define PURGE_MS 10000

bool ferry_peer_identify(ferry_peer_t *peer)
{
    if (peer->address != NULL) {
        return true;
    }
    ferry_worker_t *worker = peer->worker;
    size_t size;
    ferry_address_t *address = worker->host->fetch_address(worker, peer->name, &size);
    if (address != NULL &&
        (size < sizeof(*address) || address->protocol_version != FERRY_PROTOCOL_VERSION)) {
        ferry_log("%s runs a release of ferry that this one cannot talk to. Install the same "
                  "release on every host.",
                  ferry_peer_label(peer).text);
        free(address);
        address = NULL;
    }
    if (address == NULL) {
        peer->failure_reported = true;
        ferry_peer_fail(peer, UCS_ERR_UNREACHABLE);
        return false;
    }
    peer->address = address;

    unsigned common = address->abilities & worker->abilities;
    peer->shares_memory = address->for_local_peers && (common & FERRY_CAN_SHARE_MEMORY);
    peer->is_far = peer->shares_memory && !worker->host->shares_cache(worker, peer->name);
    peer->allows_cma = peer->shares_memory && (common & FERRY_CAN_ATTACH) && ferry_cma_probe(peer);
    peer->prefers_cma = peer->allows_cma && !(common & FERRY_CAN_MAP) && worker->config.shared_copy;
    return true;
}

ucs_status_t ferry_peer_connect_quietly(ferry_peer_t *peer)
{
    if (peer->worker->endpoints_closed) {
        return UCS_ERR_CANCELED;
    }
    if (peer->status == UCS_INPROGRESS && (ferry_peer_is_self(peer) || ferry_peer_identify(peer))) {
        ucs_status_t status = peer->base->ops->connect(peer->base);
        peer->is_connected = status == UCS_OK;
        if (status != UCS_OK) {
            ferry_peer_fail(peer, status);
        } else if (peer->status == UCS_INPROGRESS) {
            peer->status = UCS_OK;
        }
    }
    return peer->is_failing ? UCS_OK : peer->status;
}

ucs_status_t ferry_peer_connect_slow(ferry_peer_t *peer)
{
    peer->is_needed = true;
    ucs_status_t status = ferry_peer_connect_quietly(peer);
    if (status != UCS_OK && !peer->worker->endpoints_closed) {
        ferry_peer_report_failure(peer);
    }
    return status;
}

ferry_label_t ferry_peer_transports(const ferry_peer_t *peer)
{
    ferry_label_t label;
    char *text = peer->base->ops->describe(peer->base);
    snprintf(label.text, sizeof(label.text), "%s",
             text == NULL || text[0] == '\0' ? "no endpoint" : text);
    free(text);
    return label;
}

void ferry_peer_report_failure(ferry_peer_t *peer)
{
    const ferry_worker_t *worker = peer->worker;
    if (peer->failure_reported || (worker->finalizing && !peer->is_failing)) {
        return;
    }
    peer->failure_reported = true;
    ferry_label_t who = ferry_peer_label(peer);
    const char *theirs = peer->address == NULL ? "unknown" : ferry_address_resources(peer->address);
    if (peer->fin_received) {
        ferry_log("%s has already called MPI_Finalize, so nothing more can be sent to it.",
                  who.text);
    } else if (!peer->is_connected && peer->status != UCS_ERR_SHMEM_SEGMENT) {
        ferry_log("UCX cannot reach %s (%s).\n"
                  "  Transports here:  %s\n"
                  "  Transports there: %s\n"
                  "  Set UCX_TLS and UCX_NET_DEVICES so that the two have one in common%s.",
                  who.text, ucs_status_string(peer->status), worker->resources, theirs,
                  peer->address != NULL && peer->address->for_local_peers ? ""
                                                                          : " that crosses hosts");
    } else {
        ferry_log("the connection to %s failed (%s).\n"
                  "  Transports in use: %s\n"
                  "  Transports here:   %s\n"
                  "  Transports there:  %s\n"
                  "  If that process has ended, its own messages say why. If not, check the "
                  "network, and name an interface that joins the two hosts in UCX_NET_DEVICES.",
                  who.text, ucs_status_string(peer->status), ferry_peer_transports(peer).text,
                  worker->resources, theirs);
    }
}

void ferry_peer_fail(ferry_peer_t *peer, ucs_status_t status)
{
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        peer->status = status;
        peer->failed_ms = ferry_coarse_ms();
        /* A local peer that has just ended leaves no memory to connect to. */
        peer->is_failing =
            (peer->is_connected || status == UCS_ERR_SHMEM_SEGMENT) && !peer->worker->finalizing;
        peer->worker->failing_peers += peer->is_failing;
        ferry_worker_schedule(peer->worker, &peer->disconnect);
    }
}

void ferry_peer_note_dropped(ferry_peer_t *peer, unsigned type)
{
    if (type != FERRY_AM_FRAGMENT && !ferry_am_is_diagnostic(type) && !ferry_peer_is_used(peer)) {
        peer->is_needed = true;
        ferry_worker_schedule(peer->worker, &peer->disconnect);
    }
}

void ferry_peer_purge(ferry_peer_t *peer, ucs_status_t status)
{
    ferry_ep_t *eps[] = {peer->upgrade, peer->base};
    for (size_t i = 0; i < sizeof(eps) / sizeof(eps[0]); i++) {
        if (eps[i] != NULL && eps[i]->ops->purge != NULL) {
            eps[i]->ops->purge(eps[i], status);
        }
    }
}

static bool failure_must_wait(ferry_peer_t *peer)
{
    uint64_t waited_ms = ferry_coarse_ms() - peer->failed_ms;
    if (peer->base->ops->may_write == NULL || !peer->base->ops->may_write(peer->base)) {
        return peer->is_failing && !ferry_peer_is_foreign(peer) && waited_ms < LAUNCHER_GRACE_MS &&
               !peer->worker->finalizing;
    }
    if (waited_ms >= PURGE_MS) {
        ferry_peer_report_failure(peer);
        ferry_fatal("UCX may still write to the buffer of a receive from that rank, so the "
                    "receive cannot return, and the job ends.");
    }
    return true;
}

bool ferry_peer_postpone(ferry_peer_t *peer, ferry_callback_t *callback)
{
    ferry_worker_t *worker = peer->worker;
    ferry_worker_expect_network(worker);
    if (!ferry_peer_is_foreign(peer) || worker->drained_at_poll == worker->polls) {
        return false;
    }
    ferry_worker_schedule(worker, callback);
    return true;
}

unsigned ferry_peer_progress_disconnect(ferry_callback_t *callback)
{
    ferry_peer_t *peer = ucs_container_of(callback, ferry_peer_t, disconnect);
    ferry_worker_t *worker = peer->worker;
    if (ferry_peer_postpone(peer, callback)) {
        return 0;
    }
    /* A rendezvous may be fetching from a peer to which we never connected. */
    if ((peer->is_failing || (UCS_STATUS_IS_ERR(peer->status) && !worker->finalizing)) &&
        failure_must_wait(peer)) {
        ferry_worker_schedule(worker, callback);
        return 0;
    }
    /* Another job may end whenever it likes, and a firewall may part ranks that never talk. That is
     * news only to an operation that needs the peer. */
    if (!ferry_peer_is_foreign(peer) && ferry_peer_is_used(peer) &&
        UCS_STATUS_IS_ERR(peer->status)) {
        ferry_peer_report_failure(peer);
    }
    worker->failing_peers -= peer->is_failing;
    peer->is_failing = false;
    if (peer->fin_received) {
        ferry_shutdown_answer_fin(peer);
        return 0;
    }
    peer->is_dead = true;
    peer->sink = NULL;
    ferry_peer_purge(peer, peer->status);
    ferry_pending_purge(peer, peer->status);
    FERRY_NOTIFY(worker, peer_failed, peer);
    return 0;
}
