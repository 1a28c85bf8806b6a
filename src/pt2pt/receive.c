#include "pt2pt/receive.h"

#include "pt2pt/rendezvous.h"
#include "pt2pt/rget.h"
#include "transport/shm/distance.h"

static const ferry_status_t empty_status = {.envelope = {FERRY_ANY_SOURCE, FERRY_ANY_TAG}};

static FERRY_ALWAYS_INLINE void set_status(ferry_request_t *request, ferry_pattern_t envelope,
                                           size_t size)
{
    request->status = (ferry_status_t){.envelope = envelope, .size = size};
    if (FERRY_UNLIKELY(size > request->buffer.size)) {
        request->status.size = request->buffer.size;
        request->status.error = UCS_ERR_MESSAGE_TRUNCATED;
    }
}

/* For a message that is all here, and whose sender wants no answer. */
static FERRY_ALWAYS_INLINE void receive_whole(ferry_request_t *request, ferry_pattern_t envelope,
                                              const void *data, size_t size)
{
    set_status(request, envelope, size);
    if (FERRY_LIKELY(ferry_buffer_is_contiguous(&request->buffer))) {
        ferry_copy(request->buffer.base, data, request->status.size);
    } else {
        ferry_buffer_unpack(&request->buffer, 0, data, size);
        ferry_buffer_release(&request->buffer);
    }
    ferry_request_complete(request);
}

static void receive_eager(ferry_request_t *request, const ferry_match_t *match, const void *data,
                          size_t length)
{
    ferry_peer_t *peer = &match->proc->peer;
    if (match->send_id != 0) {
        /* The receive lasts until the answer has left: the program's next step may be one that
         * makes no progress, such as MPI_Comm_accept. */
        ferry_rendezvous_send_ats(request, match);
    }
    if (length < match->size) {
        peer->sink = &request->sink;
    }
    ferry_request_unpack(request, data, length);
}

/* `data` is the first `length` bytes of an eager message. */
static void receive(ferry_request_t *request, ferry_pattern_t envelope, const ferry_match_t *match,
                    const void *data, size_t length)
{
    set_status(request, envelope, match->size);
    request->state = FERRY_REQUEST_RECEIVING;
    request->proc = match->proc;
    request->offset = 0;
    request->remaining = match->size;
    request->refcount = 1;
    ferry_request_await_peer(request);
    if (FERRY_UNLIKELY(match->proc->peer.is_dead)) {
        ferry_request_fail(request, match->proc->peer.status);
    } else if (match->type == FERRY_MESSAGE_EAGER) {
        receive_eager(request, match, data, length);
    } else if (match->type == FERRY_MESSAGE_RTS) {
        ferry_rendezvous_answer_rts(request, match);
    } else if (match->type == FERRY_MESSAGE_RGET) {
        ferry_rget_receive(request, match);
    }
    ferry_request_release(request);
}

void ferry_recv_request_match(ferry_request_t *request, ferry_message_t *message)
{
    const ferry_match_t *match = &message->match;
    if (match->send_id == 0 && message->arrived == match->size) {
        receive_whole(request, message->entry.envelope, message->data, match->size);
    } else {
        receive(request, message->entry.envelope, match, message->data, message->arrived);
    }
    if (FERRY_UNLIKELY(match->type == FERRY_MESSAGE_FETCHING)) {
        message->receive = request;
    } else {
        ferry_message_free(message);
    }
}

/* NULL unless the source is a single rank, and dead. */
static ferry_proc_t *dead_source(ferry_comm_t *comm, int source)
{
    if (FERRY_LIKELY(!comm->pt2pt->a_peer_failed) || source == FERRY_ANY_SOURCE) {
        return NULL;
    }
    /* ferry_comm_proc could send to a rank that has finalized. */
    ferry_peer_t *peer =
        ferry_peer_find(comm->pt2pt->worker, ferry_comm_name_of_rank(comm, source));
    return peer != NULL && peer->is_dead ? ferry_proc_of(peer) : NULL;
}

bool ferry_recv_request_refuse(ferry_request_t *request)
{
    request->proc = dead_source(request->comm, request->posted.pattern.source);
    if (request->proc == NULL) {
        return false;
    }
    request->status = empty_status;
    request->refcount = 0;
    ferry_request_await_peer(request);
    ferry_request_fail(request, request->proc->peer.status);
    return true;
}

ferry_message_t *ferry_probe(ferry_comm_t *comm, ferry_pattern_t pattern, ucs_status_t *status)
{
    ferry_message_t *message = ferry_message_find(comm, pattern);
    comm->pt2pt->missed_probe_comm = message == NULL ? comm : NULL;
    comm->pt2pt->missed_probe = pattern;
    *status = UCS_OK;
    if (message == NULL) {
        ferry_receive_expect(comm, pattern.source);
        ferry_proc_t *dead = dead_source(comm, pattern.source);
        if (dead != NULL) {
            ferry_peer_report_failure(&dead->peer);
            *status = dead->peer.status;
        }
    }
    return message;
}

static FERRY_ALWAYS_INLINE void unpost(ferry_comm_t *comm, ferry_posted_t *posted)
{
    ferry_posted_remove(&comm->posted, posted);
    comm->pt2pt->counters.posted.depth--;
}

