/* What UCX can do for NIC mode, and setting a window up in it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rma/host.h"
#include "rma/nic_state.h"
#include "transport/ucp/resources.h"

typedef struct offer {
    ferry_grant_t board;
    ferry_grant_t memory;
} offer_t;

/* UCP takes a NIC's atomics only if it has all six operations, which rules out rc_verbs. It tells
 * its choice nowhere but in the line "#   atomics: 3:rc_mlx5/mlx5_0:1". */
static bool ucp_uses_nic_atomics(void)
{
    char *listing = NULL;
    size_t size;
    FILE *stream = ferry_require_memory(open_memstream(&listing, &size), "a window");
    ucp_worker_print_info(ferry_ucp_worker(&ferry_ompi_worker), stream);
    char *line = fclose(stream) == 0 ? strstr(listing, "atomics:") : NULL;
    bool uses = line != NULL && ferry_resources_have_reliable(strsep(&line, "\n"));
    free(listing);
    return uses;
}

unsigned ferry_nic_abilities(void)
{
    static bool known;
    static unsigned abilities;
    if (!known && ferry_resources_have_reliable(ferry_ompi_worker.resources)) {
        abilities = FERRY_NIC_RDMA | (ucp_uses_nic_atomics() ? FERRY_NIC_ATOMICS : 0);
    }
    known = true;
    return abilities;
}

ucs_status_t ferry_nic_register(void *memory, size_t size, ucp_mem_h *handle, ferry_grant_t *grant)
{
    *grant = (ferry_grant_t){.address = (uintptr_t)memory, .size = size};
    *handle = NULL;
    if (size == 0) {
        return UCS_OK;
    }
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                   .address = memory,
                                   .length = size};
    ucp_mem_h mapped;
    ucs_status_t status = ucp_mem_map(ferry_ucp_context(&ferry_ompi_worker), &params, &mapped);
    if (status != UCS_OK) {
        return status;
    }
    void *key;
    size_t key_size;
    status = ucp_rkey_pack(ferry_ucp_context(&ferry_ompi_worker), mapped, &key, &key_size);
    if (status == UCS_OK) {
        status = key_size <= sizeof(grant->key) ? UCS_OK : UCS_ERR_EXCEEDS_LIMIT;
        memcpy(grant->key, key, FERRY_MIN(key_size, sizeof(grant->key)));
        ucp_rkey_buffer_release(key);
    }
    if (status == UCS_OK) {
        *handle = mapped;
    } else {
        ferry_nic_deregister(mapped);
    }
    return status;
}

void ferry_nic_deregister(ucp_mem_h handle)
{
    if (handle != NULL) {
        ucp_mem_unmap(ferry_ucp_context(&ferry_ompi_worker), handle);
    }
}

void ferry_remote_forget(ferry_remote_t *remote)
{
    if (remote->rkey != NULL) {
        ucp_rkey_destroy(remote->rkey);
        remote->rkey = NULL;
    }
}

static ucs_status_t open_nic(ferry_window_t *window, bool has_atomics, offer_t *offer)
{
    size_t ranks = (size_t)window->rank_count;
    size_t board_size = sizeof(ferry_board_t) +
                        (has_atomics ? ranks : FERRY_NIC_LOCKS * 2 * ranks * sizeof(uint64_t));
    ferry_nic_t *nic = ferry_require_memory(
        calloc(1, sizeof(*nic) + ranks * sizeof(ferry_nic_target_t)), "a window");
    nic->has_atomics = has_atomics;
    nic->board = ferry_require_memory(calloc(1, board_size), "a window");
    window->nic = nic;
    ucs_status_t status =
        ferry_nic_register(nic->board, board_size, &nic->board_handle, &offer->board);
    return status != UCS_OK ? status
                            : ferry_nic_register(window->base, window->targets[window->rank].size,
                                                 &nic->memory_handle, &offer->memory);
}

static int exchange_offers(ferry_window_t *window, const offer_t *offer)
{
    offer_t *offers = ferry_require_memory(calloc(window->rank_count, sizeof(*offer)), "a window");
    int error = ferry_host_gather(window, offer, offers, sizeof(*offer));
    for (int rank = 0; rank < window->rank_count; rank++) {
        window->nic->targets[rank].board.grant = offers[rank].board;
        window->nic->targets[rank].memory.grant = offers[rank].memory;
        window->targets[rank].control = NULL;
        window->targets[rank].shared = NULL;
        window->targets[rank].posts = &window->targets[rank].posts_heard;
    }
    free(offers);
    return error;
}

/* UCX needs both ends to make progress while it connects them, and later a target may not. */
static int connect_all(ferry_window_t *window)
{
    int error = MPI_SUCCESS;
    ferry_worker_lock(&ferry_ompi_worker);
    for (int step = 0; step < window->rank_count && error == MPI_SUCCESS; step++) {
        uint64_t word;
        error = ferry_board_read(&window->targets[(window->rank + step) % window->rank_count], 0,
                                 &word, sizeof(word), "the creation of a window");
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

static void explain_fallback(const ferry_window_t *window, ucs_status_t status)
{
    static bool said;
    if (!said) {
        said = true;
        ferry_log("UCX cannot register a window of %zu bytes for RDMA (%s), so operations on it "
                  "wait for their target to call MPI. Raise ulimit -l, name fewer devices in "
                  "UCX_NET_DEVICES, or set osc_ferry_mode=message.",
                  window->targets[window->rank].size, ucs_status_string(status));
    }
}

int ferry_nic_set_up(ferry_window_t *window, const ferry_member_t *members)
{
    bool has_atomics;
    if (!ferry_nic_choose(window, members, &has_atomics)) {
        return MPI_SUCCESS;
    }
    offer_t offer = {0};
    ferry_worker_lock(&ferry_ompi_worker);
    ucs_status_t status = open_nic(window, has_atomics, &offer);
    if (status != UCS_OK) {
        explain_fallback(window, status);
    }
    ferry_worker_unlock(&ferry_ompi_worker);

    int failed = status != UCS_OK;
    int error = ferry_host_maximum(window, &failed);
    if (error != MPI_SUCCESS || failed) {
        ferry_worker_lock(&ferry_ompi_worker);
        ferry_nic_release(window);
        ferry_worker_unlock(&ferry_ompi_worker);
        return error;
    }
    error = exchange_offers(window, &offer);
    if (error == MPI_SUCCESS &&
        (unsigned)window->rank_count <= ferry_rma.settings.preconnect_ranks) {
        error = connect_all(window);
    }
    return ferry_agree(window, error);
}

void ferry_nic_release(ferry_window_t *window)
{
    ferry_nic_t *nic = window->nic;
    if (nic == NULL) {
        return;
    }
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_remote_forget(&nic->targets[rank].board);
        ferry_remote_forget(&nic->targets[rank].memory);
    }
    ferry_modex_release(window);
    ferry_nic_deregister(nic->memory_handle);
    ferry_nic_deregister(nic->board_handle);
    free(nic->board);
    free(nic);
    window->nic = NULL;
}
