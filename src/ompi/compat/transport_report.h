/* What Open MPI 5.0 shows for --mca hook_comm_method_display. */
#ifndef FERRY_OMPI_COMPAT_TRANSPORT_REPORT_H
#define FERRY_OMPI_COMPAT_TRANSPORT_REPORT_H

#include "ompi/compat/series.h"
#include "ompi/pml/pml.h"

#if FERRY_OMPI_5
mca_pml_transports_t *ferry_report_transports(ompi_communicator_t *comm, int rank);
void ferry_forget_reported_transports(void);
#endif

#endif
