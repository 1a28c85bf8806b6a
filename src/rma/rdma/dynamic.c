/* Dynamic windows by RDMA. The owner lists its regions' keys in registered memory. An origin
 * keeps a copy of the list, and reads the list's version before each operation. */
#include <stdlib.h>

#include "rma/rdma/rdma.h"

/* In the table's array, which gives each the room of the largest. */
typedef struct entry {
    uint64_t address;
    uint64_t size;
    uint64_t serial;
    char key[];
} entry_t;

typedef struct ferry_attachment {
    ferry_registration_t registration;
    size_t index; /* in the table */
} ferry_attachment_t;

static entry_t *entry_at(char *entries, const ferry_region_table_t *table, size_t index)
{
    return (entry_t *)(entries + index * table->entry_size);
}

static ucs_status_t grow_table(ferry_rdma_window_t *rdma, size_t entry_size)
{
    ferry_region_table_t *table = &rdma->state->table;
    size_t capacity = FERRY_MAX(2 * table->count, (size_t)32);
    char *entries = ferry_require_memory(calloc(capacity, entry_size), "an attached region");
    ferry_registration_t registration;
    ucs_status_t status = ferry_rdma_register(rdma, entries, capacity * entry_size, &registration);
    if (status != UCS_OK || registration.key_size > rdma->key_room) {
        ferry_rdma_deregister(rdma, &registration);
        free(entries);
        return status != UCS_OK ? status : UCS_ERR_EXCEEDS_LIMIT;
    }
    for (size_t i = 0; i < table->count; i++) {
        memcpy(entries + i * entry_size, entry_at(rdma->entries, table, i), table->entry_size);
    }
    ferry_rdma_deregister(rdma, &rdma->entries_registration);
    free(rdma->entries);
    rdma->attachments =
        ferry_require_memory(reallocarray(rdma->attachments, capacity, sizeof(*rdma->attachments)),
                             "an attached region");
    rdma->entries = entries;
    rdma->capacity = capacity;
    rdma->entries_registration = registration;
    table->entry_size = entry_size;
    table->array = (uintptr_t)entries;
    table->key_size = registration.key_size;
    ferry_copy((char *)rdma->state + rdma->key_offset, registration.key, registration.key_size);
    return UCS_OK;
}

static ucs_status_t add_to_table(ferry_rdma_window_t *rdma, ferry_region_t *region)
{
    ferry_region_table_t *table = &rdma->state->table;
    size_t index = table->count;
    ferry_registration_t registration;
    ucs_status_t status =
        ferry_rdma_register(rdma, (void *)region->start, region->size, &registration);
    size_t entry_size = sizeof(entry_t) + ferry_round_up(registration.key_size, sizeof(uint64_t));
    if (status == UCS_OK && (index == rdma->capacity || entry_size > table->entry_size)) {
        status = grow_table(rdma, FERRY_MAX(entry_size, table->entry_size));
    }
    if (status != UCS_OK) {
        ferry_rdma_deregister(rdma, &registration);
        return status;
    }
    ferry_attachment_t *attachment =
        ferry_require_memory(malloc(sizeof(*attachment)), "an attached region");
    *attachment = (ferry_attachment_t){registration, index};
    rdma->attachments[index] = attachment;
    entry_t *entry = entry_at(rdma->entries, table, index);
    *entry = (entry_t){region->start, region->size, ++table->version};
    ferry_copy(entry->key, registration.key, registration.key_size);
    table->count++;
    region->context = attachment;
    return UCS_OK;
}

