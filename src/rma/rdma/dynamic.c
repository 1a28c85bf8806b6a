/* Dynamic windows by RDMA. The owner lists its regions' keys in registered memory. An origin
 * keeps a copy of the list, and reads the list's version before each operation. */
#include <stdlib.h>

#include "rma/rdma/rdma.h"

typedef struct ferry_attachment {
    ucp_mem_h memh;
    size_t index; /* in the table */
} ferry_attachment_t;

static ucs_status_t grow_table(ferry_rdma_window_t *rdma)
{
    size_t capacity = FERRY_MAX(2 * rdma->capacity, (size_t)32);
    ferry_rdma_region_t *entries =
        ferry_require_memory(calloc(capacity, sizeof(*entries)), "an attached region");
    ucp_mem_h memh;
    ferry_rdma_region_t array;
    ucs_status_t status =
        ferry_rdma_register(rdma, entries, capacity * sizeof(*entries), &memh, &array);
    if (status != UCS_OK) {
        free(entries);
        return status;
    }
    ferry_copy(entries, rdma->regions, rdma->capacity * sizeof(*entries));
    ferry_rdma_deregister(rdma, rdma->regions_memh);
    free(rdma->regions);
    rdma->attachments =
        ferry_require_memory(reallocarray(rdma->attachments, capacity, sizeof(*rdma->attachments)),
                             "an attached region");
    rdma->regions = entries;
    rdma->capacity = capacity;
    rdma->regions_memh = memh;
    rdma->state->table.array = array;
    return UCS_OK;
}

static ucs_status_t add_to_table(ferry_rdma_window_t *rdma, ferry_region_t *region)
{
    ferry_region_table_t *table = &rdma->state->table;
    size_t index = table->count;
    ucs_status_t status = index < rdma->capacity ? UCS_OK : grow_table(rdma);
    ucp_mem_h memh;
    if (status == UCS_OK) {
        status = ferry_rdma_register(rdma, (void *)region->start, region->size, &memh,
                                     &rdma->regions[index]);
    }
    if (status != UCS_OK) {
        return status;
    }
    ferry_attachment_t *attachment =
        ferry_require_memory(malloc(sizeof(*attachment)), "an attached region");
    *attachment = (ferry_attachment_t){memh, index};
    rdma->attachments[index] = attachment;
    rdma->regions[index].serial = ++table->version;
    table->count++;
    region->context = attachment;
    return UCS_OK;
}

int ferry_rdma_attach(ferry_window_t *window, ferry_region_t *region)
{
    static const char call[] = "MPI_Win_attach";
    ferry_target_t *self = ferry_window_self(window);
    if (region->size == 0) {
        return FERRY_RMA_OK;
    }
    if (ferry_devices_present(window->worker) &&
        ferry_device_at(window->worker, (void *)region->start) != NULL) {
        return ferry_window_error(window, FERRY_RMA_ERR_ATTACH,
                                  "MPI_Win_attach: a window in RDMA mode cannot hold GPU memory. "
                                  "Leave osc_ferry_mode at auto.");
    }
    int error = ferry_rdma_lock(self, FERRY_RDMA_ACCUMULATE_LOCK, true, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ucs_status_t status = add_to_table(ferry_rdma_window(window), region);
    error = ferry_rdma_unlock(self, FERRY_RDMA_ACCUMULATE_LOCK, true, call);
    if (status != UCS_OK) {
        return ferry_window_error(
            window, FERRY_RMA_ERR_ATTACH,
            "MPI_Win_attach: UCX cannot register %zu bytes for RDMA (%s). Raise "
            "ulimit -l, or set osc_ferry_mode=message.",
            region->size, ucs_status_string(status));
    }
    return error;
}

int ferry_rdma_detach(ferry_window_t *window, const ferry_region_t *region)
{
    static const char call[] = "MPI_Win_detach";
    ferry_target_t *self = ferry_window_self(window);
    ferry_attachment_t *attachment = region->context;
    int error = attachment == NULL ? FERRY_RMA_OK
                                   : ferry_rdma_lock(self, FERRY_RDMA_ACCUMULATE_LOCK, true, call);
    if (attachment == NULL || error != FERRY_RMA_OK) {
        return error;
    }
    ferry_rdma_window_t *rdma = ferry_rdma_window(window);
    size_t last = --rdma->state->table.count;
    rdma->state->table.version++;
    rdma->regions[attachment->index] = rdma->regions[last];
    rdma->attachments[attachment->index] = rdma->attachments[last];
    rdma->attachments[last]->index = attachment->index;
    ferry_rdma_deregister(rdma, attachment->memh);
    free(attachment);
    return ferry_rdma_unlock(self, FERRY_RDMA_ACCUMULATE_LOCK, true, call);
}

static void forget_regions(ferry_regions_t *regions)
{
    ferry_region_t region;
    while (ferry_regions_pop(regions, &region)) {
        ferry_rdma_handle_release(region.context);
        free(region.context);
    }
}

/* Regions that are still attached keep their keys, which operations may be using. */
static void adopt(ferry_regions_t *regions, const ferry_regions_t *before,
                  const ferry_rdma_region_t *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ferry_rdma_handle_t *handle =
            ferry_require_memory(malloc(sizeof(*handle)), "a window's keys");
        *handle = (ferry_rdma_handle_t){.region = entries[i]};
        const ferry_region_t *known = ferry_regions_find(before, entries[i].address);
        ferry_rdma_handle_t *old = known == NULL ? NULL : known->context;
        if (old != NULL && old->region.serial == entries[i].serial) {
            handle->rkey = old->rkey;
            old->rkey = NULL;
        }
        if (!ferry_regions_add(regions,
                               (ferry_region_t){entries[i].address, entries[i].size, handle})) {
            ferry_out_of_memory("a window's keys");
        }
    }
}

