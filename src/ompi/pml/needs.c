#include "ompi/pml/needs.h"

#include <ompi/mca/coll/base/coll_tags.h>

#include "ompi/pml/pml.h"
#include "pt2pt/message.h"

#define MAX_DESCRIBED 4
#define MAX_NEAR_MATCHES 3

static const char *collective_of(int tag)
{
    static const struct {
        int tag;
        const char *call;
    } calls[] = {
        {MCA_COLL_BASE_TAG_ALLGATHER, "MPI_Allgather"},
        {MCA_COLL_BASE_TAG_ALLGATHERV, "MPI_Allgatherv"},
        {MCA_COLL_BASE_TAG_ALLREDUCE, "MPI_Allreduce"},
        {MCA_COLL_BASE_TAG_ALLTOALL, "MPI_Alltoall"},
        {MCA_COLL_BASE_TAG_ALLTOALLV, "MPI_Alltoallv"},
        {MCA_COLL_BASE_TAG_ALLTOALLW, "MPI_Alltoallw"},
        {MCA_COLL_BASE_TAG_BARRIER, "MPI_Barrier"},
        {MCA_COLL_BASE_TAG_BCAST, "MPI_Bcast"},
        {MCA_COLL_BASE_TAG_EXSCAN, "MPI_Exscan"},
        {MCA_COLL_BASE_TAG_GATHER, "MPI_Gather"},
        {MCA_COLL_BASE_TAG_GATHERV, "MPI_Gatherv"},
        {MCA_COLL_BASE_TAG_REDUCE, "MPI_Reduce"},
        {MCA_COLL_BASE_TAG_REDUCE_SCATTER, "MPI_Reduce_scatter"},
        {MCA_COLL_BASE_TAG_SCAN, "MPI_Scan"},
        {MCA_COLL_BASE_TAG_SCATTER, "MPI_Scatter"},
        {MCA_COLL_BASE_TAG_SCATTERV, "MPI_Scatterv"},
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
        if (calls[i].tag == tag) {
            return calls[i].call;
        }
    }
    return "a collective";
}

ferry_label_t ferry_tag_label(int tag)
{
    ferry_label_t label;
    if (tag >= 0) {
        snprintf(label.text, sizeof(label.text), "tag %d", tag);
    } else if (tag == MPI_ANY_TAG) {
        snprintf(label.text, sizeof(label.text), "any tag");
    } else {
        snprintf(label.text, sizeof(label.text), "in %s", collective_of(tag));
    }
    return label;
}

static ferry_label_t comm_label(const ferry_comm_t *comm)
{
    ferry_label_t label;
    if (comm->host != NULL && ((ompi_communicator_t *)comm->host)->c_name[0] != '\0') {
        snprintf(label.text, sizeof(label.text), "communicator %s",
                 ((ompi_communicator_t *)comm->host)->c_name);
    } else {
        snprintf(label.text, sizeof(label.text), "communicator %u", ferry_comm_number(comm));
    }
    return label;
}

static bool nearly_matches(const ferry_message_t *message, bool same_comm, ferry_pattern_t pattern,
                           const ferry_name_t *source)
{
    int tag = message->entry.envelope.tag;
    bool same_source = source == NULL || ferry_same_name(message->match.proc->peer.name, *source);
    bool same_tag = pattern.tag == tag || (pattern.tag == MPI_ANY_TAG && tag >= 0);
    return same_comm + same_source + same_tag == 2;
}

static void say_near_matches(ferry_wait_desc_t *desc, const ferry_comm_t *wanted,
                             ferry_pattern_t pattern, const ferry_name_t *source)
{
    size_t found = 0;
    ferry_comm_t *comm;
    ucs_list_for_each (comm, &ferry_ompi_worker.pt2pt->comms, in_comms) {
        ferry_message_t *message;
        ucs_list_for_each (message, &comm->unexpected.order, entry.order) {
            if (nearly_matches(message, comm == wanted, pattern, source) &&
                ++found <= MAX_NEAR_MATCHES) {
                ferry_wait_add_line(
                    desc, "  an unexpected message nearly matches: %zu bytes from %s, %s, %s",
                    message->match.size,
                    ferry_worker_label(&ferry_ompi_worker, message->match.proc->peer.name).text,
                    ferry_tag_label(message->entry.envelope.tag).text, comm_label(comm).text);
            }
        }
    }
    if (found > MAX_NEAR_MATCHES) {
        ferry_wait_add_line(desc, "  and %zu more that nearly match", found - MAX_NEAR_MATCHES);
    }
}

static void say_unmatched(ferry_wait_desc_t *desc, const char *what, const ferry_comm_t *comm,
                          ferry_pattern_t pattern)
{
    bool named = pattern.source != MPI_ANY_SOURCE && comm->host != NULL;
    ferry_name_t source =
        named ? ferry_host_name_of_rank(comm->host, pattern.source) : ferry_ompi_worker.name;
    ferry_wait_add_line(desc, "%s from %s, %s, %s: no message has matched it", what,
                        named ? ferry_diag_peer_label(desc->diag, source).text : "any source",
                        ferry_tag_label(pattern.tag).text, comm_label(comm).text);
    say_near_matches(desc, comm, pattern, named ? &source : NULL);
}

static bool waits_for_credit(const ferry_request_t *request)
{
    return request->state == FERRY_REQUEST_UNMATCHED && request->is_eager_rts &&
           request->proc->is_full;
}

static void say_credit(ferry_wait_desc_t *desc, const ferry_proc_t *proc)
{
    ferry_wait_add_line(desc,
                        "  %s holds the credit: early messages fill its pml_ferry_credit_budget. "
                        "Sends from here that queue for it: %u",
                        ferry_worker_label(&ferry_ompi_worker, proc->peer.name).text,
                        proc->eager_rts_sent);
}

