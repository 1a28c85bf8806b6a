/* Whether a window gets RDMA mode, and telling the user why not. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rma/rdma/rdma.h"
#include "transport/ucp/resources.h"

/* Taking a bakery lock reads a word for every rank. */
#define MAX_BAKERY_RANKS 64

typedef enum obstacle {
    ALL_DIRECT,
    MESSAGES_ASKED,
    ONE_NODE,
    NO_RDMA,
    NO_RDMA_LANES,
    TOO_MANY_RANKS,
    ON_DEVICE,
    MAY_HOLD_DEVICE,
    OBSTACLES
} obstacle_t;

_Static_assert(OBSTACLES == FERRY_RDMA_OBSTACLES, "each combination is reported once");

/* A rank's word in its ferry_rank_info_t. */
typedef union description {
    struct {
        uint8_t mode;  /* ferry_rma_mode_t */
        uint8_t locks; /* ferry_rdma_locks_t */
        bool has_rdma;
        bool has_atomics;
    };
    uint64_t word;
} description_t;

static const char *const reasons[OBSTACLES] = {
    [ALL_DIRECT] = "It is shared or has one rank, so every target is reached directly.",
    [MESSAGES_ASKED] = "Its rank 0 has osc_ferry_mode=message.",
    [ONE_NODE] = "Its ranks are on one node.",
    [NO_RDMA] = "One of its ranks has none of rc_verbs, rc_mlx5 and dc_mlx5.",
    [NO_RDMA_LANES] =
        ("UCX would emulate RDMA, as it does without dc_mlx5 in a job of more ranks than "
         "UCX_RC_MAX_NUM_EPS. Raise that, if the cards have room for the connections."),
    [TOO_MANY_RANKS] = "It has too many ranks for locks without the NIC's atomics.",
    [ON_DEVICE] = "One of its ranks created it on GPU memory, which only its owner can touch.",
    [MAY_HOLD_DEVICE] = ("It is dynamic, and one of its ranks could attach GPU memory. If none "
                         "will, set osc_ferry_mode=nic or pml_ferry_gpu=0.")};

/* UCP takes a NIC's atomics only if it has all six operations, which rules out rc_verbs. It tells
 * its choice nowhere but in the line "#   atomics: 3:rc_mlx5/mlx5_0:1". */
static bool ucp_uses_nic_atomics(const ferry_worker_t *worker)
{
    char *listing = NULL;
    size_t size;
    FILE *stream = ferry_require_memory(open_memstream(&listing, &size), "a window");
    ucp_worker_print_info(ferry_ucp_worker(worker), stream);
    char *line = fclose(stream) == 0 ? strstr(listing, "atomics:") : NULL;
    bool uses = line != NULL && ferry_resources_have_reliable(strsep(&line, "\n"));
    free(listing);
    return uses;
}

/* UCP passes over a transport that it thinks does not scale to the job. Only an endpoint shows it.
 */
static bool ucp_connects_by_rdma(const ferry_worker_t *worker)
{
    ucp_ep_h ep;
    char *lanes = ferry_rdma_connect_self(worker, UCP_WORKER_ADDRESS_FLAG_NET_ONLY, &ep) == UCS_OK
                      ? ferry_resources_of_endpoint(ep)
                      : NULL;
    bool connects = lanes != NULL && ferry_resources_have_reliable(lanes);
    free(lanes);
    return connects;
}

static int agree_on_lanes(ferry_window_t *window, int *are_missing)
{
    ferry_rma_rdma_t *rdma = ferry_rma_rdma(window->rma);
    ferry_worker_lock(window->worker);
    if (!rdma->has_probed_lanes) {
        rdma->has_probed_lanes = true;
        rdma->has_rdma_lanes = ucp_connects_by_rdma(window->worker);
    }
    *are_missing = !rdma->has_rdma_lanes;
    ferry_worker_unlock(window->worker);
    return window->rma->host->allreduce_max(window, are_missing);
}

uint64_t ferry_rdma_describe(ferry_window_t *window)
{
    ferry_rma_rdma_t *rdma = ferry_rma_rdma(window->rma);
    if (!rdma->is_probed) {
        rdma->is_probed = true;
        rdma->has_rdma = ferry_resources_have_reliable(window->worker->resources);
        rdma->has_atomics = rdma->has_rdma && ucp_uses_nic_atomics(window->worker);
    }
    description_t description = {.word = 0};
    description.mode = (uint8_t)window->rma->settings.mode;
    description.locks = (uint8_t)window->rma->settings.rdma_locks;
    description.has_rdma = rdma->has_rdma;
    description.has_atomics = rdma->has_atomics;
    return description.word;
}

