#include "rma/device.h"

#include <stdlib.h>

#define CHUNK_BYTES 32768

/* Contiguous host copies of an operation's operand and result. */
typedef struct staging {
    ferry_rma_callback_t callback;
    ferry_rma_callback_t *next; /* the operation's own, or NULL */
    ferry_target_t *target;
    const ferry_gpu_t *result_device;
    ferry_layout_t result;
    size_t operand_size;
    size_t result_size;
    char bytes[];
} staging_t;

void ferry_device_update(const ferry_gpu_t *device, ferry_update_t update, ferry_cursor_t *memory,
                         const char *operand, char *old, size_t length)
{
    if (update.op == FERRY_OP_NONE) {
        ferry_device_gather(device, memory, old, length);
        return;
    }
    if (update.op == FERRY_OP_REPLACE && old == NULL) {
        ferry_device_scatter(device, memory, operand, length);
        return;
    }
    char values[CHUNK_BYTES];
    for (size_t done = 0; done < length;) {
        size_t step = FERRY_MIN(length - done, ferry_whole_elements(update, sizeof(values)));
        ferry_cursor_t reader = *memory;
        ferry_device_gather(device, &reader, values, step);
        if (old != NULL) {
            memcpy(old + done, values, step);
        }
        ferry_update_adjacent(update, values, operand + done, step);
        ferry_device_scatter(device, memory, values, step);
        done += step;
    }
}

static void unstage(staging_t *staging, int error)
{
    ferry_cursor_t results = ferry_cursor(&staging->result);
    const char *fetched = staging->bytes + staging->operand_size;
    if (error == FERRY_RMA_OK) {
        ferry_device_scatter(staging->result_device, &results, fetched, staging->result_size);
    }
    ferry_layout_free(&staging->result);
    staging->target->window->rma->staged_bytes -= staging->operand_size + staging->result_size;
    /* When a peer is lost, UCP may yet use the bytes. */
    if (error != FERRY_RMA_ERR_OTHER) {
        free(staging);
    }
}

static void on_complete(ferry_rma_callback_t *callback, int error)
{
    staging_t *staging = ucs_container_of(callback, staging_t, callback);
    ferry_rma_callback_t *next = staging->next;
    ferry_target_t *target = staging->target;
    unstage(staging, error);
    if (next != NULL) {
        next->call(next, error);
    } else if (error != FERRY_RMA_OK) {
        ferry_target_fail(target, error);
    }
}

static bool has_room(ferry_rma_wait_t *wait)
{
    const ferry_rma_t *rma = wait->window->rma;
    return rma->staged_bytes < rma->settings.backlog_bytes ||
           ucs_list_is_empty(&wait->target->requests);
}

/* Points the operation at host copies of its buffers. NULL if out of memory. */
static staging_t *stage(ferry_target_t *target, ferry_operation_t *operation)
{
    size_t operand_size = ferry_operand_size(operation->update, operation->length);
    size_t result_size = operation->fetches ? operation->length : 0;
    staging_t *staging = malloc(sizeof(*staging) + operand_size + result_size);
    if (staging == NULL) {
        return NULL;
    }
    *staging = (staging_t){.callback = {on_complete},
                           .next = operation->callback,
                           .target = target,
                           .result_device = operation->result_device,
                           .result = operation->result,
                           .operand_size = operand_size,
                           .result_size = result_size};
    target->window->rma->staged_bytes += operand_size + result_size;
    ferry_cursor_t operands = ferry_cursor(&operation->operand);
    ferry_device_gather(operation->operand_device, &operands, staging->bytes, operand_size);
    ferry_layout_free(&operation->operand);
    ferry_layout_init(&operation->operand, (uintptr_t)staging->bytes, operand_size);
    ferry_layout_init(&operation->result, (uintptr_t)staging->bytes + operand_size, result_size);
    operation->operand_device = NULL;
    operation->result_device = NULL;
    operation->callback = &staging->callback;
    return staging;
}

int ferry_access_staged(ferry_target_t *target, ferry_operation_t *operation,
                        int (*access)(ferry_target_t *, ferry_operation_t *))
{
    ferry_worker_lock(target->window->worker);
    int error = ferry_target_wait(target, has_room, NULL, operation->call);
    staging_t *staging = error == FERRY_RMA_OK ? stage(target, operation) : NULL;
    ferry_worker_unlock(target->window->worker);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    if (staging == NULL) {
        return ferry_window_error(target->window, FERRY_RMA_ERR_NO_MEM,
                                  "%s: there is no memory for a host copy of %zu bytes. Move the "
                                  "data in several calls.",
                                  operation->call, operation->length);
    }
    error = access(target, operation);
    if (operation->callback != NULL) {
        operation->callback = staging->next;
        ferry_worker_lock(target->window->worker);
        unstage(staging, error);
        ferry_worker_unlock(target->window->worker);
    }
    return error;
}

int ferry_access_from_host(ferry_target_t *target, ferry_operation_t *operation)
{
    return operation->operand_device == NULL && operation->result_device == NULL
               ? target->backend->access(target, operation)
               : ferry_access_staged(target, operation, target->backend->access);
}
