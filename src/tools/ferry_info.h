#ifndef FERRY_TOOLS_FERRY_INFO_H
#define FERRY_TOOLS_FERRY_INFO_H

#include "ompi/select/preview.h"
#include "select/inventory.h"

/* All that ferry-info prints. */
typedef struct ferry_info {
    const ferry_settings_t *settings;
    const ferry_inventory_t *inventory;
    ferry_verdict_t *verdict;
    ferry_preview_t host;
} ferry_info_t;

void ferry_info_print_json(const ferry_info_t *info);

#endif
