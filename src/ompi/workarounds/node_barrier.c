#include "ompi/workarounds/node_barrier.h"

#include <ompi_config.h>

#include <ompi/proc/proc.h>
#include <opal/runtime/opal_progress.h>
#include <unistd.h>

#include "core/log.h"
#include "diag/diag.h"
#include "transport/address.h"
#include "transport/control.h"

#define NO_RANK UINT32_MAX
#define POLLS_BEFORE_SLEEPING 200

/* This rank's edges in a binary tree of the node's ranks. */
enum {
    PARENT,
    LEFT,
    RIGHT,
    EDGES
};

typedef struct edge {
    uint32_t rank;
    bool has_arrived;
} edge_t;

static edge_t edges[EDGES];
static bool has_entered;

static void on_message(ferry_peer_t *peer, const void *message, size_t size)
{
    (void)message, (void)size;
    for (int i = 0; i < EDGES; i++) {
        edges[i].has_arrived |= edges[i].rank == peer->name.rank;
    }
}

/* NULL if there is no such rank, or no way to it. Both ends come to the same answer. */
static ferry_peer_t *reachable(ferry_worker_t *worker, const edge_t *edge)
{
    if (edge->rank == NO_RANK) {
        return NULL;
    }
    ferry_peer_t *peer = ferry_peer_get(worker, (ferry_name_t){worker->name.job, edge->rank});
    unsigned transports = FERRY_CAN_SHARE_MEMORY | FERRY_CAN_RDMA | FERRY_CAN_TCP;
    return !UCS_STATUS_IS_ERR(peer->status) && ferry_peer_identify(peer) &&
                   (peer->address->abilities & worker->abilities & transports) &&
                   ferry_peer_connect(peer) == UCS_OK
               ? peer
               : NULL;
}

static void notify(ferry_worker_t *worker, const edge_t *edge)
{
    ferry_peer_t *peer = reachable(worker, edge);
    if (peer != NULL) {
        ferry_control_send(peer, FERRY_DIAG_NODE_BARRIER, NULL, 0);
    }
}

static void wait_for(ferry_worker_t *worker, const edge_t *edge)
{
    for (unsigned polls = 0; !edge->has_arrived && reachable(worker, edge) != NULL; polls++) {
        ferry_worker_unlock(worker);
        opal_progress();
        if (polls > POLLS_BEFORE_SLEEPING) {
            usleep(100);
        }
        ferry_worker_lock(worker);
    }
}

void ferry_node_barrier(ferry_worker_t *worker)
{
    if (has_entered) {
        return;
    }
    has_entered = true;
    ferry_worker_lock(worker);
    wait_for(worker, &edges[LEFT]);
    wait_for(worker, &edges[RIGHT]);
    notify(worker, &edges[PARENT]);
    wait_for(worker, &edges[PARENT]);
    notify(worker, &edges[LEFT]);
    notify(worker, &edges[RIGHT]);
    ferry_worker_unlock(worker);
}

static int by_rank(const void *a, const void *b)
{
    uint32_t first = (*(ompi_proc_t *const *)a)->super.proc_name.vpid;
    uint32_t second = (*(ompi_proc_t *const *)b)->super.proc_name.vpid;
    return (first > second) - (first < second);
}

void ferry_node_barrier_init(ferry_worker_t *worker)
{
    size_t count;
    ompi_proc_t **procs =
        ferry_require_memory(ompi_proc_get_allocated(&count), "the ranks of this node");
    size_t local = 0;
    size_t own = 0;
    for (size_t i = 0; i < count; i++) {
        if (OPAL_PROC_ON_LOCAL_NODE(procs[i]->super.proc_flags)) {
            own += procs[i]->super.proc_name.vpid < OPAL_PROC_MY_NAME.vpid;
            procs[local++] = procs[i];
        }
    }
    qsort(procs, local, sizeof(ompi_proc_t *), by_rank);
    size_t places[EDGES] = {own > 0 ? (own - 1) / 2 : local, 2 * own + 1, 2 * own + 2};
    for (int i = 0; i < EDGES; i++) {
        edges[i] =
            (edge_t){.rank = places[i] < local ? procs[places[i]]->super.proc_name.vpid : NO_RANK};
    }
    free(procs);
    has_entered = false;
    ferry_control_listen(worker, FERRY_DIAG_NODE_BARRIER, on_message);
}
