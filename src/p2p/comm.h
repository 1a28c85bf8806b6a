/* A communicator's queues. They come into being with the communicator or with the first message
 * for it, whichever is earlier. */
#ifndef FERRY_P2P_COMM_H
#define FERRY_P2P_COMM_H

#include "host/request.h"
#include "match/posted.h"
#include "match/unexpected.h"
#include "p2p/p2p.h"

typedef struct ferry_comm {
    uint32_t context;
    int32_t rank;
    ferry_partner_t **partners; /* by rank; each NULL until used */
    ferry_host_comm_t *host;    /* NULL before the communicator exists, and late in Finalize */
    int32_t size;
    ferry_posted_queue_t posted;
    ferry_unexpected_queue_t unexpected;
} ferry_comm_t;

typedef struct ferry_comm_table {
    ferry_comm_t **by_context;
    size_t size;
} ferry_comm_table_t;

extern ferry_comm_table_t ferry_comms;

/* NULL when out of memory. `size` is that of the remote group. */
ferry_comm_t *ferry_comm_attach(ferry_host_comm_t *host, uint32_t context, int rank, int size);
/* For a communicator that no request uses any more. */
void ferry_comm_destroy(ferry_comm_t *comm);
void ferry_comms_cleanup(void);
ferry_comm_t *ferry_comm_expect(uint32_t context);
ferry_partner_t *ferry_comm_meet(ferry_comm_t *comm, int rank);

static inline ferry_comm_t *ferry_comm_find(uint32_t context)
{
    return FERRY_LIKELY(context < ferry_comms.size) ? ferry_comms.by_context[context] : NULL;
}

static inline ferry_comm_t *ferry_comm_of_message(uint32_t context)
{
    ferry_comm_t *comm = ferry_comm_find(context);
    return FERRY_LIKELY(comm != NULL) ? comm : ferry_comm_expect(context);
}

static inline ferry_partner_t *ferry_comm_partner(ferry_comm_t *comm, int rank)
{
    ferry_partner_t *partner = comm->partners[rank];
    return FERRY_LIKELY(partner != NULL) ? partner : ferry_comm_meet(comm, rank);
}

#endif
