/* The only user of libdw. It is a module for the ranks, and is linked into ferry-status. */
#ifndef FERRY_DIAG_SOURCE_LINE_H
#define FERRY_DIAG_SOURCE_LINE_H

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "diag/call_site.h"

/* Sets `label` to "solver.c:212" or "solve+0x4f", or leaves it if the file tells neither. */
typedef void ferry_source_line_fn_t(const char *path, uint64_t offset, ferry_label_t *label);
FERRY_INTERNAL ferry_source_line_fn_t ferry_source_line;

/* The location as far as it is known without the file. */
static inline ferry_label_t ferry_call_site_offset(const ferry_call_site_t *site)
{
    ferry_label_t label = {""};
    if (site->script.line != 0) {
        snprintf(label.text, sizeof(label.text), "%s:%u", site->script.file, site->script.line);
    } else if (site->object[0] != '\0') {
        snprintf(label.text, sizeof(label.text), "%.100s+0x%" PRIx64, basename(site->object),
                 site->offset);
    }
    return label;
}

#endif
