/* Short waits for room in a transport, so that a send need not be left for the program's next call.
 */
#include <sched.h>

#include "transport/send.h"

/* The first time, UCX may be connecting, which takes a poll at each end. */
#define PUSH_US 100
#define FIRST_PUSH_US 5000
/* After waiting that long in vain, so that many computing peers do not each cost as much. */
#define IMPATIENT_MS 200

/* A peer that shares our core reads only if we yield, which the lock forbids. The helper thread
 * never spins. */
static bool is_worth_waiting(const ferry_peer_t *peer)
{
    return !(peer->worker->shares_cores && peer->worker->threaded) && !ferry_peer_is_self(peer) &&
           !peer->worker->is_helping;
}

static bool poll_until(ferry_worker_t *worker, uint64_t start, unsigned patience_us)
{
    if (ferry_worker_has_passed(worker, start, ferry_cycles(), patience_us)) {
        return false;
    }
    if (worker->shares_cores) {
        sched_yield();
    }
    ferry_worker_poll(worker);
    return true;
}

bool ferry_send_poll_briefly(ferry_peer_t *peer, uint64_t start)
{
    return is_worth_waiting(peer) && poll_until(peer->worker, start, PUSH_US);
}

void ferry_send_push_slow(ferry_peer_t *peer)
{
    if (peer->is_slow || !is_worth_waiting(peer)) {
        return;
    }
    ferry_worker_t *worker = peer->worker;
    bool is_patient =
        !peer->has_pushed && peer->ep == peer->base && ferry_coarse_ms() >= worker->patient_from_ms;
    peer->has_pushed = true;
    uint64_t start = ferry_cycles();
    while (poll_until(worker, start, is_patient ? FIRST_PUSH_US : PUSH_US) &&
           ferry_has_unsent(peer)) {
    }
    peer->is_slow = ferry_has_unsent(peer);
    if (is_patient && peer->is_slow) {
        worker->patient_from_ms = ferry_coarse_ms() + IMPATIENT_MS;
    }
}
