#include "ompi/loader/loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "ompi/loader/libraries.h"
#include "select/notice.h"

#define LIBFERRY "libferry.so.0"

ferry_installed_build_t ferry_loader_read(ferry_arena_t *arena, const char *folder)
{
    void *record = dlopen(ferry_format(arena, "%s/abi.so", folder), RTLD_LAZY | RTLD_LOCAL);
    return (ferry_installed_build_t){folder,
                                     record != NULL ? dlsym(record, "ferry_build_v1") : NULL};
}

static void add_build(ferry_arena_t *arena, ferry_installed_builds_t *builds, const char *folder)
{
    ferry_installed_build_t found = ferry_loader_read(arena, folder);
    if (found.build != NULL) {
        builds->items = ferry_arena_grow(arena, builds->items, builds->count, sizeof(found));
        builds->items[builds->count++] = found;
    }
}

static double installed_at(const ferry_installed_build_t *build)
{
    Dl_info record;
    struct stat status;
    return dladdr(build->build, &record) != 0 && stat(record.dli_fname, &status) == 0
               ? (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec
               : 0;
}

/* Every rank must come to the same order. */
static int newest_first(const void *a, const void *b)
{
    const ferry_installed_build_t *first = a, *second = b;
    double age = installed_at(second) - installed_at(first);
    return age != 0 ? (age > 0 ? 1 : -1) : strcmp(first->folder, second->folder);
}

static void add_builds(ferry_arena_t *arena, ferry_installed_builds_t *builds, const char *parent)
{
    DIR *folder = opendir(parent);
    if (folder == NULL) {
        return;
    }
    size_t known = builds->count;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (ferry_matches(entry->d_name, "openmpi-*")) {
            add_build(arena, builds, ferry_format(arena, "%s/%s", parent, entry->d_name));
        }
    }
    closedir(folder);
    if (builds->count > known) {
        qsort(builds->items + known, builds->count - known, sizeof(*builds->items), newest_first);
    }
}

static const char *own_folder(ferry_arena_t *arena)
{
    static const char here;
    Dl_info own = {.dli_fname = "."};
    Dl_info program = {0};
    dladdr(&here, &own);
    dladdr((void *)getauxval(AT_PHDR), &program); /* NOLINT(performance-no-int-to-ptr) */
    /* For the program itself, dladdr gives only argv[0]. */
    return dirname(ferry_real_path(arena, own.dli_fbase == program.dli_fbase ? "/proc/self/exe"
                                                                             : own.dli_fname));
}

static void add_parent(ferry_arena_t *arena, ferry_names_t *parents, const char *folder,
                       const char *relative)
{
    ferry_names_add(arena, parents,
                    ferry_real_path(arena, ferry_format(arena, "%s/%s", folder, relative)));
}

ferry_installed_builds_t ferry_loader_find(ferry_arena_t *arena)
{
    ferry_installed_builds_t builds = {0};
    const char *own = own_folder(arena);
    add_build(arena, &builds, ferry_format(arena, "%s/.libs", own)); /* not installed yet */
    if (builds.count > 0) {
        return builds;
    }
    /* The prefix may have been moved, or the components copied out of it. */
    ferry_names_t parents = {0};
    add_parent(arena, &parents, own, "../ferry");
    add_parent(arena, &parents, own, "../lib/ferry");
    add_parent(arena, &parents, own, "../lib64/ferry");
    add_parent(arena, &parents, FERRY_LIBDIR, "ferry");
    /* Of several prefixes on its path, the host loads only the first. */
    char *const *path = ferry_host_symbol("mca_base_component_path");
    ferry_names_t folders = ferry_split(arena, path != NULL && *path != NULL ? *path : "", ":");
    for (size_t i = 0; i < folders.count; i++) {
        add_parent(arena, &parents, folders.items[i], "../ferry");
    }
    for (size_t i = 0; i < parents.count; i++) {
        add_builds(arena, &builds, parents.items[i]);
    }
    return builds;
}

