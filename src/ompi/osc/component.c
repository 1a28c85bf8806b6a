/* The symbol that the host looks for in mca_osc_ferry.so, and the making of windows. */
#include "ompi/osc/module.h"

#include <ompi/mca/pml/base/base.h>

#include "core/log.h"
#include "ompi/common/mca.h"
#include "ompi/common/worker.h"
#include "ompi/compat/abi.h"
#include "ompi/osc/request.h"
#include "ompi/osc/types.h"
#include "ompi/workarounds/osc_query.h"
#include "transport/ucp/ucp.h"

#define KIB ((size_t)1024)

extern FERRY_INTERNAL ompi_osc_base_component_t mca_osc_ferry_component;

static int priority;
static ferry_rma_settings_t settings;
static ferry_rma_t rma;

static void add(const char *name, mca_base_var_type_t type, mca_base_var_enum_t *choices,
                void *value, const char *help)
{
    ferry_mca_register("osc", name, type, choices, value, OPAL_INFO_LVL_4, help);
}

static void add_choice(const char *name, const mca_base_var_enum_value_t *values, int *value,
                       const char *help)
{
    mca_base_var_enum_t *choices;
    if (mca_base_var_enum_create(name, values, &choices) == OPAL_SUCCESS) {
        add(name, MCA_BASE_VAR_TYPE_INT, choices, value, help);
        OBJ_RELEASE(choices);
    }
}

/* Open MPI 4.1 has no such variable, and 5.0 only if it has opened osc/ucx. */
static bool is_set_for_ucx(const char *name)
{
    ferry_arena_t arena = {0};
    size_t count;
    const ferry_setting_t *all = ferry_mca_settings(&arena, &count);
    bool is_set = false;
    for (size_t i = 0; i < count; i++) {
        is_set |= strcmp(all[i].name, name) == 0 && opal_str_to_bool((char *)all[i].value);
    }
    ferry_arena_free(&arena);
    return is_set;
}

static int register_params(void)
{
    if (!ferry_abi_matches()) {
        return OMPI_SUCCESS; /* init declines */
    }
    static const mca_base_var_enum_value_t modes[] = {{FERRY_RMA_MODE_AUTO, "auto"},
                                                      {FERRY_RMA_MODE_MESSAGE, "message"},
                                                      {FERRY_RMA_MODE_RDMA, "nic"},
                                                      {0}};
    static const mca_base_var_enum_value_t locks[] = {{FERRY_RDMA_LOCKS_AUTO, "auto"},
                                                      {FERRY_RDMA_LOCKS_ATOMICS, "atomics"},
                                                      {FERRY_RDMA_LOCKS_BAKERY, "bakery"},
                                                      {0}};
    settings = (ferry_rma_settings_t){
        .backlog_bytes = 8 * KIB * KIB, .attach_bytes = 32 * KIB, .preconnect_ranks = 256};
    priority = 102;
    add("priority", MCA_BASE_VAR_TYPE_INT, NULL, &priority,
        "Priority of osc/ferry when pml/ferry runs; the same on all ranks");
    add_choice("mode", modes, &settings.mode,
               "How windows reach other nodes: by messages that the target applies, or by RDMA");
    add_choice("nic_locks", locks, &settings.rdma_locks,
               "Locks in RDMA mode: by UCP's atomics, or by reads and writes alone");
    add("backlog_bytes", MCA_BASE_VAR_TYPE_SIZE_T, NULL, &settings.backlog_bytes,
        "Memory for unfinished operations, beyond 64 KiB for each target, before a call waits");
    add("attach_bytes", MCA_BASE_VAR_TYPE_SIZE_T, NULL, &settings.attach_bytes,
        "Smallest GPU put or get by rendezvous; others try cross-memory attach from a quarter of "
        "it");
    add("preconnect_ranks", MCA_BASE_VAR_TYPE_UNSIGNED_INT, NULL, &settings.preconnect_ranks,
        "Largest window in RDMA mode whose ranks all connect when it is made");
    settings.acc_single_intrinsic = is_set_for_ucx("osc_ucx_acc_single_intrinsic");
    add("acc_single_intrinsic", MCA_BASE_VAR_TYPE_BOOL, NULL, &settings.acc_single_intrinsic,
        "Accumulate elements of 4 or 8 bytes by UCP's atomics in RDMA mode; the info key overrides "
        "it");
    return OMPI_SUCCESS;
}

static bool is_verbose(void)
{
    const int *level = NULL;
    int index = mca_base_var_find("ompi", "pml", "ferry", "verbose");
    return index >= 0 && mca_base_var_get_value(index, &level, NULL, NULL) == OPAL_SUCCESS &&
           level != NULL && *level > (OMPI_PROC_MY_NAME->vpid == 0 ? 0 : 1);
}

