/* Short waits for room in a lane, so that a send need not be left for the program's next call. */
#include <sched.h>

#include "link/send.h"

/* The first time, UCX may be connecting, which takes a poll at each end. */
#define PUSH_US 100
#define FIRST_PUSH_US 5000
/* After waiting that long in vain, so that many computing peers do not each cost as much. */
#define IMPATIENT_MS 200

/* A peer that shares our core reads only if we yield, which the lock forbids. */
static bool is_worth_waiting(const ferry_peer_t *peer)
{
    return !(ferry_link.shares_cores && ferry_link.threaded) && !ferry_peer_is_self(peer);
}

/* False once the time is up. */
static bool take_turn(uint64_t start, unsigned patience_us)
{
    if (ferry_link_has_passed(start, ferry_cycles(), patience_us)) {
        return false;
    }
    if (ferry_link.shares_cores) {
        sched_yield();
    }
    ferry_link_poll();
    return true;
}

void ferry_send_push_slow(ferry_peer_t *peer)
{
    if (peer->is_slow || !is_worth_waiting(peer)) {
        return;
    }
    static uint64_t patient_from_ms;
    bool is_patient =
        !peer->has_pushed && peer->outlet.ring == NULL && ferry_coarse_ms() >= patient_from_ms;
    peer->has_pushed = true;
    uint64_t start = ferry_cycles();
    while (take_turn(start, is_patient ? FIRST_PUSH_US : PUSH_US) && ferry_has_unsent(peer)) {
    }
    if (is_patient && ferry_has_unsent(peer)) {
        patient_from_ms = ferry_coarse_ms() + IMPATIENT_MS;
    }
    peer->is_slow = ferry_has_unsent(peer);
}

/* A payload may have to skip the end of the data area. One that no ring could take whole, and one
 * behind a backlog, have nothing to wait for. */
static bool lacks_room(ferry_peer_t *peer, size_t length)
{
    ferry_ring_end_t *writer = &peer->outlet;
    size_t bytes = length + FERRY_MIN(length, peer->fragment) + 2 * (size_t)FERRY_CACHE_LINE;
    if (writer->ring == NULL || !ucs_list_is_empty(&peer->backlog) ||
        bytes > (size_t)writer->data_size / 4 * 3 ||
        ferry_ring_has_room(writer, writer->next.byte + (uint32_t)bytes)) {
        return false;
    }
    ferry_ring_learn_consumed(writer);
    return !ferry_ring_has_room(writer, writer->next.byte + (uint32_t)bytes);
}

bool ferry_send_await_room(ferry_peer_t *peer, size_t length)
{
    if (!lacks_room(peer, length)) {
        return true;
    }
    if (peer->gave_up_at != peer->outlet.consumed.slot + 1 && is_worth_waiting(peer)) {
        for (uint64_t start = ferry_cycles(); take_turn(start, PUSH_US);) {
            if (!lacks_room(peer, length)) {
                return true;
            }
        }
    }
    peer->gave_up_at = peer->outlet.consumed.slot + 1;
    return !ferry_ring_has_room(&peer->outlet, peer->outlet.next.byte);
}
