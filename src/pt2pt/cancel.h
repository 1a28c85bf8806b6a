/* MPI_Cancel. A receive is cancelled until it is matched, and so is a send that would otherwise
 * wait for its receive. An eager send completes by itself, and is left to. */
#ifndef FERRY_PT2PT_CANCEL_H
#define FERRY_PT2PT_CANCEL_H

#include "pt2pt/request.h"

void ferry_cancel_init(ferry_worker_t *worker);
FERRY_INTERNAL void ferry_cancel(ferry_request_t *request);

#endif
