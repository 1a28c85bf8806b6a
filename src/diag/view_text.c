#include "diag/view.h"

#include <string.h>

#define MAX_SENTENCES 10
#define MAX_DETAILED 4
#define MAX_DETAIL_LINES 14
#define MAX_RANKS_LENGTH 40

typedef struct page {
    FILE *out;
    const char *margin;
    const ferry_rank_group_t *shown[2 * MAX_SENTENCES];
    size_t shown_count;
    size_t detailed;
    size_t detail_lines;
} page_t;

ferry_label_t ferry_ranks_label(ferry_ranks_t ranks)
{
    ferry_label_t label;
    if (strlen(ranks.text) <= MAX_RANKS_LENGTH) {
        snprintf(label.text, sizeof(label.text), "rank%s %.64s", ranks.count == 1 ? "" : "s",
                 ranks.text);
    } else {
        const char *comma = memrchr(ranks.text, ',', MAX_RANKS_LENGTH);
        snprintf(label.text, sizeof(label.text), "%u ranks (%.*s,...)", ranks.count,
                 (int)(comma - ranks.text), ranks.text);
    }
    return label;
}

/* "wait in MPI_Recv at solver.c:212 for rank 2" */
static void print_wait(FILE *out, const ferry_rank_group_t *group)
{
    bool is_one = group->ranks.count == 1;
    fprintf(out, " %s%s in %s%s%s", group->state == FERRY_STATUS_POLLING ? "poll" : "wait",
            is_one ? "s" : "", group->call[0] != '\0' ? group->call : "MPI",
            group->location[0] != '\0' ? " at " : "", group->location);
    if (group->waits_within &&
        (is_one ? strcmp(group->waits_for.text, group->ranks.text) == 0 : true)) {
        fputs(is_one ? " for itself" : " for each other", out);
    } else if (group->waits_for.count > 0) {
        fprintf(out, " for %s", ferry_ranks_label(group->waits_for).text);
    }
    if (group->awaited_states == 1U << FERRY_STATUS_FINALIZING) {
        fprintf(out, ", which %s already in MPI_Finalize",
                group->waits_for.count == 1 ? "is" : "are");
    }
}

/* "has been computing for 94 s (node7, pid 4411, last in MPI_Bcast)" */
static void print_absence(FILE *out, const ferry_rank_group_t *group)
{
    bool is_one = group->ranks.count == 1;
    if (group->state == FERRY_STATUS_COMPUTING) {
        fprintf(out, " %s been computing for %s%u s", is_one ? "has" : "have",
                group->least_seconds < group->most_seconds ? "up to " : "", group->most_seconds);
    } else {
        fprintf(out, " %s %s", is_one ? "is" : "are",
                group->state == FERRY_STATUS_STOPPED ? "stopped"
                : group->state == FERRY_STATUS_BUSY  ? "outside MPI"
                                                     : "unreachable");
    }
    if (group->host[0] == '\0') {
        return;
    }
    fprintf(out, is_one ? " (" : " (rank %u: ", group->example->rank);
    fputs(group->host, out);
    if (group->example->pid != 0) {
        fprintf(out, ", pid %d", group->example->pid);
    }
    fprintf(out, "%s%s)", group->call[0] != '\0' ? ", last in " : "", group->call);
}

static const char *reason_for_silence(unsigned state)
{
    switch (state) {
    case FERRY_STATUS_BUSY:
        return "it is busy outside MPI, and no helper thread answers for it (pml_ferry_progress)";
    case FERRY_STATUS_NETWORK_DEAD:
        return "the transport has stopped delivering; its host acknowledges nothing. Check the "
               "network, firewalls and UCX_NET_DEVICES";
    case FERRY_STATUS_CLOSED:
        return "the connection to it is closed";
    case FERRY_STATUS_SILENT:
        return "it is stopped or busy outside MPI, or the transport has stopped delivering. Run "
               "ferry-status on that host, and check the network";
    default:
        return "no rank could pass the query on to it";
    }
}

