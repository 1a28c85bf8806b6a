/* Messages that were sent and never received. */
#ifndef FERRY_P2P_LEFTOVERS_H
#define FERRY_P2P_LEFTOVERS_H

#include "p2p/message.h"

#define FERRY_LEFTOVER_GROUPS 4

typedef struct ferry_leftover_group {
    ferry_name_t from;
    ferry_name_t to;
    int32_t tag;
    uint64_t count;
} ferry_leftover_group_t;

typedef struct ferry_leftovers {
    uint64_t count;
    ferry_leftover_group_t groups[FERRY_LEFTOVER_GROUPS]; /* the first few; unused ones count 0 */
} ferry_leftovers_t;

extern ferry_leftovers_t ferry_leftovers;
/* Messages on freed communicators whose senders still wait, and may yet cancel them. */
extern ucs_list_link_t ferry_abandoned_messages;

void ferry_leftovers_init(void);
/* Takes a message that no receive can match out of its queue. */
void ferry_leftovers_add(ferry_comm_t *comm, ferry_message_t *message);
/* Empties the queue of a communicator that is going away. */
void ferry_leftovers_collect(ferry_comm_t *comm);
/* Counts and discards every message that still waits. */
void ferry_leftovers_collect_all(void);
void ferry_leftovers_merge(ferry_leftovers_t *total, const ferry_leftovers_t *part);

#endif
