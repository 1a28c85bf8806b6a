/* The component that the host finds on its path, compiled once for pml and once for osc. When its
 * parameters are registered, it loads the build that fits the host and becomes that build's
 * component. If there is none, it declines and says why. */
#include <ompi_config.h>

#include "ompi/loader/loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <opal/constants.h>
#include <opal/mca/base/mca_base_var.h>
#include <opal/mca/mca.h>

#include "ompi/common/mca_list.h"
#include "select/notice.h"

#if FERRY_LOADER_FOR_PML
#define FRAMEWORK "pml"
#define COMPONENT mca_pml_ferry_component
#define LOADER ferry_loader_pml_v1
#else
#define FRAMEWORK "osc"
#define COMPONENT mca_osc_ferry_component
#define LOADER ferry_loader_osc_v1
#endif

enum {
    ABORT_TIMEOUT_SECONDS = 10 /* expires only if the run-time fails to end the job */
};

/* Every framework's component starts with the base, which is the same in 4.1 and 5.0. */
typedef union component {
    mca_base_component_t base;
    char room[1024];
} component_t;

extern FERRY_INTERNAL component_t COMPONENT;
FERRY_INTERNAL ferry_loader_t LOADER;

static ferry_arena_t arena;

/* NULL for pml/ferry itself, and if the host has not tried it. */
static const ferry_loader_t *loader_of_pml(void)
{
    const ferry_loader_t *pml = dlsym(RTLD_DEFAULT, "ferry_loader_pml_v1");
    bool was_tried = pml != NULL && (pml->handle != NULL || pml->refusal.code != NULL);
    return was_tried && pml != &LOADER ? pml : NULL;
}

static void load(void)
{
    static const char file[] = "mca_" FRAMEWORK "_ferry.so";
    const ferry_loader_t *pml = loader_of_pml();
    LOADER = pml != NULL ? *pml : ferry_loader_choose(&arena);
    if (LOADER.refusal.code == NULL) {
        (pml != NULL ? ferry_loader_open : ferry_loader_check_and_open)(&arena, &LOADER, file);
    }
}

/* The host opens the files of all PMLs before it registers any. Its pml/ucx would by then have
 * brought in the system's UCX, in place of the one that ferry was given with --with-ucx. */
#if FERRY_LOADER_FOR_PML
__attribute__((constructor)) static void preload(void)
{
    ferry_loader_preload(&arena);
}
#endif

/* ompi_info comes only this far. */
static int register_params(void)
{
    if (LOADER.refusal.code == NULL) {
        load();
    }
    if (LOADER.handle == NULL) {
        return OPAL_SUCCESS;
    }
    const ferry_build_t *build = LOADER.chosen.build;
    size_t size = FERRY_LOADER_FOR_PML ? build->pml_component_size : build->osc_component_size;
    const void *component = dlsym(LOADER.handle, "mca_" FRAMEWORK "_ferry_component");
    if (component == NULL || size > sizeof(COMPONENT)) {
        LOADER.handle = NULL;
        LOADER.summary = "its installation is damaged";
        LOADER.refusal =
            (ferry_notice_t){.code = ferry_code_name(FERRY_NOTICE_COMPONENT_UNLOADABLE),
                             .message = ferry_format(
                                 &arena, "%s/mca_" FRAMEWORK "_ferry.so is not ferry's component.",
                                 ferry_printable(&arena, LOADER.chosen.folder)),
                             .fix = "Install ferry again"};
        return OPAL_SUCCESS;
    }
    memcpy(&COMPONENT, component, size);
    return COMPONENT.base.mca_register_component_params();
}

/* The value of the parameter that lists the framework's components. */
static const char *component_list(void)
{
    __typeof__(&mca_base_var_find_by_name) find = ferry_host_symbol("mca_base_var_find_by_name");
    __typeof__(&mca_base_var_get_value) get = ferry_host_symbol("mca_base_var_get_value");
    const char **value = NULL;
    int index;
    bool is_set = find != NULL && get != NULL && find(FRAMEWORK, &index) == OPAL_SUCCESS &&
                  get(index, &value, NULL, NULL) == OPAL_SUCCESS && value != NULL && *value != NULL;
    return is_set ? *value : "";
}

static void report(const char *headline)
{
    dprintf(STDERR_FILENO, "ferry: %s\n  [%s] %s\n    Fix: %s\n", headline, LOADER.refusal.code,
            LOADER.refusal.message, LOADER.refusal.fix);
}

/* Left to the host, every rank would claim that no PML could be opened, and the first to do so
 * would end the job before the reason was out. */
static _Noreturn void abort_job(void)
{
    /* The wait ends only if rank 0 has not failed alike. */
    for (unsigned left = ferry_host_is_first_rank() ? 0 : ABORT_TIMEOUT_SECONDS; left > 0;) {
        left = sleep(left);
    }
    report("pml=ferry was asked for and cannot run, so the job ends.");
    void (*rte_abort)(int, char *, ...) = ferry_host_symbol("ompi_rte_abort");
    if (rte_abort != NULL) {
        rte_abort(1, NULL);
    }
    _exit(1);
}

static int decline(void)
{
    const char *list = component_list();
    bool named = ferry_mca_list_names_ferry(FRAMEWORK, list);
    if (FERRY_LOADER_FOR_PML && named) {
        abort_job();
    }
    if (!ferry_host_is_first_rank() || !ferry_mca_list_admits(FRAMEWORK, list, "ferry")) {
        return OPAL_ERR_NOT_AVAILABLE;
    }
    if (FERRY_LOADER_FOR_PML) {
        report("pml/ferry and osc/ferry decline, and the job runs without them.");
        return OPAL_ERR_NOT_AVAILABLE;
    }
    const ferry_loader_t *pml = loader_of_pml();
    if (pml != NULL ? pml->handle != NULL : named) { /* or else pml/ferry has said it */
        report(named ? "osc/ferry was asked for, and declines."
                     : "osc/ferry declines, and the job runs without it.");
    }
    return OPAL_ERR_NOT_AVAILABLE;
}

component_t COMPONENT = {
    .base = {MCA_BASE_VERSION_2_1_0("ompi", 0, 0, 0, FRAMEWORK, 0, 0, 0),
             .mca_component_name = "ferry", MCA_BASE_MAKE_VERSION(component, 0, 1, 0),
             .mca_open_component = decline, .mca_register_component_params = register_params}};
