/* ferry-compare: starts ferry-check, and then itself on each PML in turn, with the user's launcher.
 * docs/ferry-compare.1 describes the file. */
#include "tools/check/check.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/json.h"

enum {
    MAX_RUNS = 100,
    MAX_LINES_KEPT = 100,
    /* Of timeout(1). */
    STATUS_TIMED_OUT = 124,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127
};

static const char usage[] =
    "Usage: ferry-compare [OPTION...] LAUNCHER [ITS OPTION...]\n"
    "Measures ferry, pml/ucx with osc/ucx, and ob1 on your nodes, and writes one file\n"
    "to attach to a report. For example:\n"
    "\n"
    "  ferry-compare mpirun --host node1,node2\n"
    "  ferry-compare srun --mpi=pmix --nodes=2 --ntasks-per-node=1\n"
    "\n"
    "  -o, --output FILE  where to write (ferry-compare.json)\n"
    "  --runs N           start N jobs on each PML (3)\n"
    "  --timeout SECONDS  end a job that takes this long (300)\n"
    "  -h, --help         print this help\n"
    "  -V, --version      print the version\n"
    "\n"
    "Exit status: 0 if ferry was measured, 1 if a job on ferry failed, 2 on bad use.\n";

static const char *const pmls[] = {"ferry", "ucx", "ob1"};

typedef struct options {
    const char *output;
    unsigned runs;
    unsigned timeout;
    char **launcher;
    size_t launcher_words;
} options_t;

typedef struct row {
    char test[32];
    unsigned size;
    double seconds[FERRY_COUNT(pmls)][MAX_RUNS];
    size_t counts[FERRY_COUNT(pmls)];
} row_t;

typedef struct comparison {
    ferry_arena_t arena;
    options_t options;
    row_t *rows;
    size_t row_count;
    json_object *jobs;
} comparison_t;

static options_t parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},  {"runs", required_argument, NULL, 'r'},
        {"timeout", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {0}};
    options_t options = {.output = "ferry-compare.json", .runs = 3, .timeout = 300};
    for (int option; (option = getopt_long(argc, argv, "+:o:hV", known, NULL)) != -1;) {
        switch (option) {
        case 'o':
            options.output = optarg;
            break;
        case 'r':
            options.runs = ferry_count_option("runs", optarg, 1, MAX_RUNS);
            break;
        case 't':
            options.timeout = ferry_count_option("timeout", optarg, 1, 86400);
            break;
        default:
            ferry_other_option(option, argv, usage);
        }
    }
    if (optind == argc) {
        ferry_refuse("it starts its own jobs, so give it the launcher, as in: ferry-compare mpirun "
                     "--host node1,node2");
    }
    options.launcher = argv + optind;
    options.launcher_words = argc - optind;
    return options;
}

/* Closes the file. */
static char *contents(ferry_arena_t *arena, int file)
{
    off_t size = FERRY_MAX(lseek(file, 0, SEEK_END), 0);
    char *text = ferry_arena_calloc(arena, size, 1);
    (void)!pread(file, text, size, 0);
    close(file);
    return text;
}

static void keep_lines(ferry_arena_t *arena, json_object *array, const char *text)
{
    char *rest = ferry_strdup(arena, text);
    for (const char *line; json_object_array_length(array) < MAX_LINES_KEPT &&
                           (line = strsep(&rest, "\n")) != NULL;) {
        if (*line != '\0' && strstr(line, FERRY_RESULT_PREFIX) == NULL) {
            json_object_array_add(array, json_object_new_string(ferry_printable(arena, line)));
        }
    }
}

typedef struct outcome {
    int status;
    char *output;
    json_object *messages; /* in the file; it has those of standard error so far */
} outcome_t;

