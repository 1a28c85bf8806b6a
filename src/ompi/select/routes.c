/* Each rank is compared with the first of its node, and that with rank 0. So a healthy job costs a
 * rank one record, and of the ranks that differ only the lowest speaks. */
#include "ompi/compat/series.h"

#include "ompi/select/routes.h"

#include "ompi/common/directory.h"
#include "ompi/select/parameters.h"
#include "ompi/select/record.h"
#include "ompi/select/voice.h"
#include "select/notice.h"

typedef struct rank {
    ferry_name_t name;
    ferry_transport_set_t transports; /* none if it does not use ferry */
    bool has_notices;
} rank_t;

static rank_t look_up(uint32_t number)
{
    rank_t rank = {.name = {ferry_link.name.job, number}};
    ferry_record_t *fetched = number != ferry_link.name.rank ? ferry_record_fetch(rank.name) : NULL;
    const ferry_record_t *record = number != ferry_link.name.rank ? fetched : ferry_record_own();
    if (record != NULL) {
        rank.transports = record->transports;
        rank.has_notices = record->job_notices != 0 || record->local_notices != 0;
    }
    free(fetched);
    return rank;
}

/* The host knows the whole node. */
static uint32_t *lower_ranks_of_node(size_t *count)
{
    size_t known_count = 0;
    ompi_proc_t **known = ompi_proc_get_allocated(&known_count);
    uint32_t *ranks = ferry_must(calloc(known_count + 1, sizeof(*ranks)));
    *count = 0;
    for (size_t i = 0; i < known_count; i++) {
        ferry_name_t name = ferry_host_name(known[i]->super.proc_name);
        if (name.job == ferry_link.name.job && name.rank < ferry_link.name.rank &&
            OPAL_PROC_ON_LOCAL_NODE(known[i]->super.proc_flags)) {
            ranks[(*count)++] = name.rank;
        }
    }
    free(known);
    return ranks;
}

static void report(rank_t other, rank_t own, const char *consequence, const char *fix)
{
    ferry_settings_t settings = {0};
    ferry_selection_read_parameters(&settings);
    ferry_verdict_t *verdict = ferry_verdict_new(settings.silence);
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_notify(
        verdict, FERRY_NOTICE_TRANSPORTS_DIFFER,
        ferry_format(arena, "%s; or, if that is meant, pml_ferry_silence=transports-differ", fix),
        "%s has opened %s, but %s has opened %s. %s.", ferry_directory_label(other.name).text,
        ferry_transport_set_text(arena, other.transports), ferry_directory_label(own.name).text,
        ferry_transport_set_text(arena, own.transports), consequence);
    ferry_voice_speak(verdict, "the job runs on ferry, but note:", FERRY_SCOPE_ALL);
    ferry_verdict_free(verdict);
}

static bool misses(rank_t a, rank_t b, ferry_role_t role)
{
    return ferry_transport_sets_miss(a.transports, b.transports, role);
}

static void compare_within_node(rank_t own, const uint32_t *lower, size_t count)
{
    uint32_t lowest = lower[0];
    for (size_t i = 1; i < count; i++) {
        lowest = FERRY_MIN(lowest, lower[i]);
    }
    rank_t first = look_up(lowest);
    bool speaks = misses(first, own, FERRY_ROLE_SHARED_MEMORY);
    for (size_t i = 0; i < count && speaks; i++) {
        speaks = !misses(first, look_up(lower[i]), FERRY_ROLE_SHARED_MEMORY);
    }
    if (speaks) {
        report(first, own,
               "They share a node but no shared-memory transport, so their messages cross the "
               "network, which slows every rank that waits for them",
               "Give all ranks the same UCX_TLS and UCX_SHM_DEVICES");
    }
}

/* A rank whose card is down or excluded has said so itself. One that has no card cannot know. */
static bool misses_rdma_unannounced(rank_t a, rank_t b)
{
    return misses(a, b, FERRY_ROLE_RDMA) && !a.has_notices && !b.has_notices;
}

static void compare_between_nodes(rank_t own)
{
    rank_t root = look_up(0);
    bool speaks = misses_rdma_unannounced(root, own);
    for (uint32_t lower = 1; lower < own.name.rank && speaks; lower++) {
        speaks = !misses_rdma_unannounced(root, look_up(lower));
    }
    if (speaks) {
        report(root, own,
               "They have no RDMA transport in common, so their messages go over TCP, which slows "
               "every rank that waits for them",
               "Run ferry-info on both hosts, and make their cards and UCX_TLS alike");
    }
}

void ferry_routes_compare(void)
{
    rank_t own = look_up(ferry_link.name.rank);
    size_t count;
    uint32_t *lower = lower_ranks_of_node(&count);
    if (count > 0) {
        compare_within_node(own, lower, count);
    } else if (own.name.rank > 0 && opal_pmix_collect_all_data) {
        compare_between_nodes(own);
    }
    free(lower);
}
