/* What stands out in a job, and what to do about it. docs/summary.md lists the codes and rules. */
#include "summary/job.h"

#include <inttypes.h>
#include <string.h>

/* A shorter job is mostly its first contacts. */
#define LEAST_SECONDS 0.1
#define LEAST_EXCESS_SECONDS 0.02
#define MAX_RANGES 8

typedef bool rank_test_t(const ferry_job_t *job, const ferry_job_rank_t *rank);

/* The ranks that pass a test. */
typedef struct group {
    uint32_t count;
    const char *text; /* "rank 2 on node7", "ranks 0-1,3" */
    const char *host; /* if they have one in common */
} group_t;

static group_t group_of(ferry_job_t *job, rank_test_t *test)
{
    group_t group = {.text = ""};
    uint32_t ranges = 0;
    uint32_t unlisted = 0;
    for (uint32_t first = 0, end; first < job->size; first = end + 1) {
        for (end = first; end < job->size && test(job, &job->ranks[end]); end++) {
            const char *host = job->ranks[end].host;
            bool is_common = group.count++ == 0 ||
                             (host != NULL && group.host != NULL && strcmp(host, group.host) == 0);
            group.host = is_common ? host : NULL;
        }
        if (end > first && ++ranges <= MAX_RANGES) {
            group.text = ferry_format(&job->arena, end == first + 1 ? "%s%s%u" : "%s%s%u-%u",
                                      group.text, ranges > 1 ? "," : "", first, end - 1);
        } else {
            unlisted += end - first;
        }
    }
    group.text =
        ferry_format(&job->arena, "rank%s %s%s%s%s", group.count > 1 ? "s" : "", group.text,
                     unlisted > 0 ? ferry_format(&job->arena, " and %u more", unlisted) : "",
                     group.host != NULL ? " on " : "", group.host != NULL ? group.host : "");
    return group;
}

static FERRY_PRINTF(4) void add(ferry_job_t *job, const char *code, const char *advice,
                                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    job->findings[job->finding_count++] =
        (ferry_finding_t){code, ferry_vformat(&job->arena, format, arguments), advice};
    va_end(arguments);
}

static const char *top_site(ferry_job_t *job)
{
    const ferry_job_site_t *site = job->sites;
    return job->site_count == 0
               ? ""
               : ferry_format(&job->arena, " %.0f%% of the time in MPI was in %s%s%s.",
                              FERRY_MIN(100 * site->seconds / job->mpi_seconds, 100), site->call,
                              site->location[0] != '\0' ? " at " : "", site->location);
}

/* Time without a core does not count against a rank, so a busy machine makes none. Nor does a
 * difference that could be an error of the estimate. */
static bool is_straggler(const ferry_job_t *job, const ferry_job_rank_t *rank)
{
    double median = job->median_compute_seconds;
    double excess = ferry_compute_seconds(rank) - rank->times.preempted_seconds - median;
    return excess > median / 4 && excess > LEAST_EXCESS_SECONDS &&
           excess > job->seconds / 10 + rank->times.estimated_seconds;
}

/* Returns the worst, or NULL. */
static const ferry_job_rank_t *find_stragglers(ferry_job_t *job)
{
    group_t group = group_of(job, is_straggler);
    const ferry_job_rank_t *worst = NULL;
    uint32_t on_host = 0;
    ferry_for_each (rank, job->ranks, job->size) {
        rank->is_straggler = is_straggler(job, rank);
        if (rank->is_straggler &&
            (worst == NULL || ferry_compute_seconds(rank) > ferry_compute_seconds(worst))) {
            worst = rank;
        }
        on_host += group.host != NULL && rank->host != NULL && strcmp(rank->host, group.host) == 0;
    }
    if (worst == NULL) {
        return NULL;
    }
    double seconds = ferry_compute_seconds(worst);
    double median = job->median_compute_seconds;
    add(job, "straggler",
        group.count > 1 && group.count == on_host
            ? "These are all the ranks of one node, so suspect the node: its clock speed, its "
              "memory, its disks. Run once without it."
            : "Spread the work or the I/O more evenly; a faster network would not help. If other "
              "ranks are late in another run, suspect their node.",
        "%s computed for %s%.2f s, %s.%s", group.text, group.count > 1 ? "up to " : "", seconds,
        seconds < 100 * median
            ? ferry_format(&job->arena, "%.1f times as long as the median rank", seconds / median)
            : "and the median rank hardly at all",
        top_site(job));
    return worst;
}

static bool was_preempted(const ferry_job_t *job, const ferry_job_rank_t *rank)
{
    return rank->times.preempted_seconds > job->seconds / 10;
}

