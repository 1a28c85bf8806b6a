#include "pt2pt/rget.h"

#include "core/log.h"
#include "pt2pt/rendezvous.h"
#include "transport/rndv.h"

typedef struct ferry_rget {
    ucs_list_link_t in_unpaired;
    const void *descriptor;   /* NULL until it comes */
    ferry_request_t *receive; /* that has matched the envelope meanwhile */
    bool is_released;
} rget_t;

static rget_t *append_unpaired(ferry_proc_t *proc, const void *descriptor)
{
    rget_t *rget = ferry_require_memory(ferry_pool_get(&proc->pt2pt->rgets), "a large message");
    *rget = (rget_t){.descriptor = descriptor};
    ucs_list_add_tail(&proc->unpaired_rgets, &rget->in_unpaired);
    return rget;
}

/* All that are unpaired lack the same half. */
static rget_t *take_unpaired(ferry_proc_t *proc, bool has_descriptor)
{
    if (ucs_list_is_empty(&proc->unpaired_rgets) ||
        (ucs_list_head(&proc->unpaired_rgets, rget_t, in_unpaired)->descriptor != NULL) !=
            has_descriptor) {
        return NULL;
    }
    return ucs_list_extract_head(&proc->unpaired_rgets, rget_t, in_unpaired);
}

void ferry_rget_pair(ferry_proc_t *proc, ferry_match_t *match)
{
    match->came_apart = true;
    match->rget = take_unpaired(proc, true);
    if (match->rget == NULL) {
        match->rget = append_unpaired(proc, NULL);
        ferry_worker_expect_network(proc->peer.worker);
    }
}

/* NULL if it has yet to come. Otherwise match->rget is gone. */
static const void *take_descriptor(const ferry_match_t *match)
{
    if (!match->came_apart) {
        return match->descriptor;
    }
    const void *descriptor = match->rget->descriptor;
    if (descriptor != NULL) {
        ferry_pool_put(&match->proc->pt2pt->rgets, match->rget);
    }
    return descriptor;
}

void ferry_rget_receive(ferry_request_t *request, const ferry_match_t *match)
{
    const void *descriptor = take_descriptor(match);
    if (descriptor != NULL) {
        ferry_rendezvous_get(request, descriptor, match->size);
    } else {
        match->rget->receive = request;
        ferry_worker_expect_network(match->proc->peer.worker);
    }
}

/* That answers on the endpoint. Without one, the descriptor goes with the transport. */
static void release_descriptor(ferry_peer_t *peer, const void *descriptor)
{
    if (!UCS_STATUS_IS_ERR(peer->status) && !peer->worker->endpoints_closed) {
        ferry_rndv_release(peer, descriptor);
    }
}

void ferry_rget_release(const ferry_match_t *match)
{
    const void *descriptor = take_descriptor(match);
    if (descriptor != NULL) {
        release_descriptor(&match->proc->peer, descriptor);
    } else {
        match->rget->is_released = true;
    }
}

static void on_descriptor(ferry_peer_t *peer, const void *header, const void *descriptor,
                          size_t length)
{
    (void)header;
    ferry_proc_t *proc = ferry_proc_of(peer);
    rget_t *rget = take_unpaired(proc, false);
    if (rget == NULL) {
        append_unpaired(proc, descriptor);
        return;
    }
    rget->descriptor = descriptor;
    if (rget->receive != NULL) {
        ferry_rendezvous_get(rget->receive, descriptor, length);
    } else if (rget->is_released) {
        release_descriptor(peer, descriptor);
    } else {
        return;
    }
    ferry_pool_put(&proc->pt2pt->rgets, rget);
}

void ferry_rget_init(ferry_pt2pt_t *pt2pt)
{
    ferry_pool_init(&pt2pt->rgets, &pt2pt->worker->pools, sizeof(rget_t), NULL, NULL);
    pt2pt->worker->handlers[FERRY_AM_RGET_DESCRIPTOR] = on_descriptor;
}

void ferry_rget_cleanup(ferry_pt2pt_t *pt2pt)
{
    ferry_pool_cleanup(&pt2pt->rgets);
}
