/* UCP's active messages as they come, with no PML above them: eager up to 8 KiB, then UCP's
 * rendezvous. They carry a header of the size of ferry's. */
#include <string.h>

#include <ucp/api/ucp.h>

#include "bench.h"

enum {
    HEADER_BYTES = 20,
    EAGER_BYTES = 8192
};

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static const command_t *shape;
static char *sent;
static char *received;
static long arrived;
static long awaited;
static long unsent;

static void require(ucs_status_t status, const char *call)
{
    if (status != UCS_OK) {
        die("%s: %s", call, ucs_status_string(status));
    }
}

static void on_fetched(void *request, ucs_status_t status, size_t length, void *unused)
{
    (void)length, (void)unused;
    require(status, "a bare receive");
    ucp_request_free(request);
    arrived++;
}

static ucs_status_t on_message(void *unused, const void *header, size_t header_size, void *data,
                               size_t length, const ucp_am_recv_param_t *param)
{
    (void)unused, (void)header_size;
    /* A receiver cannot know where the data goes before it has read the header. */
    int32_t place;
    memcpy(&place, header, sizeof(place));
    char *to = received + (size_t)place * shape->bytes;
    if (!(param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)) {
        memcpy(to, data, length);
        arrived++;
        return UCS_OK;
    }
    ucp_request_param_t fetch = {.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                 .cb.recv_am = on_fetched};
    ucs_status_ptr_t request = ucp_am_recv_data_nbx(worker, data, to, length, &fetch);
    require(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : UCS_OK, "ucp_am_recv_data_nbx");
    return UCS_INPROGRESS;
}

static void on_sent(void *request, ucs_status_t status, void *unused)
{
    (void)unused;
    require(status, "a bare send");
    ucp_request_free(request);
    unsent--;
}

static void send_one(int32_t place, size_t bytes)
{
    /* The host's checks of the arguments, which come before any PML. */
    MPI_Send(sent, (int)bytes, MPI_BYTE, MPI_PROC_NULL, TAG_DATA, team_comm);
    static int32_t headers[MAX_DEPTH][HEADER_BYTES / sizeof(int32_t)];
    static ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_FLAGS, .cb.send = on_sent};
    params.flags = bytes > EAGER_BYTES ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER;
    headers[place][0] = place;
    ucs_status_ptr_t request = ucp_am_send_nbx(endpoint, 0, headers[place], HEADER_BYTES,
                                               sent + (size_t)place * bytes, bytes, &params);
    if (request != NULL) {
        require(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : UCS_OK, "ucp_am_send_nbx");
        unsent++;
    }
}

static void await(long messages)
{
    awaited += messages;
    for (long polls = 0; arrived < awaited || unsent > 0; polls++) {
        ucp_worker_progress(worker);
        team_relax(polls);
    }
}

static void connect_to_peer(void)
{
    ucp_address_t *mine;
    size_t size;
    require(ucp_worker_get_address(worker, &mine, &size), "ucp_worker_get_address");
    static char theirs[65536];
    MPI_Sendrecv(mine, (int)size, MPI_BYTE, 1 - team_rank, TAG_TEAM, theirs, sizeof(theirs),
                 MPI_BYTE, 1 - team_rank, TAG_TEAM, team_comm, MPI_STATUS_IGNORE);
    ucp_worker_release_address(worker, mine);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)theirs};
    require(ucp_ep_create(worker, &params, &endpoint), "ucp_ep_create");
}

/* The worker stays until the process ends, as closing it in step with the peer buys nothing. */
static void prepare(const command_t *command)
{
    shape = command;
    sent = send_buffer(command->bytes * (size_t)command->depth);
    received = receive_buffer(command->bytes * (size_t)command->depth);
    if (worker != NULL) {
        return;
    }
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_AM};
    require(ucp_init(&features, NULL, &context), "ucp_init");
    require(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "ucp_worker_create");
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                    UCP_AM_HANDLER_PARAM_FIELD_CB,
                                      .cb = on_message};
    require(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");
    connect_to_peer();
}

static long latency(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 1) {
            await(1);
        }
        send_one(0, command->bytes);
        if (team_rank == 0) {
            await(1);
        }
    }
    await(0);
    return 2 * iterations;
}

static long stream(const command_t *command, long iterations)
{
    for (long i = 0; i < iterations; i++) {
        if (team_rank == 0) {
            for (int place = 0; place < command->depth; place++) {
                send_one(place, command->bytes);
            }
            await(1);
        } else {
            await(command->depth);
            send_one(0, 0);
        }
    }
    await(0);
    return iterations * command->depth;
}

const kernel_t bare_ucp_kernels[] = {
    {"bare-ucp-latency", prepare, latency, NULL, false},
    {"bare-ucp-stream", prepare, stream, NULL, false},
    {NULL, NULL, NULL, NULL, false},
};
