#include "summary/job.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SITES 1024
/* Finding a source line can take a tenth of a second. */
#define NAMED_SITES 20

void ferry_job_init(ferry_job_t *job, const char *program, uint32_t size)
{
    *job = (ferry_job_t){.size = size};
    job->program = ferry_printable(&job->arena, program);
    job->ranks = ferry_arena_calloc(&job->arena, size, sizeof(job->ranks[0]));
    job->matrix = ferry_arena_calloc(&job->arena, FERRY_MATRIX_SIDE, sizeof(job->matrix[0]));
    job->sites = ferry_arena_calloc(&job->arena, MAX_SITES, sizeof(job->sites[0]));
}

static void merge_site(ferry_job_site_t *site, double seconds, ferry_awaited_t longest)
{
    site->seconds += seconds;
    site->longest = longest.seconds > site->longest.seconds ? longest : site->longest;
}

static void add_site(ferry_job_t *job, const ferry_site_time_t *part, uint32_t rank)
{
    for (size_t i = 0; i < MAX_SITES && part->seconds > 0; i++) {
        if (i == job->site_count) {
            job->sites[job->site_count++].site = part->site;
        }
        if (memcmp(&job->sites[i].site, &part->site, sizeof(part->site)) == 0) {
            merge_site(&job->sites[i], part->seconds, (ferry_awaited_t){rank, part->seconds});
            return;
        }
    }
}

void ferry_job_add(ferry_job_t *job, const ferry_rank_record_t *record)
{
    ferry_job_rank_t *rank = &job->ranks[record->rank];
    rank->times = record->times;
    rank->host = ferry_printable(&job->arena, record->times.host);
    rank->unexpected_peak = record->counters.unexpected.peak;
    rank->sent = ferry_traffic_in(&record->sent, &ferry_all_traffic);
    job->reported++;
    job->seconds = FERRY_MAX(job->seconds, record->times.seconds);
    job->rank_seconds += record->times.seconds;
    job->mpi_seconds += record->times.mpi_seconds;
    ferry_counters_merge(&job->counters, &record->counters);
    ferry_sent_merge(&job->sent, &record->sent);
    for (size_t i = 0; i < FERRY_ONE_SIDED_KINDS; i++) {
        ferry_traffic_add(&job->one_sided[i], &record->one_sided[i]);
        ferry_traffic_add(&rank->one_sided, &record->one_sided[i]);
    }
    for (size_t i = 0; i < FERRY_RECORD_TRANSPORTS; i++) {
        ferry_transport_use_add(job->transports, FERRY_JOB_TRANSPORTS, &record->transports[i]);
    }
    ferry_cell_t *row = job->matrix[record->rank / ferry_ranks_per_cell(job->size)];
    for (size_t i = 0; i < FERRY_MATRIX_SIDE; i++) {
        ferry_traffic_add(&row[i].sent, &record->row[i].sent);
        row[i].one_sided_bytes += record->row[i].one_sided_bytes;
        row[i].wait_seconds += record->row[i].wait_seconds;
    }
    for (size_t i = 0; i < record->site_count; i++) {
        add_site(job, &record->sites[i], record->rank);
    }
}

/* The compiler may have made several calls of one line. */
static void name_sites(ferry_job_t *job)
{
    qsort(job->sites, job->site_count, sizeof(job->sites[0]), ferry_longest_first);
    size_t count = 0;
    for (size_t i = 0; i < FERRY_MIN(job->site_count, NAMED_SITES); i++) {
        ferry_job_site_t site = job->sites[i];
        site.call =
            ferry_printable(&job->arena, site.site.call[0] != '\0' ? site.site.call : "MPI");
        site.location = ferry_printable(&job->arena, ferry_call_site_location(&site.site).text);
        ferry_job_site_t *same = job->sites;
        while (same < job->sites + count &&
               (strcmp(same->call, site.call) != 0 || strcmp(same->location, site.location) != 0)) {
            same++;
        }
        if (same < job->sites + count) {
            merge_site(same, site.seconds, site.longest);
        } else {
            job->sites[count++] = site;
        }
    }
    job->site_count = count;
    qsort(job->sites, job->site_count, sizeof(job->sites[0]), ferry_longest_first);
}

void ferry_job_conclude(ferry_job_t *job)
{
    name_sites(job);
    double *times = ferry_arena_calloc(&job->arena, job->size, sizeof(*times));
    for (uint32_t rank = 0; rank < job->size; rank++) {
        times[rank] = ferry_compute_seconds(&job->ranks[rank]);
    }
    qsort(times, job->size, sizeof(*times), ferry_longest_first);
    job->median_compute_seconds = times[job->reported / 2];
    ferry_job_find(job);
}
