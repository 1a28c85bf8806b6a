/* What Open MPI is to each worker. Its collectives and its modex send no messages here. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "diag/requests.h"
#include "job.h"
#include "pt2pt/cancel.h"
#include "pt2pt/receive.h"
#include "pt2pt/send.h"
#include "rma/am/am.h"
#include "rma/shm/shm.h"
#include "transport/address.h"
#include "transport/self/self.h"
#include "transport/shutdown.h"

#define KIB ((size_t)1024)
#define TAG 7
#define MAX_SIZE KIB

typedef struct request_wait {
    ferry_wait_t wait;
    ferry_request_list_t list;
} request_wait_t;

/* The defaults, but the 16 rings are small and come after 2 messages, and patience is short. */
static const ferry_config_t config = {.ring = true,
                                      .shared_copy = true,
                                      .ring_after = 2,
                                      .ring_size = 8 * KIB,
                                      .ring_budget = 128 * KIB,
                                      .ring_fragment = 8 * KIB,
                                      .ring_eager_limit = 128 * KIB,
                                      .ring_far_eager_limit = 16 * KIB,
                                      .copy_chunk = 512 * KIB,
                                      .credit_allowance = 32 * KIB,
                                      .credit_budget = 32 * KIB * KIB};
static const ferry_diag_config_t diag_config = {.stall_seconds = 10, .patience_seconds = 25};
static const ferry_rma_settings_t rma_settings = {.backlog_bytes = 8 * KIB * KIB,
                                                  .attach_bytes = 32 * KIB};

static void *fetch_address(ferry_worker_t *worker, ferry_name_t name, size_t *size)
{
    const rank_t *owner = &job.ranks[name.rank];
    bool is_local = node_of(owner->index) == node_of((int)worker->name.rank);
    *size = owner->address_sizes[is_local];
    return memcpy(ferry_require_memory(malloc(*size), "an address"), owner->addresses[is_local],
                  *size);
}

static bool shares_cache(ferry_worker_t *worker, ferry_name_t name)
{
    (void)worker, (void)name;
    return true;
}

static ferry_label_t label(ferry_name_t name)
{
    ferry_label_t result;
    snprintf(result.text, sizeof(result.text), "rank %u on node%d", name.rank,
             node_of((int)name.rank));
    return result;
}

static ferry_name_t name_of_rank(void *comm, int rank)
{
    (void)comm;
    return (ferry_name_t){1, rank};
}

static void abort_job(void)
{
    fail("ferry ends the job");
}

static void complete(ferry_request_t *request)
{
    REQUIRE(request->status.error == UCS_OK, "a request has failed");
    job.current->receives += !request->is_send && !request->status.cancelled;
}

static void construct_request(void *request)
{
    ferry_request_construct(request, complete);
}

static const ferry_host_t host = {.fetch_address = fetch_address,
                                  .shares_cache = shares_cache,
                                  .label = label,
                                  .name_of_rank = name_of_rank,
                                  .abort_job = abort_job,
                                  .request_size = sizeof(ferry_request_t),
                                  .construct_request = construct_request};

static int barrier(ferry_window_t *window)
{
    meet(&job.ranks[window->rank], NULL);
    return FERRY_RMA_OK;
}

/* A copy for each rank would take gigabytes, so the whole pages of `all` map one file. */
static int allgather(ferry_window_t *window, const void *mine, void *all, size_t size)
{
    static int file;
    static size_t skew;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (window->rank == 0) {
        file = memfd_create("allgather", 0);
        skew = (uintptr_t)all % page;
    }
    barrier(window);
    bool has_worked = pwrite(file, mine, size, (off_t)(skew + window->rank * size)) > 0;
    barrier(window);
    size_t total = size * window->rank_count;
    size_t head = (uintptr_t)all % page == skew ? FERRY_MIN(page - skew, total) : total;
    size_t body = (total - head) / page * page;
    char *tail = (char *)all + head + body;
    has_worked &= pread(file, all, head, (off_t)skew) >= 0 &&
                  pread(file, tail, total - head - body, (off_t)(skew + head + body)) >= 0 &&
                  (body == 0 || mmap((char *)all + head, body, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_FIXED, file, (off_t)page) != MAP_FAILED);
    REQUIRE(has_worked, "an allgather has failed");
    barrier(window);
    if (window->rank == 0) {
        close(file);
    }
    return FERRY_RMA_OK;
}

static int allreduce_max(ferry_window_t *window, int *value)
{
    static int most;
    barrier(window);
    most = window->rank == 0 ? *value : FERRY_MAX(most, *value);
    barrier(window);
    *value = most;
    return FERRY_RMA_OK;
}

static void wait_turn(ferry_window_t *window, const ferry_wait_t *listed)
{
    (void)listed;
    turn(&job.ranks[window->rank]);
}

static void progress(ferry_window_t *window)
{
    ferry_worker_progress(window->worker);
}

static ferry_name_t name_in_window(const ferry_window_t *window, int rank)
{
    (void)window;
    return name_of_rank(NULL, rank);
}

