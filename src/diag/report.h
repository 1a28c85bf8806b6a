/* The text of a stall report. */
#ifndef FERRY_DIAG_REPORT_H
#define FERRY_DIAG_REPORT_H

#include "diag/status.h"
#include "diag/wait_state.h"

/* `kind` is why there is a report, and `found` what the last search of the graph has shown.
 * `abort_by` is the parameter that is about to end the job, or NULL. */
void ferry_stall_report(const ferry_diag_t *diag, ferry_stall_kind_t kind, ferry_stall_kind_t found,
                        ferry_job_status_t *status, const char *abort_by);

#endif
