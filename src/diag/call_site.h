/* Where the program called MPI. Three steps, each dearer and rarer than the one before:
 *
 *   ferry_call_stack_capture  return addresses, on the thread that is inside MPI   microseconds
 *   ferry_call_site_of        the MPI call, and an offset that holds in any rank   0.1 ms
 *   ferry_call_site_location  "solver.c:212", in the one process that prints       milliseconds
 *
 * Both structures are padded with zeros, so they can be hashed and compared as bytes. */
#ifndef FERRY_DIAG_CALL_SITE_H
#define FERRY_DIAG_CALL_SITE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/host.h"
#include "export.h"

typedef struct ferry_script_line {
    char file[60]; /* without its folder */
    uint32_t line; /* 0 if there is none */
} ferry_script_line_t;

typedef struct ferry_call_stack {
    void *frames[48]; /* the innermost first, up to a NULL */
    ferry_script_line_t script;
} ferry_call_stack_t;

typedef struct ferry_call_site {
    char call[40]; /* "MPI_Comm_split" in any language; "" if it left no frame, as MPI_Finalize */
    char
        object[256]; /* the program or library that made the call; "" for a script, or if unknown */
    uint64_t offset;
    ferry_script_line_t script;
} ferry_call_site_t;

FERRY_INTERNAL void ferry_call_stack_capture(ferry_call_stack_t *stack);
FERRY_INTERNAL void ferry_call_site_of(const ferry_call_stack_t *stack, ferry_call_site_t *site);
/* Both of those, for this thread. */
void ferry_call_site_here(ferry_call_site_t *site);
/* "solver.c:212"; without debug information "solve+0x4f" or "a.out+0x11c9"; "" if unknown. */
FERRY_INTERNAL ferry_label_t ferry_call_site_location(const ferry_call_site_t *site);

#endif
