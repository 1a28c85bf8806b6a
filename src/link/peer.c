#include "link/peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <ucs/datastruct/khash.h>

#include "link/am.h"
#include "link/attach.h"
#include "link/backlog.h"
#include "link/card.h"
#include "link/flight.h"
#include "link/resources.h"
#include "link/ring_lane.h"
#include "link/say.h"
#include "select/inventory.h"

/* When a rank aborts or crashes, every connection to it breaks. The launcher names that rank and
 * ends the job, which takes it a second or two. Its message and the rank's exit status should not
 * drown in ours. */
#define LAUNCHER_GRACE_MS 3000
/* For UCX to give up its operations on a failed endpoint. */
#define PURGE_MS 10000
#define UCX_FIFO_SLOTS 64

/* NOLINTNEXTLINE: libucs's code */
KHASH_MAP_INIT_INT64(foreign, ferry_peer_t *)

static ferry_peer_t **job_peers; /* by rank: all that an untouched peer costs */
static khash_t(foreign) foreign_peers;

ucs_status_t ferry_peers_init(void)
{
    kh_init_inplace(foreign, &foreign_peers);
    job_peers = calloc(ferry_link.job_size, sizeof(*job_peers));
    return job_peers == NULL ? UCS_ERR_NO_MEMORY : UCS_OK;
}

void ferry_peers_cleanup(void)
{
    ferry_peer_t *peer;
    ferry_peer_t *next;
    ucs_list_for_each_safe (peer, next, &ferry_link.peers, in_peers) {
        free(peer->card);
        free(peer);
    }
    ucs_list_head_init(&ferry_link.peers);
    kh_destroy_inplace(foreign, &foreign_peers);
    free(job_peers);
    job_peers = NULL;
}

static uint64_t key_of(ferry_name_t name)
{
    return (uint64_t)name.job << 32 | name.rank;
}

ferry_peer_t *ferry_peer_find(ferry_name_t name)
{
    if (FERRY_LIKELY(name.job == ferry_link.name.job)) {
        return job_peers[name.rank];
    }
    khiter_t at = kh_get(foreign, &foreign_peers, key_of(name));
    return at == kh_end(&foreign_peers) ? NULL : kh_value(&foreign_peers, at);
}

static FERRY_NOINLINE ferry_peer_t *make_peer(ferry_name_t name)
{
    ferry_peer_t *peer = ferry_require_memory(calloc(1, ferry_link.host->peer_size), "a new peer");
    peer->name = name;
    peer->status = UCS_INPROGRESS;
    if (ferry_link.settings.ring && (ferry_link.abilities & FERRY_CAN_SHARE_MEMORY)) {
        peer->ring_countdown = FERRY_MAX(ferry_link.settings.ring_after, 1U);
    }
    ucs_list_head_init(&peer->backlog);
    ucs_list_head_init(&peer->flights);
    ucs_list_head_init(&peer->early);
    ucs_list_head_init(&peer->in_backlogged);
    ucs_list_add_tail(&ferry_link.peers, &peer->in_peers);

    if (ferry_peer_is_foreign(peer)) {
        int added;
        khiter_t at = kh_put(foreign, &foreign_peers, key_of(name), &added);
        if (added < 0) {
            ferry_out_of_memory("a new peer");
        }
        kh_value(&foreign_peers, at) = peer;
    } else {
        job_peers[name.rank] = peer;
    }
    ferry_link.host->init_peer(peer);
    return peer;
}

ferry_peer_t *ferry_peer_get(ferry_name_t name)
{
    ferry_peer_t *peer = ferry_peer_find(name);
    return FERRY_LIKELY(peer != NULL) ? peer : make_peer(name);
}

void ferry_peer_set_lane(ferry_peer_t *peer, ferry_lane_t lane)
{
    const ferry_link_settings_t *settings = &ferry_link.settings;
    peer->lane = lane;
    peer->eager_limit = lane == FERRY_LANE_UCP   ? settings->ucp_eager_limit
                        : lane == FERRY_LANE_TCP ? settings->tcp_eager_limit
                                                 : settings->ring_eager_limit;
}

