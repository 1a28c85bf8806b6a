#include "diag/requests.h"

#include <stdio.h>

#include "diag/diag.h"
#include "pt2pt/message.h"
#include "select/text.h"

#define MAX_DESCRIBED 4
#define MAX_NEAR_MATCHES 2

static bool is_collective(int tag)
{
    return tag < 0 && tag != FERRY_ANY_TAG;
}

const char *ferry_collective_name(const ferry_worker_t *worker, int tag)
{
    const ferry_host_t *host = worker->host;
    return is_collective(tag) && host->collective_of_tag != NULL ? host->collective_of_tag(tag)
                                                                 : NULL;
}

ferry_label_t ferry_tag_label(const ferry_worker_t *worker, int tag)
{
    ferry_label_t label;
    if (tag >= 0) {
        snprintf(label.text, sizeof(label.text), "tag %d", tag);
    } else if (tag == FERRY_ANY_TAG) {
        snprintf(label.text, sizeof(label.text), "any tag");
    } else {
        const char *call = ferry_collective_name(worker, tag);
        snprintf(label.text, sizeof(label.text), "in %s", call != NULL ? call : "a collective");
    }
    return label;
}

/* The host builds one collective from others, which the user has never called. */
static ferry_label_t own_tag_label(const ferry_wait_desc_t *desc, int tag)
{
    ferry_label_t label = ferry_tag_label(desc->diag->worker, tag);
    if (is_collective(tag) && desc->user_call != NULL &&
        !ferry_matches(desc->user_call, "MPI_@(Wait|Test|Request_get_status)*")) {
        snprintf(label.text, sizeof(label.text), "in %s", desc->user_call);
    }
    return label;
}

ferry_label_t ferry_comm_label(const ferry_comm_t *comm)
{
    const ferry_host_t *host = comm->pt2pt->worker->host;
    const char *name =
        comm->host != NULL && host->comm_name != NULL ? host->comm_name(comm->host) : "";
    ferry_label_t label;
    if (name[0] != '\0') {
        snprintf(label.text, sizeof(label.text), "%.64s", name);
    } else {
        snprintf(label.text, sizeof(label.text), "%u", ferry_comm_number(comm));
    }
    return label;
}

/* "tag 7, communicator MPI_COMM_WORLD" */
static ferry_label_t envelope_label(const ferry_wait_desc_t *desc, const ferry_comm_t *comm,
                                    int tag)
{
    ferry_label_t label;
    snprintf(label.text, sizeof(label.text), "%.44s, communicator %.64s",
             own_tag_label(desc, tag).text, ferry_comm_label(comm).text);
    return label;
}

/* It is from the right rank, and differs in just its tag or its communicator. Other ranks' messages
 * and those of collectives are there in any healthy program. */
static bool nearly_matches(const ferry_message_t *message, bool same_comm, ferry_pattern_t pattern,
                           const ferry_name_t *source)
{
    int tag = message->entry.envelope.tag;
    bool same_source = source == NULL || ferry_same_name(message->match.proc->peer.name, *source);
    bool same_tag = pattern.tag == tag || pattern.tag == FERRY_ANY_TAG;
    return same_source && !is_collective(tag) && same_comm != same_tag;
}

static void add_near_matches(ferry_wait_desc_t *desc, const ferry_comm_t *wanted,
                             ferry_pattern_t pattern, const ferry_name_t *source)
{
    size_t found = 0;
    ferry_comm_t *comm;
    ucs_list_for_each (comm, &wanted->pt2pt->comms, in_comms) {
        ferry_message_t *message;
        ucs_list_for_each (message, &comm->unexpected.order, entry.order) {
            if (nearly_matches(message, comm == wanted, pattern, source) &&
                ++found <= MAX_NEAR_MATCHES) {
                ferry_wait_add_hint(
                    desc, "an unexpected message nearly matches: %zu bytes from %s, %s",
                    message->match.size, ferry_peer_label(&message->match.proc->peer).text,
                    envelope_label(desc, comm, message->entry.envelope.tag).text);
            }
        }
    }
    if (found > MAX_NEAR_MATCHES) {
        ferry_wait_add_hint(desc, "and %zu more that nearly match", found - MAX_NEAR_MATCHES);
    }
}

static void add_unmatched_lines(ferry_wait_desc_t *desc, const char *what, const ferry_comm_t *comm,
                                ferry_pattern_t pattern)
{
    if (desc->call == NULL) {
        return;
    }
    bool named = pattern.source != FERRY_ANY_SOURCE && comm->host != NULL;
    ferry_name_t source = named ? ferry_comm_name_of_rank(comm, pattern.source) : (ferry_name_t){0};
    ferry_wait_add_line(desc, "%s from %s, %s: no message has matched it", what,
                        named ? ferry_diag_peer_label(desc->diag, source).text : "any source",
                        envelope_label(desc, comm, pattern.tag).text);
    desc->call->awaits_all |=
        pattern.source == FERRY_ANY_SOURCE && (uint32_t)comm->size == desc->diag->worker->job_size;
    if (!is_collective(pattern.tag)) {
        add_near_matches(desc, comm, pattern, named ? &source : NULL);
    }
}

