/* Open MPI 5.0 calls PMIx directly and has sessions. */
#include "ompi/compat/compat.h"

#if FERRY_OMPI_5

#include <ompi/communicator/communicator.h>
#include <ompi/instance/instance.h>
#include <ompi/mca/hook/base/base.h>

#include "core/log.h"
#include "ompi/compat/fence.h"

typedef struct job {
    uint32_t id;
    pmix_nspace_t namespace;
} job_t;

/* The host forgets the namespaces of all jobs before it shuts the PML down. */
static job_t *jobs;
static size_t job_count;

/* How often the PML has been shut down. The host's fences make it the same in all ranks. */
static unsigned restarts;

static bool is_open;
static ompi_hook_base_component_t hooks;

static const job_t *find_job(uint32_t id)
{
    for (size_t i = 0; i < job_count; i++) {
        if (jobs[i].id == id) {
            return &jobs[i];
        }
    }
    return NULL;
}

void ferry_modex_retain_job(uint32_t id)
{
    job_t job = {.id = id};
    if (find_job(id) == NULL && opal_pmix_convert_jobid(job.namespace, id) == OPAL_SUCCESS) {
        jobs = ferry_require_memory(realloc(jobs, (job_count + 1) * sizeof(*jobs)), "a job");
        jobs[job_count++] = job;
    }
}

/* To be released. */
static pmix_value_t *get(ferry_name_t name, const char *key, pmix_data_type_t type, bool immediate)
{
    pmix_proc_t process = {.rank = name.rank};
    const job_t *job = find_job(name.job);
    if (job != NULL) {
        memcpy(process.nspace, job->namespace, sizeof(process.nspace));
    } else if (opal_pmix_convert_jobid(process.nspace, name.job) != OPAL_SUCCESS) {
        return NULL;
    }
    pmix_info_t info = {.key = PMIX_IMMEDIATE, .value = {PMIX_BOOL, .data.flag = immediate}};
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&process, key, &info, 1, &value);
    if (value != NULL && (status != PMIX_SUCCESS || value->type != type)) {
        PMIX_VALUE_RELEASE(value);
        return NULL;
    }
    return value;
}

/* PMIx may answer with what was published before MPI started again, so each start has keys of its
 * own. Other jobs cannot know which start this is, and get the plain key. */
static ferry_label_t key_for_own_job(const char *key)
{
    ferry_label_t label;
    snprintf(label.text, sizeof(label.text), restarts == 0 ? "%s" : "%s.restart%u", key, restarts);
    return label;
}

bool ferry_modex_send(bool local, const char *key, void *data, size_t size)
{
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {data, size}};
    pmix_scope_t scope = local ? PMIX_LOCAL : PMIX_REMOTE;
    return PMIx_Put(scope, key, &value) == PMIX_SUCCESS &&
           (restarts == 0 || PMIx_Put(scope, key_for_own_job(key).text, &value) == PMIX_SUCCESS);
}

static bool is_local(ferry_name_t name)
{
    const opal_proc_t *process =
        ompi_proc_lookup((opal_process_name_t){.jobid = name.job, .vpid = name.rank});
    return process != NULL && OPAL_PROC_ON_LOCAL_NODE(process->proc_flags);
}

void *ferry_modex_recv(ferry_name_t name, const char *key, size_t *size)
{
    bool own_job = name.job == OPAL_PROC_MY_NAME.jobid;
    /* While ranks compare their verdicts, some have none. PMIx would wait two seconds for it, by
     * when that rank has ended the job without a reason. */
    bool immediate = !is_open && is_local(name) && !opal_pmix_base_async_modex;
    ferry_label_t own_key = key_for_own_job(key);
    pmix_value_t *value = get(name, own_job ? own_key.text : key, PMIX_BYTE_OBJECT, immediate);
    if (value == NULL) {
        return NULL;
    }
    void *data = value->data.bo.bytes;
    *size = value->data.bo.size;
    value->data.bo.bytes = NULL;
    PMIX_VALUE_RELEASE(value);
    return data;
}

char *ferry_modex_hostname(ferry_name_t name)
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

void ferry_modex_exchange(bool collect_data)
{
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {PMIX_BOOL, .data.flag = collect_data}};
    if (!opal_process_info.is_singleton) {
        PMIx_Commit();
        PMIx_Fence(NULL, 0, &collect, 1);
    }
}

pmix_status_t ferry_fence(const pmix_proc_t *procs, size_t count, const pmix_info_t *info,
                          size_t info_count)
{
    ferry_fence_request_t request = {0};
    pmix_status_t status =
        PMIx_Fence_nb(procs, count, info, info_count, ferry_fence_complete, &request);
    if (status == PMIX_SUCCESS) {
        status = ferry_fence_wait(&request);
    }
    return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
}

void ferry_fence_job(void)
{
    if (ompi_process_info.num_procs > 1) {
        ferry_fence(NULL, 0, NULL, 0);
    }
}

void ferry_compat_open(void (*on_instance_finalize)(void), void (*on_world_finalized)(void))
{
    is_open = true;
    ferry_modex_retain_job(OPAL_PROC_MY_NAME.jobid);
    hooks.hookm_mpi_finalize_bottom = on_world_finalized;
    ompi_hook_base_register_callbacks(&hooks);
    ompi_mpi_instance_append_finalize(on_instance_finalize);
}

void ferry_compat_close(void)
{
    if (!is_open) {
        return;
    }
    is_open = false;
    restarts++;
    ompi_hook_base_deregister_callbacks(&hooks);
    free(jobs);
    jobs = NULL;
    job_count = 0;
}

ferry_comm_id_t ferry_compat_comm_id(const ompi_communicator_t *comm)
{
    return (ferry_comm_id_t){.context = ompi_comm_get_local_cid(comm),
                             .is_extended = !OMPI_COMM_IS_GLOBAL_INDEX(comm),
                             .name = {comm->c_contextid.cid_base, comm->c_contextid.cid_sub.u64}};
}

bool ferry_compat_ft_enabled(void)
{
#if OPAL_ENABLE_FT_MPI
    return ompi_ftmpi_enabled;
#else
    return false;
#endif
}

#endif
