/* Each workaround checks the host before it acts. On one that it does not know, it stays out. */
#ifndef FERRY_OMPI_WORKAROUNDS_NOTICE_H
#define FERRY_OMPI_WORKAROUNDS_NOTICE_H

#include <stdbool.h>

#include "hints.h"

/* Says what failed the check, what may now happen, and what to do. One rank has `reports`. */
FERRY_PRINTF(2) void ferry_workaround_left_out(bool reports, const char *format, ...);

#endif
