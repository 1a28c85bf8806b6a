#include "diag/wait.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/helper.h"
#include "diag/diag.h"

void ferry_wait_begin(ferry_diag_t *diag, ferry_wait_t *wait)
{
    wait->listed_at = ferry_cycles();
    wait->id = 0;
    ucs_list_add_tail(&diag->waits, &wait->in_waits);
    wait->worker = diag->worker;
    ferry_helper_begin_wait(wait->worker);
}

void ferry_wait_end(ferry_wait_t *wait)
{
    ferry_helper_end_wait(wait->worker);
    ucs_list_del(&wait->in_waits);
}

/* Most waits end before this sees them, and so never read the clock. */
const ferry_wait_t *ferry_wait_oldest(ferry_diag_t *diag)
{
    ferry_wait_t *wait;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        if (wait->id == 0) {
            wait->id = ++diag->last_wait_id;
            wait->since_ms = ferry_coarse_ms();
        }
    }
    return ucs_list_is_empty(&diag->waits) ? NULL
                                           : ucs_list_head(&diag->waits, ferry_wait_t, in_waits);
}

/* Leaving out a dependency can hide a deadlock, but never invent one. */
void ferry_wait_add_dep(ferry_wait_desc_t *desc, bool certain, const char *label_format, ...)
{
    ferry_wait_state_t *state = desc->state;
    desc->dep = NULL;
    if (state->dep_count == FERRY_MAX_DEPS) {
        return;
    }
    desc->dep = &state->deps[state->dep_count++];
    desc->dep->certain = certain;
    va_list arguments;
    va_start(arguments, label_format);
    vsnprintf(desc->dep->label, sizeof(desc->dep->label), label_format, arguments);
    va_end(arguments);
}

/* Leaving out a rank could invent one, so such a dependency is no longer certain. */
bool ferry_wait_add_rank(ferry_wait_desc_t *desc, ferry_name_t name)
{
    ferry_wait_state_t *state = desc->state;
    if (desc->dep == NULL) {
        return false;
    }
    if (name.job != desc->diag->worker->name.job) {
        desc->dep->certain = false;
        return true;
    }
    uint32_t dep = state->dep_count - 1;
    for (uint32_t i = state->edge_count; i > 0 && state->edges[i - 1].dep == dep; i--) {
        if (state->edges[i - 1].rank == name.rank) {
            return true;
        }
    }
    if (state->edge_count == FERRY_MAX_EDGES) {
        desc->dep->certain = false;
        return false;
    }
    state->edges[state->edge_count++] = (ferry_edge_t){.rank = name.rank, .dep = dep};
    return true;
}

void ferry_wait_add_line(ferry_wait_desc_t *desc, const char *format, ...)
{
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    char *text = desc->state->text;
    size_t used = strlen(text);
    size_t room = sizeof(desc->state->text) - used;
    if ((size_t)snprintf(text + used, room, "\n    %s", line) >= room) {
        text[used] = '\0';
    }
}

ferry_label_t ferry_diag_peer_label(const ferry_diag_t *diag, ferry_name_t name)
{
    ferry_label_t label = ferry_worker_label(diag->worker, name);
    const ferry_peer_t *peer = ferry_peer_find(diag->worker, name);
    if (peer != NULL && peer->status == UCS_OK) {
        size_t used = strlen(label.text);
        snprintf(label.text + used, sizeof(label.text) - used, " (by %.80s)",
                 peer->ep->kind == FERRY_EP_RING ? "ring" : ferry_peer_transports(peer).text);
    }
    return label;
}
