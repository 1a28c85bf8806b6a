/* A verdict as text, for ferry-info and for jobs. */
#ifndef FERRY_SELECT_REPORT_H
#define FERRY_SELECT_REPORT_H

#include <stdio.h>

#include "select/inventory.h"

/* Settings, resources, devices and limits. `verdict` is the one reached on these. */
FERRY_INTERNAL void ferry_report_tables(FILE *stream, const ferry_inventory_t *inventory,
                                        const ferry_settings_t *settings,
                                        const ferry_verdict_t *verdict, bool colour);

/* What a notice is about. */
enum {
    FERRY_SCOPE_JOB = 1 << 0,
    FERRY_SCOPE_NODE = 1 << 1,
    FERRY_SCOPE_ALL = FERRY_SCOPE_JOB | FERRY_SCOPE_NODE
};

/* The notices in those scopes, each with its fix; "" if there are none. The verdict owns it. */
FERRY_INTERNAL const char *ferry_report_notices(ferry_verdict_t *verdict, unsigned scopes,
                                                bool colour);

#endif
