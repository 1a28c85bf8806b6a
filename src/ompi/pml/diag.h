/* What src/diag needs to know of Open MPI, and pml_ferry_stall_signal. */
#ifndef FERRY_OMPI_PML_DIAG_H
#define FERRY_OMPI_PML_DIAG_H

#include "diag/requests.h"
#include "ompi/pml/request.h"

/* For the host table. */
const char *ferry_pml_comm_name(void *comm);
const char *ferry_pml_collective_of_tag(int tag);

/* `any`: one of them is enough. */
void ferry_pml_describe_requests(ferry_wait_desc_t *desc, ompi_request_t *const *requests,
                                 size_t count, bool any);

/* From now on ferry-status can ask. The host must know which ranks are local. */
void ferry_pml_offer_status(ferry_diag_t *diag);

/* Until it is released, the signal asks `diag` for a report. 0 is no signal. */
void ferry_pml_catch_stall_signal(ferry_diag_t *diag, int number);
void ferry_pml_release_stall_signal(void);

#endif
