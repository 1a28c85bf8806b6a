/* MCA parameters as the user wrote them. The host reads "0.5g" and "high" as 0 without a word, and
 * ignores a name that nobody registers. Both components and ferry-info use this. */
#ifndef FERRY_OMPI_COMMON_MCA_H
#define FERRY_OMPI_COMMON_MCA_H

#include <ompi_config.h>

#include <opal/mca/base/mca_base_var.h>

#include <ferry/select.h>

#include "select/numbers.h"

/* Registers FRAMEWORK_ferry_NAME, whose default is in `storage`. The default also stays if the
 * user's text is no value of the type. Returns whether the user's value was taken. */
bool ferry_mca_register(const char *framework, const char *name, mca_base_var_type_t type,
                        mca_base_var_enum_t *choices, void *storage, mca_base_var_info_lvl_t level,
                        const char *help);

/* What is wrong with the text, if it is no value of the type. */
ferry_misread_t ferry_mca_read(ferry_arena_t *arena, const char *text, mca_base_var_type_t type,
                               mca_base_var_enum_t *choices);

/* Every MCA parameter that is set, once, with the value that the host goes by. */
ferry_setting_t *ferry_mca_settings(ferry_arena_t *arena, size_t *count);

/* Adds a notice for each setting that is meant for ferry and has not taken effect. Both components
 * must have registered their parameters, if the host loads them. Only pml/ferry links it. */
void ferry_mca_validate(ferry_verdict_t *verdict);

/* These use none of the host's structures, so they work in any Open MPI. */

/* The value of a string parameter, such as "^ucx" for "pml"; never NULL. */
const char *ferry_mca_string(const char *name);
/* Whether the host would try ferry, by the framework's list of components. */
bool ferry_mca_admits(const char *framework, const char *component);
/* Whether that list asks for ferry by name. */
bool ferry_mca_names_ferry(const char *framework);

#endif
