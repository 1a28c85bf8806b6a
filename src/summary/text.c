/* The summary as pml_ferry_summary prints it. Its length does not grow with the job. */
#include "summary/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BAR "##############################"
#define LINE_WIDTH 96
#define MAX_ROWS 5

/* Continues the line from `column`, and indents the lines after it. */
static void write_wrapped(FILE *out, int column, const char *text)
{
    while (*text != '\0') {
        int length = (int)strcspn(text, " ");
        if (column + length >= LINE_WIDTH) {
            column = fprintf(out, "\n   ") - 1;
        }
        column += fprintf(out, " %.*s", length, text);
        text += length + (text[length] == ' ');
    }
}

static void write_findings(FILE *out, const ferry_job_t *job)
{
    ferry_for_each (finding, job->findings, job->finding_count) {
        write_wrapped(out, fprintf(out, "\n  [%s]", finding->code), finding->text);
        write_wrapped(out, fprintf(out, "\n    Advice:"), finding->advice);
    }
    fputs(job->finding_count == 0 ? "\n  Nothing stands out.\n" : "\n", out);
}

static void write_ranks(FILE *out, ferry_job_t *job)
{
    struct {
        double seconds;
        uint32_t rank;
    } *order = ferry_arena_calloc(&job->arena, job->size, sizeof(*order));
    for (uint32_t i = 0; i < job->size; i++) {
        order[i].seconds = job->ranks[i].host != NULL ? ferry_compute_seconds(&job->ranks[i]) : -1;
        order[i].rank = i;
    }
    qsort(order, job->size, sizeof(*order), ferry_longest_first);
    fprintf(out, "\n  %-16s %11s %11s   %s", "rank", "compute", "in MPI", "waited longest for");
    for (uint32_t i = 0; i < job->reported; i++) {
        bool is_cut = job->reported > MAX_ROWS && i >= MAX_ROWS - 2;
        const char *note = i == job->reported / 2 ? "(median)" : "(least)";
        if (is_cut && i != job->reported / 2 && i != job->reported - 1) {
            continue;
        }
        const ferry_rank_times_t *times = &job->ranks[order[i].rank].times;
        fprintf(out, "\n  %-7u %-8s %9.2f s %9.2f s", order[i].rank, is_cut ? note : "",
                order[i].seconds, times->mpi_seconds);
        if (times->awaited[0].seconds >= 0.005) {
            fprintf(out, "   rank %u (%.2f s)", times->awaited[0].rank, times->awaited[0].seconds);
        }
    }
}

static void write_sites(FILE *out, const ferry_job_t *job)
{
    for (size_t i = 0; i < FERRY_MIN(job->site_count, MAX_ROWS); i++) {
        const ferry_job_site_t *site = &job->sites[i];
        if (i == 0) {
            fprintf(out, "\n\n  %-25s %14s   %s", "call", "mean of ranks", "at");
        }
        fprintf(out, "\n  %-25s %12.3f s   %s", site->call, site->seconds / job->reported,
                site->location);
    }
}

static void write_traffic_row(FILE *out, const char *name, ferry_traffic_t traffic)
{
    int excess =
        FERRY_MAX((int)strlen(name) - 25, 0); /* a long name takes the next column's room */
    fprintf(out, "\n  %-25s %*" PRIu64 " %18" PRIu64, name, FERRY_MAX(14 - excess, 0),
            traffic.messages, traffic.bytes);
}

static void write_traffic(FILE *out, ferry_job_t *job)
{
    const ferry_counters_t *counters = &job->counters;
    fprintf(out, "\n\n  %-25s %14s %18s", "sent by", "messages", "bytes");
    ferry_for_each (view, ferry_traffic_views, FERRY_TRAFFIC_VIEWS) {
        write_traffic_row(out, view->name, ferry_traffic_in(&job->sent, view));
        for (size_t i = 0; i < MAX_ROWS && view->ep_kinds == 1U << FERRY_EP_NETWORK; i++) {
            const ferry_transport_use_t *use = &job->transports[i];
            if (strchr(use->name.text, '/') != NULL) { /* UCX's */
                write_traffic_row(
                    out,
                    ferry_format(&job->arena, "  %s", ferry_printable(&job->arena, use->name.text)),
                    use->sent);
            }
        }
    }
    for (size_t i = 0; i < FERRY_ONE_SIDED_KINDS; i++) {
        if (job->one_sided[i].messages > 0) {
            write_traffic_row(out, ferry_one_sided_names[i], job->one_sided[i]);
        }
    }
    fprintf(out, "\n  %-40s %18" PRIu64, "shared copy", counters->shared_copy_bytes);
    fprintf(out, "\n  %-25s %14" PRIu64, "most posted at a rank", counters->posted.peak);
    fprintf(out, "\n  %-25s %14" PRIu64, "most unexpected at a rank", counters->unexpected.peak);
    fprintf(out, "\n  %-25s %14" PRIu64, "credit stalls", counters->credit_stalls);
}

static void write_histogram(FILE *out, const uint64_t *by_size)
{
    uint64_t most = 0;
    for (unsigned bits = 0; bits < FERRY_SIZE_CLASSES; bits++) {
        most = FERRY_MAX(most, by_size[bits]);
    }
    fprintf(out, "\n\n  %-25s %14s", "size in bytes", "messages");
    for (unsigned bits = 0; bits < FERRY_SIZE_CLASSES; bits++) {
        if (by_size[bits] > 0) {
            uint64_t end = UINT64_C(1) << bits;
            fprintf(out, "\n  %11" PRIu64 " - %-11" PRIu64 " %14" PRIu64 " %.*s", end / 2, end - 1,
                    by_size[bits], (int)((by_size[bits] * strlen(BAR) + most - 1) / most), BAR);
        }
    }
}

const char *ferry_job_text(ferry_job_t *job)
{
    char *buffer = NULL;
    size_t size;
    FILE *out = ferry_must(open_memstream(&buffer, &size));
    fprintf(out, "summary of %u rank%s: %.2f s, %.0f%% of it in MPI", job->size,
            job->size == 1 ? "" : "s", job->seconds, 100 * job->mpi_seconds / job->rank_seconds);
    write_findings(out, job);
    write_ranks(out, job);
    write_sites(out, job);
    write_traffic(out, job);
    write_histogram(out, job->counters.sent_by_size);
    fclose(out);
    const char *text = ferry_strdup(&job->arena, ferry_must(buffer));
    free(buffer);
    return text;
}
