#include "diag/wait.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "diag/waits.h"

UCS_LIST_HEAD(ferry_waits);

void ferry_wait_begin(ferry_wait_t *wait)
{
    wait->listed_at = ferry_cycles();
    wait->serial = 0;
    ucs_list_add_tail(&ferry_waits, &wait->in_waits);
}

void ferry_wait_end(ferry_wait_t *wait)
{
    ucs_list_del(&wait->in_waits);
}

/* Leaving out a need can hide a deadlock, but never invent one. */
void ferry_needs_open(ferry_needs_t *needs, bool certain, const char *label_format, ...)
{
    ferry_standing_t *standing = needs->standing;
    needs->open = NULL;
    if (standing->need_count == FERRY_MAX_NEEDS) {
        return;
    }
    needs->open = &standing->needs[standing->need_count++];
    needs->open->certain = certain;
    va_list arguments;
    va_start(arguments, label_format);
    vsnprintf(needs->open->label, sizeof(needs->open->label), label_format, arguments);
    va_end(arguments);
}

/* Leaving out a rank could invent one, so such a need is no longer certain. */
bool ferry_needs_add_rank(ferry_needs_t *needs, ferry_name_t name)
{
    ferry_standing_t *standing = needs->standing;
    if (needs->open == NULL) {
        return false;
    }
    if (name.job != ferry_link.name.job) {
        needs->open->certain = false;
        return true;
    }
    uint32_t need = standing->need_count - 1;
    for (uint32_t i = standing->edge_count; i > 0 && standing->edges[i - 1].need == need; i--) {
        if (standing->edges[i - 1].rank == name.rank) {
            return true;
        }
    }
    if (standing->edge_count == FERRY_MAX_EDGES) {
        needs->open->certain = false;
        return false;
    }
    standing->edges[standing->edge_count++] = (ferry_edge_t){.rank = name.rank, .need = need};
    return true;
}

void ferry_needs_say(ferry_needs_t *needs, const char *format, ...)
{
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    char *text = needs->standing->text;
    size_t used = strlen(text);
    size_t room = sizeof(needs->standing->text) - used;
    if ((size_t)snprintf(text + used, room, "\n    %s", line) >= room) {
        text[used] = '\0';
    }
}

ferry_label_t ferry_needs_route(ferry_name_t name)
{
    ferry_label_t label = ferry_link_label(name);
    const ferry_peer_t *peer = ferry_peer_find(name);
    if (peer != NULL && peer->status == UCS_OK) {
        size_t used = strlen(label.text);
        snprintf(label.text + used, sizeof(label.text) - used, " (by %.80s)",
                 peer->lane == FERRY_LANE_RING ? "ring" : ferry_peer_transports(peer).text);
    }
    return label;
}
