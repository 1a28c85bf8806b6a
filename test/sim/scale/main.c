/* scale [SMALL LARGE PER_NODE [PHASE...]]
 *
 * Runs a job at two sizes, and prints what its ranks cost in each phase. It fails if a count has
 * grown with the job, or if one rank's is far above the others'. */
#include <inttypes.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job.h"
#include "rma/shm/slab.h"

/* Linux's limit for a node, and what UCX takes of it for each rank. */
#define SYSTEM_V_IDS 4096
#define UCX_IDS 2
/* For each rank of the job, as docs/scale.md accounts for them: a pointer to its peer, and a
 * pointer and a generation in the communicator. While a window is made, what its allgathers bring.
 */
#define TABLE_BYTES 17
#define WINDOW_CREATION_BYTES (sizeof(ferry_rank_info_t) + sizeof(ferry_slot_key_t))
/* While a report is made: the ranks' records as they were gathered and in order, and the view. */
#define REPORT_BYTES (2 * sizeof(ferry_rank_status_t) + 16)

typedef struct figure {
    int64_t mean;
    int64_t most;
    int rank; /* that has the most */
} figure_t;

typedef figure_t figures_t[PHASES][COUNTS];

/* The slack covers malloc's rounding, and a coordinator's group in an election. */
static const struct {
    const char *heading;
    int64_t unit;
    int64_t slack;
} counts[COUNTS] = {[HEAP] = {"Heap, KiB", 1024, 8192},
                    [PEAK_HEAP] = {"Peak heap, KiB", 1024, 8192},
                    [POOLS] = {"Pools, KiB", 1024, 0},
                    [ENDPOINTS] = {"Endpoints", 1, 4},
                    [RINGS] = {"Rings", 1, 0},
                    [SEGMENTS] = {"System V ids", 1, 0},
                    [MAPPINGS] = {"Mappings", 1, 2},
                    [DESCRIPTORS] = {"Descriptors", 1, 0},
                    [CONTROL] = {"Control messages", 1, 32}};

job_t job;
static figures_t *figures;
static size_t phase;
static bool is_left_out[PHASES];
static int descriptors_before;

void fail(const char *format, ...)
{
    printf("FAILED: ");
    if (job.phase != NULL) {
        printf("%s, %d ranks: ", job.phase, job.size);
    }
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    _exit(EXIT_FAILURE);
}

static ssize_t on_log(void *cookie, const char *text, size_t length)
{
    (void)cookie;
    const char *report = phases[phase].report;
    REQUIRE(report != NULL && memmem(text, length, report, strlen(report)) != NULL, "%.*s",
            (int)length, text);
    job.logs++;
    return (ssize_t)length;
}

/* Without the tables that have an entry for each rank. */
static int64_t own_part(const rank_t *rank, count_t count)
{
    size_t bytes = count == PEAK_HEAP || (count == HEAP && rank->world != NULL) ? TABLE_BYTES : 0;
    bytes += count == PEAK_HEAP && phase == WINDOW_PHASE ? WINDOW_CREATION_BYTES : 0;
    bytes += count == PEAK_HEAP && phases[phase].report != NULL ? REPORT_BYTES : 0;
    int64_t value = rank->counts[count] - (int64_t)bytes * job.size;
    return count == PEAK_HEAP ? FERRY_MAX(value, own_part(rank, HEAP)) : value;
}

static void end_phase(void)
{
    REQUIRE(job.logs == (phases[phase].report != NULL), "there were %u reports", job.logs);
    /* The ranks have one table of them, so each is charged its share. */
    int descriptors = (open_descriptors() - descriptors_before + job.size - 1) / job.size;
    figure_t *row = (*figures)[phase];
    int64_t ids = 0;
    for (rank_t *rank = job.ranks; rank < job.ranks + job.size; rank++) {
        update_counts(rank);
        rank->counts[DESCRIPTORS] = descriptors;
        for (count_t count = 0; count < COUNTS; count++) {
            int64_t value = own_part(rank, count);
            row[count].mean += value;
            if (value > row[count].most) {
                row[count] = (figure_t){row[count].mean, value, rank->index};
            }
        }
        ids = (rank->index % job.per_node == 0 ? 0 : ids) + rank->counts[SEGMENTS] + UCX_IDS;
        REQUIRE(ids <= SYSTEM_V_IDS, "a node has run out of System V ids");
        restart_counts(rank);
    }
    for (count_t count = 0; count < COUNTS; count++) {
        row[count].mean = (row[count].mean + job.size / 2) / job.size;
    }
    job.logs = 0;
    do {
        phase++;
    } while (phase < PHASES && is_left_out[phase]);
}

static void run_rank(rank_t *rank)
{
    while (phase < PHASES) {
        job.phase = phases[phase].name;
        phases[phase].run(rank);
        meet(rank, end_phase);
    }
}

