/* The back end's table, and setting a window up. */
#include "rma/rdma/rdma.h"

#include <stdlib.h>

#include "rma/am/am.h"
#include "rma/device.h"
#include "rma/flush.h"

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
    ferry_rdma_release_regions(window);
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        ferry_rdma_target_t *context = ferry_rdma_target(target);
        if (context != NULL) {
            ferry_rdma_handle_release(&context->state);
            ferry_rdma_handle_release(&context->memory);
            free(context);
            target->context = NULL;
        }
    }
    ferry_rdma_deregister(rdma, &rdma->memory_registration);
    ferry_rdma_deregister(rdma, &rdma->state_registration);
    free(rdma->state);
    free(rdma);
    set_context(window, NULL);
}

static ucs_status_t register_state(ferry_rdma_window_t *rdma)
{
    ferry_rdma_deregister(rdma, &rdma->state_registration);
    free(rdma->state);
    size_t size = rdma->key_offset + rdma->key_room;
    rdma->state = ferry_require_memory(calloc(1, size), "a window");
    return ferry_rdma_register(rdma, rdma->state, size, &rdma->state_registration);
}

static bool register_window(ferry_window_t *window, ferry_rdma_choice_t choice)
{
    size_t ranks = (size_t)window->rank_count;
    size_t size = ferry_window_self(window)->size;
    ferry_rdma_window_t *rdma = ferry_require_memory(calloc(1, sizeof(*rdma)), "a window");
    rdma->context = ferry_ucp_context(window->worker);
    rdma->has_atomics = choice.has_atomics;
    rdma->atomics = choice.atomics;
    rdma->receipts_offset = sizeof(ferry_rdma_state_t) +
                            (choice.has_atomics ? ferry_lock_slots(window) * sizeof(uint32_t)
                                                : FERRY_RDMA_LOCKS * ranks * sizeof(uint64_t));
    rdma->key_offset =
        rdma->receipts_offset + (choice.has_atomics ? 0 : ranks * sizeof(ferry_rdma_receipt_t));
    for (unsigned state = 0; state <= FERRY_LOCK_HOLDS_EXCLUSIVE; state++) {
        rdma->lock_words[state] = ferry_lock_word(window->rank, state);
    }
    set_context(window, rdma);
    ucs_status_t status = register_state(rdma);
    /* Only a key shows how large keys are. The table is on the heap, as the state is. */
    if (status == UCS_OK && ferry_window_is_dynamic(window)) {
        rdma->key_room = rdma->state_registration.key_size;
        status = register_state(rdma);
    }
    if (status == UCS_OK) {
        status = ferry_rdma_register(rdma, window->base, size, &rdma->memory_registration);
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

static void claim_targets(ferry_window_t *window)
{
    window->polls_network = true;
    window->remote_backend = &ferry_rma_rdma_backend;
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        target->backend = &ferry_rma_rdma_backend;
        target->direct = NULL;
        target->control = NULL;
        target->posts = &target->posts_received;
    }
    window->complete_scope = FERRY_FLUSH_REMOTE; /* a message is not ordered with RDMA */
}

/* UCX needs both ends to make progress while it connects them, and later a target may not. */
static int connect_all(ferry_window_t *window)
{
    static const char call[] = "the creation of a window";
    int error = FERRY_RMA_OK;
    ferry_worker_lock(window->worker);
    for (int step = 0; step < window->rank_count && error == FERRY_RMA_OK; step++) {
        uint64_t word;
        ferry_target_t *target =
            ferry_window_target(window, (window->rank + step) % window->rank_count);
        error = ferry_rdma_open(target, call);
        error = error != FERRY_RMA_OK ? error
                                      : ferry_rdma_read_state(target, 0, &word, sizeof(word), call);
    }
    ferry_worker_unlock(window->worker);
    return error;
}

static int window_create(ferry_window_t *window, const ferry_rank_info_t *infos)
{
    ferry_rdma_choice_t choice;
    bool is_chosen;
    int error = ferry_rdma_select(window, infos, &choice, &is_chosen);
    if (error != FERRY_RMA_OK || !is_chosen) {
        return error;
    }
    ferry_worker_lock(window->worker);
    int failed = !register_window(window, choice);
    ferry_worker_unlock(window->worker);
    error = window->rma->host->allreduce_max(window, &failed);
    if (error != FERRY_RMA_OK || failed) {
        ferry_worker_lock(window->worker);
        release(window);
        ferry_worker_unlock(window->worker);
        return error;
    }
    ferry_worker_lock(window->worker);
    claim_targets(window);
    ferry_worker_unlock(window->worker);
    if ((unsigned)window->rank_count <= window->rma->settings.preconnect_ranks) {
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

static void open_backend(ferry_rma_t *rma)
{
    rma->worker->handlers[FERRY_RMA_RDMA_KEYS_REQUEST] = ferry_rdma_on_keys_request;
    rma->worker->handlers[FERRY_RMA_RDMA_KEYS] = ferry_rdma_on_keys;
    rma->worker->handlers[FERRY_RMA_RDMA_ACCUMULATE] = ferry_rdma_on_accumulate;
    rma->worker->handlers[FERRY_RMA_RDMA_ANSWER] = ferry_rdma_on_answer;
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
    int error = ferry_rdma_open(request->wait.target, request->wait.call);
    return error != FERRY_RMA_OK ? error
                                 : ferry_rdma_lock(request->wait.target, FERRY_RDMA_EPOCH_LOCK,
                                                   request->exclusive, request->wait.call);
}

static int unlock(ferry_target_t *target, bool exclusive, const char *call)
{
    int error = ferry_target_flush(target, FERRY_FLUSH_REMOTE, call);
    return ferry_first_error(error,
                             ferry_rdma_unlock(target, FERRY_RDMA_EPOCH_LOCK, exclusive, call));
}

const ferry_backend_t ferry_rma_rdma_backend = {
    .context_size = sizeof(ferry_rma_rdma_t),
    .open = open_backend,
    .cleanup = cleanup,
    .window_describe = ferry_rdma_describe,
    .window_create = window_create,
    .window_destroy = window_destroy,
    .attach = ferry_rdma_attach,
    .detach = ferry_rdma_detach,
    .access = ferry_rdma_access,
    .access_device = ferry_access_from_host,
    .access_short = ferry_rdma_access_short,
    .check_attached = ferry_rdma_check_attached,
    .flush_start = flush_start,
    .drain = ferry_rdma_drain,
    .lock = lock,
    .unlock = unlock,
    .post = ferry_rma_am_post,
    .complete = ferry_rma_am_complete,
};