static description_t description_of(const ferry_window_t *window, const ferry_rank_info_t *info)
{
    return (description_t){
        .word = info->words[ferry_backend_index(window->rma, &ferry_rma_rdma_backend)]};
}

static unsigned bit_if(bool holds, obstacle_t obstacle)
{
    return holds ? 1U << obstacle : 0;
}

/* From facts that every rank has; rank 0's settings count. */
static unsigned find_obstacles(const ferry_window_t *window, const ferry_rank_info_t *infos,
                               ferry_rdma_choice_t *choice)
{
    description_t first = description_of(window, &infos[0]);
    bool all_have_rdma = true;
    bool all_have_atomics = true;
    bool any_has_atomics = false;
    bool spans_nodes = false;
    bool on_device = false;
    for (int rank = 0; rank < window->rank_count; rank++) {
        all_have_rdma &= description_of(window, &infos[rank]).has_rdma;
        all_have_atomics &= description_of(window, &infos[rank]).has_atomics;
        any_has_atomics |= description_of(window, &infos[rank]).has_atomics;
        spans_nodes |= infos[rank].node != infos[0].node;
        on_device |= infos[rank].on_device;
    }
    choice->has_atomics = first.locks == FERRY_RDMA_LOCKS_AUTO
                              ? all_have_atomics
                              : first.locks == FERRY_RDMA_LOCKS_ATOMICS;
    /* UCP cannot mix a NIC's atomics with emulated ones. Those need their target inside MPI, which
     * only acc_single_intrinsic accepts. */
    bool suits = any_has_atomics == all_have_atomics &&
                 (choice->has_atomics || window->atomics == FERRY_ATOMICS_ALL);
    choice->atomics = suits ? window->atomics : FERRY_ATOMICS_NONE;
    if (window->flavor == FERRY_FLAVOR_SHARED || window->rank_count == 1) {
        return 1U << ALL_DIRECT;
    }
    bool dynamic = ferry_window_is_dynamic(window);
    unsigned obstacles = bit_if(on_device && !dynamic, ON_DEVICE);
    if (first.mode != FERRY_RMA_MODE_AUTO) {
        return obstacles | bit_if(first.mode != FERRY_RMA_MODE_RDMA, MESSAGES_ASKED);
    }
    return obstacles | bit_if(!spans_nodes, ONE_NODE) | bit_if(!all_have_rdma, NO_RDMA) |
           bit_if(!choice->has_atomics && window->rank_count > MAX_BAKERY_RANKS, TOO_MANY_RANKS) |
           bit_if(on_device && dynamic, MAY_HOLD_DEVICE);
}

static void explain_refusal(const ferry_window_t *window)
{
    ferry_log("osc_ferry_mode=nic was asked for, but window %s is in message mode, so operations "
              "on it wait for their target to call MPI. %s Create it on host memory, or leave "
              "osc_ferry_mode at auto.",
              ferry_window_label(window).text, reasons[ON_DEVICE]);
}

static void show_choice(const ferry_window_t *window, unsigned obstacles)
{
    char text[800] = "";
    for (unsigned obstacle = 0; obstacle < OBSTACLES; obstacle++) {
        if (obstacles & (1U << obstacle)) {
            size_t used = strlen(text);
            snprintf(text + used, sizeof(text) - used, " %s", reasons[obstacle]);
        }
    }
    ferry_log("window %s gets %s mode.%s", ferry_window_label(window).text,
              obstacles == 0 ? "RDMA" : "message", text);
}

int ferry_rdma_select(ferry_window_t *window, const ferry_rank_info_t *infos,
                      ferry_rdma_choice_t *choice, bool *is_chosen)
{
    /* A program may make thousands of windows that are all alike. */
    ferry_rma_rdma_t *rdma = ferry_rma_rdma(window->rma);
    description_t first = description_of(window, &infos[0]);
    unsigned obstacles = find_obstacles(window, infos, choice);
    int error = FERRY_RMA_OK;
    if (obstacles == 0 && first.mode == FERRY_RMA_MODE_AUTO) {
        int are_missing;
        error = agree_on_lanes(window, &are_missing);
        obstacles = bit_if(are_missing, NO_RDMA_LANES);
    }
    if (first.mode == FERRY_RMA_MODE_RDMA && obstacles == 1U << ON_DEVICE && window->rank == 0) {
        if (!atomic_exchange(&rdma->reported_refusal, true)) {
            explain_refusal(window);
        }
    } else if (window->rma->settings.verbose &&
               !atomic_exchange(&rdma->reported_choice[obstacles], true)) {
        show_choice(window, obstacles);
    }
    *is_chosen = obstacles == 0;
    return error;
}
