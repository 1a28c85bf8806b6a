/* Messages to the user, on standard error. Each starts with the rank and its host. */
#ifndef FERRY_LINK_SAY_H
#define FERRY_LINK_SAY_H

#include <stddef.h>

#include "export.h"
#include "hints.h"

FERRY_INTERNAL FERRY_PRINTF(1) void ferry_say(const char *format, ...);
/* Says it and ends the job. */
FERRY_INTERNAL FERRY_PRINTF(1) _Noreturn void ferry_die(const char *format, ...);
/* Before MPI_ERR_NO_MEM is returned: the host needs memory to print an error. Speaks once. */
FERRY_INTERNAL void ferry_say_out_of_memory(const char *purpose);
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
