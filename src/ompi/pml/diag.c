#include "ompi/pml/diag.h"

#include "ompi/pml/pml.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "ompi/pml/needs.h"
#include "ompi/pml/params.h"
#include "pt2pt/credit.h"

static ferry_diag_t diag;
static int caught_signal;
static struct sigaction old_action;

static ferry_unordered_t unordered(ferry_peer_t *peer)
{
    ferry_proc_t *proc = ferry_proc_of(peer);
    return (ferry_unordered_t){!ucs_list_is_empty(&proc->queued), proc->rgets_sent,
                               proc->rgets_unexpected};
}

static bool lacks_credit(void)
{
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_ompi_worker.peers, in_peers) {
        const ferry_proc_t *proc = ferry_proc_of(peer);
        if (proc->is_full && proc->eager_rts_sent > 0) {
            return true;
        }
    }
    return false;
}

static void on_signal(int number)
{
    (void)number;
    static const char away[] = "ferry: rank 0 is busy outside MPI. A rank that is inside it, if "
                               "there is one, will report.\n";
    int saved_errno = errno;
    if (!ferry_diag_request_report(&diag) && ferry_ompi_worker.name.rank == 0) {
        (void)!write(STDERR_FILENO, away, sizeof(away) - 1);
    }
    errno = saved_errno;
}

static bool is_blocked(ferry_worker_t *worker, bool *is_sure)
{
    (void)worker;
    return ferry_diag_is_blocked(is_sure);
}

void ferry_pml_diag_open(void)
{
    static const ferry_diag_host_t host = {.unordered = unordered,
                                           .describe_pending = ferry_describe_pending,
                                           .lacks_credit = lacks_credit,
                                           .ask_for_credit = ferry_credit_request};
    ferry_diag_init(&diag, &host, &ferry_pml_params.diag);
    ferry_pml_pt2pt.is_blocked = is_blocked;
}

void ferry_pml_diag_enable(void)
{
    caught_signal = diag.config.signal;
    if (caught_signal != 0) {
        sigaction(caught_signal,
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  &old_action);
    }
}

void ferry_pml_diag_close(void)
{
    if (caught_signal != 0) {
        sigaction(caught_signal, &old_action, NULL);
        caught_signal = 0;
    }
    ferry_diag_cleanup(&diag);
}
