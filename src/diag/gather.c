#include "diag/gather.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "diag/diag.h"
#include "diag/liveness.h"
#include "diag/own_status.h"
#include "transport/address.h"
#include "transport/control.h"

#define FAN_OUT 16
/* Each is a connection, which lasts as long as the job. */
#define MAX_BRANCHES 288
#define ACK_MS 150
/* For a query that was acknowledged at the last moment, and for its reply. */
#define LEVEL_MS (ACK_MS + 50)
#define PURPOSE "the job's status"

/*  0    4       8         12       16
 *  | id | count | time_ms | unused |                    FERRY_DIAG_GATHER
 *  | id | unused                   | status (status.h) | FERRY_DIAG_GATHERED; without the status,
 *                                                        the acknowledgement */
typedef struct gather_hdr {
    uint32_t id;
    uint32_t count;
    uint32_t time_ms;
    uint32_t unused;
} gather_hdr_t;

/* A run of ranks. It goes on from the job's last rank to rank 0. */
typedef struct branch {
    uint32_t first;
    uint32_t count;
    uint64_t sent_ms;
    bool is_awaited;
} branch_t;

struct ferry_gather {
    ferry_callback_t timer;
    ucs_list_link_t in_gathers;
    ferry_diag_t *diag;
    uint32_t id;
    ferry_peer_t *parent; /* NULL at the root */
    uint32_t parents_id;
    uint64_t end_ms;
    uint64_t checked_ms;
    bool has_ended;
    ferry_job_status_t status;
    unsigned awaited;
    unsigned branch_count;
    branch_t branches[MAX_BRANCHES];
};

static void add_silent(ferry_gather_t *gather, const ferry_peer_t *peer, ferry_rank_state_t state)
{
    ferry_status_add_silent(&gather->status, state, peer->name.rank,
                            peer->address != NULL ? peer->address->pid : 0,
                            ferry_host_of(peer->worker, peer->name.rank).text);
}

/* Asking must not make a connection fail, nor open one that the shutdown has not counted on. */
static bool can_be_asked(ferry_peer_t *peer)
{
    const ferry_worker_t *worker = peer->worker;
    if (worker->endpoints_closed || peer->status != UCS_INPROGRESS) {
        return !worker->endpoints_closed && peer->status == UCS_OK;
    }
    return !worker->finalizing && ferry_peer_identify(peer) &&
           (peer->shares_memory ||
            (peer->address->abilities & worker->abilities & (FERRY_CAN_RDMA | FERRY_CAN_TCP)));
}

/* If the rank cannot answer, the timer takes over its run at once. */
static void ask(ferry_gather_t *gather, uint32_t first, uint32_t count, uint64_t now_ms)
{
    branch_t *branch = &gather->branches[gather->branch_count++];
    *branch = (branch_t){first, count, now_ms, true};
    gather->awaited++;
    ferry_peer_t *peer = ferry_diag_peer(gather->diag, first);
    bool is_usable = can_be_asked(peer);
    if (is_usable && !ferry_process_is_stopped(peer)) {
        gather_hdr_t hdr = {gather->id, count, (uint32_t)(gather->end_ms - now_ms - LEVEL_MS), 0};
        ferry_control_send(peer, FERRY_DIAG_GATHER, &hdr, sizeof(hdr));
        return;
    }
    add_silent(gather, peer,
               is_usable                         ? FERRY_STATUS_STOPPED
               : UCS_STATUS_IS_ERR(peer->status) ? FERRY_STATUS_CLOSED
                                                 : FERRY_STATUS_NOT_ASKED);
    *branch = (branch_t){first, count, 0, false};
    gather->awaited--;
}

/* Asks the ranks that follow `head` in its run. */
static void divide(ferry_gather_t *gather, uint32_t head, uint32_t count, uint64_t now_ms)
{
    uint32_t length = (count - 1 + FAN_OUT - 1) / FAN_OUT;
    for (uint32_t at = 1;
         at < count && gather->branch_count < MAX_BRANCHES && now_ms + LEVEL_MS < gather->end_ms;
         at += length) {
        ask(gather, (head + at) % gather->status.job_size, FERRY_MIN(length, count - at), now_ms);
    }
}

static void take_over_silent_runs(ferry_gather_t *gather, uint64_t now_ms)
{
    for (branch_t *branch = gather->branches; branch < gather->branches + gather->branch_count;
         branch++) {
        if (branch->count > 1 && now_ms - branch->sent_ms >= ACK_MS) {
            divide(gather, branch->first, branch->count, now_ms);
            branch->count = 1;
        }
    }
}

static void finish(ferry_gather_t *gather)
{
    for (unsigned i = 0; i < gather->branch_count; i++) {
        if (gather->branches[i].is_awaited) {
            const ferry_peer_t *peer = ferry_diag_peer(gather->diag, gather->branches[i].first);
            add_silent(gather, peer,
                       UCS_STATUS_IS_ERR(peer->status) ? FERRY_STATUS_CLOSED
                       : ferry_network_is_dead(peer)   ? FERRY_STATUS_NETWORK_DEAD
                       : peer->shares_memory           ? FERRY_STATUS_BUSY
                                                       : FERRY_STATUS_SILENT);
        }
    }
    gather->has_ended = true;
    if (gather->parent != NULL) {
        size_t size;
        gather_hdr_t *reply = ferry_status_pack(&gather->status, sizeof(*reply), &size);
        reply->id = gather->parents_id;
        if (can_be_asked(gather->parent)) {
            ferry_control_send(gather->parent, FERRY_DIAG_GATHERED, reply, size);
        }
        free(reply);
        ferry_gather_free(gather);
    }
}

