/* The MCA parameters that bear on the verdict. pml/ferry and ferry-info read them alike. */
#ifndef FERRY_OMPI_SELECT_PARAMETERS_H
#define FERRY_OMPI_SELECT_PARAMETERS_H

#include <ferry/select.h>

void ferry_selection_register_parameters(void);
/* Fills in the pml_ferry_* values and `named`. The strings stay the host's. */
void ferry_selection_read_parameters(ferry_settings_t *settings);

#endif
