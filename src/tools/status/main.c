/* ferry-status: where each rank of a running job is. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "diag/channel.h"
#include "diag/source_line.h"
#include "diag/view.h"
#include "tools/json.h"
#include "tools/status/ask.h"

/* From the start: until an answer is given up on, and until source lines are. */
#define ANSWER_MS 1750
#define SOURCE_LINES_MS 1900

enum {
    EXIT_NO_JOB = 1,
    EXIT_BAD_USE = 2
};

static const char usage[] =
    "Usage: ferry-status [--json] [PID]\n"
    "Says where each rank of a running MPI job is, and whom it waits for.\n"
    "\n"
    "  PID            one of the job's ranks on this node, or its launcher;\n"
    "                 without it, your only job on this node\n"
    "  --json         print JSON\n"
    "  -h, --help     print this help\n"
    "  -V, --version  print the version\n"
    "\n"
    "Exit status: 0 with a status, 1 if there is no such job or there are several,\n"
    "2 on bad use.\n";

static ferry_arena_t arena;
static uint64_t start_ms;
static pid_t some_rank;

static _Noreturn void finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("ferry-status: standard output");
        status = EXIT_BAD_USE;
    }
    exit(status);
}

static _Noreturn void refuse(int status, const char *why)
{
    fprintf(stderr, "ferry-status: %s\n", why);
    finish(status);
}

/* Returns the pid, or 0. */
static pid_t parse_options(int argc, char **argv, bool *json)
{
    static const struct option known[] = {{"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "hV", known, NULL)) != -1;) {
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? usage : "ferry-status " PACKAGE_VERSION "\n", stdout);
            finish(EXIT_SUCCESS);
        } else if (option != 'j') {
            refuse(EXIT_BAD_USE, "try ferry-status --help.");
        }
        *json = true;
    }
    if (optind == argc) {
        return 0;
    }
    if (optind < argc - 1) {
        refuse(EXIT_BAD_USE, "give one process id at most. Any rank stands for its whole job.");
    }
    char *end;
    long pid = strtol(argv[optind], &end, 10);
    if (*end != '\0' || pid <= 0 || pid > INT_MAX) {
        refuse(EXIT_BAD_USE, ferry_format(&arena, "\"%s\" is not a process id.",
                                          ferry_printable(&arena, argv[optind])));
    }
    return (pid_t)pid;
}

static const char *why_no_job(pid_t pid)
{
    if (pid == 0) {
        return "you have no job that runs on ferry on this node. Run this on a node that has one "
               "of its ranks, as the job's user; ferry-info says whether jobs use ferry.";
    }
    if (kill(pid, 0) != 0) {
        return ferry_format(&arena,
                            errno == EPERM
                                ? "process %d is another user's, and only that user can ask."
                                : "there is no process %d on this node.",
                            pid);
    }
    return ferry_format(&arena,
                        "process %d is no rank that runs on ferry, and has launched none on this "
                        "node. Without a process id, ferry-status finds your jobs here.",
                        pid);
}

static void list_jobs(ferry_local_jobs_t jobs, bool json)
{
    json_object *root = ferry_must(json_object_new_object());
    json_object *list = ferry_json_add_child(root, "jobs", json_object_new_array());
    if (!json) {
        printf("There are %zu jobs. Choose one with ferry-status PID:\n%10s %7s  COMMAND\n",
               jobs.count, "PID", "RANKS");
    }
    ferry_for_each (job, jobs.items, jobs.count) {
        json_object *object = ferry_json_append_object(list);
        ferry_json_add_child(object, "pid", json_object_new_int(job->ranks[0].pid));
        ferry_json_add_child(object, "size", json_object_new_int64(job->size));
        ferry_json_add_text(object, "command", job->command);
        if (!json) {
            printf("%10d %7u  %s\n", job->ranks[0].pid, job->size, job->command);
        }
    }
    if (json) {
        puts(ferry_json_text(root));
    }
    json_object_put(root);
}

