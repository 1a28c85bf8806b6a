#include "rma/lock.h"

#include <stdio.h>
#include <string.h>

int64_t ferry_lock_request_idle(ferry_lock_request_t *request)
{
    int64_t now_ns = ferry_fine_ns();
    request->since_ns = request->since_ns == 0 ? now_ns : request->since_ns;
    if (request->on_timeout != NULL && now_ns - request->since_ns >= request->timeout_ns) {
        request->on_timeout(request);
        request->on_timeout = NULL;
    }
    return now_ns;
}

bool ferry_ticket_requeue(ferry_control_t *control, ferry_ticket_t *ticket, int64_t now_ns)
{
    uint64_t releases = atomic_load(&control->releases);
    if (!ticket->exclusive || ferry_ticket_is_served(ticket->number, releases, true) ||
        !ferry_ticket_must_requeue(&ticket->requeue, now_ns, ticket->number,
                                   atomic_load(&control->requests), releases)) {
        return false;
    }
    ticket->number = atomic_fetch_add(&control->requests, ferry_ticket_step(true));
    atomic_fetch_add(&control->releases, ferry_ticket_step(true));
    return true;
}

void ferry_lock_users_add(ferry_lock_users_t *users, int rank, ferry_lock_state_t state)
{
    if (state == FERRY_LOCK_STATE_NONE) {
        return;
    }
    bool holds = state >= FERRY_LOCK_HOLDS_SHARED;
    ferry_lock_ranks_t *list = holds ? &users->holders : &users->waiters;
    if (list->count < FERRY_LOCK_NAMED_RANKS) {
        list->ranks[list->count] = rank;
        list->exclusive |= (uint32_t)(state == ferry_lock_state(holds, true)) << list->count;
    }
    list->count++;
}

ferry_lock_users_t ferry_lock_users_read(const ferry_window_t *window,
                                         const _Atomic uint32_t *words)
{
    ferry_lock_users_t users = {0};
    for (size_t slot = 0; slot < ferry_lock_slots(window); slot++) {
        uint32_t word = atomic_load_explicit(&words[slot], memory_order_relaxed);
        /* A read by RDMA may have seen half of a write. */
        if (word >> 3 < (uint32_t)window->rank_count) {
            ferry_lock_users_add(&users, (int)(word >> 3), word & 7);
        }
    }
    return users;
}

static void describe_ranks(const ferry_window_t *window, const ferry_lock_ranks_t *list,
                           const char *heading, ferry_wait_desc_t *desc)
{
    char text[360] = "";
    uint32_t named = FERRY_MIN(list->count, (uint32_t)FERRY_LOCK_NAMED_RANKS);
    for (uint32_t i = 0; i < named; i++) {
        size_t used = strlen(text);
        snprintf(
            text + used, sizeof(text) - used, "%s%.40s (%s)", i == 0 ? "" : ", ",
            ferry_worker_label(window->worker, ferry_window_name_of(window, list->ranks[i])).text,
            list->exclusive >> i & 1 ? "exclusive" : "shared");
    }
    if (list->count > named) {
        ferry_wait_add_line(desc, "%s %s and %u more", heading, text, list->count - named);
    } else if (named > 0) {
        ferry_wait_add_line(desc, "%s %s", heading, text);
    }
}

void ferry_lock_request_describe(const ferry_lock_request_t *request, ferry_wait_desc_t *desc)
{
    const ferry_window_t *window = request->wait.window;
    const ferry_target_t *target = request->wait.target;
    ferry_lock_users_t users = target->control == NULL
                                   ? request->users
                                   : ferry_lock_users_read(window, target->control->lock_states);
    ferry_wait_add_line(
        desc, "window %s: waits for %s, for %s lock on it%s", ferry_window_label(window).text,
        ferry_diag_peer_label(desc->diag, ferry_window_name_of(window, ferry_target_rank(target)))
            .text,
        request->exclusive ? "an exclusive" : "a shared",
        users.holders.count + users.waiters.count == 0
            ? "; that rank has not answered, and may be outside MPI"
            : "");
    for (uint32_t i = 0; i < users.holders.count && i < FERRY_LOCK_NAMED_RANKS; i++) {
        ferry_wait_add_rank(desc, ferry_window_name_of(window, users.holders.ranks[i]));
    }
    describe_ranks(window, &users.holders, "that lock is held by", desc);
    describe_ranks(window, &users.waiters, "its queue has", desc);
}
