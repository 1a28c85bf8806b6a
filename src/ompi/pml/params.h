/* The MCA parameters of pml/ferry, but for those of selection. docs/parameters.md lists them. */
#ifndef FERRY_OMPI_PML_PARAMS_H
#define FERRY_OMPI_PML_PARAMS_H

#include <ferry/select.h>

#include "diag/diag.h"

typedef struct ferry_pml_params {
    ferry_config_t config;
    int verbose;
    int stall_signal; /* 0 for none */
    bool gpu;
    bool summary;
    char *summary_file; /* NULL or "" for none */
    ferry_diag_config_t diag;
} ferry_pml_params_t;

extern ferry_pml_params_t ferry_pml_params;

void ferry_params_register(void);
/* Completes the settings. False if one is out of range, so that ferry cannot run. */
bool ferry_params_complete(void);
/* Adds a notice for each parameter of either component that is not used as it was given, and makes
 * the verdict decline if one is out of range. ferry-info finds this by name. */
FERRY_INTERNAL void ferry_params_review(ferry_verdict_t *verdict);

#endif
