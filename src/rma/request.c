#include "rma/request.h"

static bool has_room(ferry_rma_wait_t *wait)
{
    return ferry_target_has_room(wait->target);
}

int ferry_target_wait_room(ferry_target_t *target, const char *call)
{
    return FERRY_LIKELY(ferry_target_has_room(target))
               ? FERRY_RMA_OK
               : ferry_target_wait(target, has_room, NULL, call);
}

void ferry_target_fail(ferry_target_t *target, int error)
{
    target->error = ferry_first_error(target->error, error);
    ferry_target_activate(target);
}

/* The requests stay, because UCP may yet call back for one of their parts. */
void ferry_target_fail_requests(ferry_target_t *target)
{
    ferry_rma_request_t *request;
    ucs_list_for_each (request, &target->requests, in_requests) {
        ferry_rma_callback_t *callback = request->callback;
        request->callback = NULL;
        request->is_reported = true;
        request->error = FERRY_RMA_ERR_OTHER;
        if (callback != NULL) {
            callback->call(callback, FERRY_RMA_ERR_OTHER);
        }
    }
}

static void on_part_complete(ferry_completion_t *completion, ucs_status_t status)
{
    ferry_rma_request_t *request =
        ucs_container_of(completion, ferry_rma_request_t, part_completion);
    ferry_target_unreserve(request->target, FERRY_PART_BYTES);
    ferry_rma_request_release(request, status == UCS_OK ? FERRY_RMA_OK : FERRY_RMA_ERR_OTHER);
}

ferry_rma_request_t *ferry_rma_request_new(ferry_target_t *target, ferry_rma_callback_t *callback)
{
    ferry_window_t *window = target->window;
    ferry_rma_request_t *request =
        ferry_require_memory(ferry_pool_get(&window->rma->requests), "a one-sided operation");
    request->part_completion.call = on_part_complete;
    request->target = target;
    request->callback = callback;
    request->serial = ++window->serial;
    request->parts = 1;
    request->error = FERRY_RMA_OK;
    request->is_reported = false;
    request->is_staged = false;
    request->result.typemap = NULL;
    ucs_list_add_tail(&target->requests, &request->in_requests);
    ferry_target_activate(target);
    return request;
}

void ferry_rma_request_release(ferry_rma_request_t *request, int error)
{
    error = ferry_first_error(request->error, error);
    request->error = error;
    if (--request->parts > 0) {
        return;
    }
    ucs_list_del(&request->in_requests);
    ferry_layout_free(&request->result);
    if (request->callback != NULL) {
        request->callback->call(request->callback, error);
    } else if (FERRY_UNLIKELY(error != FERRY_RMA_OK) && !request->is_reported) {
        ferry_target_fail(request->target, error);
    }
    ferry_pool_put(&request->target->window->rma->requests, request);
}

static bool has_no_other_part(ferry_rma_wait_t *wait)
{
    return ((const ferry_rma_request_t *)wait->argument)->parts == 1;
}

int ferry_rma_request_wait(ferry_rma_request_t *request, const char *call)
{
    int error = ferry_target_wait(request->target, has_no_other_part, request, call);
    error = ferry_first_error(error, request->error);
    request->is_reported = true;
    ferry_rma_request_release(request, error);
    return error;
}
