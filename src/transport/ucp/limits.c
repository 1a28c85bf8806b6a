#include "transport/ucp/limits.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "select/probe.h"
#include "transport/address.h"

/* Sends that UCP may have outstanding for one peer. The rest wait in the pending queue, which is
 * cheaper and can batch them. */
#define MAX_OUTSTANDING 64
#define MAX_OUTSTANDING_ON_TCP 4
#define UCX_FIFO_SLOTS 64
#define UCP_OWN_HEADER 8
#define MOST_OVERHEAD (sizeof(ferry_ucp_prefix_t) + FERRY_MAX_HEADER)
#define MOST_EAGER ((size_t)1 << 30)
#define PURPOSE "the description of an endpoint"

/* To be freed; NULL without memory. */
static char *printout_of(const ucp_config_t *config, ucp_ep_h handle)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (stream == NULL) {
        return NULL;
    }
    if (config != NULL) {
        ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
    } else {
        ucp_ep_print_info(handle, stream);
    }
    fclose(stream);
    return text;
}

bool ferry_ucp_limits_init(ferry_ucp_iface_t *iface, const ucp_config_t *config)
{
    ucs_list_head_init(&iface->known_lanes);
    iface->settings = printout_of(config, NULL);
    return iface->settings != NULL;
}

void ferry_ucp_limits_cleanup(ferry_ucp_iface_t *iface)
{
    ferry_ucp_limits_t *limits;
    ferry_ucp_limits_t *next;
    ucs_list_for_each_safe (limits, next, &iface->known_lanes, in_known_lanes) {
        free(limits);
    }
    free(iface->settings);
}

static bool is_socket(const ferry_ucp_limits_t *limits)
{
    return strcmp(limits->ucp.transport, "tcp") == 0;
}

static size_t max_single(const ferry_ucp_iface_t *iface, const ferry_ucp_limits_t *limits)
{
    const ferry_config_t *config = &iface->super.worker->config;
    /* UCX sends more at once on TCP than it says, as long as that is zero-copy. */
    if (is_socket(limits)) {
        return config->tcp_fragment + MOST_OVERHEAD;
    }
    size_t size = limits->ucp.max_single;
    /* Only UCT can tell, and it takes a while, which is not worth it where rings will take over. */
    if (size == 0 && !(limits->shares_memory && config->ring)) {
        size_t max_bcopy = ferry_probe_max_bcopy(limits->ucp.transport, limits->ucp.device);
        size = max_bcopy > UCP_OWN_HEADER ? max_bcopy - UCP_OWN_HEADER : 0;
        iface->super.worker->host->protect_segments();
    }
    /* Should the lane hold very little, UCP splits and joins our fragments. */
    size = FERRY_MAX(FERRY_MAX(size, iface->max_am_header), 4 * MOST_OVERHEAD);
    return FERRY_MIN(size, (size_t)FERRY_MAX_FRAGMENT);
}

static const ferry_ucp_limits_t *find_limits(const ferry_ucp_ep_t *ep)
{
    ferry_ucp_iface_t *iface = ferry_ucp_iface_of(ep);
    const ferry_peer_t *peer = ep->super.peer;
    const char *resources = ferry_address_resources(peer->address);
    ferry_ucp_limits_t *limits;
    ucs_list_for_each (limits, &iface->known_lanes, in_known_lanes) {
        if (limits->shares_memory == peer->shares_memory &&
            strcmp(limits->resources, resources) == 0) {
            return limits;
        }
    }
    size_t size = strlen(resources) + 1;
    limits = ferry_require_memory(malloc(sizeof(*limits) + size), PURPOSE);
    ucs_list_add_tail(&iface->known_lanes, &limits->in_known_lanes);
    limits->shares_memory = peer->shares_memory;
    memcpy(limits->resources, resources, size);
    char *printout = ferry_require_memory(printout_of(NULL, ep->handle), PURPOSE);
    limits->ucp = ferry_ucp_protocols_read(printout);
    free(printout);
    limits->ucp.max_single = max_single(iface, limits);
    if (peer->shares_memory ||
        !ferry_ucp_threshold_read(iface->settings, "ZCOPY_THRESH", false, &limits->unsplit_from) ||
        limits->unsplit_from <= limits->ucp.max_single) {
        limits->unsplit_from = SIZE_MAX;
    }
    return limits;
}

static size_t eager_limit_below(size_t rndv_threshold)
{
    return FERRY_MIN(rndv_threshold - (rndv_threshold > 0), MOST_EAGER);
}

