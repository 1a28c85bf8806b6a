#include "ompi/pml/pml.h"

#include "diag/requests.h"
#include "ompi/common/progress.h"
#include "pt2pt/receive.h"

typedef struct probe {
    ferry_wait_t wait;
    ompi_communicator_t *comm;
    ferry_pattern_t pattern;
    ompi_message_t **message; /* NULL unless the probe takes what it finds */
    ompi_status_public_t *status;
    bool matched;
} probe_t;

static int take(probe_t *probe, ferry_message_t *found)
{
    ompi_message_t *message = ompi_message_alloc();
    if (message == NULL) {
        ferry_log_out_of_memory("a probed message");
        return MPI_ERR_NO_MEM;
    }
    ferry_message_unqueue(ferry_pml_comm(probe->comm), found);
    OBJ_RETAIN(probe->comm);
    message->comm = probe->comm;
    message->req_ptr = found;
    message->peer = found->entry.envelope.source;
    message->count = found->match.size;
    *probe->message = message;
    return OMPI_SUCCESS;
}

static int look(probe_t *probe)
{
    ferry_worker_lock(&ferry_ompi_worker);
    ucs_status_t status;
    ferry_message_t *found = ferry_probe(ferry_pml_comm(probe->comm), probe->pattern, &status);
    int error =
        found != NULL && probe->message != NULL ? take(probe, found) : ferry_host_error(status);
    probe->matched = found != NULL && error == OMPI_SUCCESS;
    if (probe->matched && probe->status != MPI_STATUS_IGNORE) {
        probe->status->MPI_SOURCE = found->entry.envelope.source;
        probe->status->MPI_TAG = found->entry.envelope.tag;
        probe->status->_ucount = found->match.size;
        probe->status->_cancelled = 0;
    }
    ferry_worker_unlock(&ferry_ompi_worker);
    return error;
}

static int look_once(probe_t *probe, int *matched)
{
    int error = look(probe);
    if (error == OMPI_SUCCESS && !probe->matched) {
        opal_progress();
        error = look(probe);
    }
    *matched = probe->matched;
    return error;
}

static void describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc)
{
    const probe_t *probe = (const probe_t *)wait;
    ferry_describe_probe(desc, ferry_pml_comm(probe->comm), probe->pattern);
}

static int look_until_found(probe_t *probe, const char *call)
{
    probe->wait = (ferry_wait_t){.call = call, .describe = describe};
    unsigned turns = 0;
    int error;
    while ((error = look(probe)) == OMPI_SUCCESS && !probe->matched) {
        ferry_host_watched_turn(&probe->wait, &turns, false);
    }
    ferry_host_end_turns(&probe->wait, turns);
    return error;
}

int ferry_pml_iprobe(int rank, int tag, ompi_communicator_t *comm, int *matched,
                     ompi_status_public_t *status)
{
    return look_once(&(probe_t){.comm = comm, .pattern = {rank, tag}, .status = status}, matched);
}

int ferry_pml_probe(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status)
{
    return look_until_found(&(probe_t){.comm = comm, .pattern = {rank, tag}, .status = status},
                            "MPI_Probe");
}

int ferry_pml_improbe(int rank, int tag, ompi_communicator_t *comm, int *matched,
                      ompi_message_t **message, ompi_status_public_t *status)
{
    *message = MPI_MESSAGE_NULL;
    return look_once(
        &(probe_t){.comm = comm, .pattern = {rank, tag}, .message = message, .status = status},
        matched);
}

int ferry_pml_mprobe(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                     ompi_status_public_t *status)
{
    return look_until_found(
        &(probe_t){.comm = comm, .pattern = {rank, tag}, .message = message, .status = status},
        "MPI_Mprobe");
}
