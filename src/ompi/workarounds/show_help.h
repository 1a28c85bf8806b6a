/* Fault: on a bad value of a boolean or enumerated MCA parameter, every rank prints the host's help
 * text, and no flag of mca_base_var_register turns that off. ferry explains the value once.
 * Needed by: Open MPI 4.1 and 5.0.
 * Check: opal_show_help is the pointer that the host's own run-time replaces. With a host in which
 * it is not one, this does not compile. */
#ifndef FERRY_OMPI_WORKAROUNDS_SHOW_HELP_H
#define FERRY_OMPI_WORKAROUNDS_SHOW_HELP_H

#include <ompi_config.h>

#include <opal/constants.h>
#include <opal/util/show_help.h>

static inline int ferry_show_no_help(const char *file, const char *topic, int has_header, ...)
{
    (void)file, (void)topic, (void)has_header;
    return OPAL_SUCCESS;
}

/* Returns what to pass to ferry_show_help_unmute. */
static inline opal_show_help_fn_t ferry_show_help_mute(void)
{
    opal_show_help_fn_t original = opal_show_help;
    opal_show_help = ferry_show_no_help;
    return original;
}

static inline void ferry_show_help_unmute(opal_show_help_fn_t original)
{
    opal_show_help = original;
}

#endif