/* `command` lies beside this program. */
static outcome_t run_job(comparison_t *comparison, const char *name, const char *command,
                         const char *argument)
{
    ferry_arena_t *arena = &comparison->arena;
    const options_t *options = &comparison->options;
    const char *before[] = {"timeout", "--foreground", "--kill-after=10",
                            ferry_format(arena, "%u", options->timeout)};
    const char **words = ferry_arena_calloc(
        arena, FERRY_COUNT(before) + options->launcher_words + 3, sizeof(*words));
    const char **next = mempcpy(mempcpy(words, before, sizeof(before)), options->launcher,
                                options->launcher_words * sizeof(*words));
    next[0] =
        ferry_format(arena, "%s/%s", dirname(ferry_real_path(arena, "/proc/self/exe")), command);
    next[1] = argument;

    int output = memfd_create("output", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    pid_t child;
    int status = 0;
    int error = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0 || waitpid(child, &status, 0) < 0) {
        ferry_refuse("cannot run timeout(1): %s", strerror(error != 0 ? error : errno));
    }

    json_object *job = ferry_json_append_object(comparison->jobs);
    ferry_json_add_text(job, "name", name);
    outcome_t outcome = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         contents(arena, output), json_object_new_array()};
    ferry_json_add_child(job, "status", json_object_new_int(outcome.status));
    keep_lines(arena, ferry_json_add_child(job, "messages", outcome.messages),
               contents(arena, errors));
    return outcome;
}

static void show_failure(const char *name, const outcome_t *outcome, size_t max_lines)
{
    fprintf(stderr, "ferry-compare: the job \"%s\" %s (status %d)\n", name,
            outcome->status == STATUS_TIMED_OUT ? "ran out of time" : "failed", outcome->status);
    for (size_t i = 0; i < FERRY_MIN(json_object_array_length(outcome->messages), max_lines); i++) {
        fprintf(stderr, "  | %s\n",
                json_object_get_string(json_object_array_get_idx(outcome->messages, i)));
    }
}

/* NULL if it printed no JSON. */
static json_object *run_check(comparison_t *comparison)
{
    fputs("ferry-compare: running ferry-check\n", stderr);
    outcome_t outcome = run_job(comparison, "ferry-check", "ferry-check", "--json");
    const char *start = strchr(outcome.output, '{');
    json_object *check = start != NULL ? json_tokener_parse(start) : NULL;
    if (check == NULL) {
        keep_lines(&comparison->arena, outcome.messages, outcome.output);
        show_failure("ferry-check", &outcome, MAX_LINES_KEPT);
    }
    if (outcome.status == FERRY_EXIT_BAD_INPUT || outcome.status == STATUS_NOT_EXECUTABLE ||
        outcome.status == STATUS_NOT_FOUND) {
        ferry_refuse(
            "the launcher must start two or more ranks of the program that is added to it");
    }
    return check;
}

static void add_result(comparison_t *comparison, size_t pml, const char *line)
{
    char test[sizeof(comparison->rows->test)];
    int length = 0;
    if (sscanf(line, "%31[a-z-]%n", test, &length) != 1) {
        return;
    }
    char *end;
    unsigned size = (unsigned)strtoul(line + length, &end, 10);
    double seconds = strtod(end, NULL);
    size_t i = 0;
    while (i < comparison->row_count &&
           (strcmp(comparison->rows[i].test, test) != 0 || comparison->rows[i].size != size)) {
        i++;
    }
    if (i == comparison->row_count) {
        comparison->rows = ferry_arena_grow(&comparison->arena, comparison->rows,
                                            comparison->row_count++, sizeof(row_t));
        memcpy(comparison->rows[i].test, test, sizeof(test));
        comparison->rows[i].size = size;
    }
    row_t *row = &comparison->rows[i];
    if (seconds > 0 && row->counts[pml] < MAX_RUNS) {
        row->seconds[pml][row->counts[pml]++] = seconds;
    }
}

static bool measure(comparison_t *comparison, size_t pml, unsigned run)
{
    fprintf(stderr, "ferry-compare: run %u of %u, on %s\n", run + 1, comparison->options.runs,
            pmls[pml]);
    outcome_t outcome = run_job(comparison, pmls[pml], "ferry-compare",
                                ferry_format(&comparison->arena, "--as-rank=%s", pmls[pml]));
    keep_lines(&comparison->arena, outcome.messages, outcome.output);
    const char *first = strstr(outcome.output, FERRY_RESULT_PREFIX);
    for (const char *line = first; line != NULL; line = strstr(line, FERRY_RESULT_PREFIX)) {
        line += strlen(FERRY_RESULT_PREFIX);
        add_result(comparison, pml, line);
    }
    bool has_worked = outcome.status == 0 && first != NULL;
    if (!has_worked) {
        show_failure(pmls[pml], &outcome, pml == 0 ? MAX_LINES_KEPT : 0);
    }
    return has_worked;
}

