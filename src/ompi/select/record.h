/* The modex entry in which every rank publishes its verdict, also when it does not use ferry:
 *
 *   0            8             12             16              20           21       22
 *   | transports | job_notices | node_notices | network_stack | uses_ferry | aborts | reason\0
 *                                                                                     addresses\0
 */
#ifndef FERRY_OMPI_SELECT_RECORD_H
#define FERRY_OMPI_SELECT_RECORD_H

#include "ompi/compat/compat.h"

#include "ompi/common/process.h"
#include "select/inventory.h"

typedef struct ferry_record {
    ferry_transport_set_t transports; /* that UCX opened for traffic */
    uint32_t job_notices; /* digests, so that like ranks do not all print the same; 0 for none */
    uint32_t node_notices;
    uint32_t network_stack; /* the same for processes in one network namespace of one host */
    uint8_t uses_ferry;
    uint8_t aborts;        /* pml=ferry cannot be met, so this rank never leaves MPI_Init */
    const char *reason;    /* why it does not use ferry */
    const char *addresses; /* "eth0=10.0.0.1,..." if TCP is the only way to it; otherwise "" */
    bool exists;           /* false, with all else empty, if the process never tried ferry */
} ferry_record_t;

/* A later call replaces the record. `reason` is NULL if this rank uses ferry. */
void ferry_record_publish(const ferry_inventory_t *inventory, const ferry_verdict_t *verdict,
                          const char *reason, bool aborts);
/* Another process's only after the modex. This rank's own is the one for other nodes, and lasts
 * until ferry_record_cleanup. The strings are copied to the arena; without one they are empty. */
ferry_record_t ferry_record_get(ferry_name_t name, ferry_arena_t *arena);
void ferry_record_cleanup(void);

/* This job's ranks on this node, this one included, in no order. */
uint32_t *ferry_local_ranks(ferry_arena_t *arena, size_t *count);

static inline ferry_name_t ferry_name_of_rank(uint32_t rank)
{
    return (ferry_name_t){OPAL_PROC_MY_NAME.jobid, rank};
}

static inline ferry_name_t ferry_own_name(void)
{
    return ferry_host_name(OPAL_PROC_MY_NAME);
}

#endif
