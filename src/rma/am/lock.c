/* The epoch lock by messages. Its owner takes a ticket (rma/ticket.h) for the origin, so that such
 * origins and the local peers that take their own share one queue. */
#include <stdlib.h>

#include "rma/am/am.h"
#include "rma/flush.h"

/* At doubling intervals, until the owner's own ticks, or its helper's timer, come as often. */
#define MAX_WAKEUPS 7

/* The back end's context in a window. */
typedef struct lock_queue {
    ferry_window_t *window;
    ucs_list_link_t waiters; /* in the order of their tickets */
    ucs_list_link_t in_lock_queues;
} lock_queue_t;

typedef struct waiter {
    ucs_list_link_t in_waiters;
    ferry_peer_t *peer;
    uint64_t cookie;
    ferry_ticket_t ticket;
    ferry_lock_users_t users; /* at the last tick */
    bool knows_users;
} waiter_t;

static lock_queue_t *queue_of(const ferry_window_t *window)
{
    return window->contexts[ferry_backend_index(window->rma, &ferry_rma_am_backend)];
}

void ferry_lock_queue_create(ferry_window_t *window)
{
    lock_queue_t *queue = ferry_require_memory(malloc(sizeof(*queue)), "a window");
    queue->window = window;
    ucs_list_head_init(&queue->waiters);
    window->contexts[ferry_backend_index(window->rma, &ferry_rma_am_backend)] = queue;
}

void ferry_lock_queue_add(ferry_window_t *window, ferry_peer_t *peer,
                          const ferry_control_header_t *header)
{
    lock_queue_t *queue = queue_of(window);
    waiter_t *waiter = ferry_require_memory(malloc(sizeof(*waiter)), "a lock request");
    *waiter = (waiter_t){.peer = peer, .cookie = header->cookie};
    if (ucs_list_is_empty(&queue->waiters)) {
        ucs_list_add_tail(&ferry_rma_am(window->rma)->lock_queues, &queue->in_lock_queues);
    }
    /* Sequentially consistent: a local peer that unlocks either sees `queued` and wakes us, or has
     * its release seen by the progress that follows. */
    atomic_fetch_add(&window->control->queued, 1);
    ferry_ticket_take(window->control, &waiter->ticket, header->rank, header->exclusive);
    ucs_list_add_tail(&queue->waiters, &waiter->in_waiters);
}

static void dequeue(lock_queue_t *queue, waiter_t *waiter)
{
    atomic_fetch_sub(&queue->window->control->queued, 1);
    ucs_list_del(&waiter->in_waiters);
    free(waiter);
    if (ucs_list_is_empty(&queue->waiters)) {
        ucs_list_del(&queue->in_lock_queues);
    }
}

/* Returns whether the waiter has left the head of the queue. */
static bool progress_first(lock_queue_t *queue, waiter_t *waiter)
{
    const ferry_window_t *window = queue->window;
    ferry_control_t *control = window->control;
    bool served = ferry_ticket_test(control, &waiter->ticket);
    if (served || window->has_failed) {
        if (!served) {
            ferry_lock_set_state(control, waiter->ticket.rank, FERRY_LOCK_STATE_NONE);
        }
        ferry_rma_am_reply(waiter->peer, waiter->cookie, FERRY_REPLY_GRANT,
                           served ? FERRY_RMA_OK : FERRY_RMA_ERR_OTHER);
        dequeue(queue, waiter);
        return true;
    }
    if (!ferry_ticket_requeue(control, &waiter->ticket, ferry_fine_ns())) {
        return false;
    }
    ucs_list_del(&waiter->in_waiters);
    ucs_list_add_tail(&queue->waiters, &waiter->in_waiters);
    return true;
}

void ferry_lock_queue_progress(ferry_window_t *window)
{
    lock_queue_t *queue = queue_of(window);
    if (queue == NULL) {
        return; /* a late wakeup for the window that had the id before */
    }
    waiter_t *waiter;
    waiter_t *next;
    ucs_list_for_each_safe (waiter, next, &queue->waiters, in_waiters) {
        if (!progress_first(queue, waiter)) {
            return;
        }
    }
}

void ferry_lock_queue_destroy(ferry_window_t *window)
{
    lock_queue_t *queue = queue_of(window);
    if (queue == NULL) {
        return;
    }
    waiter_t *waiter;
    waiter_t *next;
    ucs_list_for_each_safe (waiter, next, &queue->waiters, in_waiters) {
        dequeue(queue, waiter);
    }
    free(queue);
}

