#include "core/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define OUT_OF_MEMORY                                                                              \
    "out of memory for %s. Give the job more memory (see ulimit -v), or lower "                    \
    "pml_ferry_credit_budget."

static const ferry_host_t *own_host;
static ferry_name_t own_name;

void ferry_log_open(const ferry_host_t *host, ferry_name_t name)
{
    own_host = host;
    own_name = name;
}

/* One write, so that the lines of different ranks do not mix, and no allocation. Newer glibc's
 * fprintf writes to an unbuffered stream in small parts, and fputs does not. */
static void print(const char *format, va_list arguments)
{
    char text[8000];
    char line[sizeof(text) + 2 * sizeof(ferry_label_t)];
    vsnprintf(text, sizeof(text), format, arguments);
    snprintf(line, sizeof(line), "ferry: %s: %s\n", own_host->label(own_name).text, text);
    fputs(line, stderr);
}

void ferry_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
}

void ferry_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print(format, arguments);
    va_end(arguments);
    own_host->abort_job();
    abort();
}

void ferry_log_out_of_memory(const char *purpose)
{
    static bool is_logged;
    if (!is_logged) {
        is_logged = true;
        ferry_log(OUT_OF_MEMORY, purpose);
    }
}

void ferry_out_of_memory(const char *purpose)
{
    ferry_fatal(OUT_OF_MEMORY, purpose);
}
