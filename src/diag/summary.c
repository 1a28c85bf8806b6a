#include "diag/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "diag/diag.h"
#include "diag/requests.h"
#include "transport/control.h"

#define CHILDREN 8
/* Only a rank's own parent is known to have failed. */
#define ACK_TIMEOUT_MS 30000

typedef struct part {
    uint64_t rank;
    ferry_unreceived_t unreceived;
    char record[];
} part_t;

static uint32_t parent_of(uint32_t rank)
{
    return (rank - 1) / CHILDREN;
}

static void pass_down(ferry_diag_t *diag, uint64_t rank)
{
    if (rank == diag->worker->name.rank) {
        diag->summary.unreceived = (ferry_unreceived_t){0};
        diag->summary.parent = NULL;
        return;
    }
    uint32_t child = rank;
    while (parent_of(child) != diag->worker->name.rank) {
        child = parent_of(child);
    }
    ferry_control_send(ferry_diag_peer(diag, child), FERRY_DIAG_SUMMARY_ACK, &rank, sizeof(rank));
}

static void pass_up(ferry_diag_t *diag, const part_t *part, size_t size)
{
    uint32_t rank = diag->worker->name.rank;
    if (rank != 0) {
        ferry_control_send(ferry_diag_peer(diag, parent_of(rank)), FERRY_DIAG_SUMMARY, part, size);
        return;
    }
    ferry_unreceived_merge(&diag->summary.unreceived, &part->unreceived);
    if (size > sizeof(*part) && diag->summary.take_record != NULL) {
        diag->summary.take_record(part->record);
    }
    if (part->rank != 0) {
        pass_down(diag, part->rank);
    }
}

static void on_summary(ferry_peer_t *peer, const void *part, size_t size)
{
    pass_up(peer->worker->diag, part, size);
}

static void on_ack(ferry_peer_t *peer, const void *rank, size_t size)
{
    (void)size;
    pass_down(peer->worker->diag, *(const uint64_t *)rank);
}

void ferry_summary_init(ferry_diag_t *diag)
{
    ferry_control_listen(diag->worker, FERRY_DIAG_SUMMARY, on_summary);
    ferry_control_listen(diag->worker, FERRY_DIAG_SUMMARY_ACK, on_ack);
}

void ferry_summary_send(ferry_diag_t *diag, const void *record, size_t size)
{
    ferry_unreceived_t unreceived = ferry_unreceived_collect_all(diag->worker->pt2pt);
    if (unreceived.count == 0 && size == 0) {
        return;
    }
    part_t *part = ferry_require_memory(malloc(sizeof(*part) + size), "the job's summary");
    *part = (part_t){diag->worker->name.rank, unreceived};
    ferry_copy(part->record, record, size);
    if (part->rank != 0) {
        diag->summary.unreceived = unreceived;
        diag->summary.parent = ferry_diag_peer(diag, parent_of(part->rank));
        diag->summary.sent_ms = ferry_coarse_ms();
    }
    pass_up(diag, part, sizeof(*part) + size);
    free(part);
}

ferry_peer_t *ferry_summary_awaited_peer(const ferry_diag_t *diag)
{
    ferry_peer_t *parent = diag->summary.parent;
    return parent != NULL && parent->status == UCS_OK &&
                   ferry_coarse_ms() - diag->summary.sent_ms < ACK_TIMEOUT_MS
               ? parent
               : NULL;
}

static void write_unreceived(FILE *out, const ferry_worker_t *worker,
                             const ferry_unreceived_t *unreceived)
{
    uint64_t unlisted = unreceived->count;
    fprintf(out,
            "at MPI_Finalize, %" PRIu64 " message%s had been sent but never received:", unlisted,
            unlisted == 1 ? "" : "s");
    for (size_t i = 0; i < FERRY_UNRECEIVED_GROUPS && unreceived->groups[i].count > 0; i++) {
        const ferry_unreceived_group_t *group = &unreceived->groups[i];
        fprintf(out, "%s %" PRIu64 " from %s to %s, %s", i == 0 ? "" : ";", group->count,
                ferry_worker_label(worker, group->from).text,
                ferry_worker_label(worker, group->to).text,
                ferry_tag_label(worker, group->tag).text);
        unlisted -= group->count;
    }
    if (unlisted > 0) {
        fprintf(out, "; and %" PRIu64 " more", unlisted);
    }
    fprintf(out, ". MPI expects a receive for every send.");
}

void ferry_summary_print(ferry_diag_t *diag)
{
    /* A rank other than 0 is left with what came late, and what it could not send. */
    ferry_unreceived_t *unreceived = &diag->summary.unreceived;
    ferry_unreceived_t late = ferry_unreceived_collect_all(diag->worker->pt2pt);
    ferry_unreceived_merge(unreceived, &late);

    char text[6000];
    FILE *out;
    if (unreceived->count > 0 && (out = fmemopen(text, sizeof(text), "w")) != NULL) {
        write_unreceived(out, diag->worker, unreceived);
        fclose(out);
        ferry_log("%s", text);
    }
}

void ferry_summary_print_peers(const ferry_diag_t *diag)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &diag->worker->peers, in_peers) {
        if (peer->status == UCS_OK) {
            ferry_log("to %s: by %s%s, transports %s", ferry_peer_label(peer).text,
                      peer->ep->ops->name, peer->prefers_cma ? " and shared copy" : "",
                      ferry_peer_transports(peer).text);
        }
    }
}
