#ifndef FERRY_TOOLS_OUTPUT_H
#define FERRY_TOOLS_OUTPUT_H

#include "ompi/select/preview.h"
#include "select/inventory.h"

typedef struct ferry_findings {
    const ferry_settings_t *settings;
    const ferry_inventory_t *inventory;
    ferry_verdict_t *verdict;
    ferry_preview_t host;
} ferry_findings_t;

/* Both write to standard output. */
void ferry_print_text(const ferry_findings_t *findings, bool colour);
void ferry_print_json(const ferry_findings_t *findings);

#endif
