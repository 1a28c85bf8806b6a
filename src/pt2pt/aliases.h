/* Communicators with extended ids, such as those of sessions. Their ranks have only a name of 128
 * bits in common, which has no room in an envelope. A sender therefore puts its own context there,
 * marked as an alias, and announces what that stands for before its first message to each peer.
 * Active messages keep their order, so nobody waits for an answer. An alias holds until its sender
 * announces it anew.
 *
 * The mark puts an alias beyond the table of ordinary communicators, which thus pay nothing. */
#ifndef FERRY_PT2PT_ALIASES_H
#define FERRY_PT2PT_ALIASES_H

#include "pt2pt/comm.h"

bool ferry_aliases_init(ferry_pt2pt_t *pt2pt);
void ferry_aliases_cleanup(ferry_pt2pt_t *pt2pt);
/* NULL when out of memory. */
ferry_comm_t *ferry_aliases_attach(ferry_pt2pt_t *pt2pt, ferry_comm_id_t id);
/* Messages that are still on their way to it will count as never received. */
void ferry_aliases_retire(ferry_comm_t *comm);
void ferry_alias_announce(const ferry_comm_t *comm, ferry_peer_t *peer);
ferry_comm_t *ferry_alias_resolve(const ferry_proc_t *sender, uint32_t alias);

#endif
