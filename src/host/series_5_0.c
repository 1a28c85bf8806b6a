/* host/series.h for Open MPI 5.0, which calls PMIx directly and has sessions. */
#include "host/series.h"

#if FERRY_OMPI_5

#include <ompi/instance/instance.h>
#include <ompi/mca/hook/base/base.h>

#include "host/fence.h"
#include "host/imports.h"
#include "host/muster.h"
#include "host/pml.h"
#include "link/resources.h"
#include "select/text.h"

typedef struct job {
    uint32_t id;
    pmix_nspace_t namespace;
} job_t;

/* The host forgets the namespaces of all jobs before it shuts the PML down. */
static job_t *jobs;
static size_t job_count;

static ferry_import_t host_fence;
static char *reported_transports;

static const job_t *find_job(uint32_t id)
{
    for (size_t i = 0; i < job_count; i++) {
        if (jobs[i].id == id) {
            return &jobs[i];
        }
    }
    return NULL;
}

void ferry_series_add_processes(ompi_proc_t *const *processes, size_t count)
{
    ferry_enter();
    for (size_t i = 0; i < count; i++) {
        job_t job = {.id = processes[i]->super.proc_name.jobid};
        if (find_job(job.id) == NULL &&
            opal_pmix_convert_jobid(job.namespace, job.id) == OPAL_SUCCESS) {
            jobs = ferry_require_memory(realloc(jobs, (job_count + 1) * sizeof(*jobs)), "a job");
            jobs[job_count++] = job;
        }
    }
    ferry_leave();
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
    pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {PMIX_BOOL, .data.flag = if_at_hand}};
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&process, key, &optional, 1, &value);
    if (value != NULL && (status != PMIX_SUCCESS || value->type != type)) {
        PMIX_VALUE_RELEASE(value);
        return NULL;
    }
    return value;
}

bool ferry_series_publish(bool for_neighbours, const char *key, void *data, size_t size)
{
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {data, size}};
    return PMIx_Put(for_neighbours ? PMIX_LOCAL : PMIX_REMOTE, key, &value) == PMIX_SUCCESS;
}

void *ferry_series_fetch(ferry_name_t name, const char *key, size_t *size)
{
    pmix_value_t *value = get(name, key, PMIX_BYTE_OBJECT, false);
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

/* "sysv/memory cma/memory", to be freed. */
static char *transports_to(ferry_peer_t *peer)
{
    if (ferry_peer_is_self(peer)) {
        return strdup("ferry/self");
    }
    char *resources =
        ferry_peer_connect(peer) == UCS_OK ? ferry_resources_of_endpoint(peer->ep) : NULL;
    char *words = NULL;
    bool gets_ring = peer->shares_memory && ferry_link.settings.ring;
    if (resources != NULL &&
        asprintf(&words, "%s%s", gets_ring ? "ferry/ring " : "", resources) < 0) {
        words = NULL;
    }
    free(resources);
    return words;
}

/* The host asks twice and compares the answers, so a ring is listed if the peer would get one. It
 * frees the list, and is done with the strings before it asks again. */
static mca_pml_transports_t *get_transports(ompi_communicator_t *comm, int rank)
{
    ferry_enter();
    free(reported_transports);
    char *rest = reported_transports =
        transports_to(&ferry_comm_partner(ferry_pml_comm(comm), rank)->peer);
    ferry_leave();
    if (rest == NULL) {
        return NULL;
    }
    mca_pml_transports_t *list = ferry_must(calloc(1, sizeof(*list)));
    for (char *device; (device = strsep(&rest, " ")) != NULL;) {
        const char *transport = strsep(&device, "/");
        list->entries = ferry_grow(list->entries, list->count, sizeof(*list->entries));
        list->entries[list->count++] =
            (mca_pml_transport_entry_t){transport, device != NULL ? device : ""};
    }
    return list;
}

void ferry_series_complete_module(mca_pml_base_module_t *module)
{
    module->pml_flags |= MCA_PML_BASE_FLAG_SUPPORTS_EXT_CID;
    module->pml_get_transports = get_transports;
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

void ferry_series_take_over(void)
{
    ompi_hook_base_register_callbacks(&hooks);
    ompi_mpi_instance_append_finalize(before_shutdown);
    /* The host has no table for it, and calls nothing of the PML's on the way. */
    if (!ferry_import_redirect(&host_fence, (const void *)ompi_comm_free, "PMIx_Fence",
                               (ferry_function_t *)fence_for_host) &&
        ferry_link.name.rank == 0) {
        ferry_say("this Open MPI's fence cannot be replaced, so no message moves during "
                  "MPI_Comm_disconnect. Call MPI_Barrier on the communicator first.");
    }
}

void ferry_series_hand_back(void)
{
    ferry_import_restore(&host_fence);
    ompi_hook_base_deregister_callbacks(&hooks);
    free(reported_transports);
    reported_transports = NULL;
    free(jobs);
    jobs = NULL;
    job_count = 0;
}

/* A session sets this, and tells no component. */
bool ferry_series_has_threads(void)
{
    return opal_using_threads();
}

ferry_comm_id_t ferry_series_comm_id(const ompi_communicator_t *comm)
{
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
