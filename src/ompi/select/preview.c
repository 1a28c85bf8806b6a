#include <ompi_config.h>

#include "ompi/select/preview.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>
#include <opal/mca/base/base.h>
#include <opal/runtime/opal.h>

#include "ompi/common/mca.h"
#include "ompi/compat/abi.h"
#include "ompi/loader/loader.h"
#include "ompi/select/parameters.h"
#include "select/notice.h"

static const char *component_path(void)
{
    return mca_base_component_path != NULL ? mca_base_component_path : "";
}

static bool path_is_in_environment(void)
{
    return getenv("OMPI_MCA_opal_mca_base_component_path") != NULL ||
           getenv("OMPI_MCA_mca_base_component_path") != NULL;
}

/* Like the host, this takes the first match, and gives up at a folder that it cannot read. */
static const char *find_component(ferry_arena_t *arena, const char *search_path,
                                  const char *framework, const char *name, const char **obstacle)
{
    char *rest;
    for (const char *folder = strtok_r(ferry_strdup(arena, search_path), ":", &rest);
         folder != NULL; folder = strtok_r(NULL, ":", &rest)) {
        if (strcmp(folder, "SYS_DEFAULT") == 0 || strcmp(folder, "SYSTEM_DEFAULT") == 0) {
            folder = mca_base_system_default_path;
        } else if (strcmp(folder, "USER_DEFAULT") == 0 || strcmp(folder, "USR_DEFAULT") == 0) {
            folder = mca_base_user_default_path != NULL ? mca_base_user_default_path : folder;
        }
        if (access(folder, R_OK | X_OK) != 0) {
            *obstacle = rest != NULL && *rest != '\0' ? folder : NULL;
            return NULL;
        }
        const char *path = ferry_format(arena, "%s/mca_%s_%s.so", folder, framework, name);
        if (access(path, F_OK) == 0) {
            return path;
        }
    }
    return NULL;
}

bool ferry_preview_open(ferry_settings_t *settings)
{
    /* Without a call into libmpi, the linker would drop it, and the loaders would find no host. */
    int version, subversion;
    if (PMPI_Get_version(&version, &subversion) != MPI_SUCCESS ||
        opal_init_util(NULL, NULL) != OPAL_SUCCESS) {
        return false;
    }
    static const char *const frameworks[] = {"pml", "osc", "btl"};
    static char *lists[FERRY_COUNT(frameworks)];
    for (size_t i = 0; i < FERRY_COUNT(frameworks); i++) {
        mca_base_var_register("ompi", frameworks[i], NULL, NULL, "", MCA_BASE_VAR_TYPE_STRING, NULL,
                              0, 0, OPAL_INFO_LVL_2, MCA_BASE_VAR_SCOPE_READONLY, &lists[i]);
    }
    ferry_selection_register_parameters();
    ferry_selection_read_parameters(settings);

    ferry_arena_t arena = {0};
    const char *obstacle;
    settings->openib = ferry_mca_admits("btl", "openib") &&
                       find_component(&arena, component_path(), "btl", "openib", &obstacle) != NULL;
    ferry_arena_free(&arena);
    return true;
}

/* By default the components are beside the folder of builds, wherever that has been moved. */
static const char *installed_folder(ferry_arena_t *arena)
{
#ifdef FERRY_COMPONENT_DIR
    return ferry_printable(arena, FERRY_COMPONENT_DIR);
#else
    static const char here;
    Dl_info module = {.dli_fname = "PREFIX/lib/ferry/BUILD/ferry-info.so"};
    dladdr(&here, &module);
    const char *libdir = dirname(dirname(dirname(ferry_strdup(arena, module.dli_fname))));
    return ferry_format(arena, "%s/openmpi", ferry_printable(arena, libdir));
#endif
}

typedef void (*review_params_t)(ferry_verdict_t *verdict);

typedef struct loaded {
    review_params_t review;
    const ferry_loader_t *loader; /* NULL if the path leads straight to a build's component */
} loaded_t;

/* Only the components know their parameters, so this has them registered too. Both components stay
 * mapped after dlclose. */
