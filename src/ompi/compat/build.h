/* The Open MPI that a build of ferry was compiled for, the one in this process, and whether they
 * fit. Every release from 3.0 to 5.0 calls its library libmpi.so.40, so ld.so lets any in.
 *
 * Nothing here is linked to Open MPI or reads a structure that varies, so it works in any host. */
#ifndef FERRY_OMPI_COMPAT_BUILD_H
#define FERRY_OMPI_COMPAT_BUILD_H

#include <ferry/select.h>

#include "select/text.h"

/* A structure's size does not show fields that move within it, so these are compared too. */
typedef struct ferry_host_options {
    const char *version;
    bool debug;
    bool cuda;            /* moves fields in 4.1 only */
    bool fault_tolerance; /* from 5.0 */
    long max_object_name;
} ferry_host_options_t;

typedef struct ferry_class_size {
    const char *name;
    size_t size;
} ferry_class_size_t;

/* One release's loader reads this from the abi.so of another's build, so a change to it needs a new
 * name for ferry_build_v1. */
typedef struct ferry_build {
    ferry_host_options_t host;
    const ferry_class_size_t *classes;
    size_t class_count;
    size_t pml_component_size;
    size_t osc_component_size;
    const char *host_prefix;
    /* What ferry's configure was given besides the host, quoted for a shell, each after a space. */
    const char *options_for_any_host;
    const char *options_for_this_host;
} ferry_build_t;

#ifdef FERRY_EXPORT_BUILD
FERRY_INTERNAL
#endif
extern const ferry_build_t ferry_build_v1;

/* A symbol of the running Open MPI, even if a program has loaded that with RTLD_LOCAL; or NULL. */
void *ferry_host_symbol(const char *name);
/* Such as "4.1.4". */
const char *ferry_host_version(ferry_arena_t *arena);
/* The path of its libmpi. */
const char *ferry_host_library(void);
/* The name of the selected PML, once MPI has started. pml/monitoring puts its own there. */
const char *ferry_host_selected_pml(void);
/* Whether this is rank 0, by the launcher's variables. */
bool ferry_host_is_first_rank(void);

bool ferry_build_fits(const ferry_build_t *build);
/* Whether the running Open MPI lies where the build's did. It may have been upgraded since. */
bool ferry_build_has_host_prefix(const ferry_build_t *build);
/* The commands that build ferry for the running Open MPI, and otherwise as `build` was. */
const char *ferry_build_commands(ferry_arena_t *arena, const ferry_build_t *build);
/* The notice for builds of which none fits; the first is the nearest. Sets a shorter *summary. */
ferry_notice_t ferry_build_mismatch(ferry_arena_t *arena, const ferry_build_t *const *builds,
                                    size_t count, const char **summary);

#endif
