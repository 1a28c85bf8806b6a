/* Ranks that select different PMLs cannot communicate, so the job ends with the reason. */
#include "ompi/select/peers.h"

#include "ompi/common/modex.h"
#include "ompi/select/notices.h"
#include "ompi/select/selection.h"
#include "ompi/workarounds/init_fences.h"
#include "select/notice.h"

enum {
    MAX_RANGES_LISTED = 8
};

static bool uses_ferry(uint32_t rank)
{
    return ferry_record_get(ferry_name_of_rank(rank), NULL).uses_ferry;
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

/* " Ranks without ferry: 2-3, 7." */
static const char *ranks_without_ferry(ferry_arena_t *arena)
{
    uint32_t size = ompi_process_info.num_procs;
    ferry_names_t ranges = {0};
    uint32_t first = find_rank(0, size, false);
    while (first < size && ranges.count < MAX_RANGES_LISTED) {
        uint32_t end = find_rank(first + 1, size, true);
        ferry_names_add(arena, &ranges,
                        end > first + 1 ? ferry_format(arena, "%u-%u", first, end - 1)
                                        : ferry_format(arena, "%u", first));
        first = find_rank(end, size, false);
    }
    return ferry_format(arena, " Ranks without ferry: %s%s.",
                        ferry_names_join(arena, &ranges, ", "), first < size ? ", ..." : "");
}

static void report_mismatch(ferry_name_t with, ferry_name_t without, const char *suffix)
{
    ferry_verdict_t *verdict = ferry_verdict_new(NULL);
    ferry_record_t record = ferry_record_get(without, ferry_verdict_arena(verdict));
    ferry_notify(verdict, FERRY_NOTICE_RANKS_DIFFER,
                 "Run ferry-info on both hosts and make their installation and settings alike, or "
                 "set pml=^ferry for the whole job",
                 "%s uses ferry, but %s does not: %s.%s", ferry_modex_label(with).text,
                 ferry_modex_label(without).text,
                 record.exists ? record.reason
                               : "ferry is not installed there, or another PML was named",
                 suffix);
    ferry_notices_print(verdict, "the job ends, because its ranks chose different PMLs.",
                        FERRY_SCOPE_ALL);
    ferry_verdict_free(verdict);
}

/* The host is about to check these in add_procs, and would end the job without a reason. */
static void check_local_peers(ferry_arena_t *arena)
{
    size_t count;
    const uint32_t *ranks = ferry_local_ranks(arena, &count);
    ferry_for_each (rank, ranks, count) {
        if (!uses_ferry(*rank)) {
            report_mismatch(ferry_own_name(), ferry_name_of_rank(*rank), "");
            ferry_notices_abort(false);
        }
    }
}

void ferry_peers_check_pml(ferry_verdict_t *verdict, unsigned scopes)
{
    ferry_name_t self = ferry_own_name();
    ferry_name_t first = ferry_name_of_rank(0);
    bool with_ferry = uses_ferry(self.rank);
    /* A job that turned the full modex off does not want every rank to fetch from rank 0. Its
     * ranks that use ferry find out about other nodes at first contact. */
    if (with_ferry && !opal_pmix_collect_all_data) {
        check_local_peers(ferry_verdict_arena(verdict));
        return;
    }
    ferry_record_t root = ferry_record_get(first, NULL);
    if (root.uses_ferry == with_ferry) {
        return;
    }
    bool reports = find_rank(1, self.rank, with_ferry) == self.rank;
    if (reports) {
        const char *ranks = ranks_without_ferry(ferry_verdict_arena(verdict));
        ferry_notices_print(verdict, "its verdict differs from that of rank 0.", scopes);
        report_mismatch(with_ferry ? self : first, with_ferry ? first : self, ranks);
    }
    /* The ranks that agree with rank 0 go on to the fence at the end of MPI_Init. mpirun can hang
     * or crash if it has to kill ranks in a fence that is half full, so complete that fence first.
     * In 5.0, a rank that was told to use pml/ob1 fails before it, for want of our BTLs. */
    if (opal_pmix_collect_all_data && (root.exists ? !root.aborts : !FERRY_OMPI_5)) {
        ferry_init_fences_join(reports);
    }
    ferry_notices_abort(!reports);
}

bool ferry_selection_check_peer(ferry_name_t name)
{
    ferry_arena_t arena = {0};
    ferry_record_t record = ferry_record_get(name, &arena);
    bool same_job = name.job == ferry_own_name().job;
    /* Of another job with no record, the fetch of its address reports what is needed. */
    if (!record.uses_ferry && (record.exists || same_job)) {
        if (record.exists && same_job && opal_pmix_collect_all_data) {
            ferry_notices_await_abort(); /* by the rank that found this in MPI_Init */
        }
        report_mismatch(ferry_own_name(), name, "");
        ferry_notices_abort(false);
    }
    bool reachable = *record.addresses == '\0' || ferry_peers_check_reachable(name, record);
    ferry_arena_free(&arena);
    return reachable;
}
