#include <ompi_config.h>

#include "ompi/select/preview.h"

#include <dlfcn.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include <opal/mca/base/base.h>
#include <opal/runtime/opal.h>

#include "ompi/common/mca.h"
#include "ompi/compat/abi.h"
#include "ompi/select/parameters.h"
#include "select/notice.h"

/* Like the host, this takes the first match, and gives up at a folder that it cannot read. */
static const char *find_component(ferry_arena_t *arena, const char *framework, const char *name,
                                  const char **obstacle)
{
    char *rest;
    for (const char *folder = strtok_r(ferry_strdup(arena, mca_base_component_path), ":", &rest);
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
    if (opal_init_util(NULL, NULL) != OPAL_SUCCESS) {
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
                       find_component(&arena, "btl", "openib", &obstacle) != NULL;
    ferry_arena_free(&arena);
    return true;
}

/* By default the components are below libferry's folder, wherever that has been moved. */
static const char *installed_folder(ferry_arena_t *arena)
{
#ifdef FERRY_COMPONENT_DIR
    return ferry_printable(arena, FERRY_COMPONENT_DIR);
#else
    Dl_info library = {.dli_fname = "PREFIX/lib/libferry.so"};
    dladdr(ferry_code_name(FERRY_NOTICE_COMPONENT_MISSING), &library);
    const char *folder = dirname(ferry_strdup(arena, library.dli_fname));
    return ferry_format(arena, "%s/openmpi", ferry_printable(arena, folder));
#endif
}

typedef void (*review_params_t)(ferry_verdict_t *verdict);

/* Only the components know their parameters, so this has them registered too. Both components stay
 * mapped after dlclose. */
static void load_component(ferry_arena_t *arena, ferry_component_preview_t *preview,
                           review_params_t *review)
{
    preview->admitted = ferry_mca_admits(preview->framework, "ferry");
    const char *obstacle = NULL;
    const char *path = find_component(arena, preview->framework, "ferry", &obstacle);
    if (path == NULL) {
        if (obstacle != NULL) {
            preview->error = ferry_format(arena, "the search stops at %s, which cannot be read",
                                          ferry_printable(arena, obstacle));
        }
        return;
    }
    preview->path = ferry_printable(arena, path);
    const char *symbol = ferry_format(arena, "mca_%s_ferry_component", preview->framework);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const mca_base_component_t *component = handle != NULL ? dlsym(handle, symbol) : NULL;
    if (component == NULL) {
        preview->error = ferry_printable(arena, dlerror());
    } else if (ferry_abi_matches()) {
        component->mca_register_component_params();
        if (review != NULL) {
            *review = dlsym(handle, "ferry_params_review");
        }
    }
    if (handle != NULL) {
        dlclose(handle);
    }
}

static void notify_unusable(ferry_verdict_t *verdict, const ferry_preview_t *preview)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    bool any_missing = false;
    ferry_abi_check(verdict);
    ferry_for_each (component, preview->components, FERRY_COUNT(preview->components)) {
        const char *framework = component->framework;
        if (component->path == NULL && !any_missing) { /* the fix is the same for both */
            any_missing = true;
            ferry_notify(verdict, FERRY_NOTICE_COMPONENT_MISSING,
                         ferry_format(arena,
                                      "Set opal_mca_base_component_path=%s:SYSTEM_DEFAULT, "
                                      "for example in ~/.openmpi/mca-params.conf",
                                      installed_folder(arena)),
                         "Open MPI would not find mca_%s_ferry.so in %s%s%s.", framework,
                         preview->search_path, component->error != NULL ? ": " : "",
                         component->error != NULL ? component->error : "");
        } else if (component->path != NULL && component->error != NULL) {
            ferry_notify(verdict, FERRY_NOTICE_COMPONENT_UNLOADABLE,
                         "Build and install ferry again, against this Open MPI and this UCX",
                         "Open MPI would fail to load %s: %s.", component->path, component->error);
        }
        if (!component->admitted) {
            ferry_notify(verdict, FERRY_NOTICE_COMPONENT_EXCLUDED,
                         ferry_format(arena,
                                      "Set %s=ferry, or remove the setting (OMPI_MCA_%s, or "
                                      "%s in mca-params.conf)",
                                      framework, framework, framework),
                         "%s=%s keeps Open MPI from trying %s/ferry.", framework,
                         ferry_printable(arena, ferry_mca_string(framework)), framework);
        }
    }
}

ferry_preview_t ferry_preview_components(ferry_verdict_t *verdict, bool check_installation)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_preview_t preview = {.search_path = ferry_printable(arena, mca_base_component_path),
                               .components = {{.framework = "pml"}, {.framework = "osc"}}};
    review_params_t review = NULL;
    load_component(arena, &preview.components[0], &review);
    load_component(arena, &preview.components[1], NULL);
    if (review != NULL) {
        review(verdict);
    }
    if (check_installation) {
        notify_unusable(verdict, &preview);
    }
    return preview;
}

void ferry_preview_close(void)
{
    opal_finalize_util();
}
