/* Each workaround checks the host before it acts. On one that it does not know, it stays out. */
#ifndef FERRY_OMPI_WORKAROUNDS_NOTICE_H
#define FERRY_OMPI_WORKAROUNDS_NOTICE_H

#include "hints.h"

/* Rank 0 reports what failed the check, what may now happen, and what to do about it. */
FERRY_PRINTF(1) void ferry_workaround_left_out(const char *format, ...);

#endif
