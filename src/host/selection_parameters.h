/* The MCA parameters that bear on the verdict. pml/ferry and ferry-info read them alike. */
#ifndef FERRY_HOST_SELECTION_PARAMETERS_H
#define FERRY_HOST_SELECTION_PARAMETERS_H

#include <ferry/select.h>

void ferry_selection_register_parameters(void);
/* Fills in the pml_ferry_* values and `named`. The strings stay the host's. */
void ferry_selection_read_parameters(ferry_settings_t *settings);

/* The value of a framework's list of components, such as "^ucx" for "pml"; never NULL. */
const char *ferry_selection_component_list(const char *framework);
bool ferry_selection_list_admits(const char *list, const char *component);

/* Adds a notice and returns true if the running Open MPI is not of the series built for. */
bool ferry_selection_refuse_host(ferry_verdict_t *verdict);

#endif
