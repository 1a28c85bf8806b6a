#include "diag/election.h"

#include "diag/diag.h"
#include "transport/control.h"

#define COORDINATORS 4
#define REPLY_TIMEOUT_MS 1000
/* A request that lay here while we were outside MPI has gone to the next coordinator. */
#define AWAY_MS 800
#define NOBODY UINT32_MAX

/*  0        4      8     12       16
 *  | number | kind | won | winner |
 *
 * FERRY_DIAG_ELECT sets the first two, and FERRY_DIAG_ELECTED returns it with all four.
 * FERRY_DIAG_RESIGN has no payload, and FERRY_DIAG_RESIGNED only the winner. */
typedef struct elect_hdr {
    uint32_t number;
    uint32_t kind;
    uint32_t won;
    uint32_t winner;
} elect_hdr_t;

static void decide(ferry_diag_t *diag, elect_hdr_t *hdr, uint32_t candidate)
{
    ferry_term_t *term = &diag->election.terms[hdr->kind];
    hdr->won = diag->worker->now_ms >= term->end_ms;
    if (hdr->won) {
        term->end_ms = diag->worker->now_ms + term->length_ms;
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
    if (hdr->number != election->number || election->result != FERRY_ELECTION_PENDING) {
        return;
    }
    election->result = hdr->won ? FERRY_ELECTION_WON : FERRY_ELECTION_LOST;
    if (hdr->kind == FERRY_STALL_LONG_WAIT && hdr->won) {
        election->elected_by = coordinator;
    } else if (hdr->kind == FERRY_STALL_LONG_WAIT) {
        election->lost_to = hdr->winner;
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
    if (election->terms[FERRY_STALL_LONG_WAIT].winner == winner) {
        election->terms[FERRY_STALL_LONG_WAIT].end_ms = 0;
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
    diag->election = (ferry_election_t){.elected_by = NOBODY, .lost_to = NOBODY};
    for (unsigned kind = 0; kind < FERRY_STALL_KINDS; kind++) {
        diag->election.terms[kind].length_ms = term_ms[kind];
    }
    ferry_control_listen(diag->worker, FERRY_DIAG_ELECT, on_elect);
    ferry_control_listen(diag->worker, FERRY_DIAG_ELECTED, on_elected);
    ferry_control_listen(diag->worker, FERRY_DIAG_RESIGN, on_resign);
    ferry_control_listen(diag->worker, FERRY_DIAG_RESIGNED, on_resigned);
}

static void ask_coordinator(ferry_diag_t *diag)
{
    ferry_election_t *election = &diag->election;
    uint32_t own = diag->worker->name.rank;
    uint32_t size = diag->worker->job_size;
    /* The last rank is the most likely to be on another host. */
    uint32_t ranks[COORDINATORS + 1] = {0, size - 1, size / 2, 1 % size, own};
    elect_hdr_t hdr = {.number = election->number, .kind = election->kind};
    election->sent_ms = diag->worker->now_ms;
    if (ranks[election->attempt] == own) {
        decide(diag, &hdr, own);
        take_result(election, &hdr, own);
        return;
    }
    ferry_peer_t *peer = ferry_diag_peer(diag, ranks[election->attempt]);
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
    election->attempt = 0;
    ask_coordinator(diag);
}

ferry_election_result_t ferry_election_poll(ferry_diag_t *diag)
{
    ferry_election_t *election = &diag->election;
    if (election->result == FERRY_ELECTION_PENDING &&
        diag->worker->now_ms - election->sent_ms >= REPLY_TIMEOUT_MS) {
        election->attempt++;
        ask_coordinator(diag);
    }
    return election->result;
}

void ferry_election_resign(ferry_diag_t *diag)
{
    ferry_election_t *election = &diag->election;
    if (election->elected_by == diag->worker->name.rank) {
        end_term(diag, election->elected_by);
    } else if (election->elected_by != NOBODY) {
        ferry_peer_t *peer = ferry_diag_peer(diag, election->elected_by);
        if (peer->status == UCS_OK) {
            ferry_control_send(peer, FERRY_DIAG_RESIGN, NULL, 0);
        }
    }
    election->elected_by = election->lost_to = NOBODY;
    election->winner_resigned = false;
}
