/* A communicator's queues. They come into being with the communicator or with the first message
 * for it, whichever is earlier. */
#ifndef FERRY_P2P_COMM_H
#define FERRY_P2P_COMM_H

#include "match/posted.h"
#include "match/unexpected.h"
#include "ompi/pml/request.h"
#include "p2p/p2p.h"
#include "p2p/wire.h"

/* context: | alias 1 | generation 7 | the host's id 24 |
 *
 * An alias is a context that only its sender knows (p2p/aliases.h). The host uses an id again once
 * its communicator is freed, when a message that nobody received may still be on its way. The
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

typedef struct ferry_comm {
    uint32_t context;    /* but for the generation */
    uint32_t context_in; /* the same; if extended, a value that no message has */
    int32_t rank;
    ferry_partner_t **partners; /* by rank; each NULL until used */
    uint8_t *generations;       /* by rank */
    ferry_host_comm_t *host;    /* NULL before the communicator exists, and late in Finalize */
    int32_t size;
    ferry_posted_queue_t posted;
    ferry_unexpected_queue_t unexpected;
    ucs_list_link_t in_all;
    ferry_comm_name_t name;
    uint32_t alias_count;
    bool is_retired; /* the host has freed it, and it lasts only for its aliases */
} ferry_comm_t;

typedef struct ferry_comm_table {
    ferry_comm_t **by_context;
    uint8_t **generations; /* by id and rank in the job; NULL until that id has been freed */
    size_t size;
    ucs_list_link_t all; /* extended ones too */
    ferry_comm_t *stale; /* stands in for all that have been freed */
} ferry_comm_table_t;

extern ferry_comm_table_t ferry_comms;

void ferry_comms_init(void);
/* NULL when out of memory. `size` is that of the remote group. */
ferry_comm_t *ferry_comm_attach(ferry_host_comm_t *host, ferry_comm_id_t id, int rank, int size);
/* When the host lets go of it, on every rank alike. */
void ferry_comm_end_generation(const ferry_comm_t *comm);
/* For a communicator that no request uses any more. */
void ferry_comm_destroy(ferry_comm_t *comm);
void ferry_comms_cleanup(void);
ferry_comm_t *ferry_comm_resolve(ferry_peer_t *sender, ferry_envelope_t envelope);
ferry_partner_t *ferry_comm_meet(ferry_comm_t *comm, int rank);
/* For p2p/aliases.h. A new one is in no table, and NULL when out of memory. */
ferry_comm_t *ferry_comm_new(uint32_t context_in);
void ferry_comm_free(ferry_comm_t *comm);

static inline bool ferry_comm_is_extended(const ferry_comm_t *comm)
{
    return comm->context_in & FERRY_CONTEXT_ALIAS;
}

/* As the host counts in this process. */
static inline uint32_t ferry_comm_number(const ferry_comm_t *comm)
{
    return comm->context & ~FERRY_CONTEXT_ALIAS;
}

static inline ferry_comm_t *ferry_comm_find(uint32_t context)
{
    uint32_t id = context & (FERRY_CONTEXT_ALIAS | FERRY_MAX_CONTEXT_ID);
    return FERRY_LIKELY(id < ferry_comms.size) ? ferry_comms.by_context[id] : NULL;
}

static inline uint32_t ferry_comm_context_for(const ferry_comm_t *comm, int rank)
{
    return comm->context | (uint32_t)comm->generations[rank] << FERRY_GENERATION_SHIFT;
}

/* NULL unless the message is plainly for a communicator that exists. */
static inline ferry_comm_t *ferry_comm_of_known_sender(ferry_peer_t *sender,
                                                       ferry_envelope_t envelope)
{
    ferry_comm_t *comm = ferry_comm_find(envelope.context);
    return FERRY_LIKELY(comm != NULL && envelope.source < comm->size &&
                        comm->partners[envelope.source] == ferry_partner_of(sender) &&
                        ferry_comm_context_for(comm, envelope.source) == envelope.context)
               ? comm
               : NULL;
}

static inline ferry_comm_t *ferry_comm_of_message(ferry_peer_t *sender, ferry_envelope_t envelope)
{
    ferry_comm_t *comm = ferry_comm_of_known_sender(sender, envelope);
    return FERRY_LIKELY(comm != NULL) ? comm : ferry_comm_resolve(sender, envelope);
}

static inline ferry_partner_t *ferry_comm_partner(ferry_comm_t *comm, int rank)
{
    ferry_partner_t *partner = comm->partners[rank];
    return FERRY_LIKELY(partner != NULL) ? partner : ferry_comm_meet(comm, rank);
}

#endif