static loaded_t load_component(ferry_arena_t *arena, ferry_component_preview_t *preview)
{
    loaded_t loaded = {0};
    const char *framework = preview->framework;
    preview->admitted = ferry_mca_admits(framework, "ferry");
    const char *unreadable = NULL;
    const char *path = find_component(arena, component_path(), framework, "ferry", &unreadable);
    if (path == NULL) {
        if (unreadable != NULL) {
            preview->error = ferry_format(arena, "the search stops at %s, which cannot be read",
                                          ferry_printable(arena, unreadable));
        }
        return loaded;
    }
    preview->path = ferry_printable(arena, path);
    const char *symbol = ferry_format(arena, "mca_%s_ferry_component", framework);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const mca_base_component_t *component = handle != NULL ? dlsym(handle, symbol) : NULL;
    if (component == NULL) {
        preview->error = ferry_printable(arena, dlerror());
    } else {
        component->mca_register_component_params();
        loaded.loader = dlsym(handle, ferry_format(arena, "ferry_loader_%s_v1", framework));
        void *build = loaded.loader != NULL ? loaded.loader->handle : handle;
        if (build == NULL) {
            preview->error = loaded.loader->summary;
        } else if (ferry_abi_matches()) {
            loaded.review = dlsym(build, "ferry_params_review");
        }
        if (loaded.loader != NULL && loaded.loader->chosen.folder != NULL) {
            preview->build_folder = ferry_printable(arena, loaded.loader->chosen.folder);
        }
    }
    if (handle != NULL) {
        dlclose(handle);
    }
    return loaded;
}

static const ferry_setting_t *find_setting(ferry_arena_t *arena, const char *name)
{
    size_t count;
    const ferry_setting_t *settings = ferry_mca_settings(arena, &count);
    ferry_for_each (setting, settings, count) {
        if (strcmp(setting->name, name) == 0) {
            return setting;
        }
    }
    return NULL;
}

static ferry_notice_t exclusion(ferry_arena_t *arena, const char *framework)
{
    const ferry_setting_t *setting = find_setting(arena, framework);
    const char *file =
        setting != NULL && setting->file != NULL ? ferry_printable(arena, setting->file) : NULL;
    return (ferry_notice_t){
        .code = ferry_code_name(FERRY_NOTICE_COMPONENT_EXCLUDED),
        .message =
            ferry_format(arena, "%s=%s keeps Open MPI from trying %s/ferry. It is set in %s.",
                         framework, ferry_printable(arena, ferry_mca_string(framework)), framework,
                         file != NULL ? file : "the environment"),
        .fix = file != NULL ? ferry_format(arena, "Set %s=ferry, or remove the setting from %s",
                                           framework, file)
                            : ferry_format(arena, "Set %s=ferry, or unset OMPI_MCA_%s", framework,
                                           framework)};
}

static ferry_notice_t absence(ferry_arena_t *arena, const ferry_component_preview_t *component)
{
    const char *error = component->error;
    return (ferry_notice_t){
        .code = ferry_code_name(FERRY_NOTICE_COMPONENT_MISSING),
        .message = ferry_format(arena, "Open MPI would not find mca_%s_ferry.so in %s%s%s.",
                                component->framework, ferry_printable(arena, component_path()),
                                error != NULL ? ": " : "", error != NULL ? error : ""),
        .fix = ferry_format(arena,
                            path_is_in_environment()
                                ? "Set OMPI_MCA_opal_mca_base_component_path=%s:SYSTEM_DEFAULT"
                                : "Set opal_mca_base_component_path=%s:SYSTEM_DEFAULT, for "
                                  "example in ~/.openmpi/mca-params.conf",
                            installed_folder(arena))};
}

/* Its code is NULL if the component loads. */
static ferry_notice_t load_failure(ferry_arena_t *arena, const ferry_component_preview_t *component,
                                   const ferry_loader_t *loader)
{
    if (component->path == NULL) {
        return absence(arena, component);
    }
    if (loader != NULL) {
        return loader->refusal;
    }
    if (component->error == NULL) {
        return (ferry_notice_t){0};
    }
    return (ferry_notice_t){
        .code = ferry_code_name(FERRY_NOTICE_COMPONENT_UNLOADABLE),
        .message = ferry_format(arena, "Open MPI would fail to load %s: %s.", component->path,
                                component->error),
        .fix = "Build and install ferry again, against this Open MPI and this UCX"};
}

/* The component path that a PMIx parameter file sets, or NULL. */
static const char *path_in_file(ferry_arena_t *arena, const char *file)
{
    const char *path = NULL;
    FILE *stream = fopen(file, "re");
    for (char line[1024], value[1024]; stream != NULL && fgets(line, sizeof(line), stream);) {
        if (sscanf(line, " mca_base_component_path = %1023s", value) == 1) {
            path = ferry_strdup(arena, value);
        }
    }
    if (stream != NULL) {
        fclose(stream);
    }
    return path;
}

