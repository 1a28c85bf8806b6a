#include "diag/election.h"

#include <string.h>

#include "diag/diag.h"
#include "transport/control.h"

#define COORDINATORS 4
#define GROUP_BITS 4
#define REPLY_TIMEOUT_MS 1000
/* A request that lay here while we were outside MPI has gone to the next coordinator. */
#define AWAY_MS 800
#define NOBODY UINT32_MAX

/*  0        4      8       12    16       20
 *  | number | kind | level | won | winner |
 *
 * FERRY_DIAG_ELECT sets the first three, and FERRY_DIAG_ELECTED returns it with all five.
 * FERRY_DIAG_RESIGN has no payload, and FERRY_DIAG_RESIGNED only the winner. */
typedef struct elect_hdr {
    uint32_t number;
    uint32_t kind;
    uint32_t level;
    uint32_t won;
    uint32_t winner;
} elect_hdr_t;

static void decide(ferry_diag_t *diag, elect_hdr_t *hdr, uint32_t candidate)
{
    ferry_term_t *term = &diag->election.terms[hdr->level][hdr->kind];
    hdr->won = diag->worker->now_ms >= term->end_ms;
    if (hdr->won) {
        term->end_ms = diag->worker->now_ms + diag->election.term_ms[hdr->kind];
        term->winner = candidate;
    }
    hdr->winner = term->winner;
}

static void on_elect(ferry_peer_t *peer, const void *data, size_t size)
{
    elect_hdr_t hdr = *(const elect_hdr_t *)data;
    if (ferry_coarse_ms() - peer->worker->now_ms < AWAY_MS) {
        decide(peer->worker->diag, &hdr, peer->name.rank);
        ferry_control_send(peer, FERRY_DIAG_ELECTED, &hdr, size);
    }
}

static void take_result(ferry_election_t *election, const elect_hdr_t *hdr, uint32_t coordinator)
{
    if (hdr->number != election->number || hdr->level != election->level ||
        election->result != FERRY_ELECTION_PENDING) {
        return;
    }
    if (hdr->kind == FERRY_STALL_LONG_WAIT && hdr->won) {
        election->elected_by[hdr->level] = coordinator;
    } else if (hdr->kind == FERRY_STALL_LONG_WAIT) {
        election->lost_to = hdr->winner;
    }
    election->attempt = 0;
    if (!hdr->won) {
        election->result = FERRY_ELECTION_LOST;
    } else if (++election->level == election->levels) {
        election->result = FERRY_ELECTION_WON;
    }
}

static void on_elected(ferry_peer_t *peer, const void *data, size_t size)
{
    (void)size;
    take_result(&peer->worker->diag->election, data, peer->name.rank);
}

static void on_resigned(ferry_peer_t *peer, const void *winner, size_t size)
{
    (void)size;
    ferry_election_t *election = &peer->worker->diag->election;
    election->winner_resigned |= *(const uint32_t *)winner == election->lost_to;
}

/* Every rank that lost is among the peers that the coordinator has sent to. */
static void end_term(ferry_diag_t *diag, uint32_t winner)
{
    ferry_election_t *election = &diag->election;
    for (unsigned level = 0; level < election->levels; level++) {
        ferry_term_t *term = &election->terms[level][FERRY_STALL_LONG_WAIT];
        term->end_ms = term->winner == winner ? 0 : term->end_ms;
    }
    election->winner_resigned |= winner == election->lost_to;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &diag->worker->peers, in_peers) {
        if (peer->status == UCS_OK && !ferry_peer_is_foreign(peer)) {
            ferry_control_send(peer, FERRY_DIAG_RESIGNED, &winner, sizeof(winner));
        }
    }
}

static void on_resign(ferry_peer_t *peer, const void *data, size_t size)
{
    (void)data, (void)size;
    end_term(peer->worker->diag, peer->name.rank);
}

void ferry_election_init(ferry_diag_t *diag, const uint64_t term_ms[FERRY_STALL_KINDS])
{
    ferry_election_t *election = &diag->election;
    *election = (ferry_election_t){.lost_to = NOBODY};
    memcpy(election->term_ms, term_ms, sizeof(election->term_ms));
    do {
        election->elected_by[election->levels++] = NOBODY;
    } while (UINT64_C(1) << GROUP_BITS * election->levels < diag->worker->job_size);
    ferry_control_listen(diag->worker, FERRY_DIAG_ELECT, on_elect);
    ferry_control_listen(diag->worker, FERRY_DIAG_ELECTED, on_elected);
    ferry_control_listen(diag->worker, FERRY_DIAG_RESIGN, on_resign);
    ferry_control_listen(diag->worker, FERRY_DIAG_RESIGNED, on_resigned);
}

/* Each level has other coordinators, so that a silent rank holds up only one. */
static uint32_t next_coordinator(const ferry_diag_t *diag, unsigned attempt)
{
    unsigned level = diag->election.level;
    uint32_t own = diag->worker->name.rank;
    uint64_t span = UINT64_C(1) << GROUP_BITS * (level + 1);
    uint32_t first = (uint32_t)(own - own % span);
    uint32_t size = (uint32_t)FERRY_MIN(span, (uint64_t)diag->worker->job_size - first);
    /* The last rank is the most likely to be on another host. */
    uint32_t places[COORDINATORS] = {level, size - 1 - level % size, size / 2 + level, 1 + level};
    return attempt == COORDINATORS ? own : first + places[attempt] % size;
}

static void ask_coordinator(ferry_diag_t *diag)
{
    ferry_election_t *election = &diag->election;
    uint32_t rank = next_coordinator(diag, election->attempt++);
    elect_hdr_t hdr = {
        .number = election->number, .kind = election->kind, .level = election->level};
    election->sent_ms = diag->worker->now_ms;
    if (rank == diag->worker->name.rank) {
        decide(diag, &hdr, rank);
        take_result(election, &hdr, rank);
        return;
    }
    ferry_peer_t *peer = ferry_diag_peer(diag, rank);
    if (!UCS_STATUS_IS_ERR(peer->status)) {
        ferry_control_send(peer, FERRY_DIAG_ELECT, &hdr, sizeof(hdr));
    }
}

void ferry_election_start(ferry_diag_t *diag, ferry_stall_kind_t kind)
{
    ferry_election_t *election = &diag->election;
    election->number++;
    election->kind = kind;
    election->result = FERRY_ELECTION_PENDING;
    election->level = election->attempt = 0;
    ask_coordinator(diag);
}

ferry_election_result_t ferry_election_poll(ferry_diag_t *diag)
{
    ferry_election_t *election = &diag->election;
    if (election->result == FERRY_ELECTION_PENDING &&
        (election->attempt == 0 || diag->worker->now_ms - election->sent_ms >= REPLY_TIMEOUT_MS)) {
        ask_coordinator(diag);
    }
    return election->result;
}

void ferry_election_resign(ferry_diag_t *diag)
{
    ferry_election_t *election = &diag->election;
    for (unsigned level = 0; level < election->levels; level++) {
        uint32_t coordinator = election->elected_by[level];
        election->elected_by[level] = NOBODY;
        if (coordinator == diag->worker->name.rank) {
            end_term(diag, coordinator);
        } else if (coordinator != NOBODY && ferry_diag_peer(diag, coordinator)->status == UCS_OK) {
            ferry_control_send(ferry_diag_peer(diag, coordinator), FERRY_DIAG_RESIGN, NULL, 0);
        }
    }
    election->lost_to = NOBODY;
    election->winner_resigned = false;
}
