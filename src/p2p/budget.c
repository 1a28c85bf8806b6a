#include "p2p/budget.h"

#include "link/say.h"
#include "link/send.h"
#include "p2p/credit.h"
#include "p2p/wire.h"

#define MIB ((size_t)1024 * 1024)
/* For one call. The next poll goes on. */
#define FETCHES_AT_ONCE 256
/* Since a stopped peer's message was last taken, or the last loan. */
#define LOAN_PAUSE_MS 200

static size_t held;
static size_t limit; /* the budget, and what has been lent past it */
static uint64_t last_room_ms;
static ucs_list_link_t stopped;

static bool fits(const ferry_partner_t *partner, size_t cost)
{
    return held + cost <= limit || partner->held + cost <= ferry_p2p.settings.credit_allowance;
}

static void notify(ferry_partner_t *partner)
{
    if (!UCS_STATUS_IS_ERR(partner->peer.status) && !partner->peer.heard_goodbye) {
        ferry_credit_header_t notice = {++partner->notices_sent, partner->is_stopped,
                                        partner->pings_read};
        ferry_send_urgent(&partner->peer, FERRY_P2P_CREDIT, &notice, sizeof(notice));
    }
}

static void stop(ferry_partner_t *partner)
{
    if (!partner->is_stopped) {
        ucs_list_add_tail(&stopped, &partner->in_stopped);
        partner->is_stopped = true;
        notify(partner);
    }
}

void ferry_budget_take(ferry_partner_t *partner, size_t cost)
{
    if (FERRY_UNLIKELY(!fits(partner, cost))) {
        stop(partner);
    }
    held += cost;
    partner->held += cost;
}

static void resume(ferry_partner_t *partner)
{
    ucs_list_del(&partner->in_stopped);
    partner->is_stopped = false;
    notify(partner);
}

static void relieve_all(void);

/* Returns how many of the `fetches` are left. */
static unsigned relieve(ferry_partner_t *partner, unsigned fetches)
{
    bool was_waiting = !ucs_list_is_empty(&partner->early_offers);
    for (; !ucs_list_is_empty(&partner->early_offers); fetches--) {
        ferry_message_t *offer =
            ucs_list_head(&partner->early_offers, ferry_message_t, in_early_offers);
        if (!fits(partner, ferry_eager_cost(offer->arrival.size))) {
            return fetches;
        }
        if (fetches == 0) {
            ferry_link_call_soon(relieve_all);
            return 0;
        }
        ferry_message_fetch(offer);
    }
    /* A peer of another job that waits for nothing may be gone. Its next offer tells otherwise. */
    if (was_waiting || !ferry_peer_is_foreign(&partner->peer) ||
        UCS_STATUS_IS_ERR(partner->peer.status)) {
        resume(partner);
    }
    return fetches;
}

/* Well below the limit, so that a steady flood takes few notices. */
static bool has_room_again(void)
{
    return held <= limit / 4 * 3;
}

static void relieve_all(void)
{
    unsigned fetches = FETCHES_AT_ONCE;
    ferry_partner_t *partner;
    ferry_partner_t *next;
    ucs_list_for_each_safe (partner, next, &stopped, in_stopped) {
        fetches = relieve(partner, fetches);
    }
}

void ferry_budget_give_back(ferry_partner_t *partner, size_t cost)
{
    held -= cost;
    partner->held -= cost;
    if (FERRY_LIKELY(ucs_list_is_empty(&stopped)) || ferry_link.finalizing) {
        return;
    }
    if (partner->is_stopped) {
        last_room_ms = ferry_coarse_ms();
    }
    if (has_room_again()) {
        relieve_all();
    } else if (partner->is_stopped && partner->held <= ferry_p2p.settings.credit_allowance / 2) {
        relieve(partner, FETCHES_AT_ONCE);
    }
}

void ferry_budget_admit(ferry_message_t *offer)
{
    ferry_partner_t *partner = offer->arrival.partner;
    bool is_next = ucs_list_is_empty(&partner->early_offers);
    ucs_list_add_tail(&partner->early_offers, &offer->in_early_offers);
    if (!is_next || !fits(partner, ferry_eager_cost(offer->arrival.size))) {
        stop(partner);
    } else if (partner->is_stopped && has_room_again()) {
        relieve(partner, 1);
    } else {
        ferry_message_fetch(offer);
    }
}

static void on_ping(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    ferry_partner_t *partner = ferry_partner_of(peer);
    partner->pings_read++;
    notify(partner);
}

static void say_over_budget(ferry_name_t name, uint64_t budget)
{
    static bool said;
    if (!said) {
        said = true;
        ferry_say("ranks waited for each other only because %s had no room for more early "
                  "messages, so it now keeps more than pml_ferry_credit_budget (%llu bytes), as "
                  "may other ranks. The job goes on. To avoid the pause, post receives earlier or "
                  "raise that parameter.",
                  ferry_link_label(name).text, (unsigned long long)budget);
    }
}

static void on_over_budget(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    uint64_t budget;
    memcpy(&budget, header, sizeof(budget));
    say_over_budget(peer->name, budget);
}

/* Rank 0 speaks for the job. */
static void announce_loan(void)
{
    uint64_t budget = ferry_p2p.settings.credit_budget;
    if (ferry_link.name.rank == 0) {
        say_over_budget(ferry_link.name, budget);
    } else {
        ferry_send_header(ferry_peer_get((ferry_name_t){ferry_link.name.job, 0}),
                          FERRY_P2P_OVER_BUDGET, &budget, sizeof(budget), NULL);
    }
}

/* A rank that is taking its messages is in no cycle, whatever its other threads wait for. Where the
 * cycle is in doubt the limit grows by steps, and otherwise it doubles. Nobody has looked for one
 * across jobs. */
static void on_ask(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)header, (void)data, (void)length;
    ferry_partner_t *partner = ferry_partner_of(peer);
    uint64_t now_ms = ferry_coarse_ms();
    if (ucs_list_is_empty(&partner->early_offers)) {
        return;
    }
    ferry_message_t *next = ucs_list_head(&partner->early_offers, ferry_message_t, in_early_offers);
    if (!fits(partner, ferry_eager_cost(next->arrival.size))) {
        bool is_sure;
        if (now_ms - last_room_ms < LOAN_PAUSE_MS || !ferry_p2p.is_blocked(&is_sure)) {
            return;
        }
        size_t budget = ferry_p2p.settings.credit_budget;
        if (limit == budget) {
            announce_loan();
        }
        limit = FERRY_MAX(limit, held);
        limit += FERRY_MAX(is_sure && !ferry_peer_is_foreign(peer) ? limit : budget,
                           MIB + next->arrival.size);
        last_room_ms = now_ms;
    }
    relieve(partner, FETCHES_AT_ONCE);
    relieve_all();
}

void ferry_budget_listen(void)
{
    held = 0;
    limit = ferry_p2p.settings.credit_budget;
    ucs_list_head_init(&stopped);
    ferry_link.handlers[FERRY_P2P_CREDIT_PING] = on_ping;
    ferry_link.handlers[FERRY_P2P_CREDIT_ASK] = on_ask;
    ferry_link.handlers[FERRY_P2P_OVER_BUDGET] = on_over_budget;
}
