/* MPI_Cancel. A receive is cancelled until it is matched, and so is a send that would otherwise
 * wait for its receive. An eager send completes by itself, and is left to. */
#ifndef FERRY_P2P_CANCEL_H
#define FERRY_P2P_CANCEL_H

#include "p2p/request.h"

void ferry_cancel_listen(void);
void ferry_cancel(ferry_request_t *request);

#endif