/* The job may see other files than we do, as in a container. */
static ferry_label_t locate(const ferry_call_site_t *site)
{
    ferry_label_t label = ferry_call_site_offset(site);
    if (site->object[0] != '\0' && ferry_coarse_ms() - start_ms < SOURCE_LINES_MS) {
        const char *path = ferry_format(&arena, "/proc/%d/root%s", some_rank, site->object);
        ferry_source_line(access(path, R_OK) == 0 ? path : site->object, site->offset, &label);
    }
    return label;
}

static const char *state_name(unsigned state)
{
    return ferry_status_waits(state)                                       ? "waiting"
           : state == FERRY_STATUS_COMPUTING || state == FERRY_STATUS_BUSY ? "computing"
           : state == FERRY_STATUS_STOPPED                                 ? "stopped"
                                                                           : "unreachable";
}

static void add_if_known(json_object *object, const char *key, const char *text)
{
    ferry_json_add_text(object, key, text[0] != '\0' ? text : NULL);
}

static void add_group(json_object *object, const ferry_rank_group_t *group)
{
    ferry_json_add_text(object, "ranks", group->ranks.text);
    ferry_json_add_text(object, "state", state_name(group->state));
    add_if_known(object, "call", group->call);
    add_if_known(object, "location", group->location);
    ferry_json_add_text(object, "waits_for", group->waits_for.text);
    ferry_json_add_flag(object, "polls", group->state == FERRY_STATUS_POLLING);
    json_object_object_add(
        object, "seconds",
        group->state <= FERRY_STATUS_COMPUTING ? json_object_new_int64(group->most_seconds) : NULL);
    json_object *example = ferry_json_add_child(object, "example", json_object_new_object());
    ferry_json_add_child(example, "rank", json_object_new_int64(group->example->rank));
    add_if_known(example, "host", group->host);
    json_object_object_add(
        example, "pid", group->example->pid != 0 ? json_object_new_int(group->example->pid) : NULL);
    json_object *details = ferry_json_add_child(example, "details", json_object_new_array());
    ferry_for_each (line, group->details.items, group->details.count) {
        json_object_array_add(details, json_object_new_string(*line));
    }
}

static void print_json(const ferry_local_job_t *job, const ferry_view_t *view)
{
    json_object *root = ferry_must(json_object_new_object());
    json_object *groups = ferry_json_add_child(root, "groups", json_object_new_array());
    ferry_for_each (group, view->groups, view->count) {
        add_group(ferry_json_append_object(groups), group);
    }
    ferry_json_add_flag(root, "likely_deadlock", view->is_stuck);
    ferry_json_add_text(root, "different_collectives", view->mismatch);
    ferry_json_add_child(root, "size", json_object_new_int64(job->size));
    ferry_json_add_text(root, "command", job->command);
    ferry_json_add_text(root, "version", PACKAGE_VERSION);
    puts(ferry_json_text(root));
    json_object_put(root);
}

static void print_status(const ferry_local_job_t *job, bool json)
{
    if (job->version != FERRY_CHANNEL_VERSION) {
        refuse(EXIT_NO_JOB,
               "that job runs on another release of ferry. Use that release's ferry-status.");
    }
    some_rank = job->ranks[0].pid;
    ferry_job_status_t status = ferry_ask_job(&arena, job, start_ms + ANSWER_MS);
    if (kill(some_rank, 0) != 0 && errno == ESRCH) {
        refuse(EXIT_NO_JOB, "the job has just ended.");
    }
    ferry_view_t view = ferry_view_of(&arena, &status, locate);
    if (json) {
        print_json(job, &view);
    } else {
        ferry_view_print(stdout, &view, "");
        if (view.is_stuck) {
            puts("This is likely a deadlock: some of these ranks wait for none that can go on.");
        }
    }
    ferry_status_free(&status);
}

int main(int argc, char **argv)
{
    start_ms = ferry_coarse_ms();
    bool json = false;
    pid_t pid = parse_options(argc, argv, &json);
    ferry_local_jobs_t jobs = ferry_find_jobs(&arena, pid);
    if (jobs.count == 0) {
        refuse(EXIT_NO_JOB, why_no_job(pid));
    }
    if (jobs.count > 1) {
        list_jobs(jobs, json);
        finish(EXIT_NO_JOB);
    }
    print_status(&jobs.items[0], json);
    finish(EXIT_SUCCESS);
}
