#include "ompi/compat/series.h"

#include "ompi/select/peers.h"

#include "ompi/common/directory.h"
#include "ompi/select/record.h"
#include "ompi/select/selection.h"
#include "ompi/select/voice.h"
#include "select/notice.h"

#define DIFFERENCE_HEADLINE "the job ends, because its ranks chose different PMLs."

enum {
    MOST_RANGES_LISTED = 8
};

static ferry_name_t self(void)
{
    return ferry_host_name(OPAL_PROC_MY_NAME);
}

static ferry_name_t sibling(uint32_t rank)
{
    return (ferry_name_t){self().job, rank};
}

static bool uses_ferry(uint32_t rank)
{
    if (rank == self().rank) {
        return ferry_record_own()->uses_ferry;
    }
    ferry_record_t *record = ferry_record_fetch(sibling(rank));
    bool uses = record != NULL && record->uses_ferry;
    free(record);
    return uses;
}

/* The first rank in [from, limit) whose use of ferry is `wanted`, or `limit`. */
static uint32_t find_rank(uint32_t from, uint32_t limit, bool wanted)
{
    while (from < limit && uses_ferry(from) != wanted) {
        from++;
    }
    return from;
}

bool ferry_peers_any_differs(void)
{
    uint32_t size = ompi_process_info.num_procs;
    return find_rank(1, size, !uses_ferry(0)) < size;
}

/* "2-3, 7" */
static const char *ranks_without_ferry(ferry_arena_t *arena)
{
    uint32_t size = ompi_process_info.num_procs;
    const char *text = "";
    uint32_t first = find_rank(0, size, false);
    for (unsigned ranges = 0; first < size && ranges < MOST_RANGES_LISTED; ranges++) {
        uint32_t end = find_rank(first + 1, size, true);
        text = ferry_format(arena, "%s%s%u", text, ranges > 0 ? ", " : "", first);
        if (end > first + 1) {
            text = ferry_format(arena, "%s-%u", text, end - 1);
        }
        first = find_rank(end, size, false);
    }
    return ferry_format(arena, " Ranks without ferry: %s%s.", text, first < size ? ", ..." : "");
}

static void notify_difference(ferry_verdict_t *verdict, ferry_name_t user, ferry_name_t other,
                              const ferry_record_t *others_record, const char *census)
{
    ferry_notify(verdict, FERRY_NOTICE_RANKS_DIFFER,
                 "Run ferry-info on both hosts and make their installation and settings alike, or "
                 "set pml=^ferry for the whole job",
                 "%s uses ferry, but %s does not: %s.%s", ferry_directory_label(user).text,
                 ferry_directory_label(other).text,
                 others_record != NULL ? others_record->text
                                       : "ferry is not installed there, or another PML was named",
                 census);
}

static _Noreturn void end_job_because_of(ferry_name_t name, const ferry_record_t *record)
{
    ferry_verdict_t *difference = ferry_verdict_new(NULL);
    notify_difference(difference, self(), name, record, "");
    ferry_voice_speak(difference, DIFFERENCE_HEADLINE, FERRY_SCOPE_ALL);
    ferry_voice_end_job(false);
}

/* The host is about to check these, and would end the job without a reason. */
static void check_neighbours(void)
{
    size_t count = 0;
    ompi_proc_t **known = ompi_proc_get_allocated(&count);
    for (size_t i = 0; i < count; i++) {
        ferry_name_t name = ferry_host_name(known[i]->super.proc_name);
        if (name.job == self().job && OPAL_PROC_ON_LOCAL_NODE(known[i]->super.proc_flags) &&
            !uses_ferry(name.rank)) {
            end_job_because_of(name, ferry_record_fetch(name));
        }
    }
    free(known);
}

/* The ranks that agree with rank 0 go on to the fence at the end of MPI_Init. mpirun can hang or
 * crash if it has to kill ranks in a fence that is half full, so complete that fence first. */
static void release_the_others(const ferry_record_t *root)
{
    /* In 5.0, a rank that was told to use pml/ob1 fails before that fence, for want of our BTLs. */
    if (opal_pmix_collect_all_data && (root == NULL ? !FERRY_OMPI_5 : !root->stops)) {
        ferry_series_pass_init_fences();
    }
}

