/* UCP's wake-up interface, for the helper thread.
 *
 * UCP asks its lanes for event support only of a context that has UCP_FEATURE_TAG too, which ours
 * has not. So UCP_FEATURE_WAKEUP changes no choice of transport, and a transport without events
 * would simply never wake the helper. */
#include "transport/ucp/iface.h"

#include "core/helper.h"

static ferry_ucp_iface_t *iface_of(const ferry_worker_t *worker)
{
    return (ferry_ucp_iface_t *)ferry_iface_find(worker, &ferry_ucp_transport);
}

static bool is_under_way(ferry_worker_t *worker)
{
    return iface_of(worker)->operation_count > 0;
}

static bool arm(ferry_worker_t *worker)
{
    ucs_status_t status = ucp_worker_arm(iface_of(worker)->handle);
    if (status != UCS_OK && status != UCS_ERR_BUSY) {
        ferry_helper_give_up(worker, "one of UCX's transports has failed to arm its wake-up event");
    }
    return status == UCS_OK;
}

void ferry_ucp_wakeup_init(ferry_ucp_iface_t *iface)
{
    ferry_worker_t *worker = iface->super.worker;
    if (worker->config.progress == FERRY_PROGRESS_OFF) {
        return;
    }
    if (strstr(worker->resources, "ugni") != NULL || strstr(worker->resources, "srd/") != NULL ||
        ucp_worker_get_efd(iface->handle, &worker->network_fd) != UCS_OK) {
        worker->network_fd = -1;
        ferry_helper_give_up(worker, "one of UCX's transports has no wake-up event");
        return;
    }
    iface->observer = (ferry_observer_t){.is_under_way = is_under_way, .arm = arm};
    ucs_list_add_tail(&worker->observers, &iface->observer.in_observers);
}
