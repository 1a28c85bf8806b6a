#include "p2p/comm.h"

#include <stdlib.h>

#include "link/say.h"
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
    ferry_comms = (ferry_comm_table_t){table, size};
    return true;
}

static ferry_comm_t *create(uint32_t context)
{
    ferry_comm_t *comm = make_room(context) ? calloc(1, sizeof(*comm)) : NULL;
    if (comm != NULL) {
        comm->context = context;
        ferry_posted_init(&comm->posted);
        ferry_unexpected_init(&comm->unexpected);
        ferry_comms.by_context[context] = comm;
    }
    return comm;
}

ferry_comm_t *ferry_comm_expect(uint32_t context)
{
    return ferry_require_memory(create(context), "a message on a new communicator");
}

ferry_comm_t *ferry_comm_attach(ferry_host_comm_t *host, uint32_t context, int rank, int size)
{
    ferry_comm_t *comm = ferry_comm_find(context);
    if (comm == NULL && (comm = create(context)) == NULL) {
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
    return comm->partners[rank];
}

void ferry_comm_destroy(ferry_comm_t *comm)
{
    ferry_leftovers_collect(comm);
    ferry_comms.by_context[comm->context] = NULL;
    ferry_posted_cleanup(&comm->posted);
    ferry_unexpected_cleanup(&comm->unexpected);
    free(comm->partners);
    free(comm);
}

void ferry_comms_cleanup(void)
{
    for (size_t context = 0; context < ferry_comms.size; context++) {
        if (ferry_comms.by_context[context] != NULL) {
            ferry_comm_destroy(ferry_comms.by_context[context]);
        }
    }
    free(ferry_comms.by_context);
    ferry_comms = (ferry_comm_table_t){0};
}