static int lock_table(ferry_target_t *target, bool exclusive, const char *call)
{
    int error = ferry_rdma_claim(target, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    error = ferry_rdma_lock(target, FERRY_RDMA_ACCUMULATE_LOCK, exclusive, call);
    if (error != FERRY_RMA_OK) {
        ferry_rdma_unclaim(target);
    }
    return error;
}

static int unlock_table(ferry_target_t *target, bool exclusive, const char *call)
{
    int error = ferry_rdma_unlock(target, FERRY_RDMA_ACCUMULATE_LOCK, exclusive, call);
    ferry_rdma_unclaim(target);
    return error;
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
    int error = lock_table(self, true, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ucs_status_t status = add_to_table(ferry_rdma_window(window), region);
    error = unlock_table(self, true, call);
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
    int error = attachment == NULL ? FERRY_RMA_OK : lock_table(self, true, call);
    if (attachment == NULL || error != FERRY_RMA_OK) {
        return error;
    }
    ferry_rdma_window_t *rdma = ferry_rdma_window(window);
    ferry_region_table_t *table = &rdma->state->table;
    size_t last = --table->count;
    table->version++;
    memmove(entry_at(rdma->entries, table, attachment->index), entry_at(rdma->entries, table, last),
            table->entry_size);
    rdma->attachments[attachment->index] = rdma->attachments[last];
    rdma->attachments[last]->index = attachment->index;
    ferry_rdma_deregister(rdma, &attachment->registration);
    free(attachment);
    return unlock_table(self, true, call);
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
static void adopt(ferry_regions_t *regions, const ferry_regions_t *before, char *entries,
                  const ferry_region_table_t *table, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ferry_rdma_handle_t *handle =
            ferry_require_memory(malloc(sizeof(*handle)), "a window's keys");
        const entry_t *entry = entry_at(entries, table, i);
        ferry_rdma_handle_init(handle, entry->address, entry->key,
                               table->entry_size - sizeof(*entry));
        handle->serial = entry->serial;
        const ferry_region_t *known = ferry_regions_find(before, entry->address);
        ferry_rdma_handle_t *old = known == NULL ? NULL : known->context;
        if (old != NULL && old->serial == entry->serial) {
            handle->rkey = old->rkey;
            old->rkey = NULL;
        }
        if (!ferry_regions_add(regions, (ferry_region_t){entry->address, entry->size, handle})) {
            ferry_out_of_memory("a window's keys");
        }
    }
}

static int read_entries(ferry_target_t *target, const ferry_region_table_t *table, size_t first,
                        char *entries, const char *call)
{
    ferry_rdma_handle_t array = {
        .address = table->array,
        .key = ferry_require_memory(malloc(table->key_size), "a window's keys")};
    int error = ferry_rdma_read_state(target, ferry_rdma_window(target->window)->key_offset,
                                      array.key, table->key_size, call);
    if (error == FERRY_RMA_OK) {
        ferry_rma_request_t *request = ferry_rma_request_new(target, NULL);
        ferry_rdma_read(request, &array, first * table->entry_size, entries,
                        (table->count - first) * table->entry_size);
        error = ferry_rma_request_wait(request, call);
    }
    ferry_rdma_handle_release(&array);
    return error;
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
    char *entries = ferry_require_memory(malloc(count * table.entry_size + 1), "a window's keys");
    if (count > 0) {
        error = read_entries(target, &table, first, entries, call);
    }
    if (error == FERRY_RMA_OK) {
        ferry_regions_t before = {0};
        if (!has_only_grown) {
            before = context->regions;
            context->regions = (ferry_regions_t){0};
        }
        adopt(&context->regions, &before, entries, &table, count);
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
    error = lock_table(target, false, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    error = copy_table(target, call);
    return ferry_first_error(error, unlock_table(target, false, call));
}

int ferry_rdma_check_attached(ferry_target_t *target, const ferry_operation_t *operation)
{
    int error = ferry_rdma_open(target, operation->call);
    error = error != FERRY_RMA_OK ? error : refresh_table(target, operation->call);
    return error != FERRY_RMA_OK ||
                   ferry_regions_cover(&ferry_rdma_target(target)->regions, &operation->remote)
               ? error
               : FERRY_RMA_ERR_RANGE;
}

void ferry_rdma_release_regions(ferry_window_t *window)
{
    ferry_rdma_window_t *rdma = ferry_rdma_window(window);
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        if (target->context != NULL) {
            forget_regions(&ferry_rdma_target(target)->regions);
        }
    }
    for (size_t i = 0; i < rdma->state->table.count; i++) {
        ferry_rdma_deregister(rdma, &rdma->attachments[i]->registration);
        free(rdma->attachments[i]);
    }
    ferry_rdma_deregister(rdma, &rdma->entries_registration);
    free(rdma->attachments);
    free(rdma->entries);
}
