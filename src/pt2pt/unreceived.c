#include "pt2pt/unreceived.h"

#include "pt2pt/message.h"

static void add_group(ferry_unreceived_t *total, const ferry_unreceived_group_t *added)
{
    for (size_t i = 0; i < FERRY_UNRECEIVED_GROUPS; i++) {
        ferry_unreceived_group_t *group = &total->groups[i];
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

void ferry_unreceived_merge(ferry_unreceived_t *total, const ferry_unreceived_t *part)
{
    total->count += part->count;
    for (size_t i = 0; i < FERRY_UNRECEIVED_GROUPS && part->groups[i].count > 0; i++) {
        add_group(total, &part->groups[i]);
    }
}

static void count_and_discard(ferry_message_t *message)
{
    ferry_pt2pt_t *pt2pt = message->match.proc->pt2pt;
    pt2pt->unreceived.count++;
    add_group(&pt2pt->unreceived,
              &(ferry_unreceived_group_t){message->match.proc->peer.name, pt2pt->worker->name,
                                          message->entry.envelope.tag, 1});
    ferry_message_discard(message);
}

void ferry_unreceived_add(ferry_comm_t *comm, ferry_message_t *message)
{
    ferry_message_unqueue(comm, message);
    if (message->match.send_id != 0) {
        ucs_list_add_tail(&comm->pt2pt->abandoned, &message->entry.order);
    } else {
        count_and_discard(message);
    }
}

void ferry_unreceived_collect(ferry_comm_t *comm)
{
    ferry_message_t *message;
    ferry_message_t *next;
    ucs_list_for_each_safe (message, next, &comm->unexpected.order, entry.order) {
        ferry_unreceived_add(comm, message);
    }
}

ferry_unreceived_t ferry_unreceived_collect_all(ferry_pt2pt_t *pt2pt)
{
    ferry_comm_t *comm;
    ucs_list_for_each (comm, &pt2pt->comms, in_comms) {
        ferry_unreceived_collect(comm);
    }
    ferry_message_t *message;
    ferry_message_t *next;
    ucs_list_for_each_safe (message, next, &pt2pt->abandoned, entry.order) {
        count_and_discard(message);
    }
    ucs_list_head_init(&pt2pt->abandoned);
    ferry_unreceived_t unreceived = pt2pt->unreceived;
    pt2pt->unreceived = (ferry_unreceived_t){0};
    return unreceived;
}
