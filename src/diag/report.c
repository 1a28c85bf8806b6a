#include "diag/report.h"

#include <stdio.h>

#include "diag/sockets.h"
#include "link/card.h"
#include "link/say.h"

#define MOST_HOPS 8
#define MOST_DETAILED 4
#define MOST_SILENT 3

static ferry_name_t name_of(const ferry_suspect_t *suspect)
{
    return (ferry_name_t){ferry_link.name.job, suspect->rank};
}

/* The next rank on the way round the deadlock, and how many could have met the same need. */
static const ferry_suspect_t *next_hop(const ferry_enquiry_t *enquiry,
                                       const ferry_suspect_t *suspect, unsigned *choices)
{
    const ferry_suspect_t *next = suspect;
    const ferry_standing_t *standing = suspect->standing;
    *choices = 0;
    for (uint32_t i = 0; i < standing->edge_count && !standing->finalizing; i++) {
        const ferry_edge_t *edge = &standing->edges[i];
        if (edge->need == (uint32_t)suspect->stuck_on) {
            ++*choices;
            next = next == suspect ? enquiry->by_rank[edge->rank] : next;
        }
    }
    return next;
}

static void write_standing(FILE *out, const ferry_suspect_t *suspect)
{
    const ferry_standing_t *standing = suspect->standing;
    ferry_label_t who = ferry_link_label(name_of(suspect));
    if (standing->waiting) {
        fprintf(out, "\n  %s has been in %s for %u s%s%s", who.text, standing->call,
                standing->seconds, standing->text[0] == '\0' ? "." : ":", standing->text);
    } else {
        fprintf(out, "\n  %s is running: it calls MPI, and waits for nothing.", who.text);
    }
}

/* Where to tell the story from: the lowest rank of the cycle, or, where the way ends at a rank in
 * MPI_Finalize, the rank that waits for it. */
static const ferry_suspect_t *first_hop(const ferry_enquiry_t *enquiry, size_t *hops)
{
    unsigned choices;
    const ferry_suspect_t *at = enquiry->suspects[0];
    for (size_t i = 0; i < enquiry->count; i++) {
        const ferry_suspect_t *next = next_hop(enquiry, at, &choices);
        if (next->standing->finalizing) {
            *hops = 2;
            return at;
        }
        at = next;
    }
    const ferry_suspect_t *lowest = at;
    *hops = 1;
    for (const ferry_suspect_t *member = next_hop(enquiry, at, &choices); member != at;
         member = next_hop(enquiry, member, &choices)) {
        lowest = member->rank < lowest->rank ? member : lowest;
        ++*hops;
    }
    return lowest;
}

static void write_deadlock(FILE *out, const ferry_enquiry_t *enquiry)
{
    size_t hops;
    unsigned choices;
    const ferry_suspect_t *first = first_hop(enquiry, &hops);
    const ferry_suspect_t *at = first;
    fprintf(out, "deadlock:");
    for (size_t hop = 0; hop < FERRY_MIN(hops, (size_t)MOST_HOPS); hop++) {
        const ferry_suspect_t *next = next_hop(enquiry, at, &choices);
        fprintf(out, "%s rank %u waits for ", hop == 0 ? "" : ";", at->rank);
        if (at->standing->finalizing) {
            fprintf(out, "rank %u, in MPI_Finalize", first->rank);
        } else {
            fprintf(out, "rank %u, %s", next->rank, at->standing->needs[at->stuck_on].label);
        }
        if (choices > 1) {
            fprintf(out, " (or any of %u ranks, all as stuck)", choices);
        }
        at = next;
    }
    if (hops > MOST_HOPS) {
        fprintf(out, "; and so on, round %zu ranks", hops);
    }
    fprintf(out, ".");
    at = first;
    for (size_t hop = 0; hop < FERRY_MIN(hops, (size_t)MOST_DETAILED); hop++) {
        write_standing(out, at);
        at = next_hop(enquiry, at, &choices);
    }
    fprintf(out, "\n  None of these calls can ever return. Look for a tag or communicator that "
                 "differs, a call that one rank leaves out, or two ranks that both block first.");
}