void ferry_recv_request_unpost(ferry_request_t *request)
{
    unpost(request->comm, &request->posted);
    request->status = empty_status;
}

static FERRY_ALWAYS_INLINE ferry_request_t *take_posted(ferry_comm_t *comm,
                                                        ferry_pattern_t envelope)
{
    ferry_posted_t *posted = ferry_posted_find(&comm->posted, envelope);
    if (posted == NULL) {
        return NULL;
    }
    unpost(comm, posted);
    return ucs_container_of(posted, ferry_request_t, posted);
}

static FERRY_NOINLINE void match_short(ferry_peer_t *peer, const void *header, const void *data,
                                       size_t length)
{
    ferry_envelope_t wire = ferry_envelope_read(header);
    ferry_comm_t *comm = ferry_comm_of_message(ferry_proc_of(peer), wire);
    ferry_pattern_t envelope = {wire.source, wire.tag};
    ferry_request_t *request = take_posted(comm, envelope);
    if (FERRY_LIKELY(request != NULL)) {
        receive_whole(request, envelope, data, length);
    } else {
        ferry_match_t match = {
            .proc = ferry_proc_of(peer), .size = length, .context = wire.context};
        ferry_message_keep(comm, envelope, &match, data, length);
    }
}

/* The time of a tiny message is this path's length. Its tests let the compiler drop every call from
 * the same steps as above, but the last. */
static void on_eager_short(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    ferry_envelope_t wire = ferry_envelope_read(header);
    ferry_pattern_t envelope = {wire.source, wire.tag};
    ferry_comm_t *comm = ferry_comm_of_known_sender(ferry_proc_of(peer), wire);
    if (FERRY_LIKELY(comm != NULL && (FERRY_IS_COPIED_INLINE(length) || length == 0) &&
                     !ucs_list_is_empty(&comm->posted.order))) {
        ferry_request_t *oldest = ucs_list_head(&comm->posted.order, ferry_request_t, posted.order);
        if (FERRY_LIKELY(ferry_pattern_matches(oldest->posted.pattern, envelope) &&
                         oldest->posted.age_rank == 0 && length <= oldest->buffer.size &&
                         ferry_buffer_is_contiguous(&oldest->buffer))) {
            unpost(comm, &oldest->posted);
            receive_whole(oldest, envelope, data, length);
            return;
        }
    }
    match_short(peer, header, data, length);
}

static void match_message(ferry_peer_t *peer, ferry_envelope_t wire, ferry_match_t *match,
                          const void *data, size_t length)
{
    match->proc = ferry_proc_of(peer);
    match->context = wire.context;
    ferry_shm_echo(peer, match->size);
    ferry_comm_t *comm = ferry_comm_of_message(match->proc, wire);
    ferry_pattern_t envelope = {wire.source, wire.tag};
    ferry_request_t *request = take_posted(comm, envelope);
    if (request != NULL) {
        receive(request, envelope, match, data, length);
    } else {
        ferry_message_keep(comm, envelope, match, data, length);
    }
}

static void on_eager(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_eager_header_t header;
    memcpy(&header, wire, sizeof(header));
    match_message(peer, header.envelope,
                  &(ferry_match_t){.type = FERRY_MESSAGE_EAGER, .size = header.size}, data, length);
}

static void on_eager_sync(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    ferry_sync_header_t header;
    memcpy(&header, wire, sizeof(header));
    ferry_match_t match = {
        .type = FERRY_MESSAGE_EAGER, .size = header.eager.size, .send_id = header.send_id};
    match_message(peer, header.eager.envelope, &match, data, length);
}

static void on_match(ferry_peer_t *peer, const void *wire, ferry_match_t *match)
{
    ferry_match_header_t header;
    memcpy(&header, wire, sizeof(header));
    match->size = header.size;
    match->send_id = header.send_id;
    match->is_eager_rts = header.is_eager_rts;
    match_message(peer, header.envelope, match, NULL, 0);
}

static void on_rts(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_rts_header_t rts;
    memcpy(&rts, header, sizeof(rts));
    on_match(peer, header, &(ferry_match_t){.type = FERRY_MESSAGE_RTS, .address = rts.address});
}

static void on_rget(ferry_peer_t *peer, const void *header, const void *descriptor, size_t length)
{
    (void)length;
    on_match(peer, header, &(ferry_match_t){.type = FERRY_MESSAGE_RGET, .descriptor = descriptor});
}

static void on_rget_envelope(ferry_peer_t *peer, const void *header, const void *data,
                             size_t length)
{
    (void)data, (void)length;
    ferry_match_t match = {.type = FERRY_MESSAGE_RGET};
    ferry_rget_pair(ferry_proc_of(peer), &match);
    on_match(peer, header, &match);
}

void ferry_receive_init(ferry_worker_t *worker)
{
    worker->handlers[FERRY_AM_EAGER_SHORT] = on_eager_short;
    worker->handlers[FERRY_AM_EAGER] = on_eager;
    worker->handlers[FERRY_AM_EAGER_SYNC] = on_eager_sync;
    worker->handlers[FERRY_AM_RTS] = on_rts;
    worker->handlers[FERRY_AM_RGET] = on_rget;
    worker->handlers[FERRY_AM_RGET_ENVELOPE] = on_rget_envelope;
}
