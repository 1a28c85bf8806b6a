#include "diag/requests.h"
#include "model.h"
#include "pt2pt/cancel.h"
#include "pt2pt/receive.h"
#include "pt2pt/send.h"

typedef struct op_wait {
    ferry_wait_t wait;
    const sim_op_t *op;
} op_wait_t;

sim_comm_t *sim_comm_world(void)
{
    sim_comm_t *comm = sim_alloc(sizeof(*comm));
    for (; comm->size < sim.settings.ranks; comm->size++) {
        comm->members[comm->size] = comm->size;
    }
    return comm;
}

int sim_comm_rank(const sim_comm_t *comm, const sim_rank_t *rank)
{
    int member = comm->size - 1;
    while (member >= 0 && comm->members[member] != rank->index) {
        member--;
    }
    return member;
}

void sim_comm_attach(sim_rank_t *rank, sim_comm_t *comm)
{
    ferry_comm_id_t id = comm->id;
    id.context += id.is_extended ? 8 * (1 + rank->index % 2) : 0;
    SIM_TRACE("makes communicator %u%s", comm->id.context, id.is_extended ? ", extended" : "");
    ferry_worker_lock(&rank->worker);
    comm->attached[rank->index] =
        ferry_comm_attach(&rank->pt2pt, comm, id, sim_comm_rank(comm, rank), comm->size);
    ferry_worker_unlock(&rank->worker);
    SIM_REQUIRE(comm->attached[rank->index] != NULL, "out of memory");
}

static bool is_zero(const void *count)
{
    return *(const unsigned *)count == 0;
}

void sim_comm_free(sim_rank_t *rank, sim_comm_t *comm)
{
    sim_wait_until(rank, "MPI_Comm_free", is_zero, &comm->requests[rank->index]);
    SIM_TRACE("frees communicator %u", comm->id.context);
    ferry_worker_lock(&rank->worker);
    ferry_comm_end_generation(comm->attached[rank->index]);
    ferry_comm_destroy(comm->attached[rank->index]);
    ferry_worker_unlock(&rank->worker);
    comm->attached[rank->index] = NULL;
}

void sim_comms_finalize(sim_rank_t *rank)
{
    ferry_comm_t *comm;
    ucs_list_for_each (comm, &rank->pt2pt.comms, in_comms) {
        for (int member = 0; comm->host != NULL && member < comm->size; member++) {
            ferry_peer_t *peer =
                ferry_peer_find(&rank->worker, ferry_comm_name_of_rank(comm, member));
            if (peer != NULL && ferry_peer_is_foreign(peer)) {
                peer->needs_fin = true;
            }
        }
        comm->host = NULL;
    }
    rank->pt2pt.missed_probe_comm = NULL;
}

static void complete_op(sim_op_t *op, ferry_status_t status)
{
    op->request = NULL;
    sim_model_complete(op, status);
}

static void put_request(ferry_deferred_t *deferred)
{
    sim_request_t *request = ucs_container_of(deferred, sim_request_t, deferred);
    sim_op_t *op = request->op;
    op->comm->requests[op->rank->index]--;
    request->super.state = FERRY_REQUEST_IDLE;
    request->op = NULL;
    ferry_request_put(&op->rank->pt2pt, &request->super);
}

/* The program frees each request as soon as it can, so that its memory is soon used again. */
static void complete(ferry_request_t *super)
{
    sim_request_t *request = (sim_request_t *)super;
    sim_op_t *op = request->op;
    SIM_REQUIRE(op != NULL && request->deferred.run == NULL, "a request completes twice");
    if (op->request != NULL && !op->rank->is_gone) {
        complete_op(op, super->status);
    }
    super->state = FERRY_REQUEST_COMPLETING;
    ferry_worker_defer(&op->rank->worker, &request->deferred, put_request);
}

void sim_request_construct(void *object)
{
    sim_request_t *request = object;
    ferry_request_construct(&request->super, complete);
    request->op = NULL;
}

static ferry_comm_t *comm_of(const sim_op_t *op)
{
    return op->comm->attached[op->rank->index];
}

static ferry_request_t *new_request(sim_op_t *op)
{
    sim_request_t *request =
        (sim_request_t *)ferry_request_get(comm_of(op), op->pattern.source, op->pattern.tag);
    SIM_REQUIRE(request != NULL && request->op == NULL, "no request, or one that is in use");
    request->op = op;
    request->deferred.run = NULL;
    request->super.is_persistent = (op->flags & SIM_PERSISTENT) != 0;
    op->request = request;
    op->comm->requests[op->rank->index]++;
    if (op->block == op->size) {
        ferry_buffer_init(&request->super.buffer, op->memory, op->size);
    } else {
        ferry_layout_init_run(&request->convertor.layout, (uintptr_t)op->memory,
                              (ferry_run_t){.block = op->block,
                                            .count = op->size / op->block,
                                            .stride = (ptrdiff_t)op->stride});
        ferry_buffer_init_generic(&request->super.buffer, &request->convertor);
    }
    return &request->super;
}

