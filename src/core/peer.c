#include "core/peer.h"

#include <stdlib.h>
#include <ucs/datastruct/khash.h>

#include "core/log.h"

/* NOLINTNEXTLINE: libucs's code */
KHASH_MAP_INIT_INT64(foreign, ferry_peer_t *)

bool ferry_peers_init(ferry_worker_t *worker)
{
    worker->peers_by_rank = calloc(worker->job_size, sizeof(ferry_peer_t *));
    worker->foreign_peers = kh_init(foreign);
    return worker->peers_by_rank != NULL && worker->foreign_peers != NULL;
}

void ferry_peers_cleanup(ferry_worker_t *worker)
{
    ferry_peer_t *peer;
    ferry_peer_t *next;
    ucs_list_for_each_safe (peer, next, &worker->peers, in_peers) {
        free(peer->address);
        free(peer->base);
        free(peer->upgrade);
        free(peer);
    }
    ucs_list_head_init(&worker->peers);
    kh_destroy(foreign, worker->foreign_peers);
    worker->foreign_peers = NULL;
    free(worker->peers_by_rank);
    worker->peers_by_rank = NULL;
}

static uint64_t key_of(ferry_name_t name)
{
    return (uint64_t)name.job << 32 | name.rank;
}

ferry_peer_t *ferry_peer_find(const ferry_worker_t *worker, ferry_name_t name)
{
    if (FERRY_LIKELY(name.job == worker->name.job)) {
        return worker->peers_by_rank[name.rank];
    }
    khiter_t at = kh_get(foreign, worker->foreign_peers, key_of(name));
    return at == kh_end(worker->foreign_peers) ? NULL : kh_value(worker->foreign_peers, at);
}

static FERRY_NOINLINE ferry_peer_t *create(ferry_worker_t *worker, ferry_name_t name)
{
    ferry_peer_t *peer = ferry_require_memory(calloc(1, worker->peer_size), "a new peer");
    peer->worker = worker;
    peer->name = name;
    peer->status = UCS_INPROGRESS;
    ucs_list_head_init(&peer->pending);
    /* MPI_T walks the list without the lock, so the peer has its successor before it is seen. */
    peer->in_peers.next = &worker->peers;
    atomic_thread_fence(memory_order_release);
    ucs_list_add_tail(&worker->peers, &peer->in_peers);

    if (ferry_peer_is_foreign(peer)) {
        int added;
        khiter_t at = kh_put(foreign, worker->foreign_peers, key_of(name), &added);
        if (added < 0) {
            ferry_out_of_memory("a new peer");
        }
        kh_value(worker->foreign_peers, at) = peer;
    } else {
        worker->peers_by_rank[name.rank] = peer;
    }
    FERRY_NOTIFY(worker, peer_created, peer);
    return peer;
}

ferry_peer_t *ferry_peer_get(ferry_worker_t *worker, ferry_name_t name)
{
    ferry_peer_t *peer = ferry_peer_find(worker, name);
    return FERRY_LIKELY(peer != NULL) ? peer : create(worker, name);
}