static void set_eager_limits(ferry_ep_t *ep, const ferry_ucp_limits_t *limits)
{
    const ferry_peer_t *peer = ep->peer;
    const ferry_config_t *config = &peer->worker->config;
    const char *settings = ((ferry_ucp_iface_t *)ep->iface)->settings;
    bool is_set =
        is_socket(limits) ? config->tcp_eager_limit_is_set : config->ucp_eager_limit_is_set;
    size_t threshold;
    bool site_has_threshold =
        !is_set && ferry_ucp_threshold_read(settings, "RNDV_THRESH", peer->address->for_local_peers,
                                            &threshold);
    if (site_has_threshold) {
        ep->eager_limit = ep->blocking_eager_limit = eager_limit_below(threshold);
    }
    if (is_socket(limits) || (site_has_threshold && !config->ucp_blocking_eager_limit_is_set)) {
        return;
    }
    /* A sender that has nothing else to do gains from a pipeline of fragments, which needs no round
     * trip and no registered memory. Between far cores one copy by the kernel is faster still. */
    if (!peer->is_far) {
        ep->blocking_eager_limit = FERRY_MAX(ep->eager_limit, config->ucp_blocking_eager_limit);
    }
    /* UCX knows the card. What ferry's defaults let complete without a receive still does. */
    if (peer->shares_memory || is_set || site_has_threshold) {
        return;
    }
    if (limits->ucp.rndv_threshold != SIZE_MAX) {
        ep->eager_limit = FERRY_MAX(ep->eager_limit, eager_limit_below(limits->ucp.rndv_threshold));
    }
    if (!config->ucp_blocking_eager_limit_is_set &&
        ferry_ucp_threshold_read(settings, "RNDV_SEND_NBR_THRESH", false, &threshold)) {
        ep->blocking_eager_limit =
            FERRY_MAX(ep->blocking_eager_limit, eager_limit_below(threshold));
    }
}

static unsigned flags_of(const ferry_peer_t *peer, const ferry_ucp_limits_t *limits)
{
    if (is_socket(limits)) {
        /* From 1.16 its rendezvous over TCP copies the data at both ends, and a fragment at one. */
        return FERRY_EP_SOCKET | FERRY_EP_NEEDS_PROGRESS | FERRY_EP_RNDV |
               (ferry_ucx_version() >= FERRY_UCX(1, 16) ? FERRY_EP_RNDV_IS_SLOWER : 0);
    }
    /* A network card needs no poll for what it has been given. */
    if (!peer->shares_memory) {
        return FERRY_EP_RNDV;
    }
    unsigned common = peer->address->abilities & peer->worker->abilities;
    if ((common & FERRY_CAN_MAP) || peer->allows_cma) {
        return FERRY_EP_NEEDS_PROGRESS | FERRY_EP_RNDV;
    }
    /* UCX aborts when a cross-memory attach that it counted on is refused. */
    if ((common & FERRY_CAN_ATTACH) && peer->address->pid_namespace == ferry_pid_namespace()) {
        return FERRY_EP_NEEDS_PROGRESS;
    }
    /* It counts on none. Its rendezvous still takes GPU memory by IPC. */
    return FERRY_EP_NEEDS_PROGRESS | FERRY_EP_RNDV | FERRY_EP_RNDV_IS_SLOWER;
}

void ferry_ucp_limits_apply(ferry_ucp_ep_t *ucp_ep)
{
    ferry_ep_t *ep = &ucp_ep->super;
    const ferry_config_t *config = &ep->peer->worker->config;
    const ferry_ucp_limits_t *limits = find_limits(ucp_ep);
    ucp_ep->limits = limits;
    ferry_ep_set_limits(ep, limits->ucp.max_single - MOST_OVERHEAD,
                        is_socket(limits) ? config->tcp_eager_limit : config->ucp_eager_limit);
    set_eager_limits(ep, limits);
    ep->flags = flags_of(ep->peer, limits);
    if (is_socket(limits)) {
        ucp_ep->max_outstanding = MAX_OUTSTANDING_ON_TCP;
        return;
    }
    ep->max_fragment_after_envelope =
        limits->ucp.max_single - ferry_ucp_prefix_size(ucp_ep->id) - FERRY_SHORT_HEADER;
    ucp_ep->max_outstanding = MAX_OUTSTANDING;
    size_t overhead = offsetof(ferry_ucp_short_t, payload);
    if (ucp_ep->id == FERRY_UCP_ID_SAME_JOB && limits->ucp.max_short >= overhead &&
        !(config->coalesce && config->coalesce_is_set)) {
        ep->short_limit = FERRY_MIN(limits->ucp.max_short - overhead, FERRY_MIN_FRAGMENT) + 1;
    }
    /* A zero-copy send lasts until the peer's card has acknowledged it. */
    ucp_ep->fast_completion = UCP_OP_ATTR_FLAG_FAST_CMPL;
    /* UCP's first long active message starts a handshake, which cross-memory attach can avoid. */
    ep->short_sends_due = ep->peer->prefers_cma ? UCX_FIFO_SLOTS : 0;
}
