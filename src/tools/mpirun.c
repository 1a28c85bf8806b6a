/* Which Open MPI the mpirun on PATH belongs to, and which build of ferry serves it. */
#include "tools/ferry_info.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ompi/loader/loader.h"
#include "select/notice.h"

/* Between the answers of the child that examines libmpi. */
#define SEPARATOR "\x1f"

static bool is_program(const char *path)
{
    struct stat status;
    return access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* As a shell searches: an empty entry is the current folder. */
static const char *search_path(ferry_arena_t *arena, const char *name)
{
    const char *variable = getenv("PATH");
    char *rest = ferry_strdup(arena, variable != NULL ? variable : "/usr/local/bin:/usr/bin:/bin");
    for (const char *folder; (folder = strsep(&rest, ":")) != NULL;) {
        const char *path = ferry_format(arena, "%s/%s", *folder != '\0' ? folder : ".", name);
        if (is_program(path)) {
            return path;
        }
    }
    return NULL;
}

static bool is_elf(const char *path)
{
    char magic[4] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool elf = file >= 0 && read(file, magic, sizeof(magic)) == sizeof(magic) &&
               memcmp(magic, "\177ELF", sizeof(magic)) == 0;
    if (file >= 0) {
        close(file);
    }
    return elf;
}

/* The ompi_info of the same installation, or NULL. A site's script that wraps mpirun is taken to
 * start the next Open MPI on PATH, unless it is the script of Intel MPI, which lies beside Hydra.
 */
static const char *ompi_info_of(ferry_arena_t *arena, const char *mpirun)
{
    char *real = ferry_real_path(arena, mpirun);
    if (ferry_matches(real, "*/@(mpiexec.hydra|mpiexec.gforker|mpirun.mpich|mpirun.lam)")) {
        return NULL;
    }
    bool is_script = !is_elf(real);
    const char *folder = dirname(real);
    const char *beside = ferry_format(arena, "%s/ompi_info", folder);
    if (is_program(beside)) {
        return beside;
    }
    return is_script && !is_program(ferry_format(arena, "%s/mpiexec.hydra", folder))
               ? search_path(arena, "ompi_info")
               : NULL;
}

/* What ldd does. */
static void list_libraries(const char *program, int output)
{
    static char *environment[] = {"LD_TRACE_LOADED_OBJECTS=1", NULL, NULL};
    const char *path = getenv("LD_LIBRARY_PATH");
    if (path != NULL && asprintf(&environment[1], "LD_LIBRARY_PATH=%s", path) < 0) {
        return;
    }
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execle(program, program, "--version", (char *)NULL, environment);
}

/* mpirun itself does not link to libmpi. LD_LIBRARY_PATH counts, as it would for a program. */
static const char *libmpi_of(ferry_arena_t *arena, const char *ompi_info)
{
    char *rest = ferry_info_run_child(arena, list_libraries, ompi_info);
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (ferry_matches(line, "\tlibmpi[.-]* => /* (0x*)")) {
            *strrchr(line, ' ') = '\0';
            return strchr(line, '/');
        }
    }
    const char *prefix = dirname(dirname(ferry_real_path(arena, ompi_info))); /* it is a script */
    const char *library = ferry_format(arena, "%s/lib64/libmpi.so.40", prefix);
    library =
        access(library, R_OK) == 0 ? library : ferry_format(arena, "%s/lib/libmpi.so.40", prefix);
    return access(library, R_OK) == 0 ? library : NULL;
}

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

static void examine(const char *library, int output)
{
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    if (dlopen(library, RTLD_LAZY | RTLD_GLOBAL) == NULL) {
        return;
    }
    /* It reads the component path, which may lead to more builds. */
    int (*init_util)(int *, char ***) = ferry_host_symbol("opal_init_util");
    if (init_util != NULL) {
        init_util(NULL, NULL);
    }
    static ferry_arena_t arena;
    ferry_loader_t loader = ferry_loader_choose(&arena);
    dprintf(output, "%s" SEPARATOR "%s" SEPARATOR "%s" SEPARATOR "%s" SEPARATOR "%s" SEPARATOR,
            ferry_host_version(&arena), or_empty(loader.chosen.folder),
            or_empty(loader.refusal.code), or_empty(loader.refusal.message),
            or_empty(loader.refusal.fix));
}

