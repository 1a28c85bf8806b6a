#include "core/peer.h"

#include <stdlib.h>
#include <ucs/datastruct/khash.h>

#include "core/log.h"

/* NOLINTNEXTLINE: libucs's code */
KHASH_MAP_INIT_INT64(foreign, ferry_peer_t *)

typedef struct ferry_peer_table {
    khash_t(foreign) foreign;
    ferry_peer_t *by_rank[]; /* in this job: all that an untouched peer costs */
} peer_table_t;

bool ferry_peers_init(ferry_worker_t *worker)
{
    worker->peer_table =
        calloc(1, sizeof(peer_table_t) + worker->job_size * sizeof(ferry_peer_t *));
    return worker->peer_table != NULL;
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
    if (worker->peer_table != NULL) {
        kh_destroy_inplace(foreign, &worker->peer_table->foreign);
    }
    free(worker->peer_table);
    worker->peer_table = NULL;
}

static uint64_t key_of(ferry_name_t name)
{
    return (uint64_t)name.job << 32 | name.rank;
}

ferry_peer_t *ferry_peer_find(const ferry_worker_t *worker, ferry_name_t name)
{
    peer_table_t *table = worker->peer_table;
    if (FERRY_LIKELY(name.job == worker->name.job)) {
        return table->by_rank[name.rank];
    }
    khiter_t at = kh_get(foreign, &table->foreign, key_of(name));
    return at == kh_end(&table->foreign) ? NULL : kh_value(&table->foreign, at);
}

static FERRY_NOINLINE ferry_peer_t *create(ferry_worker_t *worker, ferry_name_t name)
{
    ferry_peer_t *peer = ferry_require_memory(calloc(1, worker->peer_size), "a new peer");
    peer->worker = worker;
    peer->name = name;
    peer->status = UCS_INPROGRESS;
    ucs_list_head_init(&peer->pending);
    ucs_list_add_tail(&worker->peers, &peer->in_peers);

    peer_table_t *table = worker->peer_table;
    if (ferry_peer_is_foreign(peer)) {
        int added;
        khiter_t at = kh_put(foreign, &table->foreign, key_of(name), &added);
        if (added < 0) {
            ferry_out_of_memory("a new peer");
        }
        kh_value(&table->foreign, at) = peer;
    } else {
        table->by_rank[name.rank] = peer;
    }
    FERRY_NOTIFY(worker, peer_created, peer);
    return peer;
}

ferry_peer_t *ferry_peer_get(ferry_worker_t *worker, ferry_name_t name)
{
    ferry_peer_t *peer = ferry_peer_find(worker, name);
    return FERRY_LIKELY(peer != NULL) ? peer : create(worker, name);
}
