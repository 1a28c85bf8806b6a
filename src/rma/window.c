#include "rma/window.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/helper.h"
#include "rma/epoch.h"

ferry_label_t ferry_window_label(const ferry_window_t *window)
{
    const char *name = window->rma->host->window_name(window);
    ferry_label_t label;
    if (name[0] != '\0') {
        snprintf(label.text, sizeof(label.text), "\"%s\"", name);
    } else {
        snprintf(label.text, sizeof(label.text), "#%u", window->id);
    }
    return label;
}

int ferry_window_error(const ferry_window_t *window, int error, const char *format, ...)
{
    if (window->rma->host->errors_are_fatal(window)) {
        char text[512];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        ferry_log("window %s: %s", ferry_window_label(window).text, text);
    }
    return error;
}

int ferry_window_agree(ferry_window_t *window, int error)
{
    int worst = error;
    int status = window->rma->host->allreduce_max(window, &worst);
    return ferry_first_error(error, ferry_first_error(status, worst));
}

int ferry_target_connect_slow(ferry_target_t *target)
{
    if (target->peer == NULL) {
        target->peer =
            ferry_peer_get(target->window->worker,
                           ferry_window_name_of(target->window, ferry_target_rank(target)));
    }
    target->peer->is_needed = true;
    target->window->has_failed |= target->peer->is_dead;
    return ferry_peer_connect(target->peer) == UCS_OK ? FERRY_RMA_OK : FERRY_RMA_ERR_OTHER;
}

static void init(ferry_rma_t *rma, ferry_window_t *window, const ferry_window_params_t *params)
{
    *window = (ferry_window_t){.rma = rma,
                               .worker = rma->worker,
                               .rank = params->rank,
                               .rank_count = params->rank_count,
                               .pid = getpid(),
                               .flavor = params->flavor,
                               .atomics = params->atomics,
                               .orders_accumulates = true,
                               .base = params->base};
    if (ferry_devices_present(window->worker) && params->flavor == FERRY_FLAVOR_CREATE &&
        params->size > 0) {
        window->device = ferry_device_at(window->worker, params->base);
    }
    /* Only the owner of a dynamic window knows whether the operations were right. */
    window->complete_scope =
        ferry_window_is_dynamic(window) ? FERRY_FLUSH_REMOTE : FERRY_FLUSH_LOCAL;
    ucs_list_head_init(&window->active);
    ferry_targets_init(window);
}

static ferry_rank_info_t describe(ferry_window_t *window, const ferry_window_params_t *params)
{
    const ferry_rma_t *rma = window->rma;
    /* UCX_TLS rules out shared memory only where the program has not asked for it. */
    bool shares = params->flavor == FERRY_FLAVOR_SHARED ||
                  (window->worker->abilities & FERRY_CAN_SHARE_MEMORY) != 0;
    ferry_rank_info_t info = {
        .size = params->size,
        .address = (uintptr_t)params->base,
        .disp_unit = params->disp_unit,
        .window_id = window->id,
        .node = shares ? params->first_on_node : -1 - params->rank,
        .noncontig = params->noncontig || params->flavor != FERRY_FLAVOR_SHARED,
        .on_device = window->device != NULL ||
                     (ferry_window_is_dynamic(window) && ferry_devices_supported(window->worker)),
        .atomics = (uint8_t)params->atomics,
        .has_no_route = ferry_device_is_refused(window->device)};
    for (unsigned i = 0; i < rma->backend_count; i++) {
        if (rma->host->backends[i]->window_describe != NULL) {
            info.words[i] = rma->host->backends[i]->window_describe(window);
        }
    }
    return info;
}