const char *ferry_lane_name(ferry_lane_t lane)
{
    return lane == FERRY_LANE_RING ? "ring" : lane == FERRY_LANE_SELF ? "self" : "ucp";
}

bool ferry_peer_identify(ferry_peer_t *peer)
{
    if (peer->card != NULL) {
        return true;
    }
    size_t size;
    ferry_card_t *card = ferry_link.host->fetch_card(peer->name, &size);
    if (card != NULL &&
        (size < sizeof(*card) || card->protocol_version != FERRY_PROTOCOL_VERSION)) {
        ferry_say("%s runs a release of ferry that this one cannot talk to. Install the same "
                  "release on every host.",
                  ferry_link_label(peer->name).text);
        free(card);
        card = NULL;
    }
    if (card == NULL) {
        peer->failure_reported = true;
        ferry_peer_fail(peer, UCS_ERR_UNREACHABLE);
        return false;
    }
    peer->card = card;

    unsigned common = card->abilities & ferry_link.abilities;
    peer->shares_memory = card->for_neighbours && (common & FERRY_CAN_SHARE_MEMORY);
    peer->far_neighbour = peer->shares_memory && !ferry_link.host->shares_cache(peer->name);
    peer->ucp_lane =
        peer->shares_memory || (common & FERRY_CAN_RDMA) ? FERRY_LANE_UCP : FERRY_LANE_TCP;
    bool can_map = peer->shares_memory && (common & FERRY_CAN_MAP);
    bool can_attach =
        peer->shares_memory && (common & FERRY_CAN_ATTACH) && ferry_attach_probe(peer);
    peer->attachable = can_attach && !can_map && ferry_link.settings.shared_copy;
    /* UCP's first long active message starts a handshake. */
    peer->short_frames = peer->attachable ? UCX_FIFO_SLOTS : 0;
    /* UCX aborts when a cross-memory attach that it counted on is refused. */
    peer->takes_bulk = !peer->shares_memory || can_map || can_attach;
    /* From 1.16 its rendezvous over TCP copies the data at both ends, and a frame only at one. */
    peer->bulk_is_slower =
        peer->ucp_lane == FERRY_LANE_TCP && ferry_ucx_version() >= FERRY_UCX(1, 16);
    return true;
}

static void on_endpoint_error(void *peer, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep;
    ferry_peer_fail(peer, status);
}

static void create_endpoint(ferry_peer_t *peer)
{
    /* Error mode PEER would rule out shared memory. The handler is called in mode NONE too. */
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = (const ucp_address_t *)peer->card->contents,
                              .err_mode = UCP_ERR_HANDLING_MODE_NONE,
                              .err_handler = {on_endpoint_error, peer}};
    ucs_status_t status = ucp_ep_create(ferry_link.worker, &params, &peer->ep);
    if (status != UCS_OK) {
        peer->ep = NULL;
        ferry_peer_fail(peer, status);
        return;
    }
    if (ferry_link.lent_header == NULL) {
        ferry_am_reserve_flight();
    }
    ferry_link.endpoint_count++;
    ferry_link_expect_ucp();
    ferry_peer_set_lane(peer, peer->ucp_lane);
    ferry_ring_lane_leave(peer);
    if (peer->status == UCS_INPROGRESS) {
        peer->status = UCS_OK;
    }
}

ucs_status_t ferry_peer_connect_slow(ferry_peer_t *peer)
{
    if (ferry_link.muted) {
        return UCS_ERR_CANCELED;
    }
    if (peer->status == UCS_INPROGRESS) {
        if (ferry_peer_is_self(peer)) {
            ferry_ring_lane_connect_self(peer);
            peer->status = UCS_OK;
        } else if (ferry_peer_identify(peer)) {
            create_endpoint(peer);
        }
    }
    if (peer->status == UCS_OK || peer->is_failing) {
        return UCS_OK;
    }
    ferry_peer_report_failure(peer);
    return peer->status;
}

