#include "diag/counters.h"

#define ALL (~0U)

const ferry_traffic_view_t ferry_traffic_views[FERRY_TRAFFIC_VIEWS] = {
    {"ring", "to peers with a ring", ALL, 1U << FERRY_EP_RING},
    {"ucp", "through UCX's own transports", ALL, 1U << FERRY_EP_NETWORK},
    {"self", "to this rank itself", ALL, 1U << FERRY_EP_SELF},
    {"eager", "before their receive was known", 1U << FERRY_EAGER, ALL},
    {"rendezvous", "once their receive was known", 1U << FERRY_RENDEZVOUS, ALL},
};

ferry_traffic_t ferry_traffic_in(const ferry_sent_t *sent, const ferry_traffic_view_t *view)
{
    ferry_traffic_t total = {0};
    for (unsigned protocol = 0; protocol < FERRY_PROTOCOLS; protocol++) {
        for (unsigned kind = 0; kind < FERRY_EP_KINDS; kind++) {
            if ((view->protocols >> protocol & 1) && (view->ep_kinds >> kind & 1)) {
                ferry_traffic_add(&total, &sent->by[protocol][kind]);
            }
        }
    }
    return total;
}

void ferry_sent_merge(ferry_sent_t *total, const ferry_sent_t *part)
{
    for (unsigned protocol = 0; protocol < FERRY_PROTOCOLS; protocol++) {
        for (unsigned kind = 0; kind < FERRY_EP_KINDS; kind++) {
            ferry_traffic_add(&total->by[protocol][kind], &part->by[protocol][kind]);
        }
    }
}

ferry_sent_t ferry_sent_total(const ferry_worker_t *worker)
{
    ferry_sent_t total = {0};
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        ferry_sent_merge(&total, &ferry_proc_of(peer)->sent);
    }
    return total;
}

void ferry_counters_merge(ferry_counters_t *total, const ferry_counters_t *part)
{
    for (unsigned class = 0; class < FERRY_SIZE_CLASSES; class ++) {
        total->sent_by_size[class] += part->sent_by_size[class];
    }
    total->posted.peak = FERRY_MAX(total->posted.peak, part->posted.peak);
    total->unexpected.peak = FERRY_MAX(total->unexpected.peak, part->unexpected.peak);
    total->shared_copy_bytes += part->shared_copy_bytes;
    total->credit_stalls += part->credit_stalls;
}
