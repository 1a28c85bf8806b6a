/* A verdict as text, for ferry-info and for jobs. */
#ifndef FERRY_SELECT_REPORT_H
#define FERRY_SELECT_REPORT_H

#include <stdio.h>

#include "select/inventory.h"

/* Settings, resources, devices and limits. `verdict` is the one reached on these. */
FERRY_INTERNAL void ferry_report_tables(FILE *stream, const ferry_inventory_t *inventory,
                                        const ferry_settings_t *settings,
                                        const ferry_verdict_t *verdict, bool colour);
FERRY_INTERNAL void ferry_report_notice(FILE *stream, const ferry_notice_t *notice, bool colour);

#endif
