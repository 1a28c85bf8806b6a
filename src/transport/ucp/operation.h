/* A UCP operation that has not completed, with what must outlive it. UCP may never complete one
 * after an error, so each endpoint keeps a list and fails them itself. */
#ifndef FERRY_TRANSPORT_UCP_OPERATION_H
#define FERRY_TRANSPORT_UCP_OPERATION_H

#include "transport/ucp/iface.h"

#define FERRY_UCP_SEND_FIELDS                                                                      \
    (UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS)

typedef struct ferry_ucp_operation {
    ucs_list_link_t in_operations;
    ferry_ucp_ep_t *ep;
    ferry_pending_send_t *sends; /* whose references it holds */
    ferry_completion_t *completion;
    bool is_outstanding; /* counted in the endpoint */
    bool writes;         /* to the program's buffer */
    bool has_failed;     /* UCP is done with it, and it waits for the purge */
    bool is_purged;      /* UCP is not, but only its memory is still needed */
    char *bounce_buffer;
    _Alignas(uint64_t) char header[sizeof(ferry_ucp_prefix_t) + FERRY_MAX_HEADER];

    size_t length; /* for the generic datatypes of the next two */

    /* A fragment that UCP has us pack */
    ferry_buffer_t source;
    size_t offset;

    /* A rendezvous into a sink */
    ferry_sink_t *sink;
    size_t delivered;
    ucs_list_link_t out_of_order;
} ferry_ucp_operation_t;

ferry_ucp_operation_t *ferry_ucp_operation_get(ferry_ucp_iface_t *iface);
/* Lists it on the endpoint, and returns it. */
ferry_ucp_operation_t *ferry_ucp_operation_start(ferry_ucp_operation_t *operation,
                                                 ferry_ucp_ep_t *ep,
                                                 ferry_completion_t *completion);
/* Room for one fragment's payload, for as long as the operation lasts. */
char *ferry_ucp_operation_bounce_buffer(ferry_ucp_operation_t *operation);
/* For an eager ucp_am_send_nbx that completes the operation. */
ucp_request_param_t ferry_ucp_send_params(ferry_ucp_operation_t *operation);
/* Takes what the UCP call returned. Its callback, if that runs, must complete the operation. */
void ferry_ucp_operation_posted(ferry_ucp_operation_t *operation, ucs_status_ptr_t request);
void ferry_ucp_operation_complete(ferry_ucp_operation_t *operation, ucs_status_t status);

bool ferry_ucp_may_write(ferry_ep_t *ep);
void ferry_ucp_purge(ferry_ep_t *super, ucs_status_t status);

#endif
