#include "rma/window.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/log.h"
#include "rma/epoch.h"
#include "rma/host.h"
#include "rma/neighbour.h"
#include "rma/nic.h"
#include "rma/registry.h"
#include "rma/roster.h"

int ferry_target_connect_slow(ferry_target_t *target)
{
    if (target->peer == NULL) {
        target->peer = ferry_peer_get(&ferry_ompi_worker,
                                      ferry_host_member(target->window, ferry_target_rank(target)));
    }
    return ferry_peer_connect(target->peer) == UCS_OK ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static void init(ferry_window_t *window, const ferry_window_setup_t *setup)
{
    window->rank = setup->rank;
    window->rank_count = setup->rank_count;
    window->flavor = setup->flavor;
    window->base = setup->base;
    if (ferry_devices_present(&ferry_ompi_worker) && setup->flavor == MPI_WIN_FLAVOR_CREATE &&
        setup->size > 0) {
        window->device = ferry_device_at(&ferry_ompi_worker, setup->base);
    }
    window->plain = !ferry_window_is_dynamic(window) && window->device == NULL;
    ucs_list_head_init(&window->busy);
    ucs_list_head_init(&window->lock_queue);
    window->targets =
        ferry_require_memory(calloc(window->rank_count, sizeof(ferry_target_t)), "a window");
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        target->window = window;
        target->posts = &target->posts_heard;
        ucs_list_head_init(&target->pendings);
        ucs_list_head_init(&target->in_busy);
    }
}

static ferry_member_t introduce(const ferry_window_t *window, const ferry_window_setup_t *setup)
{
    /* UCX_TLS rules out shared memory only where the program has not asked for it. */
    bool shares = setup->flavor == MPI_WIN_FLAVOR_SHARED ||
                  (ferry_ompi_worker.abilities & FERRY_CAN_SHARE_MEMORY) != 0;
    return (ferry_member_t){.size = setup->size,
                            .address = (uintptr_t)setup->base,
                            .unit = setup->unit,
                            .window_id = window->id,
                            .node = shares ? setup->first_on_node : -1 - setup->rank,
                            .padded = setup->padded || setup->flavor != MPI_WIN_FLAVOR_SHARED,
                            .mode = (uint8_t)ferry_rma.settings.mode,
                            .nic_locks = (uint8_t)ferry_rma.settings.nic_locks,
                            .nic_abilities = (uint8_t)ferry_nic_abilities(),
                            .on_device = window->device != NULL ||
                                         (ferry_window_is_dynamic(window) &&
                                          ferry_devices_supported(&ferry_ompi_worker)),
                            .refused = ferry_device_is_refused(window->device)};
}

static int set_up(ferry_window_t *window, const ferry_member_t *me, ferry_member_t *members)
{
    int error = ferry_host_gather(window, me, members, sizeof(*me));
    if (error != MPI_SUCCESS) {
        return error;
    }
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        target->size = members[rank].size;
        target->address = members[rank].address;
        target->unit = members[rank].unit;
        target->window_id = members[rank].window_id;
        target->on_device = members[rank].on_device;
        error = members[rank].refused ? MPI_ERR_BUFFER : error;
    }
    error = error != MPI_SUCCESS ? error : ferry_memory_set_up(window, members);
    error = error != MPI_SUCCESS ? error : ferry_nic_set_up(window, members);
    if (error != MPI_SUCCESS) {
        return error;
    }
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        window->served |= target->control == NULL;
        target->may_attach = target->shared != NULL && !target->mapped && !target->on_device;
    }
    atomic_fetch_add(&ferry_rma.served_windows, window->served);
    /* No rank gets past this, and so sends to the window, before every rank is ready. The lock
     * publishes that state to whichever thread serves it. */
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_worker_unlock(&ferry_ompi_worker);
    return ferry_host_barrier(window);
}

