/* Open MPI has OMPI_COPY_STATUS from 4.1.2 on. */
#ifndef FERRY_OMPI_COMPAT_STATUS_H
#define FERRY_OMPI_COMPAT_STATUS_H

#include <ompi_config.h>

#include <ompi/request/request.h>

#ifndef OMPI_COPY_STATUS
/* Only a call that returns MPI_ERR_IN_STATUS may write a status's MPI_ERROR (MPI 3.1, 3.2.5). */
static inline void ferry_compat_copy_status(ompi_status_public_t *to, ompi_status_public_t from,
                                            bool with_error)
{
    if (!with_error) {
        from.MPI_ERROR = to->MPI_ERROR;
    }
    *to = from;
}
#define OMPI_COPY_STATUS ferry_compat_copy_status
#endif

#endif