static void say_request(ferry_wait_desc_t *desc, const ferry_request_t *request)
{
    static const char *const stages[] = {
        [FERRY_REQUEST_RECEIVING] = "matched, and its data is on the way",
        [FERRY_REQUEST_QUEUED] = "it waits behind earlier sends, which that rank has not read",
        [FERRY_REQUEST_UNMATCHED] = "offered, and it waits for the receive (rendezvous)",
        [FERRY_REQUEST_SENDING] = "its data is being sent"};
    char what[64];
    snprintf(what, sizeof(what), "%s %zu bytes",
             !request->is_send         ? "receive of up to"
             : request->is_synchronous ? "synchronous send of"
                                       : "send of",
             request->buffer.size);
    if (request->state == FERRY_REQUEST_POSTED) {
        say_unmatched(desc, what, request->comm, request->posted.pattern);
    } else {
        ferry_wait_add_line(desc, "%s %s %s, %s, %s: %s", what, request->is_send ? "to" : "from",
                            ferry_diag_peer_label(desc->diag, request->proc->peer.name).text,
                            ferry_tag_label(request->posted.pattern.tag).text,
                            comm_label(request->comm).text,
                            waits_for_credit(request) ? "it waits for flow-control credit"
                                                      : stages[request->state]);
        if (waits_for_credit(request)) {
            say_credit(desc, request->proc);
        }
    }
}

static void add_sources(ferry_wait_desc_t *desc, const ferry_comm_t *comm, int source)
{
    int first = source == MPI_ANY_SOURCE ? 0 : source;
    int last = source == MPI_ANY_SOURCE ? comm->size - 1 : source;
    for (int rank = first; comm->host != NULL && rank <= last; rank++) {
        if (!ferry_wait_add_rank(desc, ferry_host_name_of_rank(comm->host, rank))) {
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

static bool is_active(const ferry_request_t *request)
{
    return request->state != FERRY_REQUEST_IDLE && request->state != FERRY_REQUEST_COMPLETING;
}

/* An early offer can complete with no call by its receiver. */
static bool is_certain(const ferry_request_t *request)
{
    return request->state == FERRY_REQUEST_POSTED ||
           (request->state == FERRY_REQUEST_UNMATCHED && !request->is_eager_rts);
}

static void need_request(ferry_wait_desc_t *desc, const ferry_request_t *request, bool certain)
{
    ferry_wait_add_dep(desc, certain, "%s", ferry_tag_label(request->posted.pattern.tag).text);
    add_ranks(desc, request);
}

static void say_rest(ferry_wait_desc_t *desc, size_t count)
{
    if (count > MAX_DESCRIBED) {
        ferry_wait_add_line(desc, "and %zu more requests", count - MAX_DESCRIBED);
    }
}

static size_t need_all_requests(ferry_wait_desc_t *desc)
{
    size_t active = 0;
    for (ferry_request_t *request = ferry_request_next(ferry_ompi_worker.pt2pt, NULL);
         request != NULL; request = ferry_request_next(ferry_ompi_worker.pt2pt, request)) {
        if (is_active(request) && ++active <= MAX_DESCRIBED) {
            need_request(desc, request, false);
            say_request(desc, request);
        }
    }
    say_rest(desc, active);
    return active;
}

size_t ferry_describe_pending(ferry_wait_desc_t *desc)
{
    if (ferry_pml_pt2pt.missed_probe_comm != NULL) {
        ferry_wait_add_dep(desc, false, "%s",
                           ferry_tag_label(ferry_pml_pt2pt.missed_probe.tag).text);
        add_sources(desc, ferry_pml_pt2pt.missed_probe_comm, ferry_pml_pt2pt.missed_probe.source);
    }
    return need_all_requests(desc);
}

static bool all_are_certain(ompi_request_t *const *requests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (requests[i]->req_state != OMPI_REQUEST_INACTIVE &&
            !(ferry_pml_owns(requests[i]) &&
              is_certain(&ferry_pml_request_of(requests[i])->super))) {
            return false;
        }
    }
    return true;
}

void ferry_describe_requests(ferry_wait_desc_t *desc, ompi_request_t *const *requests, size_t count,
                             bool any)
{
    if (any) {
        ferry_wait_add_dep(desc, all_are_certain(requests, count), "among others");
    }
    size_t active = 0;
    bool others = false;
    for (size_t i = 0; i < count; i++) {
        const ferry_request_t *request = &ferry_pml_request_of(requests[i])->super;
        if (!ferry_pml_owns(requests[i])) {
            others = others || !ferry_host_is_complete(requests[i]);
        } else if (is_active(request)) {
            if (any) {
                add_ranks(desc, request);
            } else {
                need_request(desc, request, is_certain(request));
            }
            if (++active <= MAX_DESCRIBED) {
                say_request(desc, request);
            }
        }
    }
    say_rest(desc, active);
    if (others) {
        ferry_wait_add_line(desc, "a request that is not a send or receive, such as a nonblocking "
                                  "collective; pending in this process:");
        need_all_requests(desc);
    }
}

void ferry_describe_probe(ferry_wait_desc_t *desc, ferry_comm_t *comm, ferry_pattern_t pattern)
{
    /* A message may have come since the probe last looked. */
    ferry_wait_add_dep(desc, ferry_message_find(comm, pattern) == NULL, "%s",
                       ferry_tag_label(pattern.tag).text);
    add_sources(desc, comm, pattern.source);
    say_unmatched(desc, "probe", comm, pattern);
}
