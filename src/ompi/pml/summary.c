#include "ompi/pml/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/log.h"
#include "ompi/pml/needs.h"
#include "ompi/pml/params.h"
#include "pt2pt/pt2pt.h"
#include "transport/control.h"

#define BAR_WIDTH 30

typedef struct tally {
    ferry_unreceived_t leftovers;
    ferry_counters_t counters;
} tally_t;

static tally_t own;
static tally_t total;
static ferry_peer_t *awaited_collector;

static void add_to_total(const tally_t *tally)
{
    ferry_unreceived_merge(&total.leftovers, &tally->leftovers);
    ferry_counters_merge(&total.counters, &tally->counters);
}

static void on_tally(ferry_peer_t *peer, const void *tally, size_t size)
{
    (void)size;
    add_to_total(tally);
    ferry_control_send(peer, FERRY_DIAG_SUMMARY_ACK, NULL, 0);
}

static void on_tallied(ferry_peer_t *peer, const void *letter, size_t size)
{
    (void)peer, (void)letter, (void)size;
    awaited_collector = NULL;
}

void ferry_summary_listen(void)
{
    total = (tally_t){0};
    awaited_collector = NULL;
    ferry_control_listen(&ferry_ompi_worker, FERRY_DIAG_SUMMARY, on_tally);
    ferry_control_listen(&ferry_ompi_worker, FERRY_DIAG_SUMMARY_ACK, on_tallied);
}

static void print_routes(void)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_ompi_worker.peers, in_peers) {
        if (peer->status == UCS_OK) {
            ferry_log("to %s: lane %s%s, transports %s",
                      ferry_worker_label(&ferry_ompi_worker, peer->name).text, peer->ep->ops->name,
                      peer->prefers_cma ? " and shared copy" : "",
                      ferry_peer_transports(peer).text);
        }
    }
}

void ferry_summary_submit(void)
{
    if (ferry_pml_params.verbose > (ferry_ompi_worker.name.rank == 0 ? 0 : 1)) {
        print_routes();
    }
    own = (tally_t){ferry_unreceived_collect_all(ferry_ompi_worker.pt2pt),
                    ferry_ompi_worker.pt2pt->counters};
    if (ferry_ompi_worker.name.rank == 0) {
        add_to_total(&own);
    } else if (own.leftovers.count > 0 || ferry_pml_params.summary) {
        awaited_collector =
            ferry_peer_get(&ferry_ompi_worker, (ferry_name_t){ferry_ompi_worker.name.job, 0});
        ferry_control_send(awaited_collector, FERRY_DIAG_SUMMARY, &own, sizeof(own));
    }
}

bool ferry_summary_is_in_transit(void)
{
    return awaited_collector != NULL && awaited_collector->status == UCS_OK;
}

static void write_leftovers(FILE *out, const ferry_unreceived_t *leftovers)
{
    uint64_t unlisted = leftovers->count;
    fprintf(out,
            "at MPI_Finalize, %" PRIu64 " message%s had been sent but never received:", unlisted,
            unlisted == 1 ? "" : "s");
    for (size_t i = 0; i < FERRY_UNRECEIVED_GROUPS && leftovers->groups[i].count > 0; i++) {
        const ferry_unreceived_group_t *group = &leftovers->groups[i];
        fprintf(out, "%s %" PRIu64 " from %s to %s, %s", i == 0 ? "" : ";", group->count,
                ferry_worker_label(&ferry_ompi_worker, group->from).text,
                ferry_worker_label(&ferry_ompi_worker, group->to).text,
                ferry_tag_label(group->tag).text);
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
    for (unsigned class = 0; class < FERRY_SIZE_CLASSES; class ++) {
        most = FERRY_MAX(most, by_size[class]);
    }
    fprintf(out, "\n  %-25s %14s", "size in bytes", "messages");
    for (unsigned class = 0; class < FERRY_SIZE_CLASSES; class ++) {
        if (by_size[class] > 0) {
            uint64_t end = UINT64_C(1) << class;
            fprintf(out, "\n  %11" PRIu64 " - %-11" PRIu64 " %14" PRIu64 " %.*s", end / 2, end - 1,
                    by_size[class], (int)((by_size[class] * BAR_WIDTH + most - 1) / most),
                    "##############################");
        }
    }
}

static void write_traffic(FILE *out, const ferry_counters_t *counters)
{
    fprintf(out, "summary of %u ranks\n  %-25s %14s %18s", ferry_ompi_worker.job_size, "sent by",
            "messages", "bytes");
    for (size_t i = 0; i < FERRY_TRAFFIC_VIEWS; i++) {
        ferry_traffic_t traffic = ferry_traffic_in(counters, &ferry_traffic_views[i]);
        fprintf(out, "\n  %-25s %14" PRIu64 " %18" PRIu64, ferry_traffic_views[i].name,
                traffic.messages, traffic.bytes);
    }
    fprintf(out, "\n  %-40s %18" PRIu64, "shared copy", counters->shared_copy_bytes);
    fprintf(out, "\n  %-25s %14" PRIu64, "most posted at a rank", counters->posted.peak);
    fprintf(out, "\n  %-25s %14" PRIu64, "most unexpected at a rank", counters->unexpected.peak);
    fprintf(out, "\n  %-25s %14" PRIu64, "credit stalls", counters->credit_stalls);
    write_histogram(out, counters->sent_by_size);
}

void ferry_summary_print(void)
{
    /* What came after the tally, or what rank 0 could not be told, is reported here. */
    ferry_unreceived_t late = ferry_unreceived_collect_all(ferry_ompi_worker.pt2pt);
    ferry_unreceived_merge(&total.leftovers, &late);
    if (awaited_collector != NULL) {
        ferry_unreceived_merge(&total.leftovers, &own.leftovers);
    }

    char text[6000];
    FILE *out;
    if (total.leftovers.count > 0 && (out = fmemopen(text, sizeof(text), "w")) != NULL) {
        write_leftovers(out, &total.leftovers);
        fclose(out);
        ferry_log("%s", text);
    }
    if (ferry_pml_params.summary && ferry_ompi_worker.name.rank == 0 &&
        (out = fmemopen(text, sizeof(text), "w")) != NULL) {
        write_traffic(out, &total.counters);
        fclose(out);
        ferry_log("%s", text);
    }
}