/* Adds the row to the file too. */
static void print_row(ferry_arena_t *arena, row_t *row, json_object *object)
{
    ferry_json_add_text(object, "test", row->test);
    ferry_json_add_bytes(object, "bytes", row->size);
    json_object *times = ferry_json_add_child(object, "microseconds", json_object_new_object());
    printf("%-13s %8s", row->test, ferry_size_text(arena, row->size));
    double ours = 0, stock = 0;
    for (size_t pml = 0; pml < FERRY_COUNT(pmls); pml++) {
        size_t count = row->counts[pml];
        json_object *runs = ferry_json_add_child(times, pmls[pml], json_object_new_array());
        ferry_for_each (seconds, row->seconds[pml], count) {
            json_object_array_add(runs, ferry_json_figure(*seconds * 1e6));
        }
        double median = count > 0 ? ferry_nth_lowest(row->seconds[pml], count, count / 2) : 0;
        printf(" %10s", count > 0 ? ferry_latency_text(arena, median) : "-");
        if (pml == 0) {
            ours = median;
        } else if (count > 0 && (stock == 0 || median < stock)) {
            stock = median;
        }
    }
    double ratio = stock > 0 ? ours / stock : 0;
    json_object_object_add(object, "ratio", ferry_json_figure(ratio));
    printf(" %6s\n", ratio > 0 ? ferry_format(arena, "%.2f", ratio) : "-");
}

static void describe_run(comparison_t *comparison, json_object *root)
{
    ferry_arena_t *arena = &comparison->arena;
    char date[32];
    strftime(date, sizeof(date), "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    ferry_json_add_text(root, "version", PACKAGE_VERSION);
    ferry_json_add_text(root, "date", date);
    json_object *words = ferry_json_add_child(root, "launcher", json_object_new_array());
    ferry_for_each (word, comparison->options.launcher, comparison->options.launcher_words) {
        json_object_array_add(words, json_object_new_string(ferry_printable(arena, *word)));
    }
}

static void print_results(comparison_t *comparison, json_object *root, const json_object *check)
{
    json_object *rows = ferry_json_add_child(root, "rows", json_object_new_array());
    printf("%-13s %8s %10s %10s %10s %6s\n", "Test", "Size", pmls[0], pmls[1], pmls[2], "Ratio");
    ferry_for_each (row, comparison->rows, comparison->row_count) {
        print_row(&comparison->arena, row, ferry_json_append_object(rows));
    }
    puts("\nTimes are for one operation. The ratio is ferry's over that of the faster of the "
         "others.");
    if (!json_object_get_boolean(json_object_object_get(check, "ok"))) {
        puts("ferry-check did not find all well, which may explain these figures: run it to see "
             "why.");
    }
}

int ferry_compare_main_v1(int argc, char **argv, const ferry_mpirun_t *mpirun)
{
    (void)mpirun;
    if (argc == 2 && ferry_matches(argv[1], "--as-rank=@(ferry|ucx|ob1)")) {
        return ferry_benchmark(strchr(argv[1], '=') + 1);
    }
    static comparison_t comparison;
    comparison.options = parse_options(argc, argv);
    const char *path = comparison.options.output;
    /* An earlier file lasts until there are new results, and a bad path costs no job. */
    bool is_new = access(path, F_OK) != 0;
    FILE *file = fopen(path, "ae");
    if (file == NULL) {
        ferry_refuse("cannot write %s: %s", path, strerror(errno));
    }
    fclose(file);
    if (is_new) {
        unlink(path);
    }

    json_object *root = ferry_must(json_object_new_object());
    describe_run(&comparison, root);
    comparison.jobs = ferry_json_add_child(root, "jobs", json_object_new_array());
    json_object *check = run_check(&comparison);
    /* The PMLs take turns, so that a change in the machine's load meets them all. */
    bool has_failed[FERRY_COUNT(pmls)] = {false};
    for (unsigned run = 0; run < comparison.options.runs; run++) {
        for (size_t pml = 0; pml < FERRY_COUNT(pmls); pml++) {
            has_failed[pml] = has_failed[pml] || !measure(&comparison, pml, run);
        }
    }
    print_results(&comparison, root, check);
    json_object_object_add(root, "check", check);

    file = fopen(path, "we");
    if (file == NULL || fprintf(file, "%s\n", ferry_json_text(root)) < 0 || fclose(file) != 0) {
        ferry_refuse("cannot write %s: %s", path, strerror(errno));
    }
    json_object_put(root);
    printf("Wrote %s. It names your nodes and their settings.\n",
           ferry_printable(&comparison.arena, path));
    return has_failed[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}
