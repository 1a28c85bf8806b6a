/* ferry-check: one rank of the job. */
#include "tools/check/check.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#include "ompi/check/host.h"
#include "ompi/select/preview.h"

#define START_IT "start it as a job of two or more ranks, with mpirun or srun --mpi=pmix"

enum {
    MAX_ROUNDS = 1024,
    ABORT_SECONDS = 60 /* pass only if the launcher fails to end the job */
};

static const char usage[] =
    "Usage: mpirun --map-by ppr:1:node ferry-check [OPTION...]\n"
    "       srun --mpi=pmix --ntasks-per-node=1 ferry-check [OPTION...]\n"
    "Checks data, latency and bandwidth between a job's nodes, and that the nodes are\n"
    "alike and use ferry. Each finding comes with its fix.\n"
    "\n"
    "  --json             print JSON\n"
    "  --margin FACTOR    call a link slow if it is this much slower than is typical (3)\n"
    "  --rounds N         pair each node with at most N others (64)\n"
    "  --timeout SECONDS  call a link failed if a message takes this long (20)\n"
    "  -h, --help         print this help\n"
    "  -V, --version      print the version\n"
    "\n"
    "Exit status: 0 if all is well, 1 on findings, 2 on bad use.\n";

typedef struct options {
    bool json;
    double margin;
    unsigned rounds;
    double timeout;
} options_t;

static options_t parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"json", no_argument, NULL, 'j'},
                                          {"margin", required_argument, NULL, 'm'},
                                          {"rounds", required_argument, NULL, 'r'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    options_t options = {.margin = 3, .rounds = 64, .timeout = 20};
    for (int option; (option = getopt_long(argc, argv, ":hV", known, NULL)) != -1;) {
        switch (option) {
        case 'j':
            options.json = true;
            break;
        case 'm':
            options.margin = ferry_number_option("margin", optarg, 1.1, 1000);
            break;
        case 'r': /* in a single round, one node might only rest */
            options.rounds = ferry_count_option("rounds", optarg, 2, MAX_ROUNDS);
            break;
        case 't':
            options.timeout = ferry_count_option("timeout", optarg, 1, 3600);
            break;
        default:
            ferry_other_option(option, argv, usage);
        }
    }
    if (optind < argc) {
        ferry_refuse("unexpected argument \"%s\"", argv[optind]);
    }
    return options;
}

/* If ferry was tried and lost or declined, it has said why in MPI_Init. */
static ferry_findings_t explain_other_pml(const char *pml)
{
    ferry_findings_t findings = {.verdict = ferry_verdict_new(NULL)};
    ferry_verdict_t *preview = ferry_verdict_new(NULL);
    ferry_notice_t cause = ferry_preview_components(preview, true).obstacle;
    if (cause.code == NULL) {
        cause.message = "Open MPI tried ferry, which declined or was outbid.";
        cause.fix = "Follow the notice that ferry printed at the start, or run ferry-info on the "
                    "node. --mca pml ferry stops a job that cannot use ferry";
    }
    ferry_findings_add(&findings, FERRY_NOTICE_FERRY_UNUSED, (ferry_names_t){0},
                       ferry_format(ferry_verdict_arena(findings.verdict),
                                    "The PML in use is %s. %s", pml, cause.message),
                       cause.fix);
    ferry_verdict_free(preview);
    return findings;
}

static ferry_findings_t judge(const ferry_cluster_t *cluster, const ferry_mpirun_t *mpirun)
{
    ferry_settings_t settings = {0};
    ferry_check_read_parameters(&settings);
    ferry_findings_t findings = ferry_judge_cluster(cluster, settings.silence);
    /* This job has run on a build's own Open MPI, but programs would not. */
    const ferry_notice_t *obstacle = &mpirun->obstacle;
    if (obstacle->code != NULL &&
        strcmp(obstacle->code, ferry_code_name(FERRY_NOTICE_HOST_MISMATCH)) == 0) {
        ferry_findings_add(&findings, FERRY_NOTICE_HOST_MISMATCH, (ferry_names_t){0},
                           ferry_format(ferry_verdict_arena(findings.verdict),
                                        "PATH leads to %s. %s", mpirun->path, obstacle->message),
                           obstacle->fix);
    }
    return findings;
}

static int report(FILE *stream, const options_t *options, const char *pml,
                  const ferry_cluster_t *cluster, ferry_findings_t findings)
{
    (options->json ? ferry_check_print_json : ferry_check_print)(stream, pml, cluster, &findings);
    int status = findings.verdict->notice_count > 0 ? FERRY_EXIT_FINDINGS : EXIT_SUCCESS;
    ferry_verdict_free(findings.verdict);
    if (fflush(stream) != 0 || ferror(stream)) {
        perror("ferry-check: standard output");
        status = FERRY_EXIT_BAD_INPUT;
    }
    return status;
}

/* Only rank 0 has a status, which the launcher passes on. */
int ferry_check_main_v1(int argc, char **argv, const ferry_mpirun_t *mpirun)
{
    options_t options = parse_options(argc, argv);
    if (getenv("PMIX_RANK") == NULL && getenv("PMI_RANK") == NULL) {
        ferry_refuse(START_IT);
    }
    /* UCX logs to standard output, where it would break the JSON. */
    FILE *output = fdopen(dup(STDOUT_FILENO), "w");
    if (output == NULL) {
        ferry_refuse("standard output is closed");
    }
    dup2(STDERR_FILENO, STDOUT_FILENO);

    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2) {
        MPI_Finalize();
        ferry_refuse(START_IT);
    }
    static ferry_arena_t arena;
    const char *pml = ferry_printable(&arena, ferry_host_selected_pml());
    bool uses_ferry = strcmp(pml, "ferry") == 0; /* it ends a job whose ranks differ in that */
    ferry_cluster_t cluster = {.margin = options.margin};
    bool can_finalize =
        !uses_ferry || ferry_survey(&arena, &cluster, options.rounds, options.timeout);
    int status = EXIT_SUCCESS;
    if (rank == 0) {
        unsigned left = alarm(0); /* a pager may take its time */
        status = report(output, &options, pml, &cluster,
                        uses_ferry ? judge(&cluster, mpirun) : explain_other_pml(pml));
        alarm(left);
    }
    fclose(output);
    if (!can_finalize) {
        sleep(rank == 0 ? 1 : ABORT_SECONDS); /* for the launcher to pass the report on */
        MPI_Abort(MPI_COMM_WORLD, FERRY_EXIT_FINDINGS);
    }
    MPI_Finalize();
    return status;
}
