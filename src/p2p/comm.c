#include "p2p/comm.h"

#include <stdlib.h>

#include "link/say.h"
#include "p2p/aliases.h"
#include "p2p/leftovers.h"

ferry_comm_table_t ferry_comms;

static bool make_room(uint32_t context)
{
    if (context < ferry_comms.size) {
        return true;
    }
    size_t size = 2 * ((size_t)context + 8);
    ferry_comm_t **table = realloc(ferry_comms.by_context, size * sizeof(*table));
    if (table == NULL) {
        return false;
    }
    memset(table + ferry_comms.size, 0, (size - ferry_comms.size) * sizeof(*table));
    ferry_comms.by_context = table;
    ferry_comms.size = size;
    return true;
}

void ferry_comms_init(void)
{
    ucs_list_head_init(&ferry_comms.all);
    ferry_aliases_listen();
}

ferry_comm_t *ferry_comm_new(uint32_t context_in)
{
    ferry_comm_t *comm = calloc(1, sizeof(*comm));
    if (comm != NULL) {
        comm->context = comm->context_in = context_in;
        ferry_posted_init(&comm->posted);
        ferry_unexpected_init(&comm->unexpected);
        ucs_list_add_tail(&ferry_comms.all, &comm->in_all);
    }
    return comm;
}

static ferry_comm_t *find_or_create(uint32_t context)
{
    if (!make_room(context)) {
        return NULL;
    }
    if (ferry_comms.by_context[context] == NULL) {
        ferry_comms.by_context[context] = ferry_comm_new(context);
    }
    return ferry_comms.by_context[context];
}

ferry_comm_t *ferry_comm_expect(ferry_peer_t *sender, uint32_t context)
{
    if (context & FERRY_CONTEXT_ALIAS) {
        return ferry_alias_resolve(sender, context);
    }
    return ferry_require_memory(find_or_create(context), "a message on a new communicator");
}

ferry_comm_t *ferry_comm_attach(ferry_host_comm_t *host, ferry_comm_id_t id, int rank, int size)
{
    ferry_comm_t *comm = id.is_extended ? ferry_aliases_attach(id) : find_or_create(id.context);
    if (comm == NULL) {
        return NULL;
    }
    comm->partners = calloc(size, sizeof(*comm->partners));
    if (comm->partners == NULL) {
        return NULL;
    }
    comm->host = host;
    comm->rank = rank;
    comm->size = size;
    return comm;
}

ferry_partner_t *ferry_comm_meet(ferry_comm_t *comm, int rank)
{
    comm->partners[rank] =
        ferry_partner_of(ferry_peer_get(ferry_host_name_of_rank(comm->host, rank)));
    if (ferry_comm_is_extended(comm)) {
        ferry_alias_announce(comm, &comm->partners[rank]->peer);
    }
    return comm->partners[rank];
}

void ferry_comm_free(ferry_comm_t *comm)
{
    ferry_leftovers_collect(comm);
    ucs_list_del(&comm->in_all);
    ferry_posted_cleanup(&comm->posted);
    ferry_unexpected_cleanup(&comm->unexpected);
    free(comm->partners);
    free(comm);
}

void ferry_comm_destroy(ferry_comm_t *comm)
{
    if (ferry_comm_is_extended(comm)) {
        ferry_aliases_retire(comm);
    } else {
        ferry_comms.by_context[comm->context] = NULL;
        ferry_comm_free(comm);
    }
}

void ferry_comms_cleanup(void)
{
    ferry_comm_t *comm;
    ferry_comm_t *next;
    ucs_list_for_each_safe (comm, next, &ferry_comms.all, in_all) {
        ferry_comm_free(comm);
    }
    ferry_aliases_cleanup();
    free(ferry_comms.by_context);
    ferry_comms = (ferry_comm_table_t){0};
}
