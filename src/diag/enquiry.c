#include "diag/enquiry.h"

#include <stdlib.h>
#include <string.h>

#include "link/letter.h"
#include "link/say.h"

#define ANSWER_MS 1000
#define MOST_WITNESSES 8192
#define PURPOSE "a stall report"

static const ferry_enquiry_host_t *host;
static ferry_enquiry_t enquiry;
static uint64_t enquiry_number;
static unsigned current_round;
static bool thorough_round;
static uint64_t last_asked_ms;

/* A cycle can be as long as the job, but not every rank should walk it. Every second rank may ask
 * twice as many as the least, every fourth four times as many, and so on. */
static size_t witness_limit(void)
{
    uint32_t rank = ferry_link.name.rank;
    size_t limit = rank == 0 ? MOST_WITNESSES : (size_t)FERRY_MAX_EDGES << __builtin_ctz(rank);
    return FERRY_MIN(limit, (size_t)MOST_WITNESSES) + 1;
}

static ferry_witness_t *find_witness(uint32_t rank)
{
    return enquiry.by_rank == NULL ? NULL : (ferry_witness_t *)enquiry.by_rank[rank];
}

static ferry_witness_t *add_witness(uint32_t rank)
{
    ferry_witness_t *witness = ferry_require_memory(calloc(1, sizeof(*witness)), PURPOSE);
    witness->suspect.rank = rank;
    enquiry.by_rank[rank] = &witness->suspect;
    enquiry.suspects[enquiry.count++] = &witness->suspect;
    return witness;
}

static void keep_standing(ferry_witness_t *witness, const ferry_standing_t *standing)
{
    if (witness->suspect.standing == NULL) {
        witness->suspect.standing = ferry_require_memory(malloc(sizeof(*standing)), PURPOSE);
    }
    memcpy(witness->suspect.standing, standing, ferry_standing_size(standing));
}

static void make_own_standing(ferry_standing_t *standing)
{
    host->own_standing(standing);
    /* The wait may be newer than the enquiry, which ends only on the next tick. */
    const ferry_standing_t *enquiring = enquiry.count == 0 ? NULL : enquiry.suspects[0]->standing;
    if (enquiring == NULL || enquiring->serial != standing->serial) {
        return;
    }
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        const ferry_witness_t *witness = find_witness(standing->edges[i].rank);
        if (witness != NULL && witness->settled) {
            standing->edges[i].seen_serial = witness->suspect.standing->serial;
        }
    }
}

static void ask(uint32_t rank)
{
    ferry_witness_t *witness = find_witness(rank);
    if (witness == NULL && enquiry.count < witness_limit()) {
        witness = add_witness(rank);
    }
    if (witness == NULL || witness->round == current_round) {
        return;
    }
    witness->round = current_round;
    ferry_peer_t *peer = ferry_peer_get((ferry_name_t){ferry_link.name.job, rank});
    if (witness->asked) {
        return;
    }
    witness->asked = true;
    witness->asked_ms = last_asked_ms = ferry_link.now_ms;
    /* Sends that wait for credit are not ahead of the query, so its answer settles nothing. */
    uint64_t query = enquiry_number << 1 | !host->holdings(peer).has_unsent;
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        ferry_letter_send(peer, FERRY_WATCH_QUERY, &query, sizeof(query));
    }
}

static bool is_verified(const ferry_standing_t *standing, uint32_t need)
{
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        if (standing->edges[i].need == need && standing->edges[i].seen_serial == 0) {
            return false;
        }
    }
    return true;
}

static void follow(const ferry_standing_t *standing, bool is_own)
{
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        uint32_t need = standing->edges[i].need;
        if (thorough_round ? standing->waiting || standing->blocked
                           : standing->serial != 0 && standing->needs[need].certain &&
                                 (is_own || is_verified(standing, need))) {
            ask(standing->edges[i].rank);
        }
    }
}

static void on_query(ferry_peer_t *peer, const void *query, size_t size)
{
    (void)size;
    ferry_standing_t standing;
    make_own_standing(&standing);
    ferry_holdings_t holdings = host->holdings(peer);
    standing.enquiry = *(const uint64_t *)query;
    standing.has_unsent = holdings.has_unsent;
    standing.tickets_held = holdings.tickets_held;
    ferry_letter_send(peer, FERRY_WATCH_STANDING, &standing, ferry_standing_size(&standing));
}

