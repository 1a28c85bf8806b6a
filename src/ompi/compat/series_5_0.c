/* ompi/compat/series.h for Open MPI 5.0, which calls PMIx directly and has sessions. */
#include "ompi/compat/series.h"

#if FERRY_OMPI_5

#include <ompi/instance/instance.h>
#include <ompi/mca/hook/base/base.h>
#include <ompi/runtime/mpiruntime.h>
#include <pthread.h>

#include "ompi/compat/transport_report.h"
#include "ompi/pml/pml.h"
#include "ompi/workarounds/fence.h"
#include "ompi/workarounds/imports.h"
#include "ompi/workarounds/muster.h"

typedef struct job {
    uint32_t id;
    pmix_nspace_t namespace;
} job_t;

/* The host forgets the namespaces of all jobs before it shuts the PML down. */
static job_t *jobs;
static size_t job_count;

/* How often the PML has been shut down. The host's fences make it the same in all ranks. */
static unsigned former_lives;

static bool has_taken_over;
static ferry_import_t host_fence;
static ferry_import_t host_group_construct;

static const job_t *find_job(uint32_t id)
{
    for (size_t i = 0; i < job_count; i++) {
        if (jobs[i].id == id) {
            return &jobs[i];
        }
    }
    return NULL;
}

static void remember_job(uint32_t id)
{
    job_t job = {.id = id};
    if (find_job(id) == NULL && opal_pmix_convert_jobid(job.namespace, id) == OPAL_SUCCESS) {
        jobs = ferry_require_memory(realloc(jobs, (job_count + 1) * sizeof(*jobs)), "a job");
        jobs[job_count++] = job;
    }
}

/* To be released. */
static pmix_value_t *get(ferry_name_t name, const char *key, pmix_data_type_t type, bool if_at_hand)
{
    pmix_proc_t process = {.rank = name.rank};
    const job_t *job = find_job(name.job);
    if (job != NULL) {
        memcpy(process.nspace, job->namespace, sizeof(process.nspace));
    } else if (opal_pmix_convert_jobid(process.nspace, name.job) != OPAL_SUCCESS) {
        return NULL;
    }
    pmix_info_t at_once = {.key = PMIX_IMMEDIATE, .value = {PMIX_BOOL, .data.flag = if_at_hand}};
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&process, key, &at_once, 1, &value);
    if (value != NULL && (status != PMIX_SUCCESS || value->type != type)) {
        PMIX_VALUE_RELEASE(value);
        return NULL;
    }
    return value;
}

/* PMIx may answer with what was published before MPI started again, so each life has keys of its
 * own. Other jobs cannot know which life this is, and get the plain key. */
static ferry_label_t key_for_own_job(const char *key)
{
    ferry_label_t label;
    snprintf(label.text, sizeof(label.text), former_lives == 0 ? "%s" : "%s.life%u", key,
             former_lives);
    return label;
}

bool ferry_series_publish(bool for_neighbours, const char *key, void *data, size_t size)
{
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {data, size}};
    pmix_scope_t scope = for_neighbours ? PMIX_LOCAL : PMIX_REMOTE;
    return PMIx_Put(scope, key, &value) == PMIX_SUCCESS &&
           (former_lives == 0 ||
            PMIx_Put(scope, key_for_own_job(key).text, &value) == PMIX_SUCCESS);
}

static bool is_neighbour(ferry_name_t name)
{
    const opal_proc_t *process = ompi_proc_lookup(ferry_host_process_name(name));
    return process != NULL && OPAL_PROC_ON_LOCAL_NODE(process->proc_flags);
}

void *ferry_series_fetch(ferry_name_t name, const char *key, size_t *size)
{
    bool own_job = name.job == OPAL_PROC_MY_NAME.jobid;
    /* While ranks compare their verdicts, some have none. PMIx would wait two seconds for it, by
     * when that rank has ended the job without a reason. */
    bool at_hand = !has_taken_over && is_neighbour(name) && !opal_pmix_base_async_modex;
    ferry_label_t own_key = key_for_own_job(key);
    pmix_value_t *value = get(name, own_job ? own_key.text : key, PMIX_BYTE_OBJECT, at_hand);
    if (value == NULL) {
        return NULL;
    }
    void *data = value->data.bo.bytes;
    *size = value->data.bo.size;
    value->data.bo.bytes = NULL;
    PMIX_VALUE_RELEASE(value);
    return data;
}

char *ferry_series_hostname(ferry_name_t name)
{
    pmix_value_t *value = get(name, PMIX_HOSTNAME, PMIX_STRING, true);
    if (value == NULL) {
        return NULL;
    }
    char *hostname = value->data.string;
    value->data.string = NULL;
    PMIX_VALUE_RELEASE(value);
    return hostname;
}

void ferry_series_exchange(bool collect_data)
{
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {PMIX_BOOL, .data.flag = collect_data}};
    if (!opal_process_info.is_singleton) {
        PMIx_Commit();
        PMIx_Fence(NULL, 0, &collect, 1);
    }
}

/* MPI_Init starts a session, and then makes the same exchange and barrier once more. */
void ferry_series_pass_init_fences(void)
{
    bool has_barrier = !opal_pmix_base_async_modex && !ompi_async_mpi_init;
    if (has_barrier) {
        ferry_series_exchange(false);
    }
    if (ompi_mpi_state == OMPI_MPI_STATE_INIT_STARTED) {
        ferry_series_exchange(!opal_pmix_base_async_modex);
        if (has_barrier) {
            ferry_series_exchange(false);
        }
    }
}

