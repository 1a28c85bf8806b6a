/* The process's one worker. The host's entry points carry no context, so both components start from
 * here. pml/ferry opens and closes it. */
#ifndef FERRY_OMPI_COMMON_WORKER_H
#define FERRY_OMPI_COMMON_WORKER_H

#include "core/worker.h"

extern FERRY_INTERNAL ferry_worker_t ferry_ompi_worker;

#endif
