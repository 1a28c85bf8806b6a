#include "pt2pt/pt2pt.h"

#include "pt2pt/budget.h"
#include "pt2pt/cancel.h"
#include "pt2pt/credit.h"
#include "pt2pt/receive.h"
#include "pt2pt/rendezvous.h"
#include "pt2pt/rget.h"
#include "pt2pt/shared_copy.h"

static void on_peer_created(ferry_peer_t *peer)
{
    ferry_proc_t *proc = ferry_proc_of(peer);
    proc->pt2pt = peer->worker->pt2pt;
    proc->credit = ferry_credit_step(peer->worker);
    ucs_list_head_init(&proc->queued);
    ucs_list_head_init(&proc->unfetched);
    ucs_list_head_init(&proc->unpaired_rgets);
}

static bool waits_for(ferry_request_t *request, ferry_proc_t *proc)
{
    int source = request->posted.pattern.source;
    if (request->state == FERRY_REQUEST_POSTED) {
        return source != FERRY_ANY_SOURCE && request->comm->host != NULL &&
               ferry_same_name(ferry_comm_name_of_rank(request->comm, source), proc->peer.name);
    }
    return ferry_request_is_active(request) && request->proc == proc;
}

static void on_peer_failed(ferry_peer_t *peer)
{
    ferry_proc_t *proc = ferry_proc_of(peer);
    ferry_pt2pt_t *pt2pt = proc->pt2pt;
    pt2pt->a_peer_failed = true;
    for (ferry_request_t *request = NULL; (request = ferry_request_next(pt2pt, request)) != NULL;) {
        if (!waits_for(request, proc)) {
            continue;
        }
        if (request->state == FERRY_REQUEST_POSTED) {
            ferry_recv_request_unpost(request);
            request->proc = proc;
        } else if (request->state == FERRY_REQUEST_QUEUED) {
            ucs_list_del(&request->in_queued);
        }
        /* Its sends have been purged, so only the peer's answers still hold it. */
        if (!request->awaits_peer) {
            ferry_request_await_peer(request);
        }
        request->refcount = 1;
        ferry_request_fail(request, peer->status);
    }
    if (!proc->failure_claimed && peer->is_connected && ferry_peer_is_used(peer) &&
        !ferry_peer_is_foreign(peer) && !peer->worker->finalizing) {
        peer->worker->host->messages_lost(peer->worker);
    }
}

static bool is_under_way(ferry_worker_t *worker)
{
    const ferry_pt2pt_t *pt2pt = worker->pt2pt;
    return pt2pt->counters.posted.depth + pt2pt->sends_awaiting + pt2pt->receives_awaiting > 0;
}

bool ferry_pt2pt_open(ferry_pt2pt_t *pt2pt, ferry_worker_t *worker)
{
    *pt2pt = (ferry_pt2pt_t){.worker = worker,
                             .observer = {.peer_created = on_peer_created,
                                          .peer_failed = on_peer_failed,
                                          .is_under_way = is_under_way}};
    worker->pt2pt = pt2pt;
    worker->peer_size = sizeof(ferry_proc_t);
    ucs_list_add_tail(&worker->observers, &pt2pt->observer.in_observers);
    ucs_list_head_init(&pt2pt->abandoned);
    ferry_pool_init(&pt2pt->requests, &worker->pools, worker->host->request_size,
                    worker->host->construct_request, worker->host->destruct_request);
    ferry_messages_init(pt2pt);
    ferry_credit_init(worker);
    ferry_budget_init(pt2pt);
    ferry_receive_init(worker);
    ferry_rendezvous_init(worker);
    ferry_rget_init(pt2pt);
    ferry_shared_copy_init(worker);
    ferry_cancel_init(worker);
    return ferry_comms_init(pt2pt);
}

void ferry_pt2pt_close(ferry_pt2pt_t *pt2pt)
{
    ferry_comms_cleanup(pt2pt);
    ferry_messages_cleanup(pt2pt);
    ferry_rget_cleanup(pt2pt);
    for (ferry_request_t *request = NULL; (request = ferry_request_next(pt2pt, request)) != NULL;) {
        ferry_buffer_release(&request->buffer);
    }
    ferry_pool_cleanup(&pt2pt->requests);
    pt2pt->worker->pt2pt = NULL;
}
