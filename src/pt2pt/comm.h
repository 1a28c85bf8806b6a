/* A communicator's queues. They come into being with the communicator or with the first message
 * for it, whichever is earlier. */
#ifndef FERRY_PT2PT_COMM_H
#define FERRY_PT2PT_COMM_H

#include "match/posted.h"
#include "match/unexpected.h"
#include "pt2pt/pt2pt.h"
#include "pt2pt/wire.h"

/* context, in bits: | alias 1 | generation 7 | the host's id 24 |
 *
 * An alias is a context that only its sender knows (pt2pt/aliases.h). The host uses an id again
 * once its communicator is freed, when a message that nobody received may still be on its way. The
 * generation counts the earlier communicators of that id that had both ranks in them. */
#define FERRY_CONTEXT_ALIAS UINT32_C(0x80000000)
#define FERRY_GENERATION_SHIFT 24
#define FERRY_GENERATIONS 128
#define FERRY_MAX_CONTEXT_ID ((UINT32_C(1) << FERRY_GENERATION_SHIFT) - 1)

typedef struct ferry_comm_name {
    uint64_t base;
    uint64_t sub;
} ferry_comm_name_t;

typedef struct ferry_comm_id {
    uint32_t context;
    bool is_extended; /* the context differs between ranks, and only the name is common */
    ferry_comm_name_t name;
} ferry_comm_id_t;

struct ferry_comm {
    uint32_t context; /* but for the generation */
    int32_t rank;
    int32_t size;
    ferry_proc_t **procs; /* by rank; each NULL until used */
    uint8_t *generations; /* by rank */
    ferry_pt2pt_t *pt2pt;
    void *host; /* NULL before the host's communicator exists, and late in MPI_Finalize */
    ferry_posted_queue_t posted;
    ferry_unexpected_queue_t unexpected;
    ucs_list_link_t in_comms;
    ferry_comm_name_t name;
    uint32_t alias_count;
    bool is_retired; /* the host has freed it, and it lasts only for its aliases */
};

/* NULL when out of memory. `size` is that of the remote group. */
FERRY_INTERNAL ferry_comm_t *ferry_comm_attach(ferry_pt2pt_t *pt2pt, void *host, ferry_comm_id_t id,
                                               int rank, int size);
/* When the host lets go of its id, on every rank alike. */
FERRY_INTERNAL void ferry_comm_end_generation(const ferry_comm_t *comm);
/* For a communicator that no request uses any more. */
FERRY_INTERNAL void ferry_comm_destroy(ferry_comm_t *comm);
FERRY_INTERNAL ferry_proc_t *ferry_comm_add_proc(ferry_comm_t *comm, int rank);

static inline ferry_proc_t *ferry_comm_proc(ferry_comm_t *comm, int rank)
{
    ferry_proc_t *proc = comm->procs[rank];
    return FERRY_LIKELY(proc != NULL) ? proc : ferry_comm_add_proc(comm, rank);
}

static inline ferry_name_t ferry_comm_name_of_rank(const ferry_comm_t *comm, int rank)
{
    return comm->pt2pt->worker->host->name_of_rank(comm->host, rank);
}

/* As the host counts in this process. */
static inline uint32_t ferry_comm_number(const ferry_comm_t *comm)
{
    return comm->context & ~FERRY_CONTEXT_ALIAS;
}

/* The rest is for src/pt2pt. */

bool ferry_comms_init(ferry_pt2pt_t *pt2pt);
void ferry_comms_cleanup(ferry_pt2pt_t *pt2pt);
/* A new one is in no table, and NULL when out of memory. */
ferry_comm_t *ferry_comm_new(ferry_pt2pt_t *pt2pt, uint32_t context);
void ferry_comm_free(ferry_comm_t *comm);
ferry_comm_t *ferry_comm_resolve(ferry_proc_t *sender, ferry_envelope_t envelope);

static inline ferry_comm_t *ferry_comm_find(const ferry_pt2pt_t *pt2pt, uint32_t context)
{
    uint32_t id = context & (FERRY_CONTEXT_ALIAS | FERRY_MAX_CONTEXT_ID);
    return FERRY_LIKELY(id < pt2pt->id_count) ? pt2pt->comms_by_id[id] : NULL;
}

static inline uint32_t ferry_comm_context_for(const ferry_comm_t *comm, int rank)
{
    return comm->context | (uint32_t)comm->generations[rank] << FERRY_GENERATION_SHIFT;
}

static inline ferry_envelope_t ferry_comm_envelope(const ferry_comm_t *comm, int rank, int tag)
{
    return (ferry_envelope_t){ferry_comm_context_for(comm, rank), comm->rank, tag};
}

/* NULL unless the message is plainly for a communicator that exists. */
static inline ferry_comm_t *ferry_comm_of_known_sender(ferry_proc_t *sender,
                                                       ferry_envelope_t envelope)
{
    ferry_comm_t *comm = ferry_comm_find(sender->pt2pt, envelope.context);
    return FERRY_LIKELY(comm != NULL && envelope.source < comm->size &&
                        comm->procs[envelope.source] == sender &&
                        ferry_comm_context_for(comm, envelope.source) == envelope.context)
               ? comm
               : NULL;
}

static inline ferry_comm_t *ferry_comm_of_message(ferry_proc_t *sender, ferry_envelope_t envelope)
{
    ferry_comm_t *comm = ferry_comm_of_known_sender(sender, envelope);
    return FERRY_LIKELY(comm != NULL) ? comm : ferry_comm_resolve(sender, envelope);
}

#endif