static int set_up(ferry_window_t *window, const ferry_rank_info_t *mine, ferry_rank_info_t *infos)
{
    ferry_rma_t *rma = window->rma;
    int error = rma->host->allgather(window, mine, infos, sizeof(*mine));
    for (int rank = 0; rank < window->rank_count && error == FERRY_RMA_OK; rank++) {
        window->atomics = FERRY_MIN(window->atomics, (ferry_atomics_t)infos[rank].atomics);
        error = infos[rank].has_no_route ? FERRY_RMA_ERR_BUFFER : FERRY_RMA_OK;
    }
    ferry_targets_describe(window, infos);
    for (unsigned i = 0; i < rma->backend_count && error == FERRY_RMA_OK; i++) {
        error = rma->host->backends[i]->window_create(window, infos);
    }
    if (error != FERRY_RMA_OK) {
        return error;
    }
    int direct_count = 0;
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        direct_count += target->direct != NULL;
    }
    window->is_polled = direct_count < window->rank_count;
    atomic_fetch_add(&rma->polled_windows, window->is_polled);
    /* No rank gets past the barrier, and so sends to the window, before every rank is ready. The
     * lock publishes that state to whichever thread runs the handlers. */
    ferry_worker_lock(window->worker);
    ferry_helper_count_windows(window->worker, window->is_polled);
    rma->needs_helper |= window->polls_network;
    ferry_worker_unlock(window->worker);
    return rma->host->barrier(window);
}

static bool is_referenced(const ferry_window_t *window)
{
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        if (target->pending_bytes > 0 || target->acks_received != target->acks_requested ||
            target->needs_ack) {
            return true;
        }
    }
    return window->has_failed;
}

static void destroy(ferry_window_t *window, bool agreed)
{
    ferry_rma_t *rma = window->rma;
    ferry_worker_lock(window->worker);
    ferry_rma_remove_window(window);
    atomic_fetch_sub(&rma->polled_windows, window->is_polled);
    ferry_helper_count_windows(window->worker, -(int)window->is_polled);
    window->is_referenced = is_referenced(window);
    ferry_worker_unlock(window->worker);
    for (unsigned i = rma->backend_count; i-- > 0;) {
        rma->host->backends[i]->window_destroy(window, agreed);
    }
    ferry_regions_free(&window->regions);
    free(window->start_group.ranks);
    free(window->post_group.ranks);
    if (window->is_referenced) {
        ferry_worker_lock(window->worker);
        ucs_list_add_tail(&rma->referenced, &window->in_windows);
        ferry_worker_unlock(window->worker);
    } else {
        ferry_targets_cleanup(window);
    }
    rma->host->release_window(window);
}

int ferry_window_create(ferry_rma_t *rma, ferry_window_t *window,
                        const ferry_window_params_t *params)
{
    init(rma, window, params);
    ferry_worker_lock(window->worker);
    ferry_rma_add_window(window);
    ferry_rank_info_t mine = describe(window, params);
    ferry_worker_unlock(window->worker);
    ferry_rank_info_t *infos =
        ferry_require_memory(calloc(window->rank_count, sizeof(mine)), "a window");
    int error = set_up(window, &mine, infos);
    free(infos);
    if (error != FERRY_RMA_OK) {
        destroy(window, true);
    }
    return error;
}

int ferry_window_free(ferry_window_t *window)
{
    static const char call[] = "MPI_Win_free";
    const ferry_rma_host_t *host = window->rma->host;
    if (window->worker->program_has_ended) {
        /* The program did not free it. Other ranks drop theirs in any order, so none is awaited. */
        ferry_rma_report_open_lock(window);
        destroy(window, false);
        return FERRY_RMA_OK;
    }
    int error = ferry_window_check_closed(window, call);
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_memory_fence();
    ferry_worker_lock(window->worker);
    error = ferry_targets_flush(window, FERRY_FLUSH_REMOTE, call);
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        error = ferry_first_error(error, ferry_target_wait_sends(target, call));
        if (target->backend->drain != NULL && !window->has_failed) {
            error = ferry_first_error(error, target->backend->drain(target, call));
        }
    }
    bool has_failed = window->has_failed;
    ferry_worker_unlock(window->worker);
    /* The failure has been reported, and the program must be able to free such a window. */
    bool agreed = !has_failed && host->barrier(window) == FERRY_RMA_OK;
    if (agreed && error != FERRY_RMA_OK && !host->errors_are_fatal(window)) {
        ferry_log("window %s was freed in an open fence epoch, whose operations failed.",
                  ferry_window_label(window).text);
    }
    destroy(window, agreed);
    return FERRY_RMA_OK;
}

static int flavor_error(const ferry_window_t *window, const char *call, const char *creator)
{
    return ferry_window_error(window, FERRY_RMA_ERR_FLAVOR, "%s needs a window from %s.", call,
                              creator);
}

/* Local peers read the regions under the accumulate lock. */
static int lock_regions(ferry_window_t *window, const char *call)
{
    return ferry_accumulate_wait_lock(ferry_window_self(window), window->control, call);
}

