#include "rma/lock_queue.h"

#include <stdlib.h>

#include "core/log.h"
#include "rma/lockers.h"
#include "rma/ticket.h"

typedef struct lock_request {
    ucs_list_link_t in_queue;
    ferry_peer_t *peer;
    uint64_t cookie;
    uint64_t ticket;
    int rank;
    bool exclusive;
    ferry_requeue_t requeue;
    ferry_lockers_t at_tick;
    bool told; /* of `at_tick` */
} lock_request_t;

static void take_ticket(ferry_window_t *window, lock_request_t *request)
{
    request->ticket =
        atomic_fetch_add(&window->control->requests, ferry_ticket_step(request->exclusive));
    ucs_list_add_tail(&window->lock_queue, &request->in_queue);
}

void ferry_lock_queue_add(ferry_window_t *window, ferry_peer_t *peer, const ferry_note_t *note)
{
    lock_request_t *request = ferry_require_memory(malloc(sizeof(*request)), "a lock request");
    *request = (lock_request_t){
        .peer = peer, .cookie = note->cookie, .rank = note->rank, .exclusive = note->exclusive};
    if (ucs_list_is_empty(&window->lock_queue)) {
        ucs_list_add_tail(&ferry_rma.queued, &window->in_queued);
    }
    ferry_lockers_set(window->control, note->rank, ferry_locker_state(false, note->exclusive));
    /* Sequentially consistent: a neighbour that unlocks either sees `proxied` and nudges us, or
     * has its release seen by the look that follows. */
    atomic_fetch_add(&window->control->proxied, 1);
    take_ticket(window, request);
}

void ferry_lock_queue_release(ferry_window_t *window, const ferry_note_t *note)
{
    ferry_lockers_set(window->control, note->rank, FERRY_LOCKER_NONE);
    atomic_fetch_add(&window->control->releases, ferry_ticket_step(note->exclusive));
}

static void dequeue(ferry_window_t *window, lock_request_t *request)
{
    atomic_fetch_sub(&window->control->proxied, 1);
    ucs_list_del(&request->in_queue);
    free(request);
    if (ucs_list_is_empty(&window->lock_queue)) {
        ucs_list_del(&window->in_queued);
    }
}

/* Returns whether the request has left the head of the queue. */
static bool serve_first(ferry_window_t *window, lock_request_t *request)
{
    ferry_control_t *control = window->control;
    uint64_t releases = atomic_load(&control->releases);
    bool served = ferry_ticket_is_served(request->ticket, releases, request->exclusive);
    if (served || window->broken) {
        ferry_lockers_set(control, request->rank,
                          served ? ferry_locker_state(true, request->exclusive)
                                 : FERRY_LOCKER_NONE);
        ferry_wire_reply(request->peer, request->cookie, FERRY_REPLY_GRANT,
                         served ? MPI_SUCCESS : MPI_ERR_OTHER);
        dequeue(window, request);
        return true;
    }
    if (!request->exclusive ||
        !ferry_ticket_must_requeue(&request->requeue, ferry_fine_ns(), request->ticket,
                                   atomic_load(&control->requests), releases)) {
        return false;
    }
    ucs_list_del(&request->in_queue);
    take_ticket(window, request);
    atomic_fetch_add(&control->releases, ferry_ticket_step(true));
    return true;
}

void ferry_lock_queue_serve(ferry_window_t *window)
{
    lock_request_t *request;
    lock_request_t *next;
    ucs_list_for_each_safe (request, next, &window->lock_queue, in_queue) {
        if (!serve_first(window, request)) {
            return;
        }
    }
}

void ferry_lock_queue_forget(ferry_window_t *window)
{
    lock_request_t *request;
    lock_request_t *next;
    ucs_list_for_each_safe (request, next, &window->lock_queue, in_queue) {
        dequeue(window, request);
    }
}

static void tell_lockers(ferry_window_t *window)
{
    ferry_lockers_t lockers = ferry_lockers_read(window, window->control);
    lock_request_t *request;
    ucs_list_for_each (request, &window->lock_queue, in_queue) {
        bool stands_still = memcmp(&request->at_tick, &lockers, sizeof(lockers)) == 0;
        if (stands_still && !request->told) {
            ferry_reply_t reply = {request->cookie, sizeof(lockers), FERRY_REPLY_LOCKERS, 0};
            ferry_wire_send(request->peer, NULL, FERRY_FRAME_REPLY, 0, &reply, sizeof(reply),
                            &lockers, sizeof(lockers));
        }
        request->told = stands_still;
        request->at_tick = lockers;
    }
}

void ferry_lock_queues_tick(void)
{
    ferry_window_t *window;
    ferry_window_t *next;
    ucs_list_for_each_safe (window, next, &ferry_rma.queued, in_queued) {
        tell_lockers(window);
        /* A neighbour's nudge can sit in its backlog while it computes. */
        ferry_lock_queue_serve(window);
    }
}