static int copy_table(ferry_target_t *target, const char *call)
{
    ferry_region_table_t table;
    int error = ferry_rdma_read_state(target, offsetof(ferry_rdma_state_t, table), &table,
                                      sizeof(table), call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    /* An attach adds one entry to the table's end, and one to the version. A detach moves entries.
     */
    ferry_rdma_target_t *context = ferry_rdma_target(target);
    bool has_only_grown = table.version - context->version == table.count - context->count;
    size_t first = has_only_grown ? context->count : 0;
    size_t count = table.count - first;
    ferry_rdma_region_t *entries =
        ferry_require_memory(calloc(count + 1, sizeof(*entries)), "a window's keys");
    if (count > 0) {
        ferry_rdma_handle_t array = {.region = table.array};
        ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
        ferry_rdma_read(request, &array, first * sizeof(*entries), entries,
                        count * sizeof(*entries));
        error = ferry_rma_request_wait(request, call);
        ferry_rdma_handle_release(&array);
    }
    if (error == FERRY_RMA_OK) {
        ferry_regions_t before = {0};
        if (!has_only_grown) {
            before = context->regions;
            context->regions = (ferry_regions_t){0};
        }
        adopt(&context->regions, &before, entries, count);
        forget_regions(&before);
        context->version = table.version;
        context->count = table.count;
    }
    free(entries);
    return error;
}

static int refresh_table(ferry_target_t *target, const char *call)
{
    uint64_t version;
    int error = ferry_rdma_read_state(target, offsetof(ferry_rdma_state_t, table.version), &version,
                                      sizeof(version), call);
    if (error != FERRY_RMA_OK || version == ferry_rdma_target(target)->version) {
        return error;
    }
    error = ferry_rdma_lock(target, FERRY_RDMA_ACCUMULATE_LOCK, false, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    error = copy_table(target, call);
    return ferry_first_error(error,
                             ferry_rdma_unlock(target, FERRY_RDMA_ACCUMULATE_LOCK, false, call));
}

int ferry_rdma_check_attached(ferry_target_t *target, const ferry_operation_t *operation)
{
    int error = refresh_table(target, operation->call);
    return error != FERRY_RMA_OK ||
                   ferry_regions_cover(&ferry_rdma_target(target)->regions, &operation->remote)
               ? error
               : FERRY_RMA_ERR_RANGE;
}

void ferry_rdma_release_regions(ferry_window_t *window)
{
    ferry_rdma_window_t *rdma = ferry_rdma_window(window);
    for (int rank = 0; rank < window->rank_count; rank++) {
        forget_regions(&rdma->targets[rank].regions);
    }
    for (size_t i = 0; i < rdma->state->table.count; i++) {
        ferry_rdma_deregister(rdma, rdma->attachments[i]->memh);
        free(rdma->attachments[i]);
    }
    ferry_rdma_deregister(rdma, rdma->regions_memh);
    free(rdma->attachments);
    free(rdma->regions);
}
