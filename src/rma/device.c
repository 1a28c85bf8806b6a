#include "rma/device.h"

#include <stdlib.h>

#include "rma/bulk.h"
#include "rma/wait.h"

#define STRETCH_BYTES 32768

/* Contiguous host copies of an operation's operand and result. */
typedef struct staging {
    ferry_finish_t finish;
    ferry_finish_t *next; /* the operation's own, or NULL */
    ferry_target_t *target;
    const ferry_gpu_t *result_device;
    ferry_layout_t result;
    size_t operand_size;
    size_t result_size;
    char bytes[];
} staging_t;

static size_t staged_bytes;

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
    char values[STRETCH_BYTES];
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

static void conclude(staging_t *staging, int error)
{
    ferry_cursor_t results = ferry_cursor(&staging->result);
    const char *fetched = staging->bytes + staging->operand_size;
    if (error == MPI_SUCCESS && staging->result_device != NULL) {
        ferry_device_scatter(staging->result_device, &results, fetched, staging->result_size);
    } else if (error == MPI_SUCCESS) {
        ferry_cursor_scatter(&results, fetched, staging->result_size);
    }
    ferry_layout_free(&staging->result);
    staged_bytes -= staging->operand_size + staging->result_size;
    /* When a peer is lost, UCP may yet use the bytes. */
    if (error != MPI_ERR_OTHER) {
        free(staging);
    }
}

static void on_finish(ferry_finish_t *finish, int error)
{
    staging_t *staging = ucs_container_of(finish, staging_t, finish);
    ferry_finish_t *next = staging->next;
    ferry_target_t *target = staging->target;
    conclude(staging, error);
    if (next != NULL) {
        next->call(next, error);
    } else if (error != MPI_SUCCESS) {
        ferry_target_fail(target, error);
    }
}

static bool has_room(ferry_rma_wait_t *wait)
{
    return staged_bytes < ferry_rma.settings.backlog_bytes ||
           ucs_list_is_empty(&wait->target->pendings);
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
    *staging = (staging_t){.finish = {on_finish},
                           .next = operation->finish,
                           .target = target,
                           .result_device = operation->result_device,
                           .result = operation->result,
                           .operand_size = operand_size,
                           .result_size = result_size};
    staged_bytes += operand_size + result_size;
    ferry_cursor_t operands = ferry_cursor(&operation->operand);
    if (operation->operand_device != NULL) {
        ferry_device_gather(operation->operand_device, &operands, staging->bytes, operand_size);
    } else {
        ferry_cursor_gather(&operands, staging->bytes, operand_size);
    }
    ferry_layout_free(&operation->operand);
    ferry_layout_init(&operation->operand, (uintptr_t)staging->bytes, operand_size);
    ferry_layout_init(&operation->result, (uintptr_t)staging->bytes + operand_size, result_size);
    operation->operand_device = NULL;
    operation->result_device = NULL;
    operation->finish = &staging->finish;
    return staging;
}

/* The link's lock is enough to make it atomic, since every other access is a handler's. */
static int update_own_window(const ferry_window_t *window, const ferry_operation_t *operation)
{
    if (ferry_window_is_dynamic(window) &&
        !ferry_regions_cover(&window->regions, &operation->place)) {
        return MPI_ERR_RMA_RANGE;
    }
    ferry_layout_t place = operation->place;
    place.base += (uintptr_t)window->base;
    ferry_cursor_t memory = ferry_cursor(&place);
    ferry_device_update(
        window->device, operation->update, &memory, (const char *)operation->operand.base,
        operation->fetches ? (char *)operation->result.base : NULL, operation->length);
    return MPI_SUCCESS;
}

static int access_target(ferry_target_t *target, ferry_operation_t *operation,
                         int (*perform)(ferry_target_t *, ferry_operation_t *))
{
    ferry_window_t *window = target->window;
    const ferry_gpu_t *local =
        operation->fetches ? operation->result_device : operation->operand_device;
    bool suits = ferry_rma_bulk_suits(target, operation);
    bool in_place = suits && ferry_rma_bulk_reaches(target->peer, local) &&
                    ferry_layout_is_contiguous(ferry_operation_local_side(operation));
    bool by_bulk = suits && target->on_device;
    if (in_place) {
        return ferry_rma_bulk_access(target, operation, local);
    }

    bool is_own = target->mapped && window->device != NULL;
    staging_t *staging = NULL;
    if (by_bulk || is_own || operation->operand_device != NULL ||
        operation->result_device != NULL) {
        int error = ferry_rma_await(
            &(ferry_rma_wait_t){operation->call, window, target, FERRY_AWAIT_PROGRESS, has_room});
        if (error != MPI_SUCCESS) {
            return error;
        }
        staging = stage(target, operation);
        if (staging == NULL) {
            return ferry_refuse(window, MPI_ERR_NO_MEM,
                                "%s: there is no memory for a host copy of %zu bytes. Move the "
                                "data in several calls.",
                                operation->call, operation->length);
        }
    }

    int error;
    if (by_bulk) {
        error = ferry_rma_bulk_access(target, operation, NULL);
    } else if (is_own) {
        error = update_own_window(window, operation);
    } else {
        ferry_worker_unlock(&ferry_ompi_worker);
        error = perform(target, operation);
        ferry_worker_lock(&ferry_ompi_worker);
    }
    if (staging != NULL && operation->finish != NULL) {
        operation->finish = staging->next;
        conclude(staging, error);
    }
    return error;
}

int ferry_device_access(ferry_target_t *target, ferry_operation_t *operation,
                        int (*perform)(ferry_target_t *, ferry_operation_t *))
{
    if (ferry_device_is_refused(operation->operand_device) ||
        ferry_device_is_refused(operation->result_device)) {
        return MPI_ERR_BUFFER;
    }
    ferry_worker_lock(&ferry_ompi_worker);
    int error = access_target(target, operation, perform);
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}
