/* Dynamic windows in NIC mode. The owner lists its regions' keys in registered memory. An origin
 * keeps a copy of the list, and reads the list's version before each operation. */
#include <stdlib.h>

#include "rma/nic_state.h"

typedef struct ferry_attachment {
    ucp_mem_h handle;
    size_t index; /* in the table */
} ferry_attachment_t;

static ucs_status_t grow_table(ferry_nic_t *nic)
{
    size_t capacity = FERRY_MAX(2 * nic->capacity, (size_t)32);
    ferry_grant_t *grants =
        ferry_require_memory(calloc(capacity, sizeof(*grants)), "an attached region");
    ucp_mem_h handle;
    ferry_grant_t table;
    ucs_status_t status = ferry_nic_register(grants, capacity * sizeof(*grants), &handle, &table);
    if (status != UCS_OK) {
        free(grants);
        return status;
    }
    ferry_copy(grants, nic->grants, nic->capacity * sizeof(*grants));
    ferry_nic_deregister(nic->table_handle);
    free(nic->grants);
    nic->attachments = ferry_require_memory(
        reallocarray(nic->attachments, capacity, sizeof(*nic->attachments)), "an attached region");
    nic->grants = grants;
    nic->capacity = capacity;
    nic->table_handle = handle;
    nic->board->directory.table = table;
    return UCS_OK;
}

static ucs_status_t list_region(ferry_nic_t *nic, ferry_region_t *region)
{
    ferry_modex_t *directory = &nic->board->directory;
    size_t index = directory->count;
    ucs_status_t status = index < nic->capacity ? UCS_OK : grow_table(nic);
    ucp_mem_h handle;
    if (status == UCS_OK) {
        status =
            ferry_nic_register((void *)region->start, region->size, &handle, &nic->grants[index]);
    }
    if (status != UCS_OK) {
        return status;
    }
    ferry_attachment_t *attachment =
        ferry_require_memory(malloc(sizeof(*attachment)), "an attached region");
    *attachment = (ferry_attachment_t){handle, index};
    nic->attachments[index] = attachment;
    nic->grants[index].serial = ++directory->version;
    directory->count++;
    region->note = attachment;
    return UCS_OK;
}

int ferry_nic_attach(ferry_window_t *window, ferry_region_t *region)
{
    static const char call[] = "MPI_Win_attach";
    ferry_target_t *self = &window->targets[window->rank];
    int error = region->size == 0 ? MPI_SUCCESS
                                  : ferry_nic_lock(self, FERRY_NIC_ACCUMULATE_LOCK, true, call);
    if (region->size == 0 || error != MPI_SUCCESS) {
        return error;
    }
    ucs_status_t status = list_region(window->nic, region);
    error = ferry_nic_unlock(self, FERRY_NIC_ACCUMULATE_LOCK, true, call);
    if (status != UCS_OK) {
        return ferry_refuse(window, MPI_ERR_RMA_ATTACH,
                            "MPI_Win_attach: UCX cannot register %zu bytes for RDMA (%s). Raise "
                            "ulimit -l, or set osc_ferry_mode=message.",
                            region->size, ucs_status_string(status));
    }
    return error;
}

int ferry_nic_detach(ferry_window_t *window, const ferry_region_t *region)
{
    static const char call[] = "MPI_Win_detach";
    ferry_target_t *self = &window->targets[window->rank];
    ferry_attachment_t *attachment = region->note;
    int error = attachment == NULL ? MPI_SUCCESS
                                   : ferry_nic_lock(self, FERRY_NIC_ACCUMULATE_LOCK, true, call);
    if (attachment == NULL || error != MPI_SUCCESS) {
        return error;
    }
    ferry_nic_t *nic = window->nic;
    size_t last = --nic->board->directory.count;
    nic->board->directory.version++;
    nic->grants[attachment->index] = nic->grants[last];
    nic->attachments[attachment->index] = nic->attachments[last];
    nic->attachments[last]->index = attachment->index;
    ferry_nic_deregister(attachment->handle);
    free(attachment);
    return ferry_nic_unlock(self, FERRY_NIC_ACCUMULATE_LOCK, true, call);
}

