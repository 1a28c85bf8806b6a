#include "ompi/loader/libraries.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "select/notice.h"

/* A Python wheel puts a hash after the name. The hwloc and the PMIx that Open MPI 4.1 embeds are
 * not files of these names, and their symbols are renamed, so they conflict with nothing. */
static const struct project {
    const char *name;
    const char *files;
} projects[] = {{"UCX", "libuc[mstp][.-]*"},
                {"PMIx", "libpmix[.-]*"},
                {"hwloc", "libhwloc[.-]*"},
                {"Open MPI", "libmpi[.-]*"},
                {"Open MPI", "libopen-pal[.-]*"}};
#define UCX (&projects[0])

typedef struct library {
    const struct project *project;
    const char *path;
    bool is_loaded;
} library_t;

typedef struct libraries {
    ferry_arena_t *arena;
    library_t *items;
    size_t count;
} libraries_t;

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static void add(libraries_t *libraries, const char *path, bool is_loaded)
{
    ferry_for_each (project, projects, FERRY_COUNT(projects)) {
        if (ferry_matches(file_name(path), project->files)) {
            libraries->items = ferry_arena_grow(libraries->arena, libraries->items,
                                                libraries->count, sizeof(library_t));
            libraries->items[libraries->count++] =
                (library_t){project, ferry_strdup(libraries->arena, path), is_loaded};
        }
    }
}

static int add_loaded(struct dl_phdr_info *object, size_t size, void *libraries)
{
    (void)size;
    add(libraries, object->dlpi_name, true);
    return 0;
}

/* ld.so looks in LD_LIBRARY_PATH before a library's RUNPATH. */
static const char *resolve(ferry_arena_t *arena, const char *soname, const char *linked)
{
    const char *variable = getenv("LD_LIBRARY_PATH");
    ferry_names_t folders = ferry_split(arena, variable != NULL ? variable : "", ":;");
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = ferry_format(arena, "%s/%s", folders.items[i], soname);
        if (access(path, R_OK) == 0) {
            return path;
        }
    }
    return access(linked, R_OK) == 0 ? linked : NULL;
}

/* Each line of the build's list is "SONAME PATH". A soname that is loaded is not loaded again. */
static void add_needed(libraries_t *libraries, const char *folder)
{
    FILE *list = fopen(ferry_format(libraries->arena, "%s/libraries", folder), "re");
    if (list == NULL) {
        return;
    }
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, list) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *linked = line;
        const char *soname = strsep(&linked, " ");
        void *loaded = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
        const char *path = linked != NULL ? resolve(libraries->arena, soname, linked) : NULL;
        if (loaded != NULL) {
            dlclose(loaded);
        } else if (path != NULL) {
            add(libraries, path, false);
        }
    }
    free(line);
    fclose(list);
}

static const char *real_folder(ferry_arena_t *arena, const char *path)
{
    return dirname(ferry_real_path(arena, path));
}

/* UCX is four libraries, which must all be of one installation. */
static bool conflict(ferry_arena_t *arena, const library_t *a, const library_t *b)
{
    if (a->project != b->project) {
        return false;
    }
    bool same_part = strncmp(file_name(a->path), file_name(b->path), strlen("libucp")) == 0;
    return a->project == UCX && !same_part
               ? strcmp(real_folder(arena, a->path), real_folder(arena, b->path)) != 0
               : strcmp(ferry_real_path(arena, a->path), ferry_real_path(arena, b->path)) != 0;
}

static const char *fix_for(ferry_arena_t *arena, const ferry_build_t *build, const library_t *first,
                           const library_t *second)
{
    const char *name = first->project->name;
    const char *folder = ferry_printable(arena, real_folder(arena, second->path));
    if (first->project == UCX) {
        return ferry_format(arena,
                            "Put %s first in LD_LIBRARY_PATH and leave any other UCX out of "
                            "LD_PRELOAD, or build ferry with --with-ucx naming the UCX in %s",
                            second->is_loaded ? "the folder of ferry's UCX" : folder,
                            ferry_printable(arena, real_folder(arena, first->path)));
    }
    return ferry_format(
        arena,
        "Link the program and its libraries to the %s that this Open MPI uses, and "
        "leave any other out of LD_PRELOAD; LD_DEBUG=files shows what asks for each. "
        "If it is ferry that has the other one, run in its source: %s",
        name, ferry_build_commands(arena, build));
}

ferry_notice_t ferry_libraries_check(ferry_arena_t *arena, const ferry_build_t *build,
                                     const char *folder, const char **summary)
{
    libraries_t libraries = {.arena = arena};
    dl_iterate_phdr(add_loaded, &libraries);
    add_needed(&libraries, folder);
    ferry_for_each (second, libraries.items, libraries.count) {
        for (const library_t *first = libraries.items; first < second; first++) {
            if (!conflict(arena, first, second)) {
                continue;
            }
            *summary = ferry_format(arena, "the process %s two copies of %s",
                                    second->is_loaded ? "has" : "would have", first->project->name);
            return (ferry_notice_t){
                .code = ferry_code_name(FERRY_NOTICE_LIBRARY_CONFLICT),
                .message = ferry_format(
                    arena, "Two copies of %s cannot share a process: %s %s, and %s %s.",
                    first->project->name, first->is_loaded ? "it has loaded" : "ferry would load",
                    ferry_printable(arena, first->path),
                    second->is_loaded ? "also" : "ferry would load",
                    ferry_printable(arena, second->path)),
                .fix = fix_for(arena, build, first, second)};
        }
    }
    return (ferry_notice_t){0};
}
