#include "rma/flush.h"

#include "rma/request.h"

typedef struct flush {
    ferry_flush_scope_t scope;
    uint64_t serial; /* other threads' later operations are not waited for */
    bool covers_all;
    int error;
} flush_t;

static void start(ferry_target_t *target, flush_t *flush)
{
    if (target->backend->flush_start != NULL) {
        target->backend->flush_start(target, flush->scope);
    }
    flush->serial = target->window->serial;
}

static void start_all(ferry_window_t *window, flush_t *flush)
{
    ferry_target_t *target;
    ucs_list_for_each (target, &window->active, in_active) {
        start(target, flush);
    }
}

static bool is_complete(ferry_target_t *target, flush_t *flush)
{
    if (target->backend->flush_test != NULL && !target->backend->flush_test(target, flush->scope)) {
        return false;
    }
    if (FERRY_UNLIKELY(target->resent > flush->serial)) {
        /* The new serial would hide what was resent to the flush's other targets. */
        if (flush->covers_all) {
            start_all(target->window, flush);
        } else {
            start(target, flush);
        }
    }
    return (flush->scope == FERRY_FLUSH_LOCAL || target->acks_received >= target->acks_due) &&
           (ucs_list_is_empty(&target->requests) ||
            ucs_list_head(&target->requests, ferry_rma_request_t, in_requests)->serial >
                flush->serial);
}

static void deactivate(ferry_target_t *target)
{
    ucs_list_del(&target->in_active);
    ucs_list_head_init(&target->in_active);
}

static const char *cause_of(int error)
{
    switch (error) {
    case FERRY_RMA_ERR_RANGE:
        return "it would touch memory that is not attached there";
    case FERRY_RMA_ERR_WIN:
        return "the window no longer exists there";
    default:
        return "that rank cannot be reached, or could not apply it";
    }
}

static bool target_is_flushed(ferry_rma_wait_t *wait)
{
    ferry_target_t *target = wait->target;
    flush_t *flush = wait->argument;
    if (!is_complete(target, flush)) {
        return false;
    }
    if (FERRY_UNLIKELY(target->error != FERRY_RMA_OK)) {
        flush->error = ferry_window_error(
            wait->window, target->error, "%s: an earlier operation on rank %d failed, because %s.",
            wait->call, ferry_target_rank(target), cause_of(target->error));
        target->error = FERRY_RMA_OK;
    }
    if (!target->needs_ack && target->acks_received == target->acks_requested &&
        ucs_list_is_empty(&target->requests) &&
        (target->backend->is_idle == NULL || target->backend->is_idle(target))) {
        deactivate(target);
    }
    return true;
}

static bool all_are_flushed(ferry_rma_wait_t *wait)
{
    ferry_target_t *target;
    ferry_target_t *next;
    ucs_list_for_each_safe (target, next, &wait->window->active, in_active) {
        wait->target = target;
        if (!target_is_flushed(wait)) {
            return false;
        }
    }
    return true;
}

int ferry_target_flush(ferry_target_t *target, ferry_flush_scope_t scope, const char *call)
{
    flush_t flush = {.scope = scope};
    start(target, &flush);
    int error = ferry_target_wait(target, target_is_flushed, &flush, call);
    return ferry_first_error(flush.error, error);
}

int ferry_targets_flush(ferry_window_t *window, ferry_flush_scope_t scope, const char *call)
{
    flush_t flush = {.scope = scope, .serial = window->serial, .covers_all = true};
    ferry_rma_wait_t wait = {
        .call = call, .window = window, .is_over = all_are_flushed, .argument = &flush};
    start_all(window, &flush);
    int error = FERRY_RMA_OK;
    /* A rank that is lost must not keep the others from being flushed. */
    while (ferry_rma_wait(&wait) != FERRY_RMA_OK) {
        error = FERRY_RMA_ERR_OTHER;
        deactivate(wait.target);
    }
    return ferry_first_error(flush.error, error);
}

static bool has_nothing_pending(ferry_rma_wait_t *wait)
{
    return wait->target->pending_bytes == 0;
}

int ferry_target_wait_sends(ferry_target_t *target, const char *call)
{
    return ferry_target_wait(target, has_nothing_pending, NULL, call);
}