void ferry_peers_require_agreement(ferry_verdict_t *verdict, unsigned unspoken)
{
    const ferry_record_t *own = ferry_record_own();
    /* A job that turned the full exchange off does not want every rank to call on rank 0. Its
     * ranks that use ferry find out about other nodes at first contact. */
    if (own->uses_ferry && !opal_pmix_collect_all_data) {
        check_neighbours();
        return;
    }
    if (self().rank == 0) {
        return;
    }
    ferry_record_t *root = ferry_record_fetch(sibling(0));
    if ((root != NULL && root->uses_ferry) == own->uses_ferry) {
        free(root);
        return;
    }
    if (find_rank(1, self().rank, own->uses_ferry) < self().rank) {
        release_the_others(root);
        ferry_voice_end_job(true);
    }
    const char *census = ranks_without_ferry(ferry_verdict_arena(verdict));
    ferry_verdict_t *difference = ferry_verdict_new(NULL);
    if (own->uses_ferry) {
        notify_difference(difference, self(), sibling(0), root, census);
    } else {
        notify_difference(difference, sibling(0), self(), own, census);
    }
    ferry_voice_speak(verdict, "its verdict differs from that of rank 0.", unspoken);
    ferry_voice_speak(difference, DIFFERENCE_HEADLINE, FERRY_SCOPE_ALL);
    release_the_others(root);
    ferry_voice_end_job(false);
}

typedef struct overlap {
    const char *shared; /* "docker0 (172.17.0.1)" */
    const char *others; /* this rank's other interfaces */
    bool total;         /* the peer has no address of its own */
} overlap_t;

static bool has_address(const char *list, const char *entry, ferry_arena_t *arena)
{
    return strstr(list, ferry_format(arena, "%s,", strrchr(entry, '='))) != NULL;
}

static overlap_t find_overlap(ferry_arena_t *arena, const ferry_record_t *peer)
{
    overlap_t overlap = {0};
    if (peer == NULL || peer->network_stack == ferry_record_own()->network_stack) {
        return overlap;
    }
    const char *here = ferry_record_addresses(ferry_record_own());
    const char *there = ferry_record_addresses(peer);
    char *rest;
    for (char *entry = strtok_r(ferry_format(arena, "%s", here), ",", &rest); entry != NULL;
         entry = strtok_r(NULL, ",", &rest)) {
        bool shared = has_address(there, entry, arena);
        char *address = strrchr(entry, '=');
        *address++ = '\0';
        if (shared) {
            overlap.shared = ferry_format(arena, "%s (%s)", entry, address);
        } else {
            overlap.others = ferry_format(arena, "%s%s%s", overlap.others ? overlap.others : "",
                                          overlap.others ? "," : "", entry);
        }
    }
    overlap.total = overlap.shared != NULL;
    for (char *entry = strtok_r(ferry_format(arena, "%s", there), ",", &rest); entry != NULL;
         entry = strtok_r(NULL, ",", &rest)) {
        overlap.total = overlap.total && has_address(here, entry, arena);
    }
    return overlap;
}

void ferry_peers_compare_addresses(ferry_verdict_t *verdict)
{
    ferry_name_t last = sibling(ompi_process_info.num_procs - 1);
    if (last.rank == 0 || *ferry_record_addresses(ferry_record_own()) == '\0') {
        return;
    }
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_record_t *record = ferry_record_fetch(last);
    overlap_t overlap = find_overlap(arena, record);
    if (overlap.shared != NULL && overlap.others != NULL && !overlap.total) {
        ferry_notify(verdict, FERRY_NOTICE_ADDRESS_SHARED,
                     ferry_format(arena, "Set UCX_NET_DEVICES=%s", overlap.others),
                     "The interface %s has the same address here as for %s. If UCX picks it, the "
                     "connection comes back to this host and fails.",
                     overlap.shared, ferry_directory_label(last).text);
    }
    free(record);
}

static bool is_reachable(ferry_name_t name, const ferry_record_t *record)
{
    if (*ferry_record_addresses(record) == '\0') {
        return true;
    }
    ferry_verdict_t *verdict = ferry_verdict_new(NULL);
    overlap_t overlap = find_overlap(ferry_verdict_arena(verdict), record);
    if (overlap.total) {
        ferry_notify(
            verdict, FERRY_NOTICE_PEER_UNREACHABLE,
            "Bring up an interface that joins the two hosts, and name it in UCX_NET_DEVICES",
            "%s can be reached only at addresses that this host has too, such as that of "
            "%s, so a connection would come back here.",
            ferry_directory_label(name).text, overlap.shared);
        ferry_voice_speak(verdict, "a peer cannot be reached.", FERRY_SCOPE_ALL);
    }
    ferry_verdict_free(verdict);
    return !overlap.total;
}

bool ferry_selection_agrees_with(ferry_name_t name)
{
    ferry_record_t *record = ferry_record_fetch(name);
    bool same_job = name.job == self().job;
    if (record == NULL && !same_job) {
        return true; /* the directory says what linking two jobs takes */
    }
    if (record != NULL && record->uses_ferry) {
        bool reachable = is_reachable(name, record);
        free(record);
        return reachable;
    }
    if (record != NULL && same_job && opal_pmix_collect_all_data) {
        ferry_voice_yield(); /* to the rank that found this in MPI_Init */
    }
    end_job_because_of(name, record);
}
