#include "link/say.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "link/link.h"

#define OUT_OF_MEMORY                                                                              \
    "out of memory for %s. Give the job more memory (see ulimit -v), or lower "                    \
    "pml_ferry_credit_budget."

/* One write, so that the lines of different ranks do not mix, and no allocation. */
static void say(const char *format, va_list arguments)
{
    char text[8000];
    vsnprintf(text, sizeof(text), format, arguments);
    fprintf(stderr, "ferry: %s: %s\n", ferry_link_label(ferry_link.name).text, text);
}

void ferry_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void ferry_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    ferry_link.host->abort_job();
    abort();
}

void ferry_say_out_of_memory(const char *purpose)
{
    static bool said;
    if (!said) {
        said = true;
        ferry_say(OUT_OF_MEMORY, purpose);
    }
}

void ferry_out_of_memory(const char *purpose)
{
    ferry_die(OUT_OF_MEMORY, purpose);
}