static void add_request_lines(ferry_wait_desc_t *desc, const ferry_request_t *request)
{
    static const char *const states[] = {
        [FERRY_REQUEST_RECEIVING] = "matched, and its data is on the way",
        [FERRY_REQUEST_QUEUED] = "it waits behind earlier sends, which that rank has not read",
        [FERRY_REQUEST_UNMATCHED] = "it waits for the receive (rendezvous)",
        [FERRY_REQUEST_SENDING] = "its data is being sent"};
    if (desc->call == NULL) {
        return;
    }
    if (desc->collective == NULL && is_collective(request->posted.pattern.tag)) {
        desc->collective = request->comm;
    }
    char what[64];
    snprintf(what, sizeof(what), "%s %zu bytes",
             !request->is_send         ? "receive of up to"
             : request->is_synchronous ? "synchronous send of"
                                       : "send of",
             request->buffer.size);
    if (request->state == FERRY_REQUEST_POSTED) {
        add_unmatched_lines(desc, what, request->comm, request->posted.pattern);
        return;
    }
    const ferry_proc_t *proc = request->proc;
    bool lacks_credit =
        request->state == FERRY_REQUEST_UNMATCHED && request->is_eager_rts && proc->is_full;
    ferry_wait_add_line(desc, "%s %s %s, %s: %s", what, request->is_send ? "to" : "from",
                        ferry_diag_peer_label(desc->diag, proc->peer.name).text,
                        envelope_label(desc, request->comm, request->posted.pattern.tag).text,
                        lacks_credit ? "it waits for flow-control credit" : states[request->state]);
    if (lacks_credit) {
        ferry_wait_add_line(desc,
                            "  %s holds the credit: unexpected messages fill its "
                            "pml_ferry_credit_budget. Sends from here that queue for it: %u",
                            ferry_peer_label(&proc->peer).text, proc->eager_rts_sent);
    }
}

static void add_remainder_line(ferry_wait_desc_t *desc, size_t count)
{
    if (count > MAX_DESCRIBED) {
        ferry_wait_add_line(desc, "and %zu more requests", count - MAX_DESCRIBED);
    }
}

static void add_tag_dep(ferry_wait_desc_t *desc, bool certain, int tag)
{
    ferry_wait_add_dep(desc, certain, "%s", own_tag_label(desc, tag).text);
}

static void add_sources(ferry_wait_desc_t *desc, const ferry_comm_t *comm, int source)
{
    int first = source == FERRY_ANY_SOURCE ? 0 : source;
    int last = source == FERRY_ANY_SOURCE ? comm->size - 1 : source;
    for (int rank = first; comm->host != NULL && rank <= last; rank++) {
        if (!ferry_wait_add_rank(desc, ferry_comm_name_of_rank(comm, rank))) {
            return;
        }
    }
}

static void add_ranks(ferry_wait_desc_t *desc, const ferry_request_t *request)
{
    if (request->state == FERRY_REQUEST_POSTED) {
        add_sources(desc, request->comm, request->posted.pattern.source);
    } else {
        ferry_wait_add_rank(desc, request->proc->peer.name);
    }
}

/* An eager RTS can complete with no call by its receiver. */
static bool is_certain(const ferry_request_t *request)
{
    return request->state == FERRY_REQUEST_POSTED ||
           (request->state == FERRY_REQUEST_UNMATCHED && !request->is_eager_rts);
}

size_t ferry_describe_active(ferry_wait_desc_t *desc, bool only_collectives)
{
    ferry_pt2pt_t *pt2pt = desc->diag->worker->pt2pt;
    size_t active = 0;
    for (ferry_request_t *request = NULL; (request = ferry_request_next(pt2pt, request)) != NULL;) {
        if (ferry_request_is_active(request) &&
            (!only_collectives || is_collective(request->posted.pattern.tag)) &&
            ++active <= MAX_DESCRIBED) {
            add_tag_dep(desc, only_collectives && is_certain(request), request->posted.pattern.tag);
            add_ranks(desc, request);
            add_request_lines(desc, request);
            desc->wait_index += only_collectives;
        }
    }
    if (active > MAX_DESCRIBED) {
        desc->has_left_out = true;
        if (desc->dep != NULL) {
            desc->dep->certain = false;
        }
    }
    add_remainder_line(desc, active);
    return active;
}

size_t ferry_describe_pending(ferry_wait_desc_t *desc)
{
    const ferry_pt2pt_t *pt2pt = desc->diag->worker->pt2pt;
    if (pt2pt->missed_probe_comm != NULL) {
        add_tag_dep(desc, false, pt2pt->missed_probe.tag);
        add_sources(desc, pt2pt->missed_probe_comm, pt2pt->missed_probe.source);
    }
    return ferry_describe_active(desc, false);
}

static bool all_are_certain(const ferry_request_list_t *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const ferry_request_t *request = list->get(list->handles, i);
        if (request != NULL && !is_certain(request)) {
            return false;
        }
    }
    return !list->has_others;
}

void ferry_describe_requests(ferry_wait_desc_t *desc, const ferry_request_list_t *list)
{
    if (list->any) {
        ferry_wait_add_dep(desc, all_are_certain(list), "among others");
    }
    size_t active = 0;
    for (size_t i = 0; i < list->count; i++) {
        const ferry_request_t *request = list->get(list->handles, i);
        if (request == NULL || !ferry_request_is_active(request)) {
            continue;
        }
        if (!list->any) {
            add_tag_dep(desc, is_certain(request), request->posted.pattern.tag);
        }
        add_ranks(desc, request);
        if (++active <= MAX_DESCRIBED) {
            add_request_lines(desc, request);
        }
    }
    add_remainder_line(desc, active);
    if (list->has_others) {
        ferry_wait_add_line(desc, "a request that is not a send or receive, such as a nonblocking "
                                  "collective; pending in this process:");
        ferry_describe_active(desc, false);
    }
}

void ferry_describe_probe(ferry_wait_desc_t *desc, ferry_comm_t *comm, ferry_pattern_t pattern)
{
    /* A message may have come since the probe last looked. */
    add_tag_dep(desc, ferry_message_find(comm, pattern) == NULL, pattern.tag);
    add_sources(desc, comm, pattern.source);
    add_unmatched_lines(desc, "probe", comm, pattern);
}