static void forget_regions(ferry_regions_t *regions)
{
    ferry_region_t region;
    while (ferry_regions_pop(regions, &region)) {
        ferry_remote_forget(region.note);
        free(region.note);
    }
}

/* Regions that are still attached keep their keys, which operations may be using. */
static void adopt(ferry_regions_t *regions, const ferry_regions_t *before,
                  const ferry_grant_t *grants, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ferry_remote_t *remote = ferry_require_memory(malloc(sizeof(*remote)), "a window's keys");
        *remote = (ferry_remote_t){.grant = grants[i]};
        const ferry_region_t *known = ferry_regions_find(before, grants[i].address);
        ferry_remote_t *old = known == NULL ? NULL : known->note;
        if (old != NULL && old->grant.serial == grants[i].serial) {
            remote->rkey = old->rkey;
            old->rkey = NULL;
        }
        if (!ferry_regions_add(regions,
                               (ferry_region_t){grants[i].address, grants[i].size, remote})) {
            ferry_out_of_memory("a window's keys");
        }
    }
}

static int copy_directory(ferry_target_t *target, const char *call)
{
    ferry_modex_t directory;
    int error = ferry_board_read(target, offsetof(ferry_board_t, directory), &directory,
                                 sizeof(directory), call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    /* An attach adds one grant to the table's end, and one to the version. A detach moves grants.
     */
    ferry_nic_target_t *state = ferry_nic_target(target);
    bool has_only_grown = directory.version - state->version == directory.count - state->count;
    size_t first = has_only_grown ? state->count : 0;
    size_t count = directory.count - first;
    ferry_grant_t *grants =
        ferry_require_memory(calloc(count + 1, sizeof(*grants)), "a window's keys");
    if (count > 0) {
        ferry_remote_t table = {.grant = directory.table};
        ferry_pending_t *pending = ferry_pending_open(target, NULL);
        ferry_rdma_read(pending, &table, table.grant.address + first * sizeof(*grants), grants,
                        count * sizeof(*grants));
        error = ferry_pending_await(pending, call);
        ferry_remote_forget(&table);
    }
    if (error == MPI_SUCCESS) {
        ferry_regions_t before = {0};
        if (!has_only_grown) {
            before = state->regions;
            state->regions = (ferry_regions_t){0};
        }
        adopt(&state->regions, &before, grants, count);
        forget_regions(&before);
        state->version = directory.version;
        state->count = directory.count;
    }
    free(grants);
    return error;
}

int ferry_modex_refresh(ferry_target_t *target, const char *call)
{
    uint64_t version;
    int error = ferry_board_read(target, offsetof(ferry_board_t, directory.version), &version,
                                 sizeof(version), call);
    if (error != MPI_SUCCESS || version == ferry_nic_target(target)->version) {
        return error;
    }
    error = ferry_nic_lock(target, FERRY_NIC_ACCUMULATE_LOCK, false, call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    error = copy_directory(target, call);
    return ferry_first_error(error,
                             ferry_nic_unlock(target, FERRY_NIC_ACCUMULATE_LOCK, false, call));
}

void ferry_modex_release(ferry_window_t *window)
{
    ferry_nic_t *nic = window->nic;
    for (int rank = 0; rank < window->rank_count; rank++) {
        forget_regions(&nic->targets[rank].regions);
    }
    for (size_t i = 0; i < nic->board->directory.count; i++) {
        ferry_nic_deregister(nic->attachments[i]->handle);
        free(nic->attachments[i]);
    }
    ferry_nic_deregister(nic->table_handle);
    free(nic->attachments);
    free(nic->grants);
}
