#ifndef FERRY_TOOLS_REPORT_H
#define FERRY_TOOLS_REPORT_H

#include "ompi/select/preview.h"
#include "select/inventory.h"
#include "tools/ferry_info.h"

/* All that ferry-info prints. */
typedef struct ferry_info {
    const ferry_settings_t *settings;
    const ferry_inventory_t *inventory;
    ferry_verdict_t *verdict;
    ferry_preview_t host;
    const ferry_mpirun_t *mpirun;
    ferry_use_preview_t use; /* not for a listing */
} ferry_info_t;

ferry_use_preview_t ferry_info_foresee_use(const ferry_info_t *info);
void ferry_info_print_json(const ferry_info_t *info);

#endif
