#include "pt2pt/comm.h"

#include <stdlib.h>

#include "core/log.h"
#include "pt2pt/aliases.h"
#include "pt2pt/message.h"

static bool is_extended(const ferry_comm_t *comm)
{
    return (comm->context & FERRY_CONTEXT_ALIAS) != 0;
}

static bool make_room(ferry_pt2pt_t *pt2pt, uint32_t id)
{
    if (id < pt2pt->id_count) {
        return true;
    }
    size_t count = 2 * ((size_t)id + 8);
    ferry_comm_t **comms = realloc(pt2pt->comms_by_id, count * sizeof(*comms));
    if (comms == NULL) {
        return false;
    }
    pt2pt->comms_by_id = comms;
    uint8_t **generations = realloc(pt2pt->generations, count * sizeof(*generations));
    if (generations == NULL) {
        return false;
    }
    pt2pt->generations = generations;
    for (; pt2pt->id_count < count; pt2pt->id_count++) {
        comms[pt2pt->id_count] = NULL;
        generations[pt2pt->id_count] = NULL;
    }
    return true;
}

bool ferry_comms_init(ferry_pt2pt_t *pt2pt)
{
    ucs_list_head_init(&pt2pt->comms);
    pt2pt->stale = ferry_comm_new(pt2pt, 0);
    return pt2pt->stale != NULL && ferry_aliases_init(pt2pt);
}

ferry_comm_t *ferry_comm_new(ferry_pt2pt_t *pt2pt, uint32_t context)
{
    ferry_comm_t *comm = calloc(1, sizeof(*comm));
    if (comm != NULL) {
        comm->pt2pt = pt2pt;
        comm->context = context;
        ferry_posted_init(&comm->posted);
        ferry_unexpected_init(&comm->unexpected);
        ucs_list_add_tail(&pt2pt->comms, &comm->in_comms);
    }
    return comm;
}

static ferry_comm_t *find_or_create(ferry_pt2pt_t *pt2pt, uint32_t id)
{
    if (!make_room(pt2pt, id)) {
        return NULL;
    }
    if (pt2pt->comms_by_id[id] == NULL) {
        pt2pt->comms_by_id[id] = ferry_comm_new(pt2pt, id);
    }
    return pt2pt->comms_by_id[id];
}

static bool is_for(const ferry_comm_t *comm, const ferry_proc_t *sender, uint32_t context,
                   int source)
{
    return source < comm->size && ferry_comm_context_for(comm, source) == context &&
           ferry_same_name(ferry_comm_name_of_rank(comm, source), sender->peer.name);
}

ferry_comm_t *ferry_comm_resolve(ferry_proc_t *sender, ferry_envelope_t envelope)
{
    if (envelope.context & FERRY_CONTEXT_ALIAS) {
        return ferry_alias_resolve(sender, envelope.context);
    }
    ferry_comm_t *comm =
        ferry_require_memory(find_or_create(sender->pt2pt, envelope.context & FERRY_MAX_CONTEXT_ID),
                             "a message on a new communicator");
    if (comm->host == NULL) {
        return comm;
    }
    if (!is_for(comm, sender, envelope.context, envelope.source)) {
        return sender->pt2pt->stale;
    }
    comm->procs[envelope.source] = sender;
    return comm;
}

/* Ranks of other jobs stay at generation 0. */
static uint8_t *generation_in_job(const ferry_comm_t *comm, int rank)
{
    ferry_name_t name = ferry_comm_name_of_rank(comm, rank);
    return name.job == comm->pt2pt->worker->name.job
               ? &comm->pt2pt->generations[comm->context][name.rank]
               : NULL;
}

static void start_generation(ferry_comm_t *comm)
{
    for (int rank = 0; comm->pt2pt->generations[comm->context] != NULL && rank < comm->size;
         rank++) {
        const uint8_t *generation = generation_in_job(comm, rank);
        comm->generations[rank] = generation == NULL ? 0 : *generation;
    }
    ferry_message_t *message;
    ferry_message_t *next;
    ucs_list_for_each_safe (message, next, &comm->unexpected.order, entry.order) {
        if (!is_for(comm, message->match.proc, message->match.context,
                    message->entry.envelope.source)) {
            ferry_unreceived_add(comm, message);
        }
    }
}

void ferry_comm_end_generation(const ferry_comm_t *comm)
{
    if (is_extended(comm)) {
        return;
    }
    uint8_t **generations = &comm->pt2pt->generations[comm->context];
    if (*generations == NULL) {
        *generations =
            ferry_require_memory(calloc(comm->pt2pt->worker->job_size, 1), "a communicator");
    }
    for (int rank = 0; rank < comm->size; rank++) {
        uint8_t *generation = generation_in_job(comm, rank);
        if (generation != NULL) {
            *generation = (*generation + 1) % FERRY_GENERATIONS;
        }
    }
}

ferry_comm_t *ferry_comm_attach(ferry_pt2pt_t *pt2pt, void *host, ferry_comm_id_t id, int rank,
                                int size)
{
    ferry_comm_t *comm =
        id.is_extended ? ferry_aliases_attach(pt2pt, id) : find_or_create(pt2pt, id.context);
    if (comm == NULL) {
        return NULL;
    }
    comm->procs = calloc(size, sizeof(*comm->procs) + sizeof(*comm->generations));
    if (comm->procs == NULL) {
        return NULL;
    }
    comm->generations = (uint8_t *)(comm->procs + size);
    comm->host = host;
    comm->rank = rank;
    comm->size = size;
    if (!id.is_extended) {
        start_generation(comm);
    }
    return comm;
}

ferry_proc_t *ferry_comm_add_proc(ferry_comm_t *comm, int rank)
{
    ferry_peer_t *peer = ferry_peer_get(comm->pt2pt->worker, ferry_comm_name_of_rank(comm, rank));
    peer->is_needed = true;
    comm->procs[rank] = ferry_proc_of(peer);
    if (is_extended(comm)) {
        ferry_alias_announce(comm, peer);
    }
    return comm->procs[rank];
}

void ferry_comm_free(ferry_comm_t *comm)
{
    ferry_unreceived_collect(comm);
    ucs_list_del(&comm->in_comms);
    ferry_posted_cleanup(&comm->posted);
    ferry_unexpected_cleanup(&comm->unexpected);
    free(comm->procs);
    free(comm);
}

void ferry_comm_destroy(ferry_comm_t *comm)
{
    comm->pt2pt->missed_probe_comm = NULL;
    if (is_extended(comm)) {
        ferry_aliases_retire(comm);
    } else {
        comm->pt2pt->comms_by_id[comm->context] = NULL;
        ferry_comm_free(comm);
    }
}

void ferry_comms_cleanup(ferry_pt2pt_t *pt2pt)
{
    ferry_comm_t *comm;
    ferry_comm_t *next;
    ucs_list_for_each_safe (comm, next, &pt2pt->comms, in_comms) {
        ferry_comm_free(comm);
    }
    ferry_aliases_cleanup(pt2pt);
    for (size_t id = 0; id < pt2pt->id_count; id++) {
        free(pt2pt->generations[id]);
    }
    free(pt2pt->generations);
    free(pt2pt->comms_by_id);
}
