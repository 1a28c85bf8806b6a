/* Messages that were sent and never received. */
#ifndef FERRY_PT2PT_UNRECEIVED_H
#define FERRY_PT2PT_UNRECEIVED_H

#include "core/host.h"
#include "export.h"

#define FERRY_UNRECEIVED_GROUPS 4

struct ferry_comm;
struct ferry_message;
struct ferry_pt2pt;

typedef struct ferry_unreceived_group {
    ferry_name_t from;
    ferry_name_t to;
    int32_t tag;
    uint64_t count;
} ferry_unreceived_group_t;

typedef struct ferry_unreceived {
    uint64_t count;
    ferry_unreceived_group_t
        groups[FERRY_UNRECEIVED_GROUPS]; /* the first few; unused ones count 0 */
} ferry_unreceived_t;

/* Takes a message that no receive can match out of its queue. */
void ferry_unreceived_add(struct ferry_comm *comm, struct ferry_message *message);
/* Empties the queue of a communicator that is going away. */
void ferry_unreceived_collect(struct ferry_comm *comm);
/* Discards every message that still waits, and returns the count since the last such call. */
FERRY_INTERNAL ferry_unreceived_t ferry_unreceived_collect_all(struct ferry_pt2pt *pt2pt);
FERRY_INTERNAL void ferry_unreceived_merge(ferry_unreceived_t *total,
                                           const ferry_unreceived_t *part);

#endif