static bool is_still_referred_to(const ferry_window_t *window)
{
    for (int rank = 0; rank < window->rank_count; rank++) {
        const ferry_target_t *target = &window->targets[rank];
        if (target->held > 0 || target->answered != target->asked || target->unconfirmed) {
            return true;
        }
    }
    return window->broken;
}

/* Unless every rank has agreed that the window is over, replies and other ranks' RDMA may still use
 * its memory.
 */
static void destroy(ferry_window_t *window, bool agreed)
{
    if (!agreed) {
        atomic_store(&window->control->is_dropped, true);
    }
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_registry_remove(window);
    atomic_fetch_sub(&ferry_rma.served_windows, window->served);
    bool abandoned = is_still_referred_to(window) || (!agreed && window->nic != NULL);
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        abandoned |= target->neighbour != NULL && !ferry_neighbour_close(target);
    }
    if (abandoned) {
        ucs_list_add_tail(&ferry_rma.abandoned, &window->in_windows);
    } else {
        ferry_nic_release(window);
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_memory_release(window, !agreed);
    ferry_regions_free(&window->regions);
    free(window->started);
    free(window->exposed);
    if (!abandoned) {
        free(window->targets);
    }
    ferry_host_release_window(window, abandoned);
}

int ferry_window_create(ferry_window_t *window, const ferry_window_setup_t *setup)
{
    init(window, setup);
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_registry_add(window);
    ferry_member_t me = introduce(window, setup);
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_member_t *members =
        ferry_require_memory(calloc(window->rank_count, sizeof(me)), "a window");
    int error = set_up(window, &me, members);
    free(members);
    if (error != MPI_SUCCESS) {
        destroy(window, true);
    }
    return error;
}

int ferry_window_free(ferry_window_t *window)
{
    static const char call[] = "MPI_Win_free";
    if (ferry_host_is_finalizing()) {
        /* The program did not free it. Other ranks drop theirs in any order, so none is awaited. */
        ferry_registry_report_open_lock(window);
        destroy(window, false);
        return MPI_SUCCESS;
    }
    int error = ferry_check_closed(window, call);
    if (error != MPI_SUCCESS) {
        return error;
    }
    error = ferry_finish_fence_epoch(window, call);
    ferry_worker_lock(&ferry_ompi_worker);
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        error = ferry_first_error(error, ferry_complete_sends(target, call));
        if (target->neighbour != NULL && !window->broken) {
            error = ferry_first_error(error, ferry_neighbour_drain(target, call));
        }
    }
    bool broken = window->broken;
    ferry_worker_unlock(&ferry_ompi_worker);
    /* Its failure has been reported, and the program must be able to let go of a broken window. */
    bool agreed = !broken && ferry_host_barrier(window) == MPI_SUCCESS;
    if (agreed && error != MPI_SUCCESS && !ferry_host_errors_are_fatal(window)) {
        ferry_log("window %s was freed in an open fence epoch, whose operations failed.",
                  ferry_host_window_label(window).text);
    }
    destroy(window, agreed);
    return MPI_SUCCESS;
}

static int check_flavor(const ferry_window_t *window, int flavor, const char *call,
                        const char *maker)
{
    return window->flavor == flavor ? MPI_SUCCESS
                                    : ferry_refuse(window, MPI_ERR_RMA_FLAVOR,
                                                   "%s needs a window from %s.", call, maker);
}

static int admit_device(ferry_window_t *window, uintptr_t start)
{
    const ferry_gpu_t *device = ferry_device_at(&ferry_ompi_worker, (void *)start);
    if (ferry_device_is_refused(device)) {
        return MPI_ERR_BUFFER;
    }
    if (device != NULL && window->nic != NULL) {
        return ferry_refuse(window, MPI_ERR_RMA_ATTACH,
                            "MPI_Win_attach: a window in NIC mode cannot hold GPU memory. Leave "
                            "osc_ferry_mode at auto.");
    }
    if (device != NULL) {
        window->device = ferry_device_mixed(&ferry_ompi_worker);
    }
    return MPI_SUCCESS;
}

