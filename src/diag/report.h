/* The words of a stall report. */
#ifndef FERRY_DIAG_REPORT_H
#define FERRY_DIAG_REPORT_H

#include "diag/enquiry.h"

/* `abort_by` is the parameter that is about to end the job, or NULL. */
void ferry_report(const ferry_enquiry_t *enquiry, ferry_occasion_t occasion, const char *abort_by);

#endif
