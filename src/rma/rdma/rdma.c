/* The back end's table, and setting a window up. */
#include "rma/rdma/rdma.h"

#include <stdlib.h>

#include "rma/am/am.h"
#include "rma/device.h"
#include "rma/flush.h"

/* What the ranks gather from each other. */
typedef struct published {
    ferry_rdma_region_t state;
    ferry_rdma_region_t memory;
} published_t;

static void set_context(ferry_window_t *window, ferry_rdma_window_t *rdma)
{
    window->contexts[ferry_backend_index(window->rma, &ferry_rma_rdma_backend)] = rdma;
}

static void release(ferry_window_t *window)
{
    ferry_rdma_window_t *rdma = ferry_rdma_window(window);
    if (rdma == NULL) {
        return;
    }
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_rdma_handle_release(&rdma->targets[rank].state);
        ferry_rdma_handle_release(&rdma->targets[rank].memory);
    }
    ferry_rdma_release_regions(window);
    ferry_rdma_deregister(rdma, rdma->memory_memh);
    ferry_rdma_deregister(rdma, rdma->state_memh);
    free(rdma->state);
    free(rdma);
    set_context(window, NULL);
}

static bool register_window(ferry_window_t *window, bool has_atomics, published_t *mine)
{
    size_t ranks = (size_t)window->rank_count;
    size_t size = ferry_window_self(window)->size;
    size_t state_size = sizeof(ferry_rdma_state_t) +
                        (has_atomics ? ranks : FERRY_RDMA_LOCKS * 2 * ranks * sizeof(uint64_t));
    ferry_rdma_window_t *rdma = ferry_require_memory(
        calloc(1, sizeof(*rdma) + ranks * sizeof(ferry_rdma_target_t)), "a window");
    rdma->context = ferry_ucp_context(window->worker);
    rdma->has_atomics = has_atomics;
    rdma->state = ferry_require_memory(calloc(1, state_size), "a window");
    set_context(window, rdma);
    ucs_status_t status =
        ferry_rdma_register(rdma, rdma->state, state_size, &rdma->state_memh, &mine->state);
    if (status == UCS_OK) {
        status = ferry_rdma_register(rdma, window->base, size, &rdma->memory_memh, &mine->memory);
    }
    if (status != UCS_OK && !ferry_rma_rdma(window->rma)->reported_fallback) {
        ferry_rma_rdma(window->rma)->reported_fallback = true;
        ferry_log("UCX cannot register a window of %zu bytes for RDMA (%s), so operations on it "
                  "wait for their target to call MPI. Raise ulimit -l, name fewer devices in "
                  "UCX_NET_DEVICES, or set osc_ferry_mode=message.",
                  size, ucs_status_string(status));
    }
    return status == UCS_OK;
}

static int claim_targets(ferry_window_t *window, const published_t *mine)
{
    published_t *all = ferry_require_memory(calloc(window->rank_count, sizeof(*all)), "a window");
    int error = window->rma->host->allgather(window, mine, all, sizeof(*mine));
    window->polls_network = true;
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        ferry_rdma_target_t *context = &ferry_rdma_window(window)->targets[rank];
        context->state.region = all[rank].state;
        context->memory.region = all[rank].memory;
        target->backend = &ferry_rma_rdma_backend;
        target->context = context;
        target->direct = NULL;
        target->control = NULL;
        target->posts = &target->posts_received;
    }
    window->complete_scope = FERRY_FLUSH_REMOTE; /* a message is not ordered with RDMA */
    free(all);
    return error;
}

/* UCX needs both ends to make progress while it connects them, and later a target may not. */
static int connect_all(ferry_window_t *window)
{
    int error = FERRY_RMA_OK;
    ferry_worker_lock(window->worker);
    for (int step = 0; step < window->rank_count && error == FERRY_RMA_OK; step++) {
        uint64_t word;
        error = ferry_rdma_read_state(&window->targets[(window->rank + step) % window->rank_count],
                                      0, &word, sizeof(word), "the creation of a window");
    }
    ferry_worker_unlock(window->worker);
    return error;
}

static int window_create(ferry_window_t *window, const ferry_rank_info_t *infos)
{
    bool has_atomics;
    if (!ferry_rdma_select(window, infos, &has_atomics)) {
        return FERRY_RMA_OK;
    }
    published_t mine = {0};
    ferry_worker_lock(window->worker);
    int failed = !register_window(window, has_atomics, &mine);
    ferry_worker_unlock(window->worker);
    int error = window->rma->host->allreduce_max(window, &failed);
    if (error != FERRY_RMA_OK || failed) {
        ferry_worker_lock(window->worker);
        release(window);
        ferry_worker_unlock(window->worker);
        return error;
    }
    error = claim_targets(window, &mine);
    if (error == FERRY_RMA_OK &&
        (unsigned)window->rank_count <= window->rma->settings.preconnect_ranks) {
        error = connect_all(window);
    }
    return ferry_window_agree(window, error);
}

/* Unless all have agreed, another rank's RDMA may still use the registrations. */
static void window_destroy(ferry_window_t *window, bool agreed)
{
    window->is_referenced |= !agreed && ferry_rdma_window(window) != NULL;
    if (!window->is_referenced) {
        ferry_worker_lock(window->worker);
        release(window);
        ferry_worker_unlock(window->worker);
    }
}

static void cleanup(ferry_rma_t *rma)
{
    ferry_window_t *window;
    ucs_list_for_each (window, &rma->referenced, in_windows) {
        release(window);
    }
}

static void flush_start(ferry_target_t *target, ferry_flush_scope_t scope)
{
    ferry_worker_expect_network(target->window->worker);
    if (scope == FERRY_FLUSH_REMOTE && target->needs_ack) {
        target->needs_ack = false;
        ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
        ferry_rdma_flush(request);
        ferry_rma_request_release(request, FERRY_RMA_OK);
    }
}

static int lock(ferry_lock_request_t *request)
{
    return ferry_rdma_lock(request->wait.target, FERRY_RDMA_EPOCH_LOCK, request->exclusive,
                           request->wait.call);
}

static int unlock(ferry_target_t *target, bool exclusive, const char *call)
{
    int error = ferry_target_flush(target, FERRY_FLUSH_REMOTE, call);
    return ferry_first_error(error,
                             ferry_rdma_unlock(target, FERRY_RDMA_EPOCH_LOCK, exclusive, call));
}

const ferry_backend_t ferry_rma_rdma_backend = {
    .context_size = sizeof(ferry_rma_rdma_t),
    .cleanup = cleanup,
    .window_describe = ferry_rdma_describe,
    .window_create = window_create,
    .window_destroy = window_destroy,
    .attach = ferry_rdma_attach,
    .detach = ferry_rdma_detach,
    .access = ferry_rdma_access,
    .access_device = ferry_access_from_host,
    .check_attached = ferry_rdma_check_attached,
    .flush_start = flush_start,
    .lock = lock,
    .unlock = unlock,
    .post = ferry_rma_am_post,
    .complete = ferry_rma_am_complete,
};
