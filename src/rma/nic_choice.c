/* Whether a window gets NIC mode, and telling the user why not. */
#include <stdio.h>
#include <string.h>

#include "core/log.h"
#include "rma/host.h"
#include "rma/nic_state.h"

/* Taking a bakery lock reads a word for every rank. */
#define MAX_BAKERY_RANKS 64

typedef enum obstacle {
    ALL_DIRECT,
    MESSAGES_ASKED,
    ONE_NODE,
    NO_RDMA,
    TOO_MANY_RANKS,
    ON_DEVICE,
    MAY_HOLD_DEVICE,
    OBSTACLES
} obstacle_t;

static const char *const reasons[OBSTACLES] = {
    [ALL_DIRECT] = "It is shared or has one rank, so every target is reached directly.",
    [MESSAGES_ASKED] = "Its rank 0 has osc_ferry_mode=message.",
    [ONE_NODE] = "Its ranks are on one node.",
    [NO_RDMA] = "One of its ranks has none of rc_verbs, rc_mlx5 and dc_mlx5.",
    [TOO_MANY_RANKS] = "It has too many ranks for locks without the NIC's atomics.",
    [ON_DEVICE] = "One of its ranks created it on GPU memory, which only its owner can touch.",
    [MAY_HOLD_DEVICE] = ("It is dynamic, and one of its ranks could attach GPU memory. If none "
                         "will, set osc_ferry_mode=nic or pml_ferry_gpu=0.")};

static unsigned bit_if(bool holds, obstacle_t obstacle)
{
    return holds ? 1U << obstacle : 0;
}

/* From facts that every rank has; rank 0's settings count. */
static unsigned find_obstacles(const ferry_window_t *window, const ferry_member_t *members,
                               bool *has_atomics)
{
    unsigned common = ~0U;
    bool spans_nodes = false;
    bool on_device = false;
    for (int rank = 0; rank < window->rank_count; rank++) {
        common &= members[rank].nic_abilities;
        spans_nodes |= members[rank].node != members[0].node;
        on_device |= members[rank].on_device;
    }
    *has_atomics = members[0].nic_locks == FERRY_NIC_LOCKS_AUTO
                       ? (common & FERRY_NIC_ATOMICS) != 0
                       : members[0].nic_locks == FERRY_NIC_LOCKS_ATOMICS;
    if (window->flavor == MPI_WIN_FLAVOR_SHARED || window->rank_count == 1) {
        return 1U << ALL_DIRECT;
    }
    bool dynamic = ferry_window_is_dynamic(window);
    unsigned obstacles = bit_if(on_device && !dynamic, ON_DEVICE);
    if (members[0].mode != FERRY_MODE_AUTO) {
        return obstacles | bit_if(members[0].mode != FERRY_MODE_NIC, MESSAGES_ASKED);
    }
    return obstacles | bit_if(!spans_nodes, ONE_NODE) |
           bit_if(!(common & FERRY_NIC_RDMA), NO_RDMA) |
           bit_if(!*has_atomics && window->rank_count > MAX_BAKERY_RANKS, TOO_MANY_RANKS) |
           bit_if(on_device && dynamic, MAY_HOLD_DEVICE);
}

static void explain_refusal(const ferry_window_t *window)
{
    ferry_log("osc_ferry_mode=nic was asked for, but window %s is in message mode, so operations "
              "on it wait for their target to call MPI. %s Create it on host memory, or leave "
              "osc_ferry_mode at auto.",
              ferry_host_window_label(window).text, reasons[ON_DEVICE]);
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
    ferry_log("window %s gets %s mode.%s", ferry_host_window_label(window).text,
              obstacles == 0 ? "NIC" : "message", text);
}

bool ferry_nic_choose(const ferry_window_t *window, const ferry_member_t *members,
                      bool *has_atomics)
{
    /* A program may make thousands of windows that are all alike. */
    static atomic_bool refusal_said;
    static atomic_bool choice_said[1U << OBSTACLES];
    unsigned obstacles = find_obstacles(window, members, has_atomics);
    if (members[0].mode == FERRY_MODE_NIC && obstacles == 1U << ON_DEVICE && window->rank == 0) {
        if (!atomic_exchange(&refusal_said, true)) {
            explain_refusal(window);
        }
    } else if (ferry_rma.settings.verbose && !atomic_exchange(&choice_said[obstacles], true)) {
        show_choice(window, obstacles);
    }
    return obstacles == 0;
}