static void unlock_regions(ferry_window_t *window)
{
    window->control->regions = (uintptr_t)window->regions.root;
    ferry_accumulate_unlock(window->control);
}

static int attach(ferry_window_t *window, uintptr_t start, size_t size)
{
    if (size > PTRDIFF_MAX || start + size < start) {
        return ferry_window_error(window, FERRY_RMA_ERR_SIZE, "MPI_Win_attach: %td is not a size.",
                                  (ptrdiff_t)size);
    }
    const ferry_region_t *other = ferry_regions_overlap(&window->regions, start, size);
    if (other != NULL) {
        return ferry_window_error(window, FERRY_RMA_ERR_ATTACH,
                                  "MPI_Win_attach: %zu bytes at %#" PRIxPTR " overlap the %zu at "
                                  "%#" PRIxPTR ", which are still attached.",
                                  size, start, other->size, other->start);
    }
    const ferry_gpu_t *device = ferry_devices_present(window->worker) && size > 0
                                    ? ferry_device_at(window->worker, (void *)start)
                                    : NULL;
    if (ferry_device_is_refused(device)) {
        return FERRY_RMA_ERR_BUFFER;
    }
    const ferry_backend_t *backend = ferry_window_self(window)->backend;
    ferry_region_t region = {.start = start, .size = size};
    int error = backend->attach == NULL ? FERRY_RMA_OK : backend->attach(window, &region);
    error = error != FERRY_RMA_OK ? error : lock_regions(window, "MPI_Win_attach");
    if (error != FERRY_RMA_OK) {
        return error;
    }
    if (device != NULL) {
        window->device = ferry_device_mixed(window->worker);
    }
    if (!ferry_regions_add(&window->regions, region)) {
        ferry_out_of_memory("an attached region");
    }
    unlock_regions(window);
    return FERRY_RMA_OK;
}

int ferry_window_attach(ferry_window_t *window, void *base, size_t size)
{
    if (!ferry_window_is_dynamic(window)) {
        return flavor_error(window, "MPI_Win_attach", "MPI_Win_create_dynamic");
    }
    ferry_worker_lock(window->worker);
    int error = attach(window, (uintptr_t)base, size);
    ferry_worker_unlock(window->worker);
    return error;
}

static int detach(ferry_window_t *window, const void *base)
{
    int error = lock_regions(window, "MPI_Win_detach");
    if (error != FERRY_RMA_OK) {
        return error;
    }
    ferry_region_t region;
    bool removed = ferry_regions_remove(&window->regions, (uintptr_t)base, &region);
    atomic_fetch_add(&window->control->detach_count, removed);
    unlock_regions(window);
    if (!removed) {
        return ferry_window_error(window, FERRY_RMA_ERR_BASE,
                                  "MPI_Win_detach: no attached region starts at %p.", base);
    }
    const ferry_backend_t *backend = ferry_window_self(window)->backend;
    return backend->detach == NULL ? FERRY_RMA_OK : backend->detach(window, &region);
}

int ferry_window_detach(ferry_window_t *window, const void *base)
{
    if (!ferry_window_is_dynamic(window)) {
        return flavor_error(window, "MPI_Win_detach", "MPI_Win_create_dynamic");
    }
    ferry_worker_lock(window->worker);
    int error = detach(window, base);
    ferry_worker_unlock(window->worker);
    return error;
}

int ferry_window_shared_query(ferry_window_t *window, int rank, size_t *size, int *disp_unit,
                              void **base)
{
    *size = 0;
    if (window->flavor != FERRY_FLAVOR_SHARED) {
        return flavor_error(window, "MPI_Win_shared_query", "MPI_Win_allocate_shared");
    }
    /* MPI-3.1, 11.2.3: MPI_PROC_NULL means the lowest rank that has any memory. */
    if (rank == FERRY_RMA_PROC_NULL) {
        rank = 0;
        while (rank < window->rank_count - 1 &&
               ferry_window_target_unlocked(window, rank)->size == 0) {
            rank++;
        }
    }
    const ferry_target_t *target = ferry_window_target_unlocked(window, rank);
    *size = target->size;
    *disp_unit = (int)target->disp_unit;
    *base = target->memory;
    return FERRY_RMA_OK;
}
