/* Messages to the user, on standard error. Each starts with the rank and its host. Like
 * that stream, the log belongs to the process and not to a worker. */
#ifndef FERRY_CORE_LOG_H
#define FERRY_CORE_LOG_H

#include <stddef.h>

#include "core/host.h"
#include "export.h"
#include "hints.h"

void ferry_log_open(const ferry_host_t *host, ferry_name_t name);
FERRY_INTERNAL FERRY_PRINTF(1) void ferry_log(const char *format, ...);
/* Logs it and ends the job. */
FERRY_INTERNAL FERRY_PRINTF(1) _Noreturn void ferry_fatal(const char *format, ...);
/* Before MPI_ERR_NO_MEM is returned: the host needs memory to print an error. Logs once. */
FERRY_INTERNAL void ferry_log_out_of_memory(const char *purpose);
/* For allocations that no MPI call is there to fail, and whose loss would lose a message. */
FERRY_INTERNAL _Noreturn void ferry_out_of_memory(const char *purpose);

static inline void *ferry_require_memory(void *memory, const char *purpose)
{
    if (FERRY_UNLIKELY(memory == NULL)) {
        ferry_out_of_memory(purpose);
    }
    return memory;
}

#endif
