#include "ompi/common/modex.h"

#include "ompi/compat/compat.h"

#include "core/log.h"
#include "ompi/common/process.h"
#include "transport/address.h"

/* Without a version, so that a rank with another release is found, and told so. */
#define ADDRESS_KEY "pml.ferry.card"

static ucs_status_t publish(ferry_worker_t *worker, bool for_local_peers)
{
    size_t size;
    ferry_address_t *address = ferry_address_pack(worker, for_local_peers, &size);
    if (address == NULL) {
        return UCS_ERR_NO_MEMORY;
    }
    bool published = ferry_modex_send(for_local_peers, ADDRESS_KEY, address, size);
    free(address);
    return published ? UCS_OK : UCS_ERR_IO_ERROR;
}

/* Other nodes get only network addresses: they are shorter, and UCX cannot then take two hosts
 * with the same machine id for one. */
ucs_status_t ferry_modex_send_address(ferry_worker_t *worker)
{
    ucs_status_t status = publish(worker, false);
    return status == UCS_OK ? publish(worker, true) : status;
}

void *ferry_modex_recv_address(ferry_name_t name, size_t *size)
{
    void *address = ferry_modex_recv(name, ADDRESS_KEY, size);
    if (address == NULL) {
        ferry_log(
            "the run-time has no UCX address for %s. Every process must use pml/ferry, and "
            "jobs that connect must share one run-time (mpirun --ompi-server, or --dvm in 5.0).",
            ferry_modex_label(name).text);
    }
    return address;
}

/* The host may be adding to its table of processes, so the helper thread has a list of its own. */
static ferry_name_t *cache_sharers;
static size_t cache_sharer_count;

void ferry_modex_open(void)
{
    size_t count;
    ompi_proc_t **procs =
        ferry_require_memory(ompi_proc_get_allocated(&count), "the ranks of this node");
    cache_sharers =
        ferry_require_memory(calloc(count, sizeof(ferry_name_t)), "the ranks of this node");
    for (size_t i = 0; i < count; i++) {
        if (OPAL_PROC_ON_LOCAL_L3CACHE(procs[i]->super.proc_flags)) {
            cache_sharers[cache_sharer_count++] = ferry_host_name(procs[i]->super.proc_name);
        }
    }
    free(procs);
}

void ferry_modex_close(void)
{
    free(cache_sharers);
    cache_sharers = NULL;
    cache_sharer_count = 0;
}

bool ferry_modex_shares_cache(ferry_worker_t *worker, ferry_name_t name)
{
    if (worker->is_helping) {
        for (size_t i = 0; i < cache_sharer_count; i++) {
            if (ferry_same_name(cache_sharers[i], name)) {
                return true;
            }
        }
        return false;
    }
    const opal_proc_t *process = ompi_proc_lookup(ferry_host_process_name(name));
    return process != NULL && OPAL_PROC_ON_LOCAL_L3CACHE(process->proc_flags);
}

ferry_label_t ferry_modex_label(ferry_name_t name)
{
    char *host = NULL;
    const char *shown = opal_process_info.nodename;
    if (!ferry_same_name(name, ferry_host_name(OPAL_PROC_MY_NAME))) {
        shown = host = ferry_modex_hostname(name);
    }
    char job[32] = "";
    if (name.job != OPAL_PROC_MY_NAME.jobid) {
        snprintf(job, sizeof(job), " of job %u", name.job);
    }
    ferry_label_t label;
    snprintf(label.text, sizeof(label.text), "rank %u%s on %.64s", name.rank, job,
             shown == NULL ? "an unknown host" : shown);
    free(host);
    return label;
}
