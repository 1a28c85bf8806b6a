/* sim [--trace | --hash] [SCENARIO...]
 *
 * Runs FERRY_TEST_SCHEDULES schedules of each scenario, with the seeds from FERRY_TEST_SEED on.
 * --trace prints their events, and --hash a hash of those. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scenarios.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#define DEFAULT_SCHEDULES 300
/* One in so many schedules runs twice, and must leave the same trace. */
#define REPEAT_EVERY 100
/* For a loop that never takes a step. */
#define SCHEDULE_SECONDS 60

typedef struct allocation {
    struct allocation *next;
    _Alignas(max_align_t) char bytes[];
} allocation_t;

static const sim_scenario_t *const scenarios[] = {
    &sim_matching,     &sim_communicators, &sim_cancel,     &sim_rings,   &sim_order,
    &sim_failure,      &sim_shutdown,      &sim_flood,      &sim_waits,   &sim_deadlock,
    &sim_credit_cycle, &sim_windows,       &sim_windows_am, &sim_overlap,
};

sim_t sim;
static const char *program_name;
static char replay[512];
static bool prints_trace;
static uint64_t trace_hash;
static allocation_t *allocations;

static void print_replay(void)
{
    (void)!write(STDOUT_FILENO, replay, strlen(replay));
}

void sim_fail(const char *format, ...)
{
    printf("FAILED: ");
    if (sim.current != NULL) {
        printf("rank %d: ", sim.current->index);
    }
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    print_replay();
    _exit(EXIT_FAILURE);
}

void sim_trace(const char *format, ...)
{
    char line[2000];
    int length = snprintf(line, sizeof(line), "%14.3f us  %c  ", (double)sim.now_ns / SIM_US,
                          sim.current == NULL ? '-' : '0' + sim.current->index);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof(line) - length, format, arguments);
    va_end(arguments);
    for (const char *at = line; *at != '\0'; at++) {
        trace_hash = (trace_hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    }
    if (prints_trace) {
        puts(line);
    }
}

void *sim_alloc(size_t size)
{
    allocation_t *allocation = calloc(1, sizeof(*allocation) + size);
    SIM_REQUIRE(allocation != NULL, "out of memory");
    allocation->next = allocations;
    allocations = allocation;
    return allocation->bytes;
}

static void on_signal(int number)
{
    const char *text = number == SIGALRM ? "FAILED: a loop never polls\n" : "FAILED: a crash\n";
    (void)!write(STDOUT_FILENO, text, strlen(text));
    print_replay();
    _exit(EXIT_FAILURE);
}

static void catch_crashes(void)
{
    signal(SIGALRM, on_signal);
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(print_replay);
#else
    signal(SIGSEGV, on_signal);
    signal(SIGBUS, on_signal);
    signal(SIGABRT, on_signal);
#endif
}

/* Returns the hash of its trace, if it has one. */
static uint64_t run_schedule(const sim_scenario_t *scenario, uint64_t seed, bool is_tracing)
{
    snprintf(replay, sizeof(replay),
             "To replay it: FERRY_TEST_SEED=%llu FERRY_TEST_SCHEDULES=1 %s --trace %s\n",
             (unsigned long long)seed, program_name, scenario->name);
    alarm(SCHEDULE_SECONDS);
    /* A machine has been up for a while when a job starts. */
    sim = (sim_t){
        .scenario = scenario, .seed = seed, .now_ns = 10000 * SIM_MS, .is_tracing = is_tracing};
    sim.random = seed;
    for (const char *at = scenario->name; *at != '\0'; at++) {
        sim.random = sim_below(UINT64_MAX) + (unsigned char)*at;
    }
    trace_hash = 0;
    sim_draw_settings();
    sim_run_job();
    while (allocations != NULL) {
        allocation_t *next = allocations->next;
        free(allocations);
        allocations = next;
    }
    return trace_hash;
}

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    if (text == NULL || *text == '\0') {
        return otherwise;
    }
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    SIM_REQUIRE(*end == '\0' && *text != '-' && value > 0, "%s=%s is no positive number", name,
                text);
    return value;
}

static void run_scenario(const sim_scenario_t *scenario, bool prints_hash)
{
    uint64_t first = from_environment("FERRY_TEST_SEED", 1);
    uint64_t count =
        from_environment("FERRY_TEST_SCHEDULES",
                         1 + (DEFAULT_SCHEDULES - 1) / from_environment("FERRY_TEST_SLOWDOWN", 1));
    uint64_t steps = 0;
    uint64_t all_hashes = 0;
    for (uint64_t seed = first; seed - first < count; seed++) {
        bool repeats = seed % REPEAT_EVERY == 0 && !prints_trace;
        uint64_t hash = run_schedule(scenario, seed, repeats || prints_trace || prints_hash);
        SIM_REQUIRE(!repeats || run_schedule(scenario, seed, true) == hash,
                    "the same seed gave another schedule");
        all_hashes = all_hashes * 31 + hash;
        steps += sim.steps;
    }
    printf("%s: %llu schedules, %llu steps", scenario->name, (unsigned long long)count,
           (unsigned long long)steps);
    if (prints_hash) {
        printf(", hash %016llx", (unsigned long long)all_hashes);
    }
    printf("\n");
}

static const sim_scenario_t *find_scenario(const char *name)
{
    for (size_t i = 0; i < SIM_COUNT(scenarios); i++) {
        if (strcmp(scenarios[i]->name, name) == 0) {
            return scenarios[i];
        }
    }
    printf("There is no scenario %s. These exist:", name);
    for (size_t i = 0; i < SIM_COUNT(scenarios); i++) {
        printf(" %s", scenarios[i]->name);
    }
    printf("\n");
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    program_name = argv[0];
    setvbuf(stdout, NULL, _IOLBF, 0);
    catch_crashes();
    prints_trace = argc > 1 && strcmp(argv[1], "--trace") == 0;
    bool prints_hash = argc > 1 && strcmp(argv[1], "--hash") == 0;
    int first_name = 1 + (prints_trace || prints_hash);
    for (int i = first_name; i < argc; i++) {
        run_scenario(find_scenario(argv[i]), prints_hash);
    }
    for (size_t i = 0; first_name == argc && i < SIM_COUNT(scenarios); i++) {
        run_scenario(scenarios[i], prints_hash);
    }
    return EXIT_SUCCESS;
}
