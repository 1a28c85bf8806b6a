#include "p2p/credit.h"

#include "p2p/send.h"

/* Offers take no credit, so a count keeps each poll short. */
#define SENDS_PER_REFILL 128
#define STEPS_PER_PING 4
#define MOST_UNREAD_PINGS 3

static bool lacks_credit(const ferry_request_t *request)
{
    return ferry_send_cost(request) > request->partner->credit;
}

static bool lane_has_room(ferry_partner_t *partner)
{
    return ucs_list_is_empty(&partner->peer.backlog) &&
           (partner->steps / STEPS_PER_PING - partner->pings_answered < MOST_UNREAD_PINGS ||
            partner->peer.status != UCS_OK);
}

static void take_step(ferry_partner_t *partner, size_t cost)
{
    ferry_peer_t *peer = &partner->peer;
    partner->credit = ferry_credit_step() + cost;
    /* A rank of another job may have ended by the time that its ping is answered. */
    if (peer->lane == FERRY_LANE_TCP && !ferry_peer_is_foreign(peer) &&
        ++partner->steps % STEPS_PER_PING == 0) {
        ferry_send_header(peer, FERRY_P2P_CREDIT_PING, NULL, 0, NULL);
    }
}

/* Takes credit once at most. */
static void launch_queued(ferry_peer_t *peer)
{
    ferry_partner_t *partner = ferry_partner_of(peer);
    bool has_renewed = false;
    for (unsigned sends = 0; !ucs_list_is_empty(&partner->queued); sends++) {
        ferry_request_t *request = ucs_list_head(&partner->queued, ferry_request_t, in_queued);
        bool must_renew = !partner->is_full && lacks_credit(request);
        if (sends == SENDS_PER_REFILL || (must_renew && (has_renewed || !lane_has_room(partner)))) {
            partner->credit = 0;
            ferry_send_when_drained(peer, launch_queued);
            return;
        }
        if (must_renew) {
            has_renewed = true;
            take_step(partner, ferry_send_cost(request));
        }
        ucs_list_del(&request->in_queued);
        ferry_send_launch(request);
    }
}

void ferry_credit_renew(ferry_request_t *request)
{
    ferry_partner_t *partner = request->partner;
    ferry_link_progress();
    bool is_next = ucs_list_is_empty(&partner->queued);
    request->stage = FERRY_STAGE_QUEUED;
    ucs_list_add_tail(&partner->queued, &request->in_queued);
    if (is_next) {
        launch_queued(&partner->peer);
    }
}

void ferry_credit_ask(ferry_peer_t *peer)
{
    if (ferry_partner_of(peer)->early_offers_out > 0 && peer->status == UCS_OK) {
        ferry_send_header(peer, FERRY_P2P_CREDIT_ASK, NULL, 0, NULL);
    }
}

static void on_notice(ferry_peer_t *peer, const void *header, const void *data, size_t length)
{
    (void)data, (void)length;
    ferry_partner_t *partner = ferry_partner_of(peer);
    ferry_credit_header_t notice;
    memcpy(&notice, header, sizeof(notice));
    if ((int32_t)(notice.number - partner->notices_heard) > 0) {
        partner->notices_heard = notice.number;
        partner->is_full = notice.is_full;
        partner->pings_answered = notice.pings;
        partner->credit = notice.is_full ? 0 : partner->credit;
    }
}

void ferry_credit_listen(void)
{
    ferry_link.handlers[FERRY_P2P_CREDIT] = on_notice;
}
