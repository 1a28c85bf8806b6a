#include "p2p/p2p.h"

#include "p2p/budget.h"
#include "p2p/cancel.h"
#include "p2p/credit.h"
#include "p2p/leftovers.h"
#include "p2p/receive.h"
#include "p2p/rendezvous.h"
#include "p2p/send.h"
#include "p2p/shared_copy.h"

ferry_p2p_t ferry_p2p;

static void record_failure(ferry_request_t *request, ucs_status_t status)
{
    request->failure = status;
    request->partner->failure_claimed |= !request->orphaned;
    ferry_peer_report_failure(&request->partner->peer);
}

void ferry_request_fail(ferry_request_t *request, ucs_status_t status)
{
    record_failure(request, status);
    ferry_request_stop_awaiting(request);
}

void ferry_request_on_done(ferry_done_t *done, ucs_status_t status)
{
    ferry_request_t *request = ucs_container_of(done, ferry_request_t, done);
    if (FERRY_UNLIKELY(status != UCS_OK)) {
        record_failure(request, status);
        /* What the peer sends may still name the request, until the peer is written off. */
        if (request->partner->peer.written_off || !ferry_peer_has_failed(&request->partner->peer)) {
            ferry_request_stop_awaiting(request);
        }
    }
    ferry_request_release(request);
}

static bool waits_for(ferry_request_t *request, ferry_peer_t *peer)
{
    int source = request->posted.pattern.source;
    switch (request->stage) {
    case FERRY_STAGE_IDLE:
    case FERRY_STAGE_FINISHING:
        return false;
    case FERRY_STAGE_POSTED:
        return source != FERRY_ANY_SOURCE && request->comm->host != NULL &&
               &ferry_comm_partner(request->comm, source)->peer == peer;
    default:
        return &request->partner->peer == peer;
    }
}

static void on_peer_failed(ferry_peer_t *peer)
{
    ferry_p2p.a_peer_failed = true;
    for (ferry_request_t *request = ferry_pool_next(&ferry_p2p.requests, NULL); request != NULL;
         request = ferry_pool_next(&ferry_p2p.requests, request)) {
        if (!waits_for(request, peer)) {
            continue;
        }
        if (request->stage == FERRY_STAGE_POSTED) {
            ferry_receive_unpost(request);
            request->partner = ferry_partner_of(peer);
        } else if (request->stage == FERRY_STAGE_QUEUED) {
            ucs_list_del(&request->in_queued);
        }
        /* The link has let go of its parcels, so only the peer's answers still hold it. */
        if (!request->awaits_peer) {
            ferry_request_await_peer(request);
        }
        request->holds = 1;
        ferry_request_fail(request, peer->status);
    }
    if (!ferry_partner_of(peer)->failure_claimed && peer->ep != NULL &&
        !ferry_peer_is_foreign(peer) && !ferry_link.finalizing) {
        ferry_p2p.unclaimed_failure();
    }
}

static void construct_request(void *object)
{
    ferry_request_t *request = object;
    ferry_host_request_construct(&request->host);
    request->stage = FERRY_STAGE_IDLE;
    request->failure = UCS_OK;
    request->awaits_peer = false;
    request->is_early_offer = false;
    request->copy = NULL;
    request->buffer.shape = FERRY_SHAPE_CONTIGUOUS;
    request->done.call = ferry_request_on_done;
    request->sink.take = ferry_receive_take;
}

static void destruct_request(void *object)
{
    ferry_request_t *request = object;
    ferry_buffer_release(&request->buffer);
    ferry_host_request_destruct(&request->host);
}

void ferry_partner_init(ferry_peer_t *peer)
{
    ferry_partner_t *partner = ferry_partner_of(peer);
    partner->credit = ferry_credit_step();
    ucs_list_head_init(&partner->queued);
    ucs_list_head_init(&partner->early_offers);
}

void ferry_p2p_open(void (*unclaimed_failure)(void), bool (*is_blocked)(bool *is_sure))
{
    static ferry_observer_t observer = {.peer_failed = on_peer_failed};
    ucs_list_add_tail(&ferry_link.observers, &observer.in_observers);
    ferry_counters = (ferry_counters_t){0};
    ferry_p2p.a_peer_failed = false;
    ferry_p2p.sends_awaiting = ferry_p2p.copied_bytes = 0;
    ferry_p2p.unclaimed_failure = unclaimed_failure;
    ferry_p2p.is_blocked = is_blocked;
    ferry_pool_init(&ferry_p2p.requests, sizeof(ferry_request_t), construct_request,
                    destruct_request);
    ferry_messages_init();
    ferry_comms_init();
    ferry_leftovers_init();
    ferry_credit_listen();
    ferry_budget_listen();
    ferry_receive_listen();
    ferry_rendezvous_listen();
    ferry_shared_copy_listen();
    ferry_cancel_listen();
}

void ferry_p2p_close(void)
{
    ferry_comms_cleanup();
    ferry_messages_cleanup();
    ferry_pool_cleanup(&ferry_p2p.requests);
}
