/* Finds, among the installed builds of ferry, the one for the Open MPI in this process.
 *
 * What Open MPI finds on its component path, and the command ferry-info, are the same for every
 * host and link to nothing but libc. So no other host's libmpi, UCX or hwloc enters a process. The
 * rest of a build is in a folder of its own, LIBDIR/ferry/openmpi-RELEASE-HASH:
 *
 *     abi.so       its ferry_build_t, and no code
 *     libraries    the shared libraries that it was linked to
 *     libferry.so.0, mca_pml_ferry.so, mca_osc_ferry.so, ferry-info.so, ferry-check.so */
#ifndef FERRY_OMPI_LOADER_LOADER_H
#define FERRY_OMPI_LOADER_LOADER_H

#include "ompi/compat/build.h"

typedef struct ferry_installed_build {
    const char *folder;
    const ferry_build_t *build;
} ferry_installed_build_t;

typedef struct ferry_installed_builds {
    ferry_installed_build_t *items;
    size_t count;
} ferry_installed_builds_t;

/* Each component exports its own as ferry_loader_FRAMEWORK_v1, filled in once its parameters have
 * been registered. */
typedef struct ferry_loader {
    ferry_installed_build_t chosen; /* zero if no build fits */
    void *handle;                   /* NULL if nothing was loaded */
    ferry_notice_t refusal;         /* why not */
    const char *summary;            /* the same in a few words */
} ferry_loader_t;

/* Its `build` is NULL if the folder has none. */
ferry_installed_build_t ferry_loader_read(ferry_arena_t *arena, const char *folder);
/* The builds of the installation that this code belongs to, newest first, and then those beside the
 * other folders of the running host's component path. */
ferry_installed_builds_t ferry_loader_find(ferry_arena_t *arena);
ferry_loader_t ferry_loader_choose(ferry_arena_t *arena);
/* Loads a file of the chosen build, or sets the refusal. */
void ferry_loader_open(ferry_arena_t *arena, ferry_loader_t *loader, const char *file);
/* The same, unless that would mix two copies of a library. */
void ferry_loader_check_and_open(ferry_arena_t *arena, ferry_loader_t *loader, const char *file);
/* Loads only libferry and its UCX, if a build fits. What fails here is reported by the calls above.
 */
void ferry_loader_preload(ferry_arena_t *arena);

#endif
