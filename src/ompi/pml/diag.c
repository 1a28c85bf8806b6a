#include "ompi/pml/diag.h"

#include <errno.h>
#include <ompi/mca/coll/base/coll_tags.h>
#include <ompi/proc/proc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "diag/diag.h"

/* For the signal handler, which takes no context. */
static ferry_diag_t *signalled_diag;
static int caught_signal;
static struct sigaction old_action;

const char *ferry_pml_comm_name(void *comm)
{
    return ((ompi_communicator_t *)comm)->c_name;
}

const char *ferry_pml_collective_of_tag(int tag)
{
    static const struct {
        int tag;
        const char *call;
    } calls[] = {
        {MCA_COLL_BASE_TAG_ALLGATHER, "MPI_Allgather"},
        {MCA_COLL_BASE_TAG_ALLGATHERV, "MPI_Allgatherv"},
        {MCA_COLL_BASE_TAG_ALLREDUCE, "MPI_Allreduce"},
        {MCA_COLL_BASE_TAG_ALLTOALL, "MPI_Alltoall"},
        {MCA_COLL_BASE_TAG_ALLTOALLV, "MPI_Alltoallv"},
        {MCA_COLL_BASE_TAG_ALLTOALLW, "MPI_Alltoallw"},
        {MCA_COLL_BASE_TAG_BARRIER, "MPI_Barrier"},
        {MCA_COLL_BASE_TAG_BCAST, "MPI_Bcast"},
        {MCA_COLL_BASE_TAG_EXSCAN, "MPI_Exscan"},
        {MCA_COLL_BASE_TAG_GATHER, "MPI_Gather"},
        {MCA_COLL_BASE_TAG_GATHERV, "MPI_Gatherv"},
        {MCA_COLL_BASE_TAG_REDUCE, "MPI_Reduce"},
        {MCA_COLL_BASE_TAG_REDUCE_SCATTER, "MPI_Reduce_scatter"},
        {MCA_COLL_BASE_TAG_SCAN, "MPI_Scan"},
        {MCA_COLL_BASE_TAG_SCATTER, "MPI_Scatter"},
        {MCA_COLL_BASE_TAG_SCATTERV, "MPI_Scatterv"},
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
        if (calls[i].tag == tag) {
            return calls[i].call;
        }
    }
    return NULL;
}

static const ferry_request_t *get_request(const void *handles, size_t index)
{
    const ompi_request_t *request = ((ompi_request_t *const *)handles)[index];
    return ferry_pml_owns(request) && request->req_state != OMPI_REQUEST_INACTIVE
               ? &ferry_pml_request_of(request)->super
               : NULL;
}

void ferry_pml_describe_requests(ferry_wait_desc_t *desc, ompi_request_t *const *requests,
                                 size_t count, bool any)
{
    ferry_request_list_t list = {
        .handles = requests, .count = count, .get = get_request, .any = any};
    for (size_t i = 0; i < count; i++) {
        /* One that is complete is about to end MPI_Waitany, which is then in no deadlock. */
        list.has_others |= !ferry_pml_owns(requests[i]) &&
                           requests[i]->req_state != OMPI_REQUEST_INACTIVE &&
                           (any || !ferry_host_is_complete(requests[i]));
    }
    ferry_describe_requests(desc, &list);
}

/* Of the local ranks, the first that is more than `after` steps ahead of this one; or job_size. */
static uint32_t steps_to_next(const ferry_worker_t *worker, ompi_proc_t *const *procs, size_t count,
                              uint32_t after)
{
    uint32_t least = worker->job_size;
    for (size_t i = 0; i < count; i++) {
        const opal_proc_t *proc = &procs[i]->super;
        uint32_t steps =
            (proc->proc_name.vpid + worker->job_size - worker->name.rank) % worker->job_size;
        if (OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags) && steps > after) {
            least = FERRY_MIN(least, steps);
        }
    }
    return least;
}

void ferry_pml_offer_status(ferry_diag_t *diag)
{
    ferry_worker_t *worker = diag->worker;
    size_t count = 0;
    ompi_proc_t **procs = ompi_proc_get_allocated(&count);
    /* The launcher draws it at random for each job. */
    const char *key = getenv("OMPI_MCA_orte_precondition_transports");
    ferry_worker_lock(worker);
    for (uint32_t steps = 0;
         procs != NULL && diag->neighbour_count < FERRY_WATCHED_NEIGHBOURS &&
         (steps = steps_to_next(worker, procs, count, steps)) < worker->job_size;) {
        diag->neighbours[diag->neighbour_count++] = (worker->name.rank + steps) % worker->job_size;
    }
    ferry_channel_open(diag, key != NULL ? (uint32_t)strtoull(key, NULL, 16) : 0);
    ferry_worker_unlock(worker);
    free(procs);
}

static void on_signal(int number)
{
    (void)number;
    static const char away[] = "ferry: rank 0 is busy outside MPI. A rank that is inside it, if "
                               "there is one, will report.\n";
    int saved_errno = errno;
    if (!ferry_diag_request_report(signalled_diag) && signalled_diag->worker->name.rank == 0) {
        (void)!write(STDERR_FILENO, away, sizeof(away) - 1);
    }
    errno = saved_errno;
}

void ferry_pml_catch_stall_signal(ferry_diag_t *diag, int number)
{
    signalled_diag = diag;
    caught_signal = number;
    if (number != 0) {
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  &old_action);
    }
}

void ferry_pml_release_stall_signal(void)
{
    if (caught_signal != 0) {
        sigaction(caught_signal, &old_action, NULL);
        caught_signal = 0;
    }
}