/* mpirun puts the settings of the user's own file into each rank's environment too. */
static bool path_is_in_users_file(ferry_arena_t *arena)
{
    const ferry_setting_t *setting = find_setting(arena, "opal_mca_base_component_path");
    return setting != NULL && setting->file != NULL &&
           ferry_matches(setting->file, "*/.openmpi/mca-params.conf");
}

/* The mpirun of 5.0 puts PMIx's component path into each rank's environment as Open MPI's, where it
 * beats the site's file and the defaults. Debian 13 sets one. */
static ferry_notice_t path_replaced_by_launcher(ferry_arena_t *arena)
{
    Dl_info pmix;
    void *symbol = OMPI_MAJOR_VERSION == 5 ? dlsym(RTLD_DEFAULT, "PMIx_Init") : NULL;
    if (symbol == NULL || dladdr(symbol, &pmix) == 0 || path_is_in_environment() ||
        path_is_in_users_file(arena)) {
        return (ferry_notice_t){0};
    }
    const char *prefix = dirname(dirname(ferry_real_path(arena, pmix.dli_fname)));
    const char *home = getenv("HOME");
    const char *files[] = {
        ferry_format(arena, "%s/.pmix/mca-params.conf", home != NULL ? home : ""),
        ferry_format(arena, "%s/etc/pmix-mca-params.conf", prefix),
        ferry_format(arena, "%s/share/pmix-mca-params.conf", prefix)};
    const char *path = NULL;
    size_t next = 0;
    while (path == NULL && next < FERRY_COUNT(files)) {
        path = path_in_file(arena, files[next++]);
    }
    const char *unreadable;
    if (path == NULL || find_component(arena, path, "pml", "ferry", &unreadable) != NULL) {
        return (ferry_notice_t){0};
    }
    const char *file = ferry_printable(arena, files[next - 1]);
    return (ferry_notice_t){
        .code = ferry_code_name(FERRY_NOTICE_COMPONENT_MISSING),
        .message = ferry_format(
            arena, "mpirun would replace each rank's component path by %s, which %s sets.",
            ferry_printable(arena, path), file),
        .fix =
            ferry_format(arena,
                         "Export OMPI_MCA_opal_mca_base_component_path=%s:SYSTEM_DEFAULT, or take "
                         "mca_base_component_path out of %s",
                         installed_folder(arena), file)};
}

static bool has_code(ferry_notice_t notice, ferry_code_t code)
{
    return notice.code != NULL && strcmp(notice.code, ferry_code_name(code)) == 0;
}

/* A loader has its own copy of the codes' names. */
static void notify(ferry_verdict_t *verdict, ferry_notice_t notice)
{
    for (ferry_code_t code = 0; code < FERRY_NOTICE_CODES; code++) {
        if (has_code(notice, code)) {
            ferry_notify(verdict, code, notice.fix, "%s", notice.message);
        }
    }
}

ferry_preview_t ferry_preview_components(ferry_verdict_t *verdict, bool check_installation)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_preview_t preview = {.components = {{.framework = "pml"}, {.framework = "osc"}}};
    ferry_component_preview_t *pml = &preview.components[0], *osc = &preview.components[1];
    loaded_t loaded = load_component(arena, pml);
    ferry_notice_t pml_failure = load_failure(arena, pml, loaded.loader);
    ferry_notice_t osc_failure = load_failure(arena, osc, load_component(arena, osc).loader);
    if (loaded.review != NULL) {
        loaded.review(verdict);
    }
    if (!check_installation) {
        return preview;
    }

    if (has_code(pml_failure, FERRY_NOTICE_HOST_MISMATCH) ||
        has_code(pml_failure, FERRY_NOTICE_LIBRARY_CONFLICT)) {
        ferry_verdict_decline(verdict, pml->error);
    } else {
        ferry_abi_check(verdict);
    }
    notify(verdict, pml_failure);
    /* One notice serves both, unless each names a file of its own. */
    if (pml_failure.code == NULL || osc_failure.code == NULL ||
        strcmp(osc_failure.code, pml_failure.code) != 0 ||
        has_code(osc_failure, FERRY_NOTICE_COMPONENT_UNLOADABLE)) {
        notify(verdict, osc_failure);
    }
    ferry_for_each (component, preview.components, FERRY_COUNT(preview.components)) {
        if (!component->admitted) {
            notify(verdict, exclusion(arena, component->framework));
        }
    }
    preview.obstacle = pml_failure.code != NULL ? pml_failure
                       : !pml->admitted         ? exclusion(arena, "pml")
                                                : path_replaced_by_launcher(arena);
    return preview;
}

void ferry_preview_close(void)
{
    opal_finalize_util();
}
