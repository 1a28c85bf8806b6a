#include "tools/check/check.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_RANKS_LEAD_SECONDS = 5
};

void ferry_refuse(const char *format, ...)
{
    /* mpirun ends the job as soon as the first rank has spoken, unless that has nothing to say. */
    if (!ferry_host_is_first_rank()) {
        sleep(FIRST_RANKS_LEAD_SECONDS);
    }
    ferry_arena_t arena = {0};
    char *text;
    va_list arguments;
    va_start(arguments, format);
    text = vasprintf(&text, format, arguments) < 0 ? NULL : text;
    va_end(arguments);
    fprintf(stderr, "%s: %s. See %s --help.\n", program_invocation_short_name,
            ferry_printable(&arena, ferry_must(text)), program_invocation_short_name);
    free(text);
    ferry_arena_free(&arena);
    exit(FERRY_EXIT_BAD_INPUT);
}

void ferry_other_option(int option, char **argv, const char *usage)
{
    if (option == ':') {
        ferry_refuse("%s needs a value", argv[optind - 1]);
    }
    if (option == '?') { /* within -xy, optind has not moved on yet */
        ferry_refuse("unknown option %s", optopt != 0 && !ferry_matches(argv[optind - 1], "--*")
                                              ? (char[]){'-', (char)optopt, '\0'}
                                              : argv[optind - 1]);
    }
    if (ferry_host_is_first_rank() && option == 'V') {
        printf("%s " PACKAGE_VERSION "\n", program_invocation_short_name);
    } else if (ferry_host_is_first_rank()) {
        fputs(usage, stdout);
    }
    exit(EXIT_SUCCESS);
}

double ferry_number_option(const char *name, const char *text, double lowest, double highest)
{
    char *end;
    double value = strtod(text, &end);
    if (*end != '\0' || !(value >= lowest && value <= highest)) {
        ferry_refuse("--%s takes a number from %g to %g, not \"%s\"", name, lowest, highest, text);
    }
    return value;
}

unsigned ferry_count_option(const char *name, const char *text, unsigned lowest, unsigned highest)
{
    double value = ferry_number_option(name, text, lowest, highest);
    if (value != (unsigned)value) {
        ferry_refuse("--%s takes a whole number, not \"%s\"", name, text);
    }
    return (unsigned)value;
}
