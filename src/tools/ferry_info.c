/* ferry-info: whether a job would use ferry. This part is the same for every host. It finds the
 * Open MPI of the mpirun on PATH, and hands over to ferry-info.so of the build for that. */
#include "tools/ferry_info.h"

#include <dlfcn.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: ferry-info [--json] [--strict] [--inventory FILE]\n"
    "Says whether an mpirun from this shell would use ferry, over what, and why.\n"
    "\n"
    "  --inventory FILE  judge the saved output of `ucx_info -d`, up to 4 MiB, instead\n"
    "                    of this machine; - is standard input\n"
    "  --json            print JSON\n"
    "  --strict          exit with 0 only if an mpirun from this shell would use ferry\n"
    "  -h, --help        print this help\n"
    "  -V, --version     print the version\n"
    "\n"
    "UCX_TLS, UCX_NET_DEVICES, ucx.conf and MCA parameters (OMPI_MCA_pml_ferry_tls=...)\n"
    "apply as they would in a job.\n"
    "\n"
    "Exit status: 0 if ferry would run, 1 if it would decline or yield, 2 on bad input.\n"
    "Without --strict, that leaves aside whether mpirun would load and select ferry.\n";

static _Noreturn void finish(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("ferry-info: standard output");
        status = FERRY_EXIT_BAD_INPUT;
    }
    exit(status);
}

static ferry_info_options_t parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"json", no_argument, NULL, 'j'},
                                          {"strict", no_argument, NULL, 's'},
                                          {"inventory", required_argument, NULL, 'i'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {0}};
    ferry_info_options_t options = {0};
    for (int option; (option = getopt_long(argc, argv, "hV", known, NULL)) != -1;) {
        switch (option) {
        case 'j':
            options.json = true;
            break;
        case 's':
            options.strict = true;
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
            finish(FERRY_EXIT_BAD_INPUT);
        }
    }
    if (optind == argc - 1 && options.listing == NULL && strcmp(argv[optind], "-") == 0) {
        options.listing = "-";
    } else if (optind < argc) {
        ferry_info_error(argv[optind], "unexpected argument; a listing goes after --inventory");
        finish(FERRY_EXIT_BAD_INPUT);
    }
    return options;
}

/* The strings are printable already. json-c may have gone with the host, so it is not used here. */
static void print_json_text(const char *key, const char *text, const char *after)
{
    printf("\"%s\": \"", key);
    for (; *text != '\0'; text++) {
        printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    }
    printf("\"%s", after);
}

/* All that can be said if no build loads, as after an upgrade from 4.1 to 5.0. */
static int report_without_build(const ferry_info_options_t *options, const ferry_mpirun_t *mpirun,
                                ferry_notice_t notice)
{
    if (!options->json) {
        ferry_info_print_use(mpirun, &(ferry_use_preview_t){.obstacle = notice});
        return FERRY_EXIT_WOULD_NOT_RUN;
    }
    fputs("{\"selected\": false, \"priority\": -1, \"outcome\": \"declines\", ", stdout);
    print_json_text("summary", "no build of it loads", ", \"mpirun\": {\"uses_ferry\": false, ");
    if (mpirun->path != NULL) {
        print_json_text("path", mpirun->path, ", ");
    }
    print_json_text("code", notice.code, ", ");
    print_json_text("reason", notice.message, ", ");
    print_json_text("fix", notice.fix, "}, \"notices\": [{");
    print_json_text("code", notice.code, ", ");
    print_json_text("message", notice.message, ", ");
    print_json_text("fix", notice.fix, "}], ");
    print_json_text("version", PACKAGE_VERSION, "}\n");
    return FERRY_EXIT_WOULD_NOT_RUN;
}

int main(int argc, char **argv)
{
    ferry_trial_serve(argc, argv);
    ferry_info_options_t options = parse_options(argc, argv);
    static ferry_arena_t arena;
    ferry_mpirun_t mpirun = ferry_mpirun_find(&arena);
    ferry_loader_t loader = ferry_mpirun_load(&arena, &mpirun, "ferry-info.so");
    __typeof__(&ferry_info_report_v1) report =
        loader.handle != NULL ? dlsym(loader.handle, "ferry_info_report_v1") : NULL;
    if (report != NULL) {
        finish(report(&options, &mpirun));
    }
    if (loader.handle != NULL) {
        ferry_info_error(loader.chosen.folder,
                         "this build is of another release; install it again");
        finish(FERRY_EXIT_BAD_INPUT);
    }
    finish(report_without_build(&options, &mpirun,
                                mpirun.obstacle.code != NULL ? mpirun.obstacle : loader.refusal));
}
