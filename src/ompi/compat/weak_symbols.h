/* Comes before every file of the components. Some builds of Open MPI lack these symbols, and the
 * loader would refuse ferry, often without a word, before it could decline and say why (abi.h). */
#ifndef FERRY_OMPI_COMPAT_WEAK_SYMBOLS_H
#define FERRY_OMPI_COMPAT_WEAK_SYMBOLS_H

#ifdef FERRY_FOR_OMPI_5
#pragma weak ompi_ftmpi_enabled
#pragma weak ompi_ftmpi_output_handle
#pragma weak ompi_mpi_errors_abort
#pragma weak ompi_request_is_failed_fn
#else
#pragma weak ompi_group_get_proc_ptr_raw
#endif

#endif