/* Not the tick, which a rank that computes does not have. */
static unsigned on_timer(ferry_callback_t *timer)
{
    ferry_gather_t *gather = ucs_container_of(timer, ferry_gather_t, timer);
    uint64_t now_ms = ferry_coarse_ms();
    if (now_ms != gather->checked_ms || gather->awaited == 0) {
        gather->checked_ms = now_ms;
        take_over_silent_runs(gather, now_ms);
    }
    if (gather->awaited == 0 || now_ms >= gather->end_ms) {
        finish(gather);
    } else {
        ferry_worker_schedule(gather->diag->worker, timer);
    }
    return 0;
}

/* What this rank can see of others that may not answer: whether the next ones on its node are
 * stopped, and whether the network still reaches those that it has been waiting for. */
static void add_what_is_seen(ferry_gather_t *gather, const ferry_rank_status_t *own)
{
    ferry_diag_t *diag = gather->diag;
    for (unsigned i = 0; i < diag->neighbour_count && !diag->worker->finalizing; i++) {
        ferry_peer_t *peer = ferry_diag_peer(diag, diag->neighbours[i]);
        if (UCS_STATUS_IS_ERR(peer->status) || !ferry_peer_identify(peer) ||
            !ferry_process_is_stopped(peer)) {
            break;
        }
        add_silent(gather, peer, FERRY_STATUS_STOPPED);
    }
    for (unsigned i = 0; i < own->edge_count && own->seconds > 0 && !diag->worker->endpoints_closed;
         i++) {
        const ferry_peer_t *peer = ferry_peer_find(
            diag->worker, (ferry_name_t){diag->worker->name.job, own->waits_for[i]});
        if (ferry_network_is_dead(peer)) {
            add_silent(gather, peer, FERRY_STATUS_NETWORK_DEAD);
        }
    }
}

static ferry_gather_t *start(ferry_diag_t *diag, ferry_peer_t *parent, gather_hdr_t query)
{
    uint64_t now_ms = ferry_coarse_ms();
    ferry_gather_t *gather = ferry_require_memory(calloc(1, sizeof(*gather)), PURPOSE);
    gather->diag = diag;
    gather->id = ++diag->last_gather_id;
    gather->parent = parent;
    gather->parents_id = query.id;
    gather->end_ms = now_ms + query.time_ms;
    gather->status.job_size = diag->worker->job_size;
    ucs_list_add_tail(&diag->gathers, &gather->in_gathers);
    divide(gather, diag->worker->name.rank, query.count, now_ms);

    ferry_call_status_t call;
    ferry_rank_status_t own;
    ferry_own_status(diag, &call, &own);
    ferry_status_add(&gather->status, &call, &own);
    add_what_is_seen(gather, &own);
    ferry_callback_init(&gather->timer, on_timer);
    ferry_worker_schedule(diag->worker, &gather->timer);
    return gather;
}

static void on_query(ferry_peer_t *peer, const void *message, size_t size)
{
    const gather_hdr_t *query = message;
    if (query->count > 1 && can_be_asked(peer)) {
        ferry_control_send(peer, FERRY_DIAG_GATHERED, query, size);
    }
    start(peer->worker->diag, peer, *query);
}

static void take_reply(ferry_gather_t *gather, branch_t *branch, const char *status, size_t size)
{
    branch->count = 1; /* its run is in good hands */
    if (size > 0) {
        branch->is_awaited = false;
        gather->awaited--;
        ferry_status_merge(&gather->status, status, size);
    }
}

static void on_reply(ferry_peer_t *peer, const void *message, size_t size)
{
    const gather_hdr_t *reply = message;
    ferry_gather_t *gather;
    ucs_list_for_each (gather, &peer->worker->diag->gathers, in_gathers) {
        for (unsigned i = 0;
             gather->id == reply->id && !gather->has_ended && i < gather->branch_count; i++) {
            if (gather->branches[i].first == peer->name.rank) {
                take_reply(gather, &gather->branches[i], (const char *)(reply + 1),
                           size - sizeof(*reply));
            }
        }
    }
}

void ferry_gather_init(ferry_diag_t *diag)
{
    ucs_list_head_init(&diag->gathers);
    ferry_control_listen(diag->worker, FERRY_DIAG_GATHER, on_query);
    ferry_control_listen(diag->worker, FERRY_DIAG_GATHERED, on_reply);
}

void ferry_gather_cleanup(ferry_diag_t *diag)
{
    ferry_gather_t *gather;
    ferry_gather_t *next;
    ucs_list_for_each_safe (gather, next, &diag->gathers, in_gathers) {
        ferry_gather_free(gather);
    }
}

ferry_gather_t *ferry_gather_start(ferry_diag_t *diag, uint32_t time_ms)
{
    return start(diag, NULL, (gather_hdr_t){.count = diag->worker->job_size, .time_ms = time_ms});
}

ferry_job_status_t *ferry_gather_result(ferry_gather_t *gather)
{
    return gather->has_ended ? &gather->status : NULL;
}

void ferry_gather_free(ferry_gather_t *gather)
{
    if (gather != NULL) {
        ferry_callback_cancel(&gather->timer);
        ucs_list_del(&gather->in_gathers);
        ferry_status_free(&gather->status);
        free(gather);
    }
}
