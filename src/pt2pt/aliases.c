#include "pt2pt/aliases.h"

#include <stdlib.h>
#include <ucs/datastruct/khash.h>

#include "core/log.h"
#include "transport/send.h"

#define PURPOSE "a message on a new communicator"

/* Names and aliases both fit. */
typedef ferry_comm_name_t pair_t;

static khint32_t hash_pair(pair_t pair)
{
    return (khint32_t)((pair.base + (pair.sub << 40) + (pair.sub >> 24)) *
                           UINT64_C(0x9e3779b97f4a7c15) >>
                       40);
}

static bool same_pair(pair_t a, pair_t b)
{
    return a.base == b.base && a.sub == b.sub;
}

/* NOLINTNEXTLINE: libucs's code */
KHASH_INIT(comms, pair_t, ferry_comm_t *, 1, hash_pair, same_pair)

typedef struct ferry_aliases {
    khash_t(comms) by_name;
    khash_t(comms) by_alias;
} aliases_t;

static pair_t alias_key(const ferry_proc_t *sender, uint32_t alias)
{
    return (pair_t){(uintptr_t)sender, alias};
}

/* The place for this key, holding NULL if it is new; or NULL when out of memory. */
static ferry_comm_t **place_in(khash_t(comms) * table, pair_t key)
{
    int added;
    khiter_t at = kh_put(comms, table, key, &added);
    if (added > 0) {
        kh_value(table, at) = NULL;
    }
    return added < 0 ? NULL : &kh_value(table, at);
}

static ferry_comm_t *find_or_create(ferry_pt2pt_t *pt2pt, ferry_comm_name_t name)
{
    ferry_comm_t **place = place_in(&pt2pt->aliases->by_name, name);
    if (place != NULL && *place == NULL &&
        (*place = ferry_comm_new(pt2pt, FERRY_CONTEXT_ALIAS)) != NULL) {
        (*place)->name = name;
    }
    return place == NULL ? NULL : *place;
}

static void free_if_unused(ferry_comm_t *comm)
{
    if (comm->is_retired && comm->alias_count == 0) {
        khash_t(comms) *by_name = &comm->pt2pt->aliases->by_name;
        kh_del(comms, by_name, kh_get(comms, by_name, comm->name));
        ferry_comm_free(comm);
    }
}

ferry_comm_t *ferry_aliases_attach(ferry_pt2pt_t *pt2pt, ferry_comm_id_t id)
{
    ferry_comm_t *comm = find_or_create(pt2pt, id.name);
    if (comm != NULL) {
        comm->context = id.context | FERRY_CONTEXT_ALIAS;
        comm->is_retired = false;
    }
    return comm;
}

void ferry_aliases_retire(ferry_comm_t *comm)
{
    ferry_unreceived_collect(comm);
    free(comm->procs);
    comm->procs = NULL;
    comm->host = NULL;
    comm->is_retired = true;
    free_if_unused(comm);
}

void ferry_alias_announce(const ferry_comm_t *comm, ferry_peer_t *peer)
{
    ferry_alias_header_t header = {{comm->name.base, comm->name.sub}, comm->context, 0};
    ferry_send_header(peer, FERRY_AM_ALIAS, &header, sizeof(header), NULL);
}

static void on_alias(ferry_peer_t *peer, const void *wire, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_proc_t *sender = ferry_proc_of(peer);
    ferry_alias_header_t header;
    memcpy(&header, wire, sizeof(header));
    ferry_comm_t *comm = ferry_require_memory(
        find_or_create(sender->pt2pt, (ferry_comm_name_t){header.name[0], header.name[1]}),
        PURPOSE);
    ferry_comm_t **place = ferry_require_memory(
        place_in(&sender->pt2pt->aliases->by_alias, alias_key(sender, header.alias)), PURPOSE);
    ferry_comm_t *former = *place;
    *place = comm;
    comm->alias_count++;
    if (former != NULL) {
        former->alias_count--;
        free_if_unused(former);
    }
}

ferry_comm_t *ferry_alias_resolve(const ferry_proc_t *sender, uint32_t alias)
{
    const khash_t(comms) *by_alias = &sender->pt2pt->aliases->by_alias;
    return kh_value(by_alias, kh_get(comms, by_alias, alias_key(sender, alias)));
}

bool ferry_aliases_init(ferry_pt2pt_t *pt2pt)
{
    pt2pt->worker->handlers[FERRY_AM_ALIAS] = on_alias;
    pt2pt->aliases = calloc(1, sizeof(aliases_t));
    return pt2pt->aliases != NULL;
}

void ferry_aliases_cleanup(ferry_pt2pt_t *pt2pt)
{
    if (pt2pt->aliases != NULL) {
        kh_destroy_inplace(comms, &pt2pt->aliases->by_name);
        kh_destroy_inplace(comms, &pt2pt->aliases->by_alias);
        free(pt2pt->aliases);
    }
}
