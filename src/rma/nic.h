/* NIC mode: puts, gets, accumulates and locks by RDMA, so that the target need not call MPI.
 *
 * Beside its memory, each rank registers a board with two locks. One is for epochs. The other
 * guards an accumulate, which reads the elements, reduces them here and writes them back. Everyone
 * takes both through UCP, the owner included, because a NIC's atomics need not agree with a CPU's.
 */
#ifndef FERRY_RMA_NIC_H
#define FERRY_RMA_NIC_H

#include "rma/operation.h"
#include "rma/roster.h"
#include "transport/ucp/ucp.h"

enum {
    FERRY_NIC_RDMA = 1 << 0,   /* UCX has a transport that reads and writes remote memory */
    FERRY_NIC_ATOMICS = 1 << 1 /* and UCP uses its atomics, rather than emulating them */
};

typedef enum ferry_nic_lock {
    FERRY_NIC_EPOCH_LOCK,
    FERRY_NIC_ACCUMULATE_LOCK,
    FERRY_NIC_LOCKS
} ferry_nic_lock_t;

unsigned ferry_nic_abilities(void);
/* Collective, outside the link's lock. Sets window->nic if all ranks choose this mode. */
int ferry_nic_set_up(ferry_window_t *window, const ferry_member_t *members);
void ferry_nic_release(ferry_window_t *window);

int ferry_nic_access(ferry_target_t *target, ferry_operation_t *operation);
/* Whether all of the operation's memory is attached to another rank's dynamic window. */
int ferry_nic_probe(ferry_target_t *target, const ferry_operation_t *operation);
/* The target counts as having answered once the puts so far have reached its memory. */
void ferry_nic_ask(ferry_target_t *target);

int ferry_nic_lock(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive, const char *call);
int ferry_nic_unlock(ferry_target_t *target, ferry_nic_lock_t lock, bool exclusive,
                     const char *call);

/* Both use region->note. */
int ferry_nic_attach(ferry_window_t *window, ferry_region_t *region);
int ferry_nic_detach(ferry_window_t *window, const ferry_region_t *region);

#endif
