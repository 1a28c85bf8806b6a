/* The command's end of diag/channel.h. */
#ifndef FERRY_TOOLS_STATUS_ASK_H
#define FERRY_TOOLS_STATUS_ASK_H

#include "diag/status.h"
#include "tools/status/jobs.h"

/* A complete status, by `end_ms` of ferry_coarse_ms. If no rank answers, it has only what /proc
 * shows of the local ones. */
ferry_job_status_t ferry_ask_job(ferry_arena_t *arena, const ferry_local_job_t *job,
                                 uint64_t end_ms);

#endif
