#include "diag/arbiter.h"

#include <string.h>

#include "link/letter.h"

#define CANDIDATES 4
#define RULING_MS 1000
/* A claim that lay here while we were outside MPI has long gone to a stand-in. */
#define AWAY_MS 800
#define NOBODY UINT32_MAX

typedef struct claim {
    uint32_t number;
    ferry_occasion_t occasion;
    ferry_ruling_t ruling;
    uint32_t holder; /* of the grant */
} claim_t;

static uint64_t quiet_for_ms[FERRY_OCCASIONS];
static uint64_t quiet_until_ms[FERRY_OCCASIONS];
static uint32_t holders[FERRY_OCCASIONS];

static claim_t own;
static unsigned candidate;
static uint64_t claimed_ms;

/* The outcome of this rank's claim for a long wait. */
static uint32_t granted_by = NOBODY;
static uint32_t denied_for = NOBODY;
static bool reopened;

static void rule(claim_t *claim, uint32_t claimant)
{
    ferry_occasion_t occasion = claim->occasion;
    claim->ruling = FERRY_RULING_DENIED;
    if (ferry_link.now_ms >= quiet_until_ms[occasion]) {
        quiet_until_ms[occasion] = ferry_link.now_ms + quiet_for_ms[occasion];
        holders[occasion] = claimant;
        claim->ruling = FERRY_RULING_GRANTED;
    }
    claim->holder = holders[occasion];
}

static void on_claim(ferry_peer_t *peer, const void *letter, size_t size)
{
    claim_t claim = *(const claim_t *)letter;
    if (ferry_coarse_ms() - ferry_link.now_ms < AWAY_MS) {
        rule(&claim, peer->name.rank);
        ferry_letter_send(peer, FERRY_WATCH_RULING, &claim, size);
    }
}

static void take_ruling(const claim_t *claim, uint32_t arbiter)
{
    own.ruling = claim->ruling;
    if (claim->occasion == FERRY_LONG_WAIT && claim->ruling == FERRY_RULING_GRANTED) {
        granted_by = arbiter;
    } else if (claim->occasion == FERRY_LONG_WAIT) {
        denied_for = claim->holder;
    }
}

static void on_ruling(ferry_peer_t *peer, const void *letter, size_t size)
{
    (void)size;
    const claim_t *claim = letter;
    if (claim->number == own.number && own.ruling == FERRY_RULING_PENDING) {
        take_ruling(claim, peer->name.rank);
    }
}

static void reopen(uint32_t holder)
{
    reopened = reopened || holder == denied_for;
}

static void on_reopen(ferry_peer_t *peer, const void *holder, size_t size)
{
    (void)peer, (void)size;
    reopen(*(const uint32_t *)holder);
}

/* Whoever was denied is among the peers that this rank has sent to. */
static void release(uint32_t holder)
{
    if (holders[FERRY_LONG_WAIT] == holder) {
        quiet_until_ms[FERRY_LONG_WAIT] = 0;
    }
    reopen(holder);
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        if (peer->status == UCS_OK && !ferry_peer_is_foreign(peer)) {
            ferry_letter_send(peer, FERRY_WATCH_REOPEN, &holder, sizeof(holder));
        }
    }
}

static void on_release(ferry_peer_t *peer, const void *letter, size_t size)
{
    (void)letter, (void)size;
    release(peer->name.rank);
}

void ferry_arbiter_listen(const uint64_t quiet_ms[FERRY_OCCASIONS])
{
    memcpy(quiet_for_ms, quiet_ms, sizeof(quiet_for_ms));
    ferry_letter_listen(FERRY_WATCH_CLAIM, on_claim);
    ferry_letter_listen(FERRY_WATCH_RULING, on_ruling);
    ferry_letter_listen(FERRY_WATCH_RELEASE, on_release);
    ferry_letter_listen(FERRY_WATCH_REOPEN, on_reopen);
}

static void ask_candidate(void)
{
    /* The last rank is the most likely to be on another host. */
    uint32_t size = ferry_link.job_size;
    uint32_t ranks[CANDIDATES] = {0, size - 1, size / 2, 1 % size};
    claimed_ms = ferry_link.now_ms;
    if (candidate == CANDIDATES || ranks[candidate] == ferry_link.name.rank) {
        rule(&own, ferry_link.name.rank);
        take_ruling(&own, ferry_link.name.rank);
        return;
    }
    ferry_peer_t *peer = ferry_peer_get((ferry_name_t){ferry_link.name.job, ranks[candidate]});
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        ferry_letter_send(peer, FERRY_WATCH_CLAIM, &own, sizeof(own));
    }
}

void ferry_arbiter_claim(ferry_occasion_t occasion)
{
    own = (claim_t){own.number + 1, occasion, FERRY_RULING_PENDING, NOBODY};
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

void ferry_arbiter_withdraw(void)
{
    if (granted_by == ferry_link.name.rank) {
        release(granted_by);
    } else if (granted_by != NOBODY) {
        ferry_peer_t *peer = ferry_peer_get((ferry_name_t){ferry_link.name.job, granted_by});
        if (peer->status == UCS_OK) {
            ferry_letter_send(peer, FERRY_WATCH_RELEASE, NULL, 0);
        }
    }
    granted_by = denied_for = NOBODY;
    reopened = false;
}

bool ferry_arbiter_has_reopened(void)
{
    return reopened;
}