static bool find_preempted(ferry_job_t *job)
{
    group_t group = group_of(job, was_preempted);
    double most = 0;
    ferry_for_each (rank, job->ranks, job->size) {
        most = FERRY_MAX(most, rank->times.preempted_seconds);
    }
    if (group.count > 0) {
        add(job, "preempted",
            "Give each rank and thread a core of its own. Check the binding with mpirun "
            "--report-bindings, and look for other processes there.",
            "%s waited for a core for %s%.0f%% of the run.", group.text,
            group.count > 1 ? "up to " : "", FERRY_MIN(100 * most / job->seconds, 100));
    }
    return group.count > 0;
}

static void find_tcp(ferry_job_t *job, ferry_traffic_t sent)
{
    ferry_traffic_t tcp = {0};
    ferry_for_each (use, job->transports, FERRY_JOB_TRANSPORTS) {
        if (use->is_tcp) {
            ferry_traffic_add(&tcp, &use->sent);
        }
    }
    if (tcp.messages > sent.messages / 100 && tcp.messages >= UINT64_C(100) * job->size) {
        add(job, "tcp",
            "If the nodes have a faster network, ferry-info on one of them says why it is not "
            "used.",
            "TCP carried %" PRIu64 " of the %" PRIu64 " messages (%s).", tcp.messages,
            sent.messages, ferry_size_text(&job->arena, tcp.bytes));
    }
}

static void find_bound(ferry_job_t *job, ferry_traffic_t sent, double share)
{
    uint64_t small = 0;
    for (size_t bits = 0; bits <= 10; bits++) {
        small += job->counters.sent_by_size[bits];
    }
    ferry_for_each (kind, job->one_sided, FERRY_ONE_SIDED_KINDS) {
        small += kind->bytes < 1024 * kind->messages ? kind->messages : 0;
        ferry_traffic_add(&sent, kind);
    }
    /* Per second in MPI of one rank. */
    double rate = (double)small / job->mpi_seconds;
    double bandwidth = (double)sent.bytes / job->mpi_seconds;
    const char *text =
        ferry_format(&job->arena, "the ranks spent %.0f%% of their time in MPI", 100 * share);
    if (bandwidth > 1e8 && bandwidth > 4096 * rate) {
        add(job, "large-messages",
            "Move less data, overlap it with computing, or put the ranks that exchange most on "
            "one node.",
            "%s, and moved %s.%s", text, ferry_size_text(&job->arena, sent.bytes), top_site(job));
    } else if (rate > 1e4) {
        add(job, "small-messages",
            "Latency limits this job. Join small messages and reductions into fewer, or use fewer "
            "ranks.",
            "%s, and each sent %.0f messages a second of under 1 KiB.%s", text,
            (double)small / job->rank_seconds, top_site(job));
    } else {
        add(job, "waiting",
            "See who waited for whom: the ranks may take turns, or a different one may be late in "
            "each step.",
            "%s, with little traffic to show for it.%s", text, top_site(job));
    }
}

static bool was_flooded(const ferry_job_t *job, const ferry_job_rank_t *rank)
{
    return rank->unexpected_peak >= 10000 + job->size;
}

static void find_flooded(ferry_job_t *job)
{
    group_t group = group_of(job, was_flooded);
    if (group.count > 0) {
        add(job, "unexpected-messages",
            "Post the receives earlier, or hold the senders back with an MPI_Ssend now and then.",
            "%s held up to %" PRIu64 " messages that came before their receives.", group.text,
            job->counters.unexpected.peak);
    }
}

static bool is_missing(const ferry_job_t *job, const ferry_job_rank_t *rank)
{
    (void)job;
    return rank->host == NULL;
}

void ferry_job_find(ferry_job_t *job)
{
    if (job->reported < job->size) {
        add(job, "incomplete", "Give every rank the same pml_ferry_summary settings.",
            "the figures leave out %s, from which none came.", group_of(job, is_missing).text);
    }
    const ferry_job_rank_t *straggler = find_stragglers(job);
    if (job->seconds >= LEAST_SECONDS) {
        bool is_explained = find_preempted(job) || straggler != NULL;
        /* The others' time in MPI is mostly their wait for a straggler. */
        double share = straggler != NULL ? straggler->times.mpi_seconds / straggler->times.seconds
                                         : job->mpi_seconds / job->rank_seconds;
        ferry_traffic_t sent = ferry_traffic_in(&job->sent, &ferry_all_traffic);
        if (share > 0.3 && !is_explained) {
            find_bound(job, sent, share);
        }
        if (share > 0.2) {
            find_tcp(job, sent);
        }
    }
    find_flooded(job);
}
