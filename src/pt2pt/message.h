/* An unexpected message. Eager data is copied here; otherwise this is only the envelope. */
#ifndef FERRY_PT2PT_MESSAGE_H
#define FERRY_PT2PT_MESSAGE_H

#include "pt2pt/request.h"

typedef enum ferry_message_type {
    FERRY_MESSAGE_EAGER,
    FERRY_MESSAGE_RTS,
    FERRY_MESSAGE_RGET,
    FERRY_MESSAGE_FETCHING /* an eager RTS that becomes an eager message when its data comes */
} ferry_message_type_t;

/* What a receive needs to know of the message that it matched. */
typedef struct ferry_match {
    ferry_proc_t *proc;
    size_t size;
    uint64_t send_id; /* 0 if the sender wants no answer */
    ferry_message_type_t type;
    uint32_t context;
    bool is_eager_rts;
    bool came_apart; /* pt2pt/rget.h */
    union {
        uint64_t address;        /* of an RTS */
        const void *descriptor;  /* of an RGET */
        struct ferry_rget *rget; /* of one that came apart */
    };
} ferry_match_t;

typedef struct ferry_message {
    ferry_unexpected_t entry;
    ferry_match_t match;
    ferry_sink_t sink;
    size_t arrived; /* of eager data */
    size_t cost;    /* to the budget */
    ucs_list_link_t in_unfetched;
    /* While it is fetching */
    ferry_request_t *receive; /* that has matched it meanwhile */
    bool is_discarded;
    char *data;
    char inline_data[48];
} ferry_message_t;

void ferry_messages_init(ferry_pt2pt_t *pt2pt);
void ferry_messages_cleanup(ferry_pt2pt_t *pt2pt);
/* Queues it, with the first `length` bytes of its eager data. */
void ferry_message_keep(ferry_comm_t *comm, ferry_pattern_t envelope, const ferry_match_t *match,
                        const void *data, size_t length);
/* Gets the data of an eager RTS without a receive, which completes its send. */
void ferry_message_fetch(ferry_message_t *message);
/* The first fragment of that data. */
void ferry_message_on_data(ferry_message_t *message, const void *data, size_t length);
void ferry_message_free(ferry_message_t *message);
/* Frees one that no receive will take. */
void ferry_message_discard(ferry_message_t *message);

static inline ferry_message_t *ferry_message_find(ferry_comm_t *comm, ferry_pattern_t pattern)
{
    return (ferry_message_t *)ferry_unexpected_find(&comm->unexpected, pattern);
}

static inline void ferry_message_unqueue(ferry_comm_t *comm, ferry_message_t *message)
{
    ferry_unexpected_remove(&comm->unexpected, &message->entry);
    comm->pt2pt->counters.unexpected.depth--;
}

#endif
