#include "diag/wait.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/helper.h"
#include "diag/diag.h"

typedef struct ferry_wait_origin {
    ferry_call_stack_t stack;
    bool has_site;
    ferry_call_site_t site;
} origin_t;

static pid_t own_thread(const ferry_diag_t *diag)
{
    return diag->worker->threaded ? ferry_thread_id() : 0;
}

void ferry_wait_begin(ferry_diag_t *diag, ferry_wait_t *wait)
{
    wait->listed_at = ferry_cycles();
    wait->id = 0;
    wait->origin = NULL;
    wait->thread = own_thread(diag);
    ucs_list_add_tail(&diag->waits, &wait->in_waits);
    wait->worker = diag->worker;
    ferry_helper_begin_wait(wait->worker);
}

void ferry_wait_end(ferry_wait_t *wait)
{
    ferry_helper_end_wait(wait->worker);
    ucs_list_del(&wait->in_waits);
    free(wait->origin);
}

void ferry_waits_cleanup(ferry_diag_t *diag)
{
    ferry_wait_t *wait;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        free(wait->origin);
        wait->origin = NULL;
    }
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

void ferry_wait_capture_stack(ferry_diag_t *diag, uint64_t least_ms)
{
    if (ferry_wait_oldest(diag) == NULL) {
        return;
    }
    pid_t thread = own_thread(diag);
    ferry_wait_t *wait;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        if (wait->thread == thread && wait->origin == NULL &&
            ferry_coarse_ms() - wait->since_ms >= least_ms &&
            (wait->origin = calloc(1, sizeof(origin_t))) != NULL) {
            ferry_call_stack_capture(&wait->origin->stack);
        }
    }
}

/* NULL if no stack has been captured. */
static const ferry_call_site_t *resolved_site(const ferry_wait_t *wait)
{
    origin_t *origin = wait->origin;
    if (origin != NULL && !origin->has_site) {
        origin->has_site = true;
        ferry_call_site_of(&origin->stack, &origin->site);
    }
    return origin != NULL ? &origin->site : NULL;
}

ferry_call_site_t ferry_wait_site(const ferry_wait_t *wait)
{
    const ferry_call_site_t *resolved = resolved_site(wait);
    ferry_call_site_t site = resolved != NULL ? *resolved : (ferry_call_site_t){0};
    if (site.call[0] == '\0') {
        strncpy(site.call, wait->call, sizeof(site.call) - 1);
    }
    return site;
}

unsigned ferry_wait_describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc)
{
    const ferry_call_site_t *site = resolved_site(wait);
    uint32_t before = desc->state->dep_count;
    desc->user_call = site != NULL && site->call[0] != '\0' ? site->call : NULL;
    wait->describe(wait, desc);
    desc->wait_index++;
    return desc->state->dep_count - before;
}

/* Leaving out a dependency can hide a deadlock, but never invent one. */
void ferry_wait_add_dep(ferry_wait_desc_t *desc, bool certain, const char *label_format, ...)
{
    ferry_wait_state_t *state = desc->state;
    desc->dep = NULL;
    if (state->dep_count == FERRY_MAX_DEPS) {
        desc->has_left_out = true;
        return;
    }
    desc->dep = &state->deps[state->dep_count++];
    desc->dep->certain = certain;
    desc->dep->wait_index = desc->wait_index;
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

/* A line that does not fit is left out. */
static void append_line(char *text, size_t size, const char *format, va_list arguments)
{
    char line[400];
    vsnprintf(line, sizeof(line), format, arguments);
    size_t used = strlen(text);
    if ((size_t)snprintf(text + used, size - used, "\n%s", line) >= size - used) {
        text[used] = '\0';
    }
}

void ferry_wait_add_line(ferry_wait_desc_t *desc, const char *format, ...)
{
    if (desc->call != NULL) {
        va_list arguments;
        va_start(arguments, format);
        append_line(desc->call->text, sizeof(desc->call->text), format, arguments);
        va_end(arguments);
    }
}

void ferry_wait_add_hint(ferry_wait_desc_t *desc, const char *format, ...)
{
    if (desc->call != NULL) {
        va_list arguments;
        va_start(arguments, format);
        append_line(desc->call->hint, sizeof(desc->call->hint), format, arguments);
        va_end(arguments);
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
