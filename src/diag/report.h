/* The text of a stall report. */
#ifndef FERRY_DIAG_REPORT_H
#define FERRY_DIAG_REPORT_H

#include "diag/wait_state.h"

/* Prints the graph, after ferry_graph_find_deadlock has returned `is_deadlock`. `abort_by` is the
 * parameter that is about to end the job, or NULL. */
void ferry_stall_report(const ferry_diag_t *diag, ferry_stall_kind_t kind, bool is_deadlock,
                        const char *abort_by);

#endif