/* Among builds that fit, one made for this very installation has its UCX, PMIx and hwloc too. */
static int nearness(ferry_arena_t *arena, const ferry_build_t *build)
{
    return 4 * ferry_build_fits(build) + 2 * ferry_build_has_host_prefix(build) +
           (strcmp(build->host.version, ferry_host_version(arena)) == 0);
}

ferry_loader_t ferry_loader_choose(ferry_arena_t *arena)
{
    ferry_installed_builds_t builds = ferry_loader_find(arena);
    if (builds.count == 0) {
        return (ferry_loader_t){
            .summary = "no build of it is installed",
            .refusal = {.code = ferry_code_name(FERRY_NOTICE_COMPONENT_UNLOADABLE),
                        .message = ferry_format(
                            arena, "The loader in %s finds no build of ferry in %s/ferry.",
                            ferry_printable(arena, own_folder(arena)),
                            ferry_printable(arena, FERRY_LIBDIR)),
                        .fix = "Install ferry again, and let every node read all of its prefix"}};
    }
    const ferry_build_t **all = ferry_arena_calloc(arena, builds.count, sizeof(ferry_build_t *));
    size_t nearest = 0;
    int best = -1;
    for (size_t i = 0; i < builds.count; i++) {
        all[i] = builds.items[i].build;
        int score = nearness(arena, all[i]);
        if (score > best) {
            best = score;
            nearest = i;
        }
    }
    if (ferry_build_fits(all[nearest])) {
        return (ferry_loader_t){.chosen = builds.items[nearest]};
    }
    all[nearest] = all[0];
    all[0] = builds.items[nearest].build;
    ferry_loader_t loader = {0};
    loader.refusal = ferry_build_mismatch(arena, all, builds.count, &loader.summary);
    return loader;
}

/* By its path, since LD_LIBRARY_PATH may lead to that of another build. */
static void *open_libferry(ferry_arena_t *arena, const char *folder)
{
    void *library = dlopen(LIBFERRY, RTLD_LAZY | RTLD_NOLOAD);
    return library != NULL
               ? library
               : dlopen(ferry_format(arena, "%s/" LIBFERRY, folder), RTLD_NOW | RTLD_LOCAL);
}

/* With RTLD_NOW, a missing symbol is an error here and not the end of the process later. */
void ferry_loader_open(ferry_arena_t *arena, ferry_loader_t *loader, const char *file)
{
    const char *folder = loader->chosen.folder;
    const char *path = ferry_format(arena, "%s/%s", folder, file);
    void *library = open_libferry(arena, folder);
    loader->handle = library != NULL ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (loader->handle == NULL) {
        loader->summary = ferry_printable(arena, dlerror());
        loader->refusal = (ferry_notice_t){
            .code = ferry_code_name(FERRY_NOTICE_COMPONENT_UNLOADABLE),
            .message = ferry_format(arena, "%s does not load: %s.", ferry_printable(arena, path),
                                    loader->summary),
            .fix = ferry_format(arena,
                                "Put the libraries that ferry was built with first in "
                                "LD_LIBRARY_PATH, or rebuild it. In ferry's source, run: %s",
                                ferry_build_commands(arena, loader->chosen.build))};
    }
}

static bool check_libraries(ferry_arena_t *arena, ferry_loader_t *loader)
{
    loader->refusal =
        ferry_libraries_check(arena, loader->chosen.build, loader->chosen.folder, &loader->summary);
    return loader->refusal.code == NULL;
}

void ferry_loader_check_and_open(ferry_arena_t *arena, ferry_loader_t *loader, const char *file)
{
    if (check_libraries(arena, loader)) {
        ferry_loader_open(arena, loader, file);
    }
    /* ld.so may have chosen otherwise than foreseen. */
    if (loader->handle != NULL && !check_libraries(arena, loader)) {
        loader->handle = NULL;
    }
}

void ferry_loader_preload(ferry_arena_t *arena)
{
    ferry_loader_t loader = ferry_loader_choose(arena);
    if (loader.refusal.code == NULL && check_libraries(arena, &loader)) {
        open_libferry(arena, loader.chosen.folder);
    }
}
