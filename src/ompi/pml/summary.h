/* pml_ferry_summary and pml_ferry_summary_file. Without either, these do next to nothing. */
#ifndef FERRY_OMPI_PML_SUMMARY_H
#define FERRY_OMPI_PML_SUMMARY_H

#include "ompi/pml/pml.h"

/* In the order of their use. The module is complete, but the host has not yet chosen it. */
void ferry_pml_summary_prepare(mca_pml_base_module_t *module);
void ferry_pml_summary_open(void); /* after ferry_pml_take_over_waits */
void ferry_pml_summary_stop(void); /* as MPI_Finalize begins */
void ferry_pml_summary_send(void); /* these two as in diag/summary.h */
void ferry_pml_summary_print(void);
void ferry_pml_summary_close(void);

/* metered.c */
void ferry_pml_meter_module(mca_pml_base_module_t *module);
void ferry_pml_meter_waits(void);
void ferry_pml_unmeter_waits(void);

#endif
