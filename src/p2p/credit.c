#include "p2p/credit.h"

#include "p2p/send.h"

/* A busy peer's window doubles unasked up to this, which makes returns rare. */
#define STEADY_WINDOW ((size_t)2 * 1024 * 1024)

#define TICKS_PER_REVIEW 10

static size_t budget_left;

static void set_window(ferry_partner_t *partner, size_t window)
{
    partner->window = window;
    /* A peer of another job may be gone by the time we read its message. It asks when it must. */
    partner->return_threshold = ferry_peer_is_foreign(&partner->peer) ? SIZE_MAX : window / 2;
}

void ferry_credit_init_partner(ferry_partner_t *partner)
{
    ucs_list_head_init(&partner->starved);
    partner->credit = ferry_p2p.settings.credit_allowance;
    set_window(partner, ferry_p2p.settings.credit_allowance);
}

/* No peer gets more than half of the budget, so that one flood leaves some for the others. */
static void lend(ferry_partner_t *partner, size_t wanted)
{
    size_t lent = partner->window - ferry_p2p.settings.credit_allowance;
    size_t room = FERRY_MIN(budget_left, ferry_p2p.settings.credit_budget / 2 - lent);
    size_t loan = FERRY_MIN(wanted, room);
    budget_left -= loan;
    partner->owed += loan;
    set_window(partner, partner->window + loan);
}

static void reclaim(ferry_partner_t *partner, size_t wanted)
{
    size_t taken = FERRY_MIN(wanted, partner->window - ferry_p2p.settings.credit_allowance);
    budget_left += taken;
    partner->owed -= taken;
    set_window(partner, partner->window - taken);
}

static void pay(ferry_partner_t *partner, bool answers_ask)
{
    ferry_credit_header_t header = {partner->owed, answers_ask};
    partner->owed = 0;
    if (!UCS_STATUS_IS_ERR(partner->peer.status)) {
        ferry_send_header(&partner->peer, FERRY_P2P_CREDIT, &header, sizeof(header), NULL);
    }
}

void ferry_credit_return(ferry_partner_t *partner)
{
    if (budget_left <= ferry_p2p.settings.credit_budget / 2) {
        reclaim(partner, partner->owed / 2);
    } else if (partner->window < STEADY_WINDOW) {
        lend(partner, partner->window);
    }
    pay(partner, false);
}

static void on_ask(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_partner_t *partner = ferry_partner_of(peer);
    uint64_t needed;
    memcpy(&needed, header, sizeof(needed));
    lend(partner, FERRY_MAX(partner->window, needed));
    pay(partner, true);
}

static void ask(ferry_partner_t *partner, const ferry_request_t *first)
{
    uint64_t needed = ferry_eager_cost(first->buffer.size);
    partner->asking = true;
    partner->credit_in_hand = partner->credit;
    partner->credit = 0;
    ferry_counters.credit_stalls++;
    ferry_send_header(&partner->peer, FERRY_P2P_CREDIT_ASK, &needed, sizeof(needed), NULL);
}

void ferry_credit_starve(ferry_request_t *request)
{
    ferry_partner_t *partner = request->partner;
    request->stage = FERRY_STAGE_STARVED;
    ucs_list_add_tail(&partner->starved, &request->in_starved);
    if (!partner->asking) {
        ask(partner, request);
    }
}

/* An answer that pays for nothing is a refusal. One that pays for some is worth asking again. */
static void feed_starved(ferry_partner_t *partner)
{
    bool paid_for_some = false;
    while (!ucs_list_is_empty(&partner->starved)) {
        ferry_request_t *request = ucs_list_head(&partner->starved, ferry_request_t, in_starved);
        if (!ferry_send_lacks_credit(request)) {
            paid_for_some = paid_for_some || ferry_send_is_eager(request);
        } else if (paid_for_some) {
            ask(partner, request);
            return;
        }
        ucs_list_del(&request->in_starved);
        ferry_send_launch(request);
    }
}

static void on_credit(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_partner_t *partner = ferry_partner_of(peer);
    ferry_credit_header_t credit;
    memcpy(&credit, header, sizeof(credit));
    if (!partner->asking) {
        partner->credit += credit.bytes;
    } else if (!credit.answers_ask) {
        partner->credit_in_hand += credit.bytes;
    } else {
        partner->asking = false;
        partner->credit = partner->credit_in_hand + credit.bytes;
        feed_starved(partner);
    }
}

/* Credit that lay unused for a whole review goes back, for the receiver's other peers. */
static void surrender_if_idle(ferry_partner_t *partner)
{
    size_t allowance = ferry_p2p.settings.credit_allowance;
    if (partner->credit > allowance && partner->credit == partner->credit_at_review &&
        !ferry_peer_is_foreign(&partner->peer)) {
        uint64_t spare = partner->credit - allowance;
        partner->credit = allowance;
        ferry_send_header(&partner->peer, FERRY_P2P_CREDIT_SURRENDER, &spare, sizeof(spare), NULL);
    }
    partner->credit_at_review = partner->credit;
}

static void on_surrender(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_partner_t *partner = ferry_partner_of(peer);
    uint64_t spare;
    memcpy(&spare, header, sizeof(spare));
    partner->owed += spare;
    reclaim(partner, partner->owed);
}

static void review_loans(void)
{
    static unsigned ticks;
    if (++ticks % TICKS_PER_REVIEW != 0 || ferry_link.finalizing) {
        return;
    }
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        ferry_partner_t *partner = ferry_partner_of(peer);
        if (peer->status == UCS_OK) {
            surrender_if_idle(partner);
        } else if (UCS_STATUS_IS_ERR(peer->status) && ferry_counters.unexpected.depth == 0) {
            /* It has left or failed, and none of its messages can be waiting here. */
            partner->owed = partner->window;
            reclaim(partner, partner->window);
        }
    }
}

void ferry_credit_listen(void)
{
    static ferry_observer_t observer = {.tick = review_loans};
    ucs_list_add_tail(&ferry_link.observers, &observer.in_observers);
    budget_left = ferry_p2p.settings.credit_budget;
    ferry_link.handlers[FERRY_P2P_CREDIT_ASK] = on_ask;
    ferry_link.handlers[FERRY_P2P_CREDIT] = on_credit;
    ferry_link.handlers[FERRY_P2P_CREDIT_SURRENDER] = on_surrender;
}
