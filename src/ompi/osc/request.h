/* The requests of MPI_Rput and its kin. */
#ifndef FERRY_OMPI_OSC_REQUEST_H
#define FERRY_OMPI_OSC_REQUEST_H

#include "ompi/common/completion.h"
#include "rma/request.h"

typedef struct ferry_osc_request {
    ompi_request_t base;
    ferry_rma_callback_t callback;
    ferry_deferred_t deferred;
    int error;
    bool is_complete;
    bool is_freed; /* by the program, perhaps before it is complete */
} ferry_osc_request_t;

void ferry_osc_requests_init(void);
void ferry_osc_requests_cleanup(ferry_rma_t *rma);

/* All three take the worker's lock. */
ferry_osc_request_t *ferry_osc_request_new(struct ompi_win_t *win);
void ferry_osc_request_complete(ferry_osc_request_t *request);
int ferry_osc_request_free(ompi_request_t **handle);

#endif
