/* The words of a stall report. */
#ifndef FERRY_WATCH_REPORT_H
#define FERRY_WATCH_REPORT_H

#include "watch/enquiry.h"

void ferry_report(const ferry_enquiry_t *enquiry, ferry_occasion_t occasion, bool will_abort);

#endif