static const char *window_name(const ferry_window_t *window)
{
    (void)window;
    return "";
}

static bool errors_are_fatal(const ferry_window_t *window)
{
    (void)window;
    return true;
}

static void release_window(ferry_window_t *window)
{
    REQUIRE(!window->is_referenced, "the window is freed with something under way");
}

static const ferry_rma_host_t rma_host = {
    .backends = {&ferry_rma_shm_backend, &ferry_rma_am_backend},
    .barrier = barrier,
    .allgather = allgather,
    .allreduce_max = allreduce_max,
    .wait_turn = wait_turn,
    .progress = progress,
    .name_of_rank = name_in_window,
    .window_name = window_name,
    .errors_are_fatal = errors_are_fatal,
    .release_window = release_window};

void open_rank(rank_t *rank)
{
    static const ferry_transport_entry_t transports[] = {
        {&ferry_self_transport, NULL},
        {&network, NULL},
        {&ferry_shm_transport, NULL},
        {NULL, NULL},
    };
    ferry_worker_t *worker = &rank->worker;
    ferry_worker_params_t params = {.host = &host,
                                    .config = &config,
                                    .name = name_of_rank(NULL, rank->index),
                                    .job_size = job.size,
                                    .ranks_on_node = job.per_node};
    const char *failed_step = "malloc";
    REQUIRE(ferry_worker_init(worker, &params) &&
                ferry_transports_open(worker, transports, &failed_step) == UCS_OK &&
                ferry_pt2pt_open(&rank->pt2pt, worker),
            "%s failed", failed_step);
    worker->cycles_per_us = 1000;
    ferry_diag_open(&rank->diag, worker, &diag_config);
    ferry_rma_open(&rank->rma, worker, &rma_host, &rma_settings);
    for (int is_local = 0; is_local < 2; is_local++) {
        rank->addresses[is_local] = ferry_require_memory(
            ferry_address_pack(worker, is_local, &rank->address_sizes[is_local]), "an address");
    }
    rank->world = ferry_require_memory(
        ferry_comm_attach(&rank->pt2pt, &job, (ferry_comm_id_t){0}, rank->index, job.size),
        "a communicator");
}

/* As ompi/pml/finalize.c does it. */
void close_rank(rank_t *rank)
{
    ferry_worker_t *worker = &rank->worker;
    worker->program_has_ended = true;
    ferry_rma_close(&rank->rma);
    ferry_summary_send(&rank->diag, NULL, 0);
    ferry_shutdown_send_fins(worker);
    meet(rank, NULL);
    ferry_shutdown_close_endpoints(worker);
    meet(rank, NULL);
    ferry_transports_close(worker);
    ferry_diag_close(&rank->diag);
    ferry_pt2pt_close(&rank->pt2pt);
    ferry_worker_cleanup(worker);
    free(rank->addresses[0]);
    free(rank->addresses[1]);
    rank->world = NULL;
}

/* The simulation of few ranks checks the data. */
static ferry_request_t *new_request(rank_t *rank, int other, size_t size)
{
    static char buffer[MAX_SIZE];
    ferry_request_t *request =
        ferry_require_memory(ferry_request_get(rank->world, other, TAG), "a request");
    ferry_buffer_init(&request->buffer, buffer, size);
    return request;
}

ferry_request_t *start_send(rank_t *rank, int to, size_t size)
{
    ferry_proc_t *proc = ferry_comm_proc(rank->world, to);
    REQUIRE(ferry_peer_connect(&proc->peer) == UCS_OK, "a connection has failed");
    ferry_request_t *request = new_request(rank, to, size);
    request->is_send = true;
    request->send_flags = 0;
    request->proc = proc;
    return ferry_send_request_start(request, UCS_ERR_NO_RESOURCE) ? NULL : request;
}

ferry_request_t *start_receive(rank_t *rank, int from, size_t size)
{
    ferry_request_t *request = new_request(rank, from, size);
    ferry_recv_request_start(request);
    return request;
}

static const ferry_request_t *active_request(const void *requests, size_t index)
{
    const ferry_request_t *request = ((ferry_request_t *const *)requests)[index];
    return request != NULL && ferry_request_is_active(request) ? request : NULL;
}

static void describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc)
{
    ferry_describe_requests(desc, &((const request_wait_t *)wait)->list);
}

void wait_all(rank_t *rank, ferry_request_t **requests, size_t count, bool (*gives_up)(void))
{
    request_wait_t waiting = {{.call = "MPI_Waitall", .describe = describe},
                              {.handles = requests, .count = count, .get = active_request}};
    ferry_wait_begin(&rank->diag, &waiting.wait);
    for (size_t i = 0; i < count; i++) {
        while (active_request(requests, i) != NULL) {
            if (gives_up != NULL && gives_up()) {
                ferry_cancel(requests[i]);
            } else {
                turn(rank);
            }
        }
    }
    ferry_wait_end(&waiting.wait);
    for (size_t i = 0; i < count; i++) {
        if (requests[i] != NULL) {
            ferry_request_put(&rank->pt2pt, requests[i]);
        }
    }
}
