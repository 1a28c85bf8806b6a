#include "p2p/leftovers.h"

ferry_leftovers_t ferry_leftovers;
ucs_list_link_t ferry_abandoned_messages;

void ferry_leftovers_init(void)
{
    ferry_leftovers = (ferry_leftovers_t){0};
    ucs_list_head_init(&ferry_abandoned_messages);
}

static void add_group(ferry_leftovers_t *total, const ferry_leftover_group_t *added)
{
    for (size_t i = 0; i < FERRY_LEFTOVER_GROUPS; i++) {
        ferry_leftover_group_t *group = &total->groups[i];
        if (group->count == 0) {
            *group = *added;
            return;
        }
        if (group->tag == added->tag && ferry_same_name(group->from, added->from) &&
            ferry_same_name(group->to, added->to)) {
            group->count += added->count;
            return;
        }
    }
}

void ferry_leftovers_merge(ferry_leftovers_t *total, const ferry_leftovers_t *part)
{
    total->count += part->count;
    for (size_t i = 0; i < FERRY_LEFTOVER_GROUPS && part->groups[i].count > 0; i++) {
        add_group(total, &part->groups[i]);
    }
}

static void count_and_discard(ferry_message_t *message)
{
    ferry_leftovers.count++;
    add_group(&ferry_leftovers,
              &(ferry_leftover_group_t){message->arrival.partner->peer.name, ferry_link.name,
                                        message->entry.envelope.tag, 1});
    ferry_message_discard(message);
}

void ferry_leftovers_add(ferry_comm_t *comm, ferry_message_t *message)
{
    ferry_message_unqueue(comm, message);
    if (message->arrival.send_id != 0) {
        ucs_list_add_tail(&ferry_abandoned_messages, &message->entry.order);
    } else {
        count_and_discard(message);
    }
}

void ferry_leftovers_collect(ferry_comm_t *comm)
{
    ferry_message_t *message;
    ferry_message_t *next;
    ucs_list_for_each_safe (message, next, &comm->unexpected.order, entry.order) {
        ferry_leftovers_add(comm, message);
    }
}

void ferry_leftovers_collect_all(void)
{
    ferry_comm_t *comm;
    ucs_list_for_each (comm, &ferry_comms.all, in_all) {
        ferry_leftovers_collect(comm);
    }
    ferry_message_t *message;
    ferry_message_t *next;
    ucs_list_for_each_safe (message, next, &ferry_abandoned_messages, entry.order) {
        count_and_discard(message);
    }
    ucs_list_head_init(&ferry_abandoned_messages);
}