static ferry_mpirun_t unusable(const char *path, const char *message, const char *fix)
{
    return (ferry_mpirun_t){.path = path,
                            .obstacle = {.code = ferry_code_name(FERRY_NOTICE_MPIRUN_UNUSABLE),
                                         .message = message,
                                         .fix = fix}};
}

static const char *path_fix(ferry_arena_t *arena)
{
    ferry_installed_builds_t builds = ferry_loader_find(arena);
    ferry_names_t folders = {0};
    ferry_for_each (installed, builds.items, builds.count) {
        ferry_names_add(
            arena, &folders,
            ferry_format(arena, "%s/bin", ferry_printable(arena, installed->build->host_prefix)));
    }
    return ferry_format(
        arena, "Load the module of an Open MPI that ferry was built for, or put %s first on PATH",
        folders.count > 0 ? ferry_names_join(arena, &folders, " or ") : "its bin");
}

ferry_mpirun_t ferry_mpirun_find(ferry_arena_t *arena)
{
    const char *path = search_path(arena, "mpirun");
    if (path == NULL) {
        return unusable(NULL, "There is no mpirun on PATH.", path_fix(arena));
    }
    ferry_mpirun_t mpirun = {.path = ferry_printable(arena, path)};
    const char *ompi_info = ompi_info_of(arena, path);
    if (ompi_info == NULL) {
        return unusable(
            mpirun.path,
            ferry_format(arena, "%s is not Open MPI's, or its ompi_info is missing.", mpirun.path),
            path_fix(arena));
    }
    mpirun.library = libmpi_of(arena, ompi_info);
    char *rest =
        mpirun.library != NULL ? ferry_info_run_child(arena, examine, mpirun.library) : NULL;
    const char **answers[] = {&mpirun.version, &mpirun.build_folder, &mpirun.obstacle.code,
                              &mpirun.obstacle.message, &mpirun.obstacle.fix};
    for (size_t i = 0; i < FERRY_COUNT(answers) && rest != NULL; i++) {
        const char *answer = strsep(&rest, SEPARATOR);
        *answers[i] = *answer != '\0' ? answer : NULL;
    }
    if (rest == NULL) {
        return unusable(
            mpirun.path,
            ferry_format(arena, "The Open MPI of %s has no shared libmpi that loads.", mpirun.path),
            ferry_format(arena, "See whether %s works, and what ldd says of it",
                         ferry_printable(arena, ompi_info)));
    }
    if (mpirun.obstacle.code != NULL &&
        strcmp(mpirun.obstacle.code, ferry_code_name(FERRY_NOTICE_HOST_MISMATCH)) == 0) {
        mpirun.obstacle.message = ferry_format(arena, "ferry has no build for this Open MPI. %s",
                                               mpirun.obstacle.message);
    }
    return mpirun;
}

ferry_loader_t ferry_mpirun_load(ferry_arena_t *arena, const ferry_mpirun_t *mpirun,
                                 const char *file)
{
    ferry_loader_t loader = {0};
    if (mpirun->obstacle.code == NULL && dlopen(mpirun->library, RTLD_LAZY | RTLD_GLOBAL) != NULL) {
        loader.chosen = ferry_loader_read(arena, mpirun->build_folder);
        if (loader.chosen.build != NULL) {
            ferry_loader_open(arena, &loader, file);
            return loader;
        }
    }
    ferry_installed_builds_t builds = ferry_loader_find(arena);
    for (size_t i = 0; i < builds.count && loader.handle == NULL; i++) {
        loader = (ferry_loader_t){.chosen = builds.items[i]};
        ferry_loader_open(arena, &loader, file);
    }
    return builds.count > 0 ? loader : ferry_loader_choose(arena);
}