/* Neighbours read the regions under the accumulate lock. Our own rank cannot be lost. */
static void lock_regions(ferry_window_t *window, const char *call)
{
    ferry_await_accumulate_lock(&window->targets[window->rank], window->control, call);
}

static void unlock_regions(ferry_window_t *window)
{
    window->control->regions = (uintptr_t)window->regions.root;
    ferry_accumulate_unlock(window->control);
}

static int attach(ferry_window_t *window, uintptr_t start, size_t size)
{
    if (size > PTRDIFF_MAX || start + size < start) {
        return ferry_refuse(window, MPI_ERR_SIZE, "MPI_Win_attach: %td is not a size.",
                            (ptrdiff_t)size);
    }
    const ferry_region_t *other = ferry_regions_overlap(&window->regions, start, size);
    if (other != NULL) {
        return ferry_refuse(window, MPI_ERR_RMA_ATTACH,
                            "MPI_Win_attach: %zu bytes at %#" PRIxPTR " overlap the %zu at "
                            "%#" PRIxPTR ", which are still attached.",
                            size, start, other->size, other->start);
    }
    ferry_region_t region = {.start = start, .size = size};
    int error = ferry_devices_present(&ferry_ompi_worker) && size > 0 ? admit_device(window, start)
                                                                      : MPI_SUCCESS;
    if (error == MPI_SUCCESS && window->nic != NULL) {
        error = ferry_nic_attach(window, &region);
    }
    if (error != MPI_SUCCESS) {
        return error;
    }
    lock_regions(window, "MPI_Win_attach");
    if (!ferry_regions_add(&window->regions, region)) {
        ferry_out_of_memory("an attached region");
    }
    unlock_regions(window);
    return MPI_SUCCESS;
}

int ferry_window_attach(ferry_window_t *window, void *base, size_t size)
{
    int error =
        check_flavor(window, MPI_WIN_FLAVOR_DYNAMIC, "MPI_Win_attach", "MPI_Win_create_dynamic");
    if (error == MPI_SUCCESS) {
        ferry_worker_lock(&ferry_ompi_worker);
        error = attach(window, (uintptr_t)base, size);
        ferry_worker_unlock(&ferry_ompi_worker);
    }
    return error;
}

int ferry_window_detach(ferry_window_t *window, const void *base)
{
    int error =
        check_flavor(window, MPI_WIN_FLAVOR_DYNAMIC, "MPI_Win_detach", "MPI_Win_create_dynamic");
    if (error != MPI_SUCCESS) {
        return error;
    }
    ferry_region_t region;
    ferry_worker_lock(&ferry_ompi_worker);
    lock_regions(window, "MPI_Win_detach");
    bool removed = ferry_regions_remove(&window->regions, (uintptr_t)base, &region);
    atomic_fetch_add(&window->control->detachments, removed);
    unlock_regions(window);
    if (!removed) {
        error = ferry_refuse(window, MPI_ERR_BASE,
                             "MPI_Win_detach: no attached region starts at %p.", base);
    } else if (window->nic != NULL) {
        error = ferry_nic_detach(window, &region);
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

int ferry_window_shared_query(ferry_window_t *window, int rank, size_t *size, int *unit,
                              void **base)
{
    *size = 0;
    int error = check_flavor(window, MPI_WIN_FLAVOR_SHARED, "MPI_Win_shared_query",
                             "MPI_Win_allocate_shared");
    if (error != MPI_SUCCESS) {
        return error;
    }
    /* MPI-3.1, 11.2.3: MPI_PROC_NULL means the lowest rank that has any memory. */
    if (rank == MPI_PROC_NULL) {
        rank = 0;
        while (rank < window->rank_count - 1 && window->targets[rank].size == 0) {
            rank++;
        }
    }
    *size = window->targets[rank].size;
    *unit = (int)window->targets[rank].unit;
    *base = window->targets[rank].memory;
    return MPI_SUCCESS;
}
