#include "diag/call_site.h"

#include <execinfo.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "diag/module.h"
#include "diag/python.h"
#include "diag/source_line.h"
#include "diag/symbol.h"

void ferry_call_stack_capture(ferry_call_stack_t *stack)
{
    memset(stack, 0, sizeof(*stack));
    backtrace(stack->frames, sizeof(stack->frames) / sizeof(stack->frames[0]) - 1);
    ferry_python_line(&stack->script);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_part_of_mpi(const char *library)
{
    static const char *const prefixes[] = {
        "libmpi.",     "libmpi_mpifh.", "libmpi_usempi", "libmpi_cxx.", "libmpi_java.",
        "libopen-pal", "libopen-rte",   "mca_",          "libmca_",     "libpmix",
        "libucp.",     "libucs.",       "libuct",        "libferry."};
    for (size_t i = 0; i < sizeof(prefixes) / sizeof(prefixes[0]); i++) {
        if (starts_with(library, prefixes[i])) {
            return true;
        }
    }
    return false;
}

/* A profiling tool's wrapper, or one of the C++ bindings, which are compiled into the program. */
static bool is_wrapper(const char *symbol)
{
    return starts_with(symbol, "MPI_") || starts_with(symbol, "_ZN3MPI") ||
           starts_with(symbol, "_ZNK3MPI");
}

static void set_object(ferry_call_site_t *site, const ferry_symbol_t *found)
{
    site->offset = found->offset;
    char path[PATH_MAX];
    if (found->object[0] == '\0') {
        /* If the program has been rebuilt, this names no file, and so gives no wrong line. */
        (void)!readlink("/proc/self/exe", site->object, sizeof(site->object) - 1);
    } else if (realpath(found->object, path) != NULL) {
        snprintf(site->object, sizeof(site->object), "%.255s", path);
    }
}

/* The call is the outermost function of the C library: Fortran's bindings go through it, and it may
 * call itself. Under a sanitizer, the innermost frame is the sanitizer's. */
void ferry_call_site_of(const ferry_call_stack_t *stack, ferry_call_site_t *site)
{
    memset(site, 0, sizeof(*site));
    bool is_inside = false;
    for (void *const *frame = stack->frames; *frame != NULL; frame++) {
        /* The return address may be that of the next line, or of the next function. */
        ferry_symbol_t found;
        if (!ferry_symbol_at((uintptr_t)*frame - 1, &found)) {
            break;
        }
        const char *library = basename(found.object);
        const char *symbol = found.name + starts_with(found.name, "PMPI_");
        if (starts_with(library, "libmpi.") && starts_with(symbol, "MPI_")) {
            strncpy(site->call, symbol, sizeof(site->call) - 1);
        }
        if (is_part_of_mpi(library) || is_wrapper(symbol)) {
            is_inside = true;
        } else if (is_inside && stack->script.line != 0 && starts_with(library, "MPI.")) {
            site->script = stack->script; /* mpi4py made the call */
            return;
        } else if (is_inside) {
            set_object(site, &found);
            return;
        }
    }
}

void ferry_call_site_here(ferry_call_site_t *site)
{
    ferry_call_stack_t stack;
    ferry_call_stack_capture(&stack);
    ferry_call_site_of(&stack, site);
}

/* libdw and the libraries under it are loaded only by a rank that has something to print. */
static ferry_source_line_fn_t *load_source_line(void)
{
    return (ferry_source_line_fn_t *)ferry_module_symbol("source_line.so", "ferry_source_line");
}

ferry_label_t ferry_call_site_location(const ferry_call_site_t *site)
{
    ferry_label_t label = ferry_call_site_offset(site);
    ferry_source_line_fn_t *source_line = site->object[0] != '\0' ? load_source_line() : NULL;
    if (source_line != NULL) {
        source_line(site->object, site->offset, &label);
    }
    return label;
}