static void run_job(int size, int per_node)
{
    /* Large tables then take memory only where they are used, and so do stacks and rings. */
    mallopt(M_MMAP_THRESHOLD, MAPPED_FROM);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = on_log});
    REQUIRE(stderr != NULL && setvbuf(stderr, NULL, _IONBF, 0) == 0, "no log");
    job =
        (job_t){.size = size, .per_node = per_node, .ranks = uncounted_map(size * sizeof(rank_t))};
    for (int index = 0; index < size; index++) {
        job.ranks[index].index = index;
        ucs_list_head_init(&job.ranks[index].packets);
    }
    descriptors_before = open_descriptors();
    run_ranks(run_rank);
}

/* In a process of its own, which takes the job's memory with it. */
static figures_t *measure(int size, int per_node)
{
    figures =
        mmap(NULL, sizeof(*figures), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(figures != MAP_FAILED, "out of memory");
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        run_job(size, per_node);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0,
            "the job of %d ranks ended with the wait status %#x", size, status);

    printf("%d ranks, %d to a node: the mean and the most for a rank\n\n| Phase |", size, per_node);
    for (count_t count = 0; count < COUNTS; count++) {
        printf(" %s |", counts[count].heading);
    }
    printf("\n|---|");
    for (count_t count = 0; count < COUNTS; count++) {
        printf("--:|");
    }
    for (size_t row = 0; row < PHASES; row++) {
        if (is_left_out[row]) {
            continue;
        }
        printf("\n| %s |", phases[row].name);
        for (count_t count = 0; count < COUNTS; count++) {
            const figure_t *figure = &(*figures)[row][count];
            int64_t unit = counts[count].unit;
            printf(" %" PRId64 " / %" PRId64 " |", (figure->mean + unit / 2) / unit,
                   (figure->most + unit / 2) / unit);
        }
    }
    printf("\n\n");
    return figures;
}

static bool judge(size_t row, count_t count, const figure_t *small, const figure_t *large)
{
    const char *name = phases[row].name;
    const char *heading = counts[count].heading;
    int64_t slack = counts[count].slack;
    /* The number of stall queries goes up and down with how the ranks' timers fall. */
    bool is_timed = count == CONTROL && row >= FIRST_LONG_PHASE;
    bool grows = large->mean > small->mean + small->mean / (is_timed ? 1 : 8) + slack / 4 ||
                 large->most > small->most + small->most / (is_timed ? 1 : 2) + slack;
    if (grows) {
        printf("FAILED: %s: \"%s\" grows with the job, from %" PRId64 " / %" PRId64 " to %" PRId64
               " / %" PRId64 "\n",
               name, heading, small->mean, small->most, large->mean, large->most);
    }
    /* Few ranks take part in the deadlock. */
    bool is_hot = row != DEADLOCK_PHASE && large->most > 4 * large->mean + 4 * slack;
    if (is_hot) {
        printf("FAILED: %s: rank %d is a hot spot: \"%s\" is %" PRId64 ", and the mean %" PRId64
               "\n",
               name, large->rank, heading, large->most, large->mean);
    }
    return !grows && !is_hot;
}

static int read_size(const char *text, long least)
{
    char *end;
    long size = strtol(text, &end, 10);
    REQUIRE(*end == '\0' && size >= least && size <= MAX_RANKS && (size & (size - 1)) == 0,
            "%s is no power of two from %ld to %d", text, least, MAX_RANKS);
    return (int)size;
}

static void choose_phases(char **keys, int count)
{
    for (size_t row = 0; row < PHASES; row++) {
        is_left_out[row] = count > 0 && phases[row].key != NULL;
    }
    for (int i = 0; i < count; i++) {
        bool exists = false;
        for (size_t row = 0; row < PHASES; row++) {
            if (phases[row].key != NULL && strcmp(phases[row].key, keys[i]) == 0) {
                is_left_out[row] = false;
                exists = true;
            }
        }
        REQUIRE(exists, "there is no phase %s", keys[i]);
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    REQUIRE(argc == 1 || argc >= 4, "usage: %s [SMALL LARGE PER_NODE [PHASE...]]", argv[0]);
    choose_phases(argv + FERRY_MIN(argc, 4), argc - 4);
    int per_node = read_size(argc == 1 ? "256" : argv[3], MIN_PER_NODE);
    int small_size = read_size(argc == 1 ? "1024" : argv[1], FERRY_MAX(2L * per_node, 512L));
    int large_size = read_size(argc == 1 ? "4096" : argv[2], 2L * small_size);
    figures_t *small = measure(small_size, per_node);
    figures_t *large = measure(large_size, per_node);
    bool passes = true;
    for (size_t row = 0; row < PHASES; row++) {
        for (count_t count = 0; count < COUNTS; count++) {
            passes &= judge(row, count, &(*small)[row][count], &(*large)[row][count]);
        }
    }
    return passes ? EXIT_SUCCESS : EXIT_FAILURE;
}
