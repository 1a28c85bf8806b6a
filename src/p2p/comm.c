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
    ferry_comms.by_context = table;
    uint8_t **generations = realloc(ferry_comms.generations, size * sizeof(*generations));
    if (generations == NULL) {
        return false;
    }
    ferry_comms.generations = generations;
    for (; ferry_comms.size < size; ferry_comms.size++) {
        table[ferry_comms.size] = NULL;
        generations[ferry_comms.size] = NULL;
    }
    return true;
}

void ferry_comms_init(void)
{
    static ferry_comm_t stale;
    ferry_posted_init(&stale.posted);
    ferry_unexpected_init(&stale.unexpected);
    ferry_comms.stale = &stale;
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

static bool is_for(const ferry_comm_t *comm, const ferry_peer_t *sender, uint32_t context,
                   int source)
{
    return source < comm->size && ferry_comm_context_for(comm, source) == context &&
           ferry_same_name(ferry_host_name_of_rank(comm->host, source), sender->name);
}

ferry_comm_t *ferry_comm_resolve(ferry_peer_t *sender, ferry_envelope_t envelope)
{
    if (envelope.context & FERRY_CONTEXT_ALIAS) {
        return ferry_alias_resolve(sender, envelope.context);
    }
    ferry_comm_t *comm = ferry_require_memory(
        find_or_create(envelope.context & FERRY_MAX_CONTEXT_ID), "a message on a new communicator");
    if (comm->host == NULL) {
        return comm;
    }
    if (!is_for(comm, sender, envelope.context, envelope.source)) {
        return ferry_comms.stale;
    }
    comm->partners[envelope.source] = ferry_partner_of(sender);
    return comm;
}

/* Ranks of other jobs stay at generation 0. */
static uint8_t *generation_in_job(const ferry_comm_t *comm, int rank)
{
    ferry_name_t name = ferry_host_name_of_rank(comm->host, rank);
    return name.job == ferry_link.name.job ? &ferry_comms.generations[comm->context][name.rank]
                                           : NULL;
}

static void start_generation(ferry_comm_t *comm)
{
    for (int rank = 0; ferry_comms.generations[comm->context] != NULL && rank < comm->size;
         rank++) {
        const uint8_t *generation = generation_in_job(comm, rank);
        comm->generations[rank] = generation == NULL ? 0 : *generation;
    }
    ferry_message_t *message;
    ferry_message_t *next;
    ucs_list_for_each_safe (message, next, &comm->unexpected.order, entry.order) {
        if (!is_for(comm, &message->arrival.partner->peer, message->arrival.context,
                    message->entry.envelope.source)) {
            ferry_leftovers_add(comm, message);
        }
    }
}

void ferry_comm_end_generation(const ferry_comm_t *comm)
{
    if (ferry_comm_is_extended(comm) || !ferry_host_comm_is_freed(comm->host)) {
        return;
    }
    uint8_t **generations = &ferry_comms.generations[comm->context];
    if (*generations == NULL) {
        *generations = ferry_require_memory(calloc(ferry_link.job_size, 1), "a communicator");
    }
    for (int rank = 0; rank < comm->size; rank++) {
        uint8_t *generation = generation_in_job(comm, rank);
        if (generation != NULL) {
            *generation = (*generation + 1) % FERRY_GENERATIONS;
        }
    }
}

ferry_comm_t *ferry_comm_attach(ferry_host_comm_t *host, ferry_comm_id_t id, int rank, int size)
{
    ferry_comm_t *comm = id.is_extended ? ferry_aliases_attach(id) : find_or_create(id.context);
    if (comm == NULL) {
        return NULL;
    }
    comm->partners = calloc(size, sizeof(*comm->partners) + sizeof(*comm->generations));
    if (comm->partners == NULL) {
        return NULL;
    }
    comm->generations = (uint8_t *)(comm->partners + size);
    comm->host = host;
    comm->rank = rank;
    comm->size = size;
    if (!id.is_extended) {
        start_generation(comm);
    }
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
    for (size_t id = 0; id < ferry_comms.size; id++) {
        free(ferry_comms.generations[id]);
    }
    free(ferry_comms.generations);
    free(ferry_comms.by_context);
    ferry_comms = (ferry_comm_table_t){0};
}