static void on_standing(ferry_peer_t *peer, const void *letter, size_t size)
{
    ferry_standing_t standing;
    memcpy(&standing, letter, size);
    ferry_witness_t *witness = find_witness(peer->name.rank);
    if (witness == NULL || standing.enquiry >> 1 != enquiry_number) {
        return;
    }
    witness->asked = false;
    /* UCP does not tell a direct rendezvous that it has been matched, hence the count. */
    witness->settled = (standing.enquiry & 1) && !standing.has_unsent &&
                       standing.tickets_held == host->holdings(peer).tickets_out;
    if (!ferry_peer_is_self(peer)) {
        keep_standing(witness, &standing);
        follow(&standing, false);
    }
}

void ferry_enquiry_listen(const ferry_enquiry_host_t *new_host)
{
    host = new_host;
    ferry_letter_listen(FERRY_WATCH_QUERY, on_query);
    ferry_letter_listen(FERRY_WATCH_STANDING, on_standing);
}

void ferry_enquiry_end(void)
{
    for (size_t i = 0; i < enquiry.count; i++) {
        free(enquiry.suspects[i]->standing);
        free(enquiry.suspects[i]);
    }
    free(enquiry.by_rank);
    free(enquiry.suspects);
    enquiry = (ferry_enquiry_t){0};
    enquiry_number++;
}

static const ferry_standing_t *refresh_own(void)
{
    if (enquiry.count == 0) {
        enquiry.by_rank =
            ferry_require_memory(calloc(ferry_link.job_size, sizeof(void *)), PURPOSE);
        enquiry.suspects = ferry_require_memory(calloc(witness_limit(), sizeof(void *)), PURPOSE);
        add_witness(ferry_link.name.rank);
    }
    ferry_standing_t standing;
    make_own_standing(&standing);
    keep_standing(find_witness(ferry_link.name.rank), &standing);
    return enquiry.suspects[0]->standing;
}

void ferry_enquiry_start_round(bool thorough)
{
    current_round++;
    thorough_round = thorough;
    follow(refresh_own(), true);
}

bool ferry_enquiry_round_is_over(void)
{
    for (size_t i = 0; i < enquiry.count && ferry_link.now_ms - last_asked_ms < ANSWER_MS; i++) {
        const ferry_witness_t *witness = (const ferry_witness_t *)enquiry.suspects[i];
        if (witness->asked && ferry_link.now_ms - witness->asked_ms < ANSWER_MS) {
            return false;
        }
    }
    return true;
}

const ferry_enquiry_t *ferry_enquiry_conclude(void)
{
    refresh_own();
    ferry_find_deadlocked(enquiry.by_rank, enquiry.suspects, enquiry.count);
    return &enquiry;
}

bool ferry_enquiry_reached(const ferry_suspect_t *suspect)
{
    return ((const ferry_witness_t *)suspect)->round == current_round;
}

/* Ranks that could not be asked count as blocked, so that a long cycle is not overlooked. */
static bool is_blocked(uint32_t rank)
{
    const ferry_witness_t *witness = find_witness(rank);
    return witness == NULL || witness->blocked;
}

static bool waits_for_the_blocked(const ferry_standing_t *standing)
{
    unsigned free_needs = 0;
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        free_needs |= (unsigned)!is_blocked(standing->edges[i].rank) << standing->edges[i].need;
    }
    bool some_is_blocked = free_needs != (1U << standing->need_count) - 1;
    return standing->finalizing || (some_is_blocked && !(standing->needs_any && free_needs != 0));
}

void ferry_enquiry_for_each_in_cycle(void (*call)(ferry_peer_t *peer))
{
    refresh_own();
    for (size_t i = 0; i < enquiry.count; i++) {
        ferry_witness_t *witness = (ferry_witness_t *)enquiry.suspects[i];
        const ferry_standing_t *standing = witness->suspect.standing;
        witness->blocked = standing != NULL && standing->blocked && (i == 0 || !witness->asked);
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = enquiry.count; i-- > 0;) {
            ferry_witness_t *witness = (ferry_witness_t *)enquiry.suspects[i];
            if (witness->blocked && !waits_for_the_blocked(witness->suspect.standing)) {
                witness->blocked = false;
                changed = true;
            }
        }
    }
    if (!is_blocked(ferry_link.name.rank)) {
        return;
    }
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &ferry_link.peers, in_peers) {
        if (ferry_peer_is_foreign(peer) || is_blocked(peer->name.rank)) {
            call(peer);
        }
    }
}
