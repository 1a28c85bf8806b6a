/* synthetic SCENARIO RANKS [FILE...]: the summary of a made-up job, through the real analysis and
 * writers. It prints the text. The job exchanges halos on a square, with 64 ranks to a node. */
#include <stdlib.h>
#include <string.h>

#include "summary/file.h"

#define HOSTILE "</script><img src=x id=\"evil\">&amp;\\\n\x1b[2J\xff%n"

static const char *scenario;

static bool is(const char *name)
{
    return strcmp(scenario, name) == 0;
}

static void add_site(ferry_rank_record_t *record, const char *call, uint32_t line, double share)
{
    ferry_site_time_t *site = &record->sites[record->site_count++];
    site->seconds = share * record->times.mpi_seconds;
    site->site.script.line = line;
    snprintf(site->site.call, sizeof(site->site.call), "%s", call);
    snprintf(site->site.script.file, sizeof(site->site.script.file), "%s",
             is("hostile") ? HOSTILE : "solver.c");
}

static void add_traffic(ferry_rank_record_t *record, uint32_t size)
{
    uint64_t messages = is("small-messages") ? 2000000 : 1000;
    unsigned bits = is("small-messages") ? 4 : is("large-messages") ? 24 : 15;
    ferry_traffic_t each = {messages, messages << (bits - 1)};
    uint32_t side = 1;
    while (side * side < size) {
        side++;
    }
    const uint32_t steps[] = {1, size - 1, side, size - side};
    for (size_t i = 0; i < FERRY_COUNT(steps); i++) {
        ferry_cell_t *cell =
            &record->row[(record->rank + steps[i]) % size / ferry_ranks_per_cell(size)];
        ferry_traffic_add(&cell->sent, &each);
        cell->wait_seconds += 0.5;
        ferry_traffic_add(&record->sent.by[FERRY_EAGER][FERRY_EP_NETWORK], &each);
        record->counters.sent_by_size[bits] += messages;
    }
    record->transports[0] = (ferry_transport_use_t){
        .is_tcp = is("tcp"), .sent = record->sent.by[FERRY_EAGER][FERRY_EP_NETWORK]};
    snprintf(record->transports[0].name.text, sizeof(ferry_label_t), "%s/%s",
             is("tcp") ? "tcp" : "rc_mlx5", is("hostile") ? HOSTILE : "mlx5_0:1");
    record->counters.unexpected.peak = is("flood") && record->rank == 0 ? 500000 : 3;
}

static void set_times(ferry_rank_record_t *record, uint32_t size)
{
    uint32_t rank = record->rank;
    uint32_t late = size * 2 / 3;
    bool has_late = is("straggler") || is("hostile") || is("slow-node") || is("preempted");
    bool is_late = has_late && (is("slow-node") ? rank / 64 == late / 64 : rank == late);
    double usual = is("balanced") || is("flood") ? 90 : has_late ? 9.5 : 40;
    double compute = is_late ? 95 : usual * (1 + (rank * 7919 % 11 - 5.0) / 100);
    if (is("estimate")) {
        compute = rank == late ? 30 : 1;
        record->times.estimated_seconds = 60;
    }
    record->times.seconds = 100;
    record->times.mpi_seconds = 100 - compute;
    record->times.preempted_seconds = is_late && is("preempted") ? 85 : 0;
    if (has_late && !is_late) {
        record->times.awaited[0] = (ferry_awaited_t){late, 80};
        record->row[late / ferry_ranks_per_cell(size)].wait_seconds += 80;
    }
    snprintf(record->times.host, sizeof(record->times.host), "%s%u",
             is("hostile") ? HOSTILE : "node", rank / 64);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        return EXIT_FAILURE;
    }
    scenario = argv[1];
    uint32_t size = strtoul(argv[2], NULL, 10);
    ferry_job_t job;
    ferry_job_init(&job, is("hostile") ? HOSTILE : "solver", size);
    for (uint32_t rank = 0; rank < size; rank++) {
        ferry_rank_record_t record = {.rank = rank};
        set_times(&record, size);
        add_traffic(&record, size);
        add_site(&record, "MPI_Allreduce", 212, 0.8);
        add_site(&record, "MPI_Waitall", 97, 0.2);
        ferry_job_add(&job, &record);
    }
    ferry_job_conclude(&job);
    puts(ferry_job_text(&job));
    const char *fault = NULL;
    for (int i = 3; i < argc && fault == NULL; i++) {
        fault = ferry_summary_file_write(&job, argv[i]);
    }
    ferry_arena_free(&job.arena);
    if (fault != NULL) {
        puts(fault);
    }
    return fault == NULL ? EXIT_SUCCESS : EXIT_FAILURE;
}