static bool is_stopped(const ferry_card_t *card)
{
    char path[64];
    char state = '?';
    snprintf(path, sizeof(path), "/proc/%d/stat", card->pid);
    FILE *file = card->pid_namespace == ferry_pid_namespace() ? fopen(path, "r") : NULL;
    if (file != NULL) {
        state = fscanf(file, "%*s (%*[^)]) %c", &state) == 1 ? state : '?';
        fclose(file);
    }
    return state == 'T' || state == 't';
}

static void write_silence(FILE *out, const ferry_suspect_t *suspect)
{
    const ferry_peer_t *peer = ferry_peer_find(name_of(suspect));
    fprintf(out, "\n  %s does not answer: ", ferry_needs_route(peer->name).text);
    if (UCS_STATUS_IS_ERR(peer->status) || peer->card == NULL) {
        fprintf(out, "the connection to it is closed (%s).", ucs_status_string(peer->status));
    } else if (ferry_network_is_dead(peer)) {
        fprintf(out, "the transport has stopped delivering; its host acknowledges nothing. Check "
                     "the network, firewalls and UCX_NET_DEVICES.");
    } else if (peer->card->for_neighbours && is_stopped(peer->card)) {
        fprintf(out, "process %d is stopped, by a signal or a debugger.", peer->card->pid);
    } else if (peer->shares_memory) {
        fprintf(out, "it is busy outside MPI. Look at process %d.", peer->card->pid);
    } else {
        fprintf(out,
                "either it is busy outside MPI, or the transport has stopped delivering. Look at "
                "process %d there; if that is inside MPI, check the network and UCX_NET_DEVICES.",
                peer->card->pid);
    }
}

static void write_wait(FILE *out, const ferry_enquiry_t *enquiry)
{
    write_standing(out, enquiry->suspects[0]);
    size_t detailed = 1;
    size_t silent = 0;
    size_t waiting = 0;
    for (size_t i = 1; i < enquiry->count; i++) {
        const ferry_witness_t *witness = (const ferry_witness_t *)enquiry->suspects[i];
        if (!ferry_enquiry_reached(&witness->suspect)) {
            continue;
        }
        if (witness->asked) {
            if (++silent <= MOST_SILENT) {
                write_silence(out, &witness->suspect);
            }
        } else if (!witness->suspect.standing->finalizing && ++detailed <= MOST_DETAILED) {
            write_standing(out, &witness->suspect);
        } else {
            waiting++;
        }
    }
    if (silent > MOST_SILENT) {
        fprintf(out, "\n  %zu more ranks do not answer.", silent - MOST_SILENT);
    }
    if (waiting > 0) {
        fprintf(out, "\n  %zu more answered, from MPI_Finalize or another call.", waiting);
    }
    if (ferry_link.threaded && silent == 0) {
        fprintf(out,
                "\n  With MPI_THREAD_MULTIPLE another thread may yet send or receive, so ferry "
                "cannot tell whether this wait will end.");
    }
}

void ferry_report(const ferry_enquiry_t *enquiry, ferry_occasion_t occasion, const char *abort_by)
{
    char text[7800];
    FILE *out = ferry_require_memory(fmemopen(text, sizeof(text), "w"), "a stall report");
    const ferry_suspect_t *own = enquiry->suspects[0];
    if (own->stuck_on != FERRY_NOT_STUCK && !own->standing->finalizing) {
        write_deadlock(out, enquiry);
    } else {
        fprintf(out, occasion == FERRY_ASKED ? "stall report, as asked by signal."
                                             : "stall: no message has come for a long time.");
        write_wait(out, enquiry);
        if (occasion == FERRY_LONG_WAIT) {
            fprintf(out, "\n  If such a wait is normal for this program, raise "
                         "pml_ferry_stall_patience (seconds).");
        }
    }
    if (abort_by != NULL) {
        fprintf(out, "\n  The job ends here, because pml_ferry_%s is set.", abort_by);
    } else if (occasion != FERRY_ASKED) {
        fprintf(out, "\n  The job goes on waiting; pml_ferry_%s=1 would end it.",
                occasion == FERRY_DEADLOCK ? "deadlock_abort" : "stall_abort");
    }
    fclose(out);
    ferry_say("%s", text);
}