static void start_send(sim_op_t *op)
{
    ferry_comm_t *comm = comm_of(op);
    unsigned flags = op->flags & (SIM_BLOCKING | SIM_BUFFERED) ? 0 : FERRY_SEND_MAY_WAIT;
    ucs_status_t status = UCS_ERR_NO_RESOURCE;
    ferry_request_t *request = op->flags & SIM_PERSISTENT ? new_request(op) : NULL;
    if (!(op->flags & (SIM_SYNCHRONOUS | SIM_BUFFERED)) && op->block == op->size) {
        status =
            ferry_send_inline(comm, op->pattern.source, op->pattern.tag, op->memory, op->size,
                              flags, request != NULL ? request : ferry_request_peek(comm->pt2pt));
    }
    if (status == UCS_OK && request == NULL) {
        complete_op(op, (ferry_status_t){0});
        return;
    }
    ferry_proc_t *proc = ferry_comm_proc(comm, op->pattern.source);
    ucs_status_t error = status == UCS_ERR_NO_RESOURCE ? ferry_peer_connect(&proc->peer) : UCS_OK;
    if (error != UCS_OK) {
        complete_op(op, (ferry_status_t){.error = error});
        if (request != NULL) {
            ferry_buffer_release(&request->buffer);
            complete(request);
        }
        return;
    }
    request = request != NULL ? request : new_request(op);
    request->is_send = true;
    request->is_synchronous = (op->flags & SIM_SYNCHRONOUS) != 0;
    request->send_flags = flags;
    request->proc = proc;
    request->free_called = op->is_freed = (op->flags & SIM_BUFFERED) != 0;
    if (ferry_send_request_start(request, status)) {
        complete_op(op, (ferry_status_t){0});
    }
}

sim_op_t *sim_send(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t to, size_t size,
                   unsigned flags)
{
    sim_op_t *op = sim_model_start(SIM_SEND, rank, comm, to);
    sim_model_make_buffer(op, size, flags);
    ferry_worker_lock(&rank->worker);
    start_send(op);
    ferry_worker_unlock(&rank->worker);
    return op;
}

sim_op_t *sim_receive(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from, size_t size,
                      unsigned flags)
{
    sim_op_t *op = sim_model_start(SIM_RECEIVE, rank, comm, from);
    sim_model_make_buffer(op, size, flags);
    ferry_worker_lock(&rank->worker);
    ferry_request_t *request = new_request(op);
    ferry_recv_request_start(request);
    if (flags & SIM_BLOCKING) {
        ferry_recv_request_spin(request);
    }
    ferry_worker_unlock(&rank->worker);
    return op;
}

static sim_op_t *probe(sim_op_kind_t kind, sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from)
{
    ferry_comm_t *attached = comm->attached[rank->index];
    ferry_worker_lock(&rank->worker);
    ucs_status_t error;
    ferry_message_t *message = ferry_probe(attached, from, &error);
    SIM_REQUIRE(error == UCS_OK || (from.source != FERRY_ANY_SOURCE &&
                                    sim.may_fail[rank->index][comm->members[from.source]]),
                "a probe fails, although its source has not");
    sim_op_t *op = NULL;
    if (message != NULL) {
        op = sim_model_start(kind, rank, comm, from);
        op->status =
            (ferry_status_t){.envelope = message->entry.envelope, .size = message->match.size};
        SIM_TRACE("#%u, a probe, finds %zu bytes from %d, tag %d", op->id, op->status.size,
                  comm->members[op->status.envelope.source], op->status.envelope.tag);
        if (kind == SIM_RECEIVE) {
            ferry_message_unqueue(attached, message);
            op->message = message;
        }
    }
    ferry_worker_unlock(&rank->worker);
    return op;
}

sim_op_t *sim_probe(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from)
{
    return probe(SIM_PROBE, rank, comm, from);
}

sim_op_t *sim_mprobe(sim_rank_t *rank, sim_comm_t *comm, ferry_pattern_t from)
{
    return probe(SIM_RECEIVE, rank, comm, from);
}

void sim_mreceive(sim_op_t *op, size_t size, unsigned flags)
{
    sim_model_make_buffer(op, size, flags);
    ferry_worker_lock(&op->rank->worker);
    ferry_request_t *request = new_request(op);
    request->posted.pattern = op->status.envelope;
    ferry_recv_request_match(request, op->message);
    op->message = NULL;
    ferry_worker_unlock(&op->rank->worker);
}

void sim_cancel_op(sim_op_t *op)
{
    if (op->request != NULL && !op->is_freed) {
        sim_model_cancel(op);
        ferry_worker_lock(&op->rank->worker);
        ferry_cancel(&op->request->super);
        ferry_worker_unlock(&op->rank->worker);
    }
}

void sim_free_op(sim_op_t *op)
{
    if (op->request != NULL) {
        SIM_TRACE("frees #%u", op->id);
        ferry_request_t *request = &op->request->super;
        ferry_worker_lock(&op->rank->worker);
        request->free_called = op->is_freed = true;
        if (request->is_send && request->proc->peer.is_holding) {
            ferry_worker_poll(&op->rank->worker);
        }
        ferry_worker_unlock(&op->rank->worker);
    }
}

static bool is_complete(const void *op)
{
    return ((const sim_op_t *)op)->request == NULL;
}

static const ferry_request_t *request_of(const void *op, size_t index)
{
    (void)index;
    return is_complete(op) ? NULL : &((const sim_op_t *)op)->request->super;
}

static void describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc)
{
    ferry_describe_requests(desc, &(ferry_request_list_t){.handles = ((const op_wait_t *)wait)->op,
                                                          .count = 1,
                                                          .get = request_of});
}

void sim_wait_for_op_until(sim_op_t *op, bool (*is_done)(const void *argument),
                           const void *argument)
{
    SIM_TRACE("waits for #%u", op->id);
    op_wait_t waiting = {
        {.call = op->kind == SIM_SEND ? "MPI_Send" : "MPI_Recv", .describe = describe}, op};
    sim_wait_listed(op->rank, &waiting.wait, is_done, argument);
}

void sim_wait(sim_op_t *op)
{
    if (!is_complete(op)) {
        sim_wait_for_op_until(op, is_complete, op);
    }
}

void sim_leave_to_helper(sim_op_t *op)
{
    sim_compute_until(op->rank, is_complete, op);
}
