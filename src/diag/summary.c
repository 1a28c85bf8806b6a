#include "diag/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/log.h"
#include "diag/counters.h"
#include "diag/diag.h"
#include "diag/requests.h"
#include "transport/control.h"

#define BAR_WIDTH 30

static void add_totals(ferry_summary_t *summary, const ferry_totals_t *part)
{
    ferry_unreceived_merge(&summary->totals.unreceived, &part->unreceived);
    ferry_counters_merge(&summary->totals.counters, &part->counters);
    ferry_sent_merge(&summary->totals.sent, &part->sent);
}

static void on_summary(ferry_peer_t *peer, const void *totals, size_t size)
{
    (void)size;
    add_totals(&peer->worker->diag->summary, totals);
    ferry_control_send(peer, FERRY_DIAG_SUMMARY_ACK, NULL, 0);
}

static void on_ack(ferry_peer_t *peer, const void *data, size_t size)
{
    (void)data, (void)size;
    peer->worker->diag->summary = (ferry_summary_t){0};
}

void ferry_summary_init(ferry_diag_t *diag)
{
    ferry_control_listen(diag->worker, FERRY_DIAG_SUMMARY, on_summary);
    ferry_control_listen(diag->worker, FERRY_DIAG_SUMMARY_ACK, on_ack);
}

void ferry_summary_send(ferry_diag_t *diag)
{
    ferry_summary_t *summary = &diag->summary;
    ferry_pt2pt_t *pt2pt = diag->worker->pt2pt;
    add_totals(summary, &(ferry_totals_t){ferry_unreceived_collect_all(pt2pt), pt2pt->counters,
                                          ferry_sent_total(diag->worker)});
    if (diag->worker->name.rank != 0 &&
        (summary->totals.unreceived.count > 0 || diag->config.summary)) {
        summary->root = ferry_diag_peer(diag, 0);
        ferry_control_send(summary->root, FERRY_DIAG_SUMMARY, &summary->totals,
                           sizeof(summary->totals));
    }
}

ferry_peer_t *ferry_summary_awaited_peer(const ferry_diag_t *diag)
{
    ferry_peer_t *root = diag->summary.root;
    return root != NULL && root->status == UCS_OK ? root : NULL;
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

static void write_histogram(FILE *out, const uint64_t *by_size)
{
    uint64_t most = 0;
    for (unsigned bits = 0; bits < FERRY_SIZE_CLASSES; bits++) {
        most = FERRY_MAX(most, by_size[bits]);
    }
    fprintf(out, "\n  %-25s %14s", "size in bytes", "messages");
    for (unsigned bits = 0; bits < FERRY_SIZE_CLASSES; bits++) {
        if (by_size[bits] > 0) {
            uint64_t end = UINT64_C(1) << bits;
            fprintf(out, "\n  %11" PRIu64 " - %-11" PRIu64 " %14" PRIu64 " %.*s", end / 2, end - 1,
                    by_size[bits], (int)((by_size[bits] * BAR_WIDTH + most - 1) / most),
                    "##############################");
        }
    }
}

static void write_traffic(FILE *out, const ferry_worker_t *worker, const ferry_totals_t *totals)
{
    const ferry_counters_t *counters = &totals->counters;
    fprintf(out, "summary of %u ranks\n  %-25s %14s %18s", worker->job_size, "sent by", "messages",
            "bytes");
    for (size_t i = 0; i < FERRY_TRAFFIC_VIEWS; i++) {
        ferry_traffic_t traffic = ferry_traffic_in(&totals->sent, &ferry_traffic_views[i]);
        fprintf(out, "\n  %-25s %14" PRIu64 " %18" PRIu64, ferry_traffic_views[i].name,
                traffic.messages, traffic.bytes);
    }
    fprintf(out, "\n  %-40s %18" PRIu64, "shared copy", counters->shared_copy_bytes);
    fprintf(out, "\n  %-25s %14" PRIu64, "most posted at a rank", counters->posted.peak);
    fprintf(out, "\n  %-25s %14" PRIu64, "most unexpected at a rank", counters->unexpected.peak);
    fprintf(out, "\n  %-25s %14" PRIu64, "credit stalls", counters->credit_stalls);
    write_histogram(out, counters->sent_by_size);
}

void ferry_summary_print(ferry_diag_t *diag)
{
    /* A rank other than 0 is left with what came late, and what it could not send. */
    const ferry_worker_t *worker = diag->worker;
    ferry_totals_t *totals = &diag->summary.totals;
    ferry_unreceived_t late = ferry_unreceived_collect_all(worker->pt2pt);
    ferry_unreceived_merge(&totals->unreceived, &late);

    char text[6000];
    FILE *out;
    if (totals->unreceived.count > 0 && (out = fmemopen(text, sizeof(text), "w")) != NULL) {
        write_unreceived(out, worker, &totals->unreceived);
        fclose(out);
        ferry_log("%s", text);
    }
    if (diag->config.summary && worker->name.rank == 0 &&
        (out = fmemopen(text, sizeof(text), "w")) != NULL) {
        write_traffic(out, worker, totals);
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
