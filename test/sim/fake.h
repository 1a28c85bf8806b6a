/* A base transport that does what UCP may: it delays and reorders, runs out of room, reads a
 * payload as late as it can, and fails. Its endpoints have the flags and limits of a socket, of
 * RDMA or of UCX's shared memory, by the rules of transport/ucp. */
#ifndef FERRY_TEST_SIM_FAKE_H
#define FERRY_TEST_SIM_FAKE_H

#include "sim.h"
#include "transport/transport.h"

extern const ferry_transport_ops_t sim_fake_transport;

/* Before and after a schedule. */
void sim_fake_reset(void);
void sim_fake_check(void);
/* Some of what is on its way is lost, and a connected end notices after a while. */
void sim_fake_cut(int a, int b);
void sim_fake_kill(const sim_rank_t *rank);
/* Whether its wake-up descriptor would be readable. */
bool sim_fake_has_work(const sim_rank_t *rank);

/* memory.c */

/* What the rank's address holds in place of its process id. It is no id that the kernel gives. */
int sim_fake_pid(const sim_rank_t *rank);
bool sim_fake_mem_alloc(ferry_ep_t *ep, size_t size, ferry_shared_memory_t *memory);
void sim_fake_mem_free(ferry_ep_t *ep, void *handle);
void *sim_fake_mem_attach(ferry_ep_t *ep, uint64_t address, const void *key, void **handle);
void sim_fake_mem_detach(ferry_ep_t *ep, void *handle);
void sim_fake_check_memory(void);

/* Ask only if there is something to do. */
static inline bool sim_fake_refuses(void)
{
    bool refuses = sim_chance(sim.settings.refusals);
    if (refuses) {
        sim_note_event();
    }
    return refuses;
}

#endif
