/* The steps of transport/shutdown.h. test/models/shutdown.pml models them. */
#include "ompi/pml/pml.h"

#include <unistd.h>

#include "core/helper.h"
#include "ompi/common/progress.h"
#include "ompi/compat/compat.h"
#include "ompi/pml/params.h"
#include "ompi/pml/summary.h"
#include "transport/shutdown.h"

/* How long to wait for a peer of another job from which MPI has disconnected us. */
#define LINGER_MS 2000
/* A program that floods a finalizing rank must not keep it here. */
#define MAX_DRAIN_POLLS 100000

typedef struct step {
    ferry_wait_t wait;
    ferry_peer_t *(*awaited)(ferry_worker_t *worker, bool patient);
    const char *what;
} step_t;

static ferry_peer_t *foreign_receiver(ferry_worker_t *worker, bool patient)
{
    (void)patient;
    for (ferry_request_t *request = ferry_request_next(worker->pt2pt, NULL); request != NULL;
         request = ferry_request_next(worker->pt2pt, request)) {
        if (request->state != FERRY_REQUEST_IDLE && request->is_send &&
            ferry_peer_is_foreign(&request->proc->peer) && request->proc->peer.status == UCS_OK) {
            return &request->proc->peer;
        }
    }
    return NULL;
}

static ferry_peer_t *summary_parent(ferry_worker_t *worker, bool patient)
{
    (void)patient;
    return ferry_summary_awaited_peer(worker->diag);
}

static void describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc)
{
    const step_t *step = (const step_t *)wait;
    ferry_peer_t *peer = step->awaited(&ferry_ompi_worker, false);
    if (peer != NULL) {
        ferry_wait_add_dep(desc, false, "in MPI_Finalize");
        ferry_wait_add_rank(desc, peer->name);
        ferry_wait_add_line(desc, "%s has yet to %s",
                            ferry_diag_peer_label(desc->diag, peer->name).text, step->what);
    }
}

/* The ranks that are still at work may share our cores. */
static void nap_if_idle(unsigned turns)
{
    if (turns == FERRY_TURNS_BEFORE_LISTING) {
        opal_progress();
        usleep(20);
    }
}

static void await_peers(ferry_peer_t *(*awaited)(ferry_worker_t *worker, bool patient),
                        const char *what)
{
    step_t step = {{.call = "MPI_Finalize", .describe = describe}, awaited, what};
    opal_progress();
    uint64_t start_ms = ferry_ompi_worker.now_ms;
    unsigned turns = 0;
    while (awaited(&ferry_ompi_worker, ferry_ompi_worker.now_ms - start_ms < LINGER_MS) != NULL) {
        ferry_host_watched_turn(&step.wait, &turns, false);
        nap_if_idle(turns);
    }
    ferry_host_end_turns(&step.wait, turns);
}

static void drain(void)
{
    for (unsigned polls = 0; polls < MAX_DRAIN_POLLS; polls++) {
        ferry_worker_expect_network(&ferry_ompi_worker);
        unsigned events = ferry_worker_progress(&ferry_ompi_worker);
        ferry_worker_unlock(&ferry_ompi_worker);
        if (events == 0) {
            return;
        }
    }
}

/* MPI allows one thread only by now, so the lock is of no more use. */
void ferry_pml_shut_down(void)
{
    ferry_helper_stop(&ferry_ompi_worker);
    ferry_ompi_worker.threaded = false;
    ferry_worker_lock(&ferry_ompi_worker);
    ferry_ompi_worker.finalizing = true;
    ferry_worker_unlock(&ferry_ompi_worker);
    drain();
    await_peers(foreign_receiver, "receive a message that was sent to it");
    if (ferry_pml_params.verbose > (ferry_ompi_worker.name.rank == 0 ? 0 : 1)) {
        ferry_summary_print_peers(ferry_ompi_worker.diag);
    }
    ferry_pml_summary_send();
    ferry_shutdown_send_fins(&ferry_ompi_worker);
    await_peers(ferry_shutdown_awaited_peer, "acknowledge that we are finalizing");
    await_peers(summary_parent, "take our part of the job's summary");
    ferry_fence_job();
    ferry_shutdown_close_endpoints(&ferry_ompi_worker);
    await_peers(ferry_shutdown_closing_peer, "acknowledge the closing of our connection");
    ferry_fence_job();
    drain();
    ferry_pml_summary_print();
}