static void send_users(lock_queue_t *queue)
{
    ferry_lock_users_t users =
        ferry_lock_users_read(queue->window, queue->window->control->lock_states);
    waiter_t *waiter;
    ucs_list_for_each (waiter, &queue->waiters, in_waiters) {
        bool stands_still = memcmp(&waiter->users, &users, sizeof(users)) == 0;
        if (stands_still && !waiter->knows_users) {
            ferry_reply_header_t reply = {waiter->cookie, sizeof(users), FERRY_REPLY_LOCK_USERS, 0};
            ferry_rma_am_send(waiter->peer, NULL, FERRY_RMA_AM_REPLY, 0, &reply, sizeof(reply),
                              &users, sizeof(users));
        }
        waiter->knows_users = stands_still;
        waiter->users = users;
    }
}

void ferry_lock_queues_tick(ferry_rma_t *rma)
{
    lock_queue_t *queue;
    lock_queue_t *next;
    ucs_list_for_each_safe (queue, next, &ferry_rma_am(rma)->lock_queues, in_lock_queues) {
        send_users(queue);
        /* A local peer's wakeup can sit in its pending queue while it computes. */
        ferry_lock_queue_progress(queue->window);
    }
}

void ferry_lock_queues_arm(ferry_rma_t *rma)
{
    ferry_rma_am_t *am = ferry_rma_am(rma);
    if (!ucs_list_is_empty(&am->lock_queues)) {
        ferry_worker_schedule(rma->worker, &am->progress_queues);
    }
}

unsigned ferry_lock_queues_progress(ferry_callback_t *callback)
{
    ferry_rma_am_t *am = ucs_container_of(callback, ferry_rma_am_t, progress_queues);
    lock_queue_t *queue;
    lock_queue_t *next;
    ucs_list_for_each_safe (queue, next, &am->lock_queues, in_lock_queues) {
        ferry_lock_queue_progress(queue->window);
    }
    return 0;
}

void ferry_lock_queue_wake(ferry_target_t *target)
{
    if (target->control != NULL && atomic_load(&target->control->queued) == 0) {
        return;
    }
    if (target == ferry_window_self(target->window)) {
        ferry_lock_queue_progress(target->window);
    } else {
        ferry_rma_am_notify(target, FERRY_CONTROL_WAKEUP);
    }
}

int64_t ferry_lock_queue_idle(ferry_lock_request_t *request)
{
    int64_t now_ns = ferry_lock_request_idle(request);
    /* The owner requeues the writers of its queue, and has no fine timer for that. */
    if (!request->exclusive && request->wakeups < MAX_WAKEUPS &&
        now_ns - request->since_ns >= (int64_t)FERRY_REQUEUE_FIRST_PERIOD_NS << request->wakeups) {
        request->wakeups++;
        ferry_lock_queue_wake(request->wait.target);
    }
    return now_ns;
}

static bool is_granted(ferry_rma_wait_t *wait)
{
    ferry_lock_request_t *request = wait->argument;
    if (!request->is_granted) {
        ferry_lock_queue_idle(request);
    }
    return request->is_granted;
}

int ferry_rma_am_lock(ferry_lock_request_t *request)
{
    ferry_target_t *target = request->wait.target;
    int error = ferry_target_connect(target);
    if (error == FERRY_RMA_OK) {
        ferry_rma_am_send_control(target, FERRY_CONTROL_LOCK, request->exclusive);
        request->wait.is_over = is_granted;
        error = ferry_rma_wait(&request->wait);
    }
    /* This collects the error that a grant may carry. */
    return error != FERRY_RMA_OK
               ? error
               : ferry_target_flush(target, FERRY_FLUSH_LOCAL, request->wait.call);
}

int ferry_rma_am_unlock(ferry_target_t *target, bool exclusive, const char *call)
{
    /* The message follows our writes, but could overtake the target's reading for a large get. */
    int error = ferry_target_flush(target, FERRY_FLUSH_LOCAL, call);
    target->writes = 0;
    ferry_rma_am_send_control(target, FERRY_CONTROL_UNLOCK, exclusive);
    ferry_target_activate(target);
    return error;
}
