/* The job's phases. In each, a rank has as many partners in a large job as in a small one. */
#include "job.h"
#include "rma/access.h"
#include "rma/epoch.h"

#define SIDE 16
#define ROUNDS 4
#define LOCAL_PARTNERS 18 /* more than there are rings */
#define REMOTE_PARTNERS 8
#define MAX_PARTNERS (LOCAL_PARTNERS + REMOTE_PARTNERS)
#define SERIAL_NS (25 * SECOND) /* past two rounds of queries, and within the patience */
#define REPORTED_NS (37 * SECOND)
#define CYCLE 32

#define CALL(call) REQUIRE((call) == FERRY_RMA_OK, "%s has failed", #call)

/* `distance` further on, among the `span` ranks that this one is one of. */
static int shifted(int index, int distance, int span)
{
    return index - index % span + (index + span + distance) % span;
}

static void exchange(rank_t *rank, const int *partners, size_t count, size_t size)
{
    ferry_request_t *requests[2 * MAX_PARTNERS];
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < count; i++) {
            requests[i] = start_receive(rank, partners[i], size);
        }
        for (size_t i = 0; i < count; i++) {
            requests[count + i] = start_send(rank, partners[i], size);
        }
        wait_all(rank, requests, 2 * count, NULL);
    }
}

/* On a torus of 16 x 16 x the rest. */
static void halo_exchange(rank_t *rank)
{
    int me = rank->index;
    int partners[] = {shifted(me, 1, SIDE),
                      shifted(me, -1, SIDE),
                      shifted(me, SIDE, SIDE * SIDE),
                      shifted(me, -SIDE, SIDE * SIDE),
                      shifted(me, SIDE * SIDE, job.size),
                      shifted(me, -SIDE * SIDE, job.size)};
    exchange(rank, partners, COUNT(partners), 256);
}

static void sparse_all_to_all(rank_t *rank)
{
    int partners[MAX_PARTNERS];
    for (int i = 0; i < MAX_PARTNERS; i++) {
        int sign = i % 2 == 0 ? 1 : -1;
        int pair = i / 2;
        partners[i] = i < LOCAL_PARTNERS
                          ? shifted(rank->index, sign * (3 + 7 * pair), job.per_node)
                          : shifted(rank->index, sign * (job.size / 2 - 5 * pair), job.size);
    }
    exchange(rank, partners, MAX_PARTNERS, 8);
}

static void create_window(rank_t *rank)
{
    ferry_window_params_t params = {.flavor = FERRY_FLAVOR_ALLOCATE,
                                    .rank = rank->index,
                                    .rank_count = job.size,
                                    .first_on_node = node_of(rank->index) * job.per_node,
                                    .size = sizeof(uint64_t),
                                    .disp_unit = 1};
    CALL(ferry_window_create(&rank->rma, &rank->window, &params));
}

static void put(rank_t *rank, int target, const uint64_t *word)
{
    ferry_operation_t operation = {.call = "MPI_Put", .update = FERRY_PUT, .length = sizeof(*word)};
    ferry_layout_init(&operation.remote, 0, sizeof(*word));
    ferry_layout_init(&operation.operand, (uintptr_t)word, sizeof(*word));
    CALL(
        ferry_access_check(&rank->window, target, 0, (ferry_span_t){0, sizeof(*word)}, &operation));
    CALL(ferry_access(&rank->window, target, 0, &operation));
}

/* All lock all. Each even rank then puts to an even one on another node. */
static void lock_all(rank_t *rank)
{
    bool takes_part = rank->index % 2 == 0;
    uint64_t word = 1 + (uint64_t)shifted(rank->index, job.size / 2, job.size);
    CALL(ferry_window_lock_all(&rank->window, 0));
    if (takes_part) {
        put(rank, (int)word - 1, &word);
    }
    CALL(ferry_window_flush_all(&rank->window, FERRY_FLUSH_REMOTE));
    CALL(ferry_window_unlock_all(&rank->window));
    meet(rank, NULL);
    REQUIRE(*(const uint64_t *)rank->window.base == (takes_part ? 1U + rank->index : 0),
            "the window holds wrong data");
    update_counts(rank);
    REQUIRE(takes_part || rank->counts[CONTROL] == 0,
            "MPI_Win_lock_all has sent to a rank that is never accessed");
    CALL(ferry_window_free(&rank->window));
}

/* Receives from all of `from`, and then sends to all of `to`. A rank outside the job is left out.
 */
static void relay(rank_t *rank, const int from[3], const int to[3])
{
    ferry_request_t *requests[3];
    for (int sends = 0; sends < 2; sends++) {
        size_t count = 0;
        for (int i = 0; i < 3; i++) {
            int other = (sends ? to : from)[i];
            if (other >= 0 && other < job.size) {
                requests[count++] = (sends ? start_send : start_receive)(rank, other, 8);
            }
        }
        wait_all(rank, requests, count, NULL);
    }
}

/* Down a binary tree, from rank 0 when it has computed. The others come over two seconds. */
static void broadcast_after(rank_t *rank, uint64_t ns)
{
    int me = rank->index;
    compute(me == 0 ? ns : me * 7 % 5 * (SECOND / 2));
    relay(rank, (int[]){me == 0 ? -1 : (me - 1) / 2, -1, -1}, (int[]){2 * me + 1, 2 * me + 2, -1});
}

static void serial_then_broadcast(rank_t *rank)
{
    broadcast_after(rank, SERIAL_NS);
}

static void reported_serial_phase(rank_t *rank)
{
    broadcast_after(rank, REPORTED_NS);
}

/* Each waits for three neighbours. This time rank 0 calls MPI now and then, and so answers. */
static void serial_then_sweep(rank_t *rank)
{
    int me = rank->index;
    for (uint64_t ns = 0; me == 0 && ns < SERIAL_NS; ns += SECOND / 2) {
        compute(SECOND / 2);
        ferry_worker_progress(&rank->worker);
    }
    int x = me % SIDE;
    int y = me / SIDE % SIDE;
    relay(rank, (int[]){x > 0 ? me - 1 : -1, y > 0 ? me - SIDE : -1, me - SIDE * SIDE},
          (int[]){x < SIDE - 1 ? me + 1 : -1, y < SIDE - 1 ? me + SIDE : -1, me + SIDE * SIDE});
}

/* A second report would have had its chance. */
static bool was_reported_long_ago(void)
{
    static uint64_t unreported_ns;
    unreported_ns = job.logs == 0 ? sim_step() : unreported_ns;
    return sim_step() > unreported_ns + 3 * SECOND;
}

/* A few ranks, from all over the job, wait for each other until that has been reported. */
static void deadlock(rank_t *rank)
{
    int distance = job.size / CYCLE;
    if (rank->index % distance == distance - 1) {
        ferry_request_t *request = start_receive(rank, shifted(rank->index, distance, job.size), 8);
        wait_all(rank, &request, 1, was_reported_long_ago);
    }
}

const phase_t phases[PHASES] = {
    {"Start-up", NULL, open_rank, NULL},
    {"Halo exchange", "halo", halo_exchange, NULL},
    {"Sparse all-to-all", "sparse", sparse_all_to_all, NULL},
    {"Window creation", "window", create_window, NULL},
    {"Lock all, free", "window", lock_all, NULL},
    {"Serial, broadcast", "broadcast", serial_then_broadcast, NULL},
    {"Serial, sweep", "sweep", serial_then_sweep, NULL},
    {"Serial, reported", "reported", reported_serial_phase, "rank 0 on node0"},
    {"Deadlock", "deadlock", deadlock, "deadlock:"},
    {"Shutdown", NULL, close_rank, NULL},
};
