/* ferry-info: the verdict that a job would reach, without starting one. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "select/report.h"
#include "tools/ferry_info.h"

enum {
    EXIT_WOULD_RUN = 0,
    EXIT_WOULD_NOT_RUN = 1,
    EXIT_BAD_INPUT = 2
};

typedef struct options {
    bool json;
    const char *listing;
} options_t;

static const char usage[] =
    "Usage: ferry-info [--json] [--inventory FILE]\n"
    "Says whether ferry would carry an MPI job here, over what, and why.\n"
    "\n"
    "  --inventory FILE  judge the saved output of `ucx_info -d`, up to 4 MiB, instead\n"
    "                    of this machine; - is standard input\n"
    "  --json            print JSON\n"
    "  -h, --help        print this help\n"
    "  -V, --version     print the version\n"
    "\n"
    "UCX_TLS, UCX_NET_DEVICES, ucx.conf and MCA parameters (OMPI_MCA_pml_ferry_tls=...)\n"
    "apply as they would in a job.\n"
    "\n"
    "Exit status: 0 if ferry would run, 1 if it would decline or yield, 2 on bad input.\n";

static _Noreturn void finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("ferry-info: standard output");
        status = EXIT_BAD_INPUT;
    }
    exit(status);
}

static void print_error(const char *subject, const char *problem)
{
    ferry_arena_t arena = {0};
    fprintf(stderr, "ferry-info: %s: %s\n", ferry_printable(&arena, subject), problem);
    ferry_arena_free(&arena);
}

static options_t parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"json", no_argument, NULL, 'j'},
                                          {"inventory", required_argument, NULL, 'i'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    options_t options = {0};
    for (int option; (option = getopt_long(argc, argv, "hV", known, NULL)) != -1;) {
        switch (option) {
        case 'j':
            options.json = true;
            break;
        case 'i':
            options.listing = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            finish(EXIT_SUCCESS);
        case 'V':
            puts("ferry-info " PACKAGE_VERSION);
            finish(EXIT_SUCCESS);
        default:
            fputs("Try ferry-info --help.\n", stderr);
            finish(EXIT_BAD_INPUT);
        }
    }
    if (optind == argc - 1 && options.listing == NULL && strcmp(argv[optind], "-") == 0) {
        options.listing = "-";
    } else if (optind < argc) {
        print_error(argv[optind], "unexpected argument; a listing goes after --inventory");
        finish(EXIT_BAD_INPUT);
    }
    return options;
}

static ferry_inventory_t *read_listing(const char *path)
{
    bool piped = strcmp(path, "-") == 0;
    const char *name = piped ? "standard input" : path;
    FILE *stream = piped ? stdin : fopen(path, "re");
    if (stream == NULL) {
        print_error(name, strerror(errno));
        return NULL;
    }
    /* One byte past the limit is enough to refuse an endless stream. */
    char *text = ferry_must(malloc(FERRY_LISTING_MAX_BYTES + 1));
    size_t length = fread(text, 1, FERRY_LISTING_MAX_BYTES + 1, stream);
    ferry_inventory_t *inventory = NULL;
    char *error = NULL;
    if (ferror(stream)) {
        print_error(name, strerror(errno));
    } else if ((inventory = ferry_inventory_parse(text, length, &error)) == NULL) {
        print_error(name, error);
    }
    free(error);
    free(text);
    fclose(stream);
    return inventory;
}

/* UCX logs to standard output, where it would break the JSON. */
static ferry_inventory_t *probe_quietly(const ferry_settings_t *settings)
{
    fflush(stdout);
    int output = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    ferry_inventory_t *inventory = ferry_inventory_probe(settings);
    fflush(stdout);
    dup2(output, STDOUT_FILENO);
    close(output);
    return inventory;
}

static bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (no_colour == NULL || *no_colour == '\0') &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

static void print_component(const ferry_component_preview_t *component)
{
    printf("%s/ferry: ", component->framework);
    if (component->path == NULL) {
        puts("not on this Open MPI's component path");
    } else {
        printf("%s %s%s\n", component->error == NULL ? "loads from" : "fails to load from",
               component->path, component->admitted ? "" : ", but is excluded");
    }
}

static void print_text(const ferry_info_t *info, bool colour)
{
    ferry_verdict_t *verdict = info->verdict;
    ferry_report_tables(stdout, info->inventory, info->settings, verdict, colour);
    putchar('\n');
    for (size_t i = 0; i < FERRY_COUNT(info->host.components); i++) {
        print_component(&info->host.components[i]);
    }
    if (verdict->notice_count > 0) {
        printf("\nNotices:\n%s", ferry_report_notices(verdict, FERRY_SCOPE_ALL, colour));
    }
    if (verdict->outcome == FERRY_DECLINES) {
        printf("\nferry would decline: %s.\n", verdict->summary);
    } else {
        printf("\nferry would %s at priority %d: %s.\n",
               verdict->outcome == FERRY_RUNS ? "run" : "yield", verdict->priority,
               verdict->summary);
    }
}

static int report(const options_t *options, const ferry_settings_t *settings)
{
    ferry_inventory_t *inventory =
        options->listing != NULL ? read_listing(options->listing) : probe_quietly(settings);
    if (inventory == NULL) {
        return EXIT_BAD_INPUT;
    }
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);
    /* The installation here says nothing about the cluster that a listing came from. */
    ferry_info_t info = {settings, inventory, verdict,
                         ferry_preview_components(verdict, inventory->live)};
    if (options->json) {
        ferry_info_print_json(&info);
    } else {
        print_text(&info, wants_colour());
    }
    int status = verdict->outcome == FERRY_RUNS ? EXIT_WOULD_RUN : EXIT_WOULD_NOT_RUN;
    ferry_verdict_free(verdict);
    ferry_inventory_free(inventory);
    return status;
}

int main(int argc, char **argv)
{
    options_t options = parse_options(argc, argv);
    ferry_settings_t *settings = ferry_settings_read();
    int status = EXIT_BAD_INPUT;
    if (ferry_preview_open(settings)) {
        status = report(&options, settings);
        ferry_preview_close();
    } else {
        print_error("Open MPI", "cannot read its parameters; see whether ompi_info works");
    }
    ferry_settings_free(settings);
    finish(status);
}