static void print_silence(FILE *out, const ferry_rank_group_t *group)
{
    if (group->state == FERRY_STATUS_STOPPED) {
        fprintf(out, " does not answer: process %d is stopped, by a signal or a debugger.\n",
                group->example->pid);
    } else {
        fprintf(out, " does not answer: %s.\n", reason_for_silence(group->state));
    }
}

static void print_details(page_t *page, const ferry_rank_group_t *group)
{
    page->shown[page->shown_count++] = group;
    if (group->state == FERRY_STATUS_COMPUTING || ++page->detailed > MAX_DETAILED) {
        return;
    }
    FILE *out = page->out;
    fprintf(out, "%s  rank %u%s%s", page->margin, group->example->rank,
            group->host[0] != '\0' ? " on " : "", group->host);
    if (!ferry_status_waits(group->state)) {
        print_silence(out, group);
        return;
    }
    size_t lines = FERRY_MIN(group->details.count, MAX_DETAIL_LINES - page->detail_lines);
    page->detail_lines += lines;
    fprintf(out, " (pid %d) has been in %s for %u s%s\n", group->example->pid,
            group->state == FERRY_STATUS_POLLING ? "a loop that polls"
            : group->call[0] != '\0'             ? group->call
                                                 : "MPI",
            group->example->seconds, lines > 0 ? ":" : ".");
    for (size_t i = 0; i < lines; i++) {
        fprintf(out, "%s    %s\n", page->margin, group->details.items[i]);
    }
}

static bool is_shown(const page_t *page, const ferry_rank_group_t *group)
{
    for (size_t i = 0; i < page->shown_count; i++) {
        if (page->shown[i] == group) {
            return true;
        }
    }
    return false;
}

/* The group that waits for just this one, and so can share its sentence; or NULL. */
static const ferry_rank_group_t *waiter_for(const page_t *page, const ferry_view_t *view,
                                            const ferry_rank_group_t *awaited)
{
    ferry_for_each (group, view->groups, view->count) {
        if (strcmp(group->waits_for.text, awaited->ranks.text) == 0 && !is_shown(page, group)) {
            return group;
        }
    }
    return NULL;
}

static void print_sentence(page_t *page, const ferry_view_t *view, const ferry_rank_group_t *group)
{
    const ferry_rank_group_t *absent = ferry_status_waits(group->state) ? NULL : group;
    const ferry_rank_group_t *waiter = absent != NULL ? waiter_for(page, view, absent) : group;
    fprintf(page->out, "%s%s", page->margin,
            ferry_ranks_label(waiter != NULL ? waiter->ranks : group->ranks).text);
    if (waiter != NULL) {
        print_wait(page->out, waiter);
    }
    if (absent != NULL) {
        fputs(waiter != NULL ? ", which" : "", page->out);
        print_absence(page->out, absent);
    }
    fputc('\n', page->out);
    if (absent != NULL) {
        print_details(page, absent);
    }
    if (waiter != NULL) {
        print_details(page, waiter);
    }
}

void ferry_view_print(FILE *out, const ferry_view_t *view, const char *margin)
{
    page_t page = {.out = out, .margin = margin};
    if (view->mismatch != NULL) {
        fprintf(out, "%s%s\n", margin, view->mismatch);
    }
    size_t sentences = 0;
    size_t ranks_left = 0;
    ferry_for_each (group, view->groups, view->count) {
        if (is_shown(&page, group)) {
            continue;
        }
        if (++sentences <= MAX_SENTENCES) {
            print_sentence(&page, view, group);
        } else {
            ranks_left += group->ranks.count;
        }
    }
    if (ranks_left > 0) {
        fprintf(out, "%s%zu more %s elsewhere; ferry-status --json lists every group.\n", margin,
                ranks_left, ranks_left == 1 ? "rank is" : "ranks are");
    }
}
