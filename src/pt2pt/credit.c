#include "pt2pt/credit.h"

#include "pt2pt/send.h"

/* An RTS takes no credit, so a count keeps each poll short. */
#define SENDS_PER_REFILL 128
#define STEPS_PER_PING 4
#define MOST_UNREAD_PINGS 3

static bool transport_has_room(ferry_proc_t *proc)
{
    return ucs_list_is_empty(&proc->peer.pending) &&
           (proc->steps / STEPS_PER_PING - proc->pings_answered < MOST_UNREAD_PINGS ||
            proc->peer.status != UCS_OK);
}

static void take_step(ferry_proc_t *proc, size_t cost)
{
    ferry_peer_t *peer = &proc->peer;
    proc->credit = ferry_credit_step(peer->worker) + cost;
    /* A rank of another job may have ended by the time that its ping is answered. */
    if ((peer->ep->flags & FERRY_EP_SOCKET) && !ferry_peer_is_foreign(peer) &&
        ++proc->steps % STEPS_PER_PING == 0) {
        ferry_send_header(peer, FERRY_AM_CREDIT_PING, NULL, 0, NULL);
    }
}

/* Takes one step at most. */
static void send_queued(ferry_peer_t *peer)
{
    ferry_proc_t *proc = ferry_proc_of(peer);
    bool has_stepped = false;
    for (unsigned sends = 0; !ucs_list_is_empty(&proc->queued); sends++) {
        ferry_request_t *request = ucs_list_head(&proc->queued, ferry_request_t, in_queued);
        ferry_send_protocol_t protocol = ferry_send_choose_protocol(request);
        size_t cost = ferry_send_cost(request, protocol);
        bool must_step = !proc->is_full && cost > proc->credit;
        if (sends == SENDS_PER_REFILL ||
            (must_step && (has_stepped || !transport_has_room(proc)))) {
            proc->credit = 0;
            ferry_send_when_drained(peer, send_queued);
            return;
        }
        if (must_step) {
            has_stepped = true;
            take_step(proc, cost);
        }
        ucs_list_del(&request->in_queued);
        ferry_send_by_protocol(request, protocol);
    }
}

void ferry_credit_queue(ferry_request_t *request)
{
    ferry_proc_t *proc = request->proc;
    ferry_worker_progress(proc->peer.worker);
    bool is_next = ucs_list_is_empty(&proc->queued);
    request->state = FERRY_REQUEST_QUEUED;
    ucs_list_add_tail(&proc->queued, &request->in_queued);
    if (is_next) {
        send_queued(&proc->peer);
    }
}

void ferry_credit_request(ferry_peer_t *peer)
{
    if (ferry_proc_of(peer)->eager_rts_sent > 0 && peer->status == UCS_OK) {
        ferry_send_header(peer, FERRY_AM_CREDIT_REQUEST, NULL, 0, NULL);
    }
}

static void on_credit(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_proc_t *proc = ferry_proc_of(peer);
    ferry_credit_header_t header;
    memcpy(&header, wire, sizeof(header));
    if ((int32_t)(header.sequence - proc->credit_received) > 0) {
        proc->credit_received = header.sequence;
        proc->is_full = header.is_full;
        proc->pings_answered = header.pings;
        proc->credit = header.is_full ? 0 : proc->credit;
    }
}

void ferry_credit_init(ferry_worker_t *worker)
{
    worker->handlers[FERRY_AM_CREDIT] = on_credit;
}
