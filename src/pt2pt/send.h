/* Sending an MPI message. ferry_send_inline tries the short cut, and a send that it does not finish
 * gets a request, for ferry_send_request_start. */
#ifndef FERRY_PT2PT_SEND_H
#define FERRY_PT2PT_SEND_H

#include "pt2pt/credit.h"
#include "transport/shm/shm.h"

typedef enum ferry_send_protocol {
    FERRY_PROTOCOL_EAGER,
    FERRY_PROTOCOL_RGET,
    FERRY_PROTOCOL_RTS
} ferry_send_protocol_t;

/* A fragment of this size would wait for a handshake, which takes a poll at each end. An RTS does
 * not, and its receiver can copy the data alone. */
static inline bool ferry_send_needs_handshake(const ferry_ep_t *ep, size_t size)
{
    return size > FERRY_MIN_FRAGMENT && FERRY_UNLIKELY(ep->short_sends_due > 0);
}

static inline void ferry_send_count_eager(ferry_proc_t *proc, size_t size)
{
    proc->credit -= ferry_eager_cost(size);
    ferry_count_send(&proc->pt2pt->counters, &proc->sent, FERRY_EAGER, proc->peer.ep->kind, size);
}

/* A standard-mode send of contiguous data as one fragment. `request` is left untouched; it may be
 * NULL, or one that ferry_request_peek has shown. It returns
 *
 *   UCS_OK               the send is complete
 *   UCS_ERR_NO_RESOURCE  nothing has happened
 *   UCS_INPROGRESS       the transport will complete `request`, which must be
 *                        started before anything else is sent or polled */
static FERRY_ALWAYS_INLINE ucs_status_t ferry_send_inline(const ferry_comm_t *comm, int rank,
                                                          int tag, const void *data, size_t size,
                                                          unsigned flags, ferry_request_t *request)
{
    ferry_proc_t *proc = comm->procs[rank];
    if (FERRY_UNLIKELY(proc == NULL || size > proc->peer.ep->eager_limit ||
                       ferry_eager_cost(size) > proc->credit ||
                       ferry_send_needs_handshake(proc->peer.ep, size))) {
        return UCS_ERR_NO_RESOURCE;
    }
    ferry_envelope_t envelope = ferry_comm_envelope(comm, rank, tag);
    ucs_status_t status = ferry_send_immediate(
        &proc->peer, FERRY_AM_EAGER_SHORT, flags | FERRY_SEND_MAY_DELIVER, &envelope,
        sizeof(envelope), data, size, request == NULL ? NULL : &request->completion);
    if (FERRY_LIKELY(status != UCS_ERR_NO_RESOURCE)) {
        ferry_send_count_eager(proc, size);
    }
    return status;
}

/* The request's proc is connected, and its buffer described. `inline_status` is what
 * ferry_send_inline returned, or UCS_ERR_NO_RESOURCE. It may poll. True if it has copied the data:
 * the send is then complete for its caller, who no longer owns the request. */
FERRY_INTERNAL bool ferry_send_request_start(ferry_request_t *request, ucs_status_t inline_status);

/* For pt2pt/credit.c. */
ferry_send_protocol_t ferry_send_choose_protocol(const ferry_request_t *request);
size_t ferry_send_cost(const ferry_request_t *request, ferry_send_protocol_t protocol);
/* Without the credit for that protocol, it sends an RTS, which takes none. */
void ferry_send_by_protocol(ferry_request_t *request, ferry_send_protocol_t protocol);

#endif