/* The host has made sure that all ranks have one PML, so they all decide alike. */
static int init(bool progress_threads, bool mpi_threads)
{
    (void)progress_threads, (void)mpi_threads;
    if (!ferry_abi_matches()) {
        if (ferry_mca_names_ferry("osc") && !ferry_mca_admits("pml", "ferry") &&
            ferry_abi_is_first_rank()) { /* otherwise pml/ferry has said it */
            ferry_abi_report("osc/ferry was asked for, and declines.");
        }
        return OMPI_ERR_NOT_AVAILABLE;
    }
    const char *pml = mca_pml_base_selected_component.pmlm_version.mca_component_name;
    /* pml/monitoring takes the winner's name. The worker stays open only if pml/ferry has won. */
    if (ferry_ucp_worker(&ferry_ompi_worker) == NULL) {
        if (ferry_mca_names_ferry("osc") && OMPI_PROC_MY_NAME->vpid == 0) {
            fprintf(stderr,
                    "ferry: osc/ferry was asked for, but it works only with pml/ferry, and this "
                    "job runs pml/%s. Add --mca pml ferry, or take ferry out of --mca osc.\n",
                    pml);
        }
        return OMPI_ERR_NOT_AVAILABLE;
    }
    settings.verbose = is_verbose();
    ferry_osc_types_init();
    ferry_osc_query_skip_ucx(priority);
    ferry_osc_devices_init();
    ferry_osc_meters_init();
    ferry_osc_requests_init();
    ferry_rma_open(&rma, &ferry_ompi_worker, &ferry_osc_host, &settings);
    return OMPI_SUCCESS;
}

static int finalize(void)
{
    ferry_rma_close(&rma);
    ferry_osc_requests_cleanup(&rma);
    ferry_osc_query_restore();
    return OMPI_SUCCESS;
}

static int query(ompi_win_t *win, void **base, size_t size, int unit, ompi_communicator_t *comm,
                 opal_info_t *info, int flavor)
{
    (void)win, (void)base, (void)size, (void)unit, (void)comm, (void)info, (void)flavor;
    return priority;
}

/* The host has an object for every process of this node, and a sentinel for some others. */
static int first_on_node(ompi_communicator_t *comm)
{
    int rank = 0;
    for (; rank < ompi_comm_rank(comm); rank++) {
        ompi_proc_t *process = ompi_group_get_proc_ptr_raw(comm->c_local_group, rank);
        if (!ompi_proc_is_sentinel(process) && OPAL_PROC_ON_LOCAL_NODE(process->super.proc_flags)) {
            break;
        }
    }
    return rank;
}

static int free_window(ompi_win_t *win)
{
    return ferry_window_free(ferry_osc_window(win));
}

static int attach(ompi_win_t *win, void *base, size_t size)
{
    return ferry_window_attach(ferry_osc_window(win), base, size);
}

static int detach(ompi_win_t *win, const void *base)
{
    return ferry_window_detach(ferry_osc_window(win), base);
}

static int shared_query(ompi_win_t *win, int rank, size_t *size, int *unit, void *base)
{
    return ferry_window_shared_query(ferry_osc_window(win), rank, size, unit, base);
}

static int make_window(ompi_win_t *win, void **base, size_t size, int unit,
                       ompi_communicator_t *comm, opal_info_t *info, int flavor, int *model)
{
    ferry_osc_module_t *module = ferry_require_memory(calloc(1, sizeof(*module)), "a window");
    module->base = (ompi_osc_base_module_t){.osc_win_shared_query = shared_query,
                                            .osc_win_attach = attach,
                                            .osc_win_detach = detach,
                                            .osc_free = free_window};
    ferry_osc_set_operations(&module->base);
    ferry_osc_watch_devices(&module->base);
    ferry_osc_set_epochs(&module->base);
    ferry_osc_meter(&module->base);
    module->win = win;
    int error = ompi_comm_dup(comm, &module->comm);
    if (error != OMPI_SUCCESS) {
        free(module);
        return error;
    }

    ferry_window_params_t params = {.flavor = flavor,
                                    .rank = ompi_comm_rank(comm),
                                    .rank_count = ompi_comm_size(comm),
                                    .first_on_node = first_on_node(comm),
                                    .base = flavor == MPI_WIN_FLAVOR_CREATE ? *base : NULL,
                                    .size = size,
                                    .disp_unit = (uint32_t)unit};
    ferry_osc_read_hints(info, &settings, &params);
    error = ferry_window_create(&rma, &module->window, &params);
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED) {
        *base = module->window.base;
    }
    *model = MPI_WIN_UNIFIED;
    win->w_osc_module = &module->base;
    ferry_osc_subscribe(win, flavor);
    return OMPI_SUCCESS;
}

ompi_osc_base_component_t mca_osc_ferry_component = {
    .osc_version = {OMPI_OSC_BASE_VERSION_3_0_0, .mca_component_name = "ferry",
                    MCA_BASE_MAKE_VERSION(component, 0, 1, 0),
                    .mca_register_component_params = register_params},
    .osc_data = {MCA_BASE_METADATA_PARAM_NONE},
    .osc_init = init,
    .osc_query = query,
    .osc_select = make_window,
    .osc_finalize = finalize,
};
