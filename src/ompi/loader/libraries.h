/* A process can hold only one UCX, PMIx, hwloc and Open MPI: two copies bind to each other's
 * symbols and read each other's structures. */
#ifndef FERRY_OMPI_LOADER_LIBRARIES_H
#define FERRY_OMPI_LOADER_LIBRARIES_H

#include "ompi/compat/build.h"

/* The library-conflict notice if the process has two copies of one, or would once the build in
 * `folder` is loaded. Otherwise its code is NULL. */
ferry_notice_t ferry_libraries_check(ferry_arena_t *arena, const ferry_build_t *build,
                                     const char *folder, const char **summary);

#endif
