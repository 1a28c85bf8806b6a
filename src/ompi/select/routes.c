/* Notices about the route between two ranks that both use ferry. */
#include "ompi/select/peers.h"

#include "ompi/common/modex.h"
#include "ompi/select/notices.h"
#include "select/notice.h"

static bool has_notices(ferry_record_t record)
{
    return record.job_notices != 0 || record.node_notices != 0;
}

static bool lacks_common(ferry_role_t role, ferry_record_t leader, uint32_t rank)
{
    ferry_record_t other = ferry_record_get(ferry_name_of_rank(rank), NULL);
    /* A rank whose card is down or excluded has reported that. One that has no card cannot know. */
    bool reported = role == FERRY_ROLE_RDMA && (has_notices(leader) || has_notices(other));
    return !reported && ferry_transport_sets_miss(leader.transports, other.transports, role);
}

/* Each rank is compared with the first of its node, and that with rank 0. So a healthy job costs a
 * rank one record, and of the ranks that differ only the lowest reports. */
void ferry_peers_check_transports(ferry_verdict_t *verdict)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_name_t self = ferry_own_name();
    size_t count;
    const uint32_t *ranks = ferry_local_ranks(arena, &count);
    uint32_t lowest = self.rank;
    ferry_for_each (rank, ranks, count) {
        lowest = FERRY_MIN(lowest, *rank);
    }
    bool local = lowest < self.rank;
    if (self.rank == 0 || !(local || opal_pmix_collect_all_data)) {
        return;
    }
    ferry_role_t role = local ? FERRY_ROLE_SHARED_MEMORY : FERRY_ROLE_RDMA;
    ferry_name_t name = ferry_name_of_rank(local ? lowest : 0);
    ferry_record_t leader = ferry_record_get(name, NULL);
    bool reports = lacks_common(role, leader, self.rank);
    for (uint32_t i = 0; i < (local ? count : self.rank) && reports; i++) {
        uint32_t rank = local ? ranks[i] : i;
        reports = rank >= self.rank || !lacks_common(role, leader, rank);
    }
    if (reports) {
        const char *fix =
            local ? "Give all ranks the same UCX_TLS and UCX_SHM_DEVICES"
                  : "Run ferry-info on both hosts, and make their cards and UCX_TLS alike";
        ferry_notify(
            verdict, FERRY_NOTICE_TRANSPORTS_DIFFER,
            ferry_format(arena, "%s; or, if that is meant, pml_ferry_silence=transports-differ",
                         fix),
            "%s has opened %s, but %s has opened %s. %s, which slows every rank that waits for "
            "them.",
            ferry_modex_label(name).text, ferry_transport_set_text(arena, leader.transports),
            ferry_modex_label(self).text,
            ferry_transport_set_text(arena, ferry_record_get(self, NULL).transports),
            local ? "They share a node but no shared-memory transport, so their messages cross the "
                    "network"
                  : "They have no RDMA transport in common, so their messages go over TCP");
    }
}

/* The interfaces of one record, split by whether another network stack has their address too. */
typedef struct overlap {
    const char *shared; /* one of those that it has, as "docker0 (172.17.0.1)"; or NULL */
    ferry_names_t distinct;
} overlap_t;

static overlap_t find_overlap(ferry_arena_t *arena, ferry_record_t record, ferry_record_t other)
{
    overlap_t overlap = {0};
    ferry_names_t entries = ferry_split(arena, record.addresses, ",");
    ferry_for_each (entry, entries.items, entries.count) {
        const char *address = strrchr(*entry, '=') + 1;
        const char *name = ferry_format(arena, "%.*s", (int)(address - *entry - 1), *entry);
        if (record.network_stack != other.network_stack &&
            strstr(other.addresses, ferry_format(arena, "=%s,", address)) != NULL) {
            overlap.shared = ferry_format(arena, "%s (%s)", name, address);
        } else {
            ferry_names_add(arena, &overlap.distinct, name);
        }
    }
    return overlap;
}

void ferry_peers_check_addresses(ferry_verdict_t *verdict)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_record_t own = ferry_record_get(ferry_own_name(), arena);
    if (*own.addresses == '\0') {
        return;
    }
    ferry_name_t last = ferry_name_of_rank(ompi_process_info.num_procs - 1);
    ferry_record_t peer = ferry_record_get(last, arena);
    overlap_t here = find_overlap(arena, own, peer);
    if (here.shared != NULL && here.distinct.count > 0 &&
        find_overlap(arena, peer, own).distinct.count > 0) {
        ferry_notify(verdict, FERRY_NOTICE_ADDRESS_SHARED,
                     ferry_format(arena, "Set UCX_NET_DEVICES=%s",
                                  ferry_names_join(arena, &here.distinct, ",")),
                     "The interface %s has the same address here as for %s. If UCX picks it, the "
                     "connection comes back to this host and fails.",
                     here.shared, ferry_modex_label(last).text);
    }
}

bool ferry_peers_check_reachable(ferry_name_t name, ferry_record_t peer)
{
    ferry_verdict_t *verdict = ferry_verdict_new(NULL);
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_record_t own = ferry_record_get(ferry_own_name(), arena);
    overlap_t there = find_overlap(arena, peer, own);
    bool reachable = there.shared == NULL || there.distinct.count > 0;
    if (!reachable) {
        ferry_notify(
            verdict, FERRY_NOTICE_PEER_UNREACHABLE,
            "Bring up an interface that joins the two hosts, and name it in UCX_NET_DEVICES",
            "%s can be reached only at addresses that this host has too, such as that of "
            "%s, so a connection would come back here.",
            ferry_modex_label(name).text, find_overlap(arena, own, peer).shared);
        ferry_notices_print(verdict, "a peer cannot be reached.", FERRY_SCOPE_ALL);
    }
    ferry_verdict_free(verdict);
    return reachable;
}