ferry_label_t ferry_peer_transports(const ferry_peer_t *peer)
{
    ferry_label_t label;
    char *resources = peer->ep == NULL ? NULL : ferry_resources_of_endpoint(peer->ep);
    snprintf(label.text, sizeof(label.text), "%s",
             ferry_peer_is_self(peer)                    ? "private memory"
             : resources == NULL || resources[0] == '\0' ? "no endpoint"
                                                         : resources);
    free(resources);
    return label;
}

void ferry_peer_report_failure(ferry_peer_t *peer)
{
    if (peer->failure_reported || (ferry_link.finalizing && !peer->is_failing)) {
        return;
    }
    peer->failure_reported = true;
    ferry_label_t who = ferry_link_label(peer->name);
    if (peer->heard_goodbye) {
        ferry_say("%s has already called MPI_Finalize, so nothing more can be sent to it.",
                  who.text);
        return;
    }
    const char *theirs = peer->card == NULL ? "unknown" : ferry_card_resources(peer->card);
    if (peer->ep == NULL && peer->status != UCS_ERR_SHMEM_SEGMENT) {
        ferry_say("UCX cannot reach %s (%s).\n"
                  "  Transports here:  %s\n"
                  "  Transports there: %s\n"
                  "  Set UCX_TLS and UCX_NET_DEVICES so that the two have one in common%s.",
                  who.text, ucs_status_string(peer->status), ferry_link.resources, theirs,
                  peer->card != NULL && peer->card->for_neighbours ? "" : " that crosses hosts");
    } else {
        ferry_say("the connection to %s failed (%s).\n"
                  "  Transports in use: %s\n"
                  "  Transports here:   %s\n"
                  "  Transports there:  %s\n"
                  "  If that process has ended, its own messages say why. If not, check the "
                  "network, and name an interface that joins the two hosts in UCX_NET_DEVICES.",
                  who.text, ucs_status_string(peer->status), ferry_peer_transports(peer).text,
                  ferry_link.resources, theirs);
    }
}

void ferry_peer_add_chore(ferry_peer_t *peer, unsigned chore)
{
    if (peer->chores == 0) {
        ucs_list_add_tail(&ferry_link.chores, &peer->in_chores);
    }
    peer->chores |= chore;
    ferry_link_expect_ucp();
}

void ferry_peer_fail(ferry_peer_t *peer, ucs_status_t status)
{
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        peer->status = status;
        peer->failed_ms = ferry_coarse_ms();
        /* A neighbour that has just ended leaves no memory to connect to. */
        peer->is_failing =
            (peer->ep != NULL || status == UCS_ERR_SHMEM_SEGMENT) && !ferry_link.finalizing;
        ferry_link.failing_peers += peer->is_failing;
        ferry_peer_add_chore(peer, FERRY_CHORE_FAIL);
    }
}

bool ferry_peer_finish_failing(ferry_peer_t *peer)
{
    uint64_t waited_ms = ferry_coarse_ms() - peer->failed_ms;
    if (ferry_flights_may_write(peer)) {
        if (waited_ms >= PURGE_MS) {
            ferry_peer_report_failure(peer);
            ferry_die("UCX may still write to the buffer of a receive from that rank, so the "
                      "receive cannot return, and the job ends.");
        }
        return false;
    }
    if (!ferry_peer_is_foreign(peer)) {
        if (waited_ms < LAUNCHER_GRACE_MS && !ferry_link.finalizing) {
            return false;
        }
        ferry_peer_report_failure(peer);
    }
    peer->is_failing = false;
    ferry_link.failing_peers--;
    return true;
}

void ferry_peer_settle_failure(ferry_peer_t *peer)
{
    /* Another job may end whenever it likes; that is news only to an operation that needs it. */
    if (!ferry_peer_is_foreign(peer)) {
        ferry_peer_report_failure(peer);
    }
    peer->written_off = true;
    peer->sink = NULL;
    ferry_ring_lane_release(peer);
    ferry_flights_fail(peer, peer->status);
    ferry_backlog_fail(peer, peer->status);

    ferry_observer_t *observer;
    ucs_list_for_each (observer, &ferry_link.observers, in_observers) {
        if (observer->peer_failed != NULL) {
            observer->peer_failed(peer);
        }
    }
}