static pmix_status_t fence(const pmix_proc_t *processes, size_t count, const pmix_info_t *info,
                           size_t info_count, unsigned longest_nap_us)
{
    ferry_fence_t pending = {0};
    pmix_status_t status =
        PMIx_Fence_nb(processes, count, info, info_count, ferry_fence_on_end, &pending);
    if (status == PMIX_SUCCESS) {
        status = ferry_fence_await(&pending, longest_nap_us);
    }
    return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
}

static pmix_status_t fence_for_host(const pmix_proc_t *processes, size_t count,
                                    const pmix_info_t *info, size_t info_count)
{
    return fence(processes, count, info, info_count, FERRY_FENCE_LONG_NAP_US);
}

void ferry_series_fence_job(void)
{
    if (ferry_link.job_size > 1) {
        fence(NULL, 0, NULL, 0, FERRY_FENCE_SHORT_NAP_US);
    }
}

typedef struct construction {
    const char *name;
    const pmix_proc_t *processes;
    size_t count;
    const pmix_info_t *info;
    size_t info_count;
    pmix_info_t **results;
    size_t *result_count;
    ferry_fence_t pending;
} construction_t;

static void *construct_group(void *argument)
{
    construction_t *call = argument;
    ferry_fence_on_end(PMIx_Group_construct(call->name, call->processes, call->count, call->info,
                                            call->info_count, call->results, call->result_count),
                       &call->pending);
    return NULL;
}

/* MPI_Comm_create_from_group waits here for all members. A thread makes the call, because its
 * nonblocking form leaves the results and the bookkeeping to its caller. */
static pmix_status_t construct_group_for_host(const char *name, const pmix_proc_t *processes,
                                              size_t count, const pmix_info_t *info,
                                              size_t info_count, pmix_info_t **results,
                                              size_t *result_count) /* NOLINT: PMIx writes it */
{
    /* Several threads of a new session may be here before any has a communicator. */
    ferry_series_notice_threads();
    construction_t call = {name, processes, count, info, info_count, results, result_count, {0}};
    pthread_t thread;
    if (pthread_create(&thread, NULL, construct_group, &call) != 0) {
        ferry_out_of_memory("a thread");
    }
    pmix_status_t status = ferry_fence_await(&call.pending, FERRY_FENCE_LONG_NAP_US);
    pthread_join(thread, NULL);
    return status;
}

void ferry_series_complete_module(mca_pml_base_module_t *module)
{
    module->pml_flags |= MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID;
    module->pml_get_transports = ferry_report_transports;
}

/* Called only if the PML outlasts MPI_Finalize, because a session is still open. */
static void after_mpi_finalize(void)
{
    ferry_link.program_has_ended = false;
}

static ompi_hook_base_component_t hooks = {.hookm_mpi_finalize_bottom = after_mpi_finalize};

/* The first step of the last MPI_Session_finalize, or of an MPI_Finalize that leaves none open. */
static void before_shutdown(void)
{
    ferry_muster_ensure();
    ferry_link.program_has_ended = true;
}

/* The host has no table for these calls, and calls nothing of the PML's on the way to them. */
static void stand_in(ferry_import_t *import, const char *name, ferry_function_t *replacement,
                     const char *mpi_call)
{
    if (!ferry_import_redirect(import, (const void *)ompi_comm_free, name, replacement) &&
        ferry_link.name.rank == 0) {
        ferry_say("this Open MPI's call of %s cannot be replaced, so no message moves during %s. "
                  "Have all messages received before that, or link Open MPI to a shared PMIx.",
                  name, mpi_call);
    }
}

void ferry_series_take_over(void)
{
    has_taken_over = true;
    remember_job(ferry_link.name.job);
    ompi_hook_base_register_callbacks(&hooks);
    ompi_mpi_instance_append_finalize(before_shutdown);
    stand_in(&host_fence, "PMIx_Fence", (ferry_function_t *)fence_for_host, "MPI_Comm_disconnect");
    stand_in(&host_group_construct, "PMIx_Group_construct",
             (ferry_function_t *)construct_group_for_host, "MPI_Comm_create_from_group");
}

void ferry_series_hand_back(void)
{
    if (!has_taken_over) {
        return;
    }
    has_taken_over = false;
    former_lives++;
    ferry_import_restore(&host_fence);
    ferry_import_restore(&host_group_construct);
    ompi_hook_base_deregister_callbacks(&hooks);
    ferry_forget_reported_transports();
    free(jobs);
    jobs = NULL;
    job_count = 0;
}

/* A session sets this, and tells no component. */
bool ferry_series_has_threads(void)
{
    return opal_using_threads();
}

ferry_comm_id_t ferry_series_add_comm(const ompi_communicator_t *comm)
{
    /* add_procs would be the place, but the host gives it none of another job's processes. */
    ompi_group_t *group = comm->c_remote_group;
    for (int rank = 0; OMPI_COMM_IS_DYNAMIC(comm) && rank < ompi_group_size(group); rank++) {
        remember_job(ferry_host_name_in_group(group, rank).job);
    }
    return (ferry_comm_id_t){.context = ompi_comm_get_local_cid(comm),
                             .is_extended = !OMPI_COMM_IS_GLOBAL_INDEX(comm),
                             .name = {comm->c_contextid.cid_base, comm->c_contextid.cid_sub.u64}};
}

bool ferry_series_wants_fault_tolerance(void)
{
#if OPAL_ENABLE_FT_MPI
    return ompi_ftmpi_enabled;
#else
    return false;
#endif
}

#endif
