#include "watch/arbiter.h"

#include <string.h>

#include "link/letter.h"

#define CANDIDATES 4
#define RULING_MS 1000
/* A claim that lay here while we were outside MPI has long gone to a stand-in. */
#define AWAY_MS 800

typedef struct claim {
    uint32_t number;
    ferry_occasion_t occasion;
    ferry_ruling_t ruling;
} claim_t;

static uint64_t quiet_for_ms[FERRY_OCCASIONS];
static uint64_t quiet_until_ms[FERRY_OCCASIONS];

static claim_t own;
static unsigned candidate;
static uint64_t claimed_ms;

static ferry_ruling_t rule(ferry_occasion_t occasion)
{
    if (ferry_link.now_ms < quiet_until_ms[occasion]) {
        return FERRY_RULING_DENIED;
    }
    quiet_until_ms[occasion] = ferry_link.now_ms + quiet_for_ms[occasion];
    return FERRY_RULING_GRANTED;
}

static void on_claim(ferry_peer_t *peer, const void *letter, size_t size)
{
    claim_t claim = *(const claim_t *)letter;
    if (ferry_coarse_ms() - ferry_link.now_ms < AWAY_MS) {
        claim.ruling = rule(claim.occasion);
        ferry_letter_send(peer, FERRY_WATCH_RULING, &claim, size);
    }
}

static void on_ruling(ferry_peer_t *peer, const void *letter, size_t size)
{
    (void)peer, (void)size;
    const claim_t *claim = letter;
    if (claim->number == own.number && own.ruling == FERRY_RULING_PENDING) {
        own.ruling = claim->ruling;
    }
}

void ferry_arbiter_listen(const uint64_t quiet_ms[FERRY_OCCASIONS])
{
    memcpy(quiet_for_ms, quiet_ms, sizeof(quiet_for_ms));
    ferry_letter_listen(FERRY_WATCH_CLAIM, on_claim);
    ferry_letter_listen(FERRY_WATCH_RULING, on_ruling);
}

static void ask_candidate(void)
{
    /* The last rank is the most likely to be on another host. */
    uint32_t size = ferry_link.job_size;
    uint32_t ranks[CANDIDATES] = {0, size - 1, size / 2, 1 % size};
    claimed_ms = ferry_link.now_ms;
    if (candidate == CANDIDATES || ranks[candidate] == ferry_link.name.rank) {
        own.ruling = rule(own.occasion);
        return;
    }
    ferry_peer_t *peer = ferry_peer_get((ferry_name_t){ferry_link.name.job, ranks[candidate]});
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        ferry_letter_send(peer, FERRY_WATCH_CLAIM, &own, sizeof(own));
    }
}

void ferry_arbiter_claim(ferry_occasion_t occasion)
{
    own = (claim_t){own.number + 1, occasion, FERRY_RULING_PENDING};
    candidate = 0;
    ask_candidate();
}

ferry_ruling_t ferry_arbiter_poll(void)
{
    if (own.ruling == FERRY_RULING_PENDING && ferry_link.now_ms - claimed_ms >= RULING_MS) {
        candidate++;
        ask_candidate();
    }
    return own.ruling;
}
