/* The path that the job was started on is the one that carried its traffic. */
#include "mpi/p2p/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BUSY_TAG = 6,
    DONE_TAG = 7
};

static bool on_path(const char *name)
{
    return strcmp(test_path(), name) == 0;
}

static bool on_a_network(void)
{
    return on_path("tcp") || on_path("ud_verbs") || on_path("rc_verbs");
}

static bool without_rings(void)
{
    return on_path("ucp") || on_a_network();
}

static bool skips_other_pmls(void)
{
    if (!test_on_ferry()) {
        test_skip("these are ferry's counters");
    }
    return !test_on_ferry();
}

static unsigned long long counter(const char *subject, const char *unit)
{
    char name[64];
    snprintf(name, sizeof(name), "pml_ferry_%s_%s", subject, unit);
    return test_pvar(name);
}

static unsigned long long job_total(unsigned long long own)
{
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, WORLD);
    return own;
}

/* One message at a time, with an answer, so that no lane fills and no credit runs out. */
static void shift(size_t bytes, int repeats)
{
    void *out = test_alloc(bytes);
    void *in = test_alloc(bytes);
    for (int i = 0; i < repeats; i++) {
        MPI_Sendrecv(out, bytes, MPI_BYTE, next_rank(), 1, in, bytes, MPI_BYTE, previous_rank(), 1,
                     WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, previous_rank(), 2, NULL, 0, MPI_BYTE, next_rank(), 2,
                     WORLD, MPI_STATUS_IGNORE);
    }
    free(in);
    free(out);
}

static void check_shift_is_counted(const char *subject, size_t bytes, int per_repeat)
{
    enum {
        REPEATS = 10
    };
    test_context("%s counters, %zu bytes", subject, bytes);
    unsigned long long messages = counter(subject, "messages");
    unsigned long long volume = counter(subject, "bytes");
    shift(bytes, REPEATS);
    CHECK_EQ(counter(subject, "messages") - messages, per_repeat * REPEATS);
    CHECK_EQ(counter(subject, "bytes") - volume, REPEATS * bytes);
}

static void messages_take_the_intended_lane(void)
{
    if (skips_other_pmls()) {
        return;
    }
    shift(8, 100);
    if (on_path("stress") && test_size > 1) {
        /* Rings come and go here, so that both lanes are used. */
        CHECK_GE(job_total(counter("ring", "messages")), 1);
        CHECK_GE(job_total(counter("ucp", "messages")), 1);
        return;
    }
    const char *lane = test_size == 1 ? "self" : without_rings() ? "ucp" : "ring";
    check_shift_is_counted(lane, 8, 2);
    check_shift_is_counted(lane, 600, 2);
    check_shift_is_counted(lane, large_size(), 2);
}

static void the_eager_limit_decides_the_protocol(void)
{
    if (skips_other_pmls()) {
        return;
    }
    check_shift_is_counted("eager", 8, 2);
    check_shift_is_counted("rendezvous", large_size(), 1);
    if (test_size > 1 && !on_path("stress")) {
        /* The shift's sends block, and the ranks of a test are not bound to cores. */
        size_t limit = test_cvar(on_path("tcp")    ? "pml_ferry_tcp_eager_limit"
                                 : on_a_network()  ? "pml_ferry_ucp_blocking_eager_limit"
                                 : without_rings() ? "pml_ferry_ucp_eager_limit"
                                                   : "pml_ferry_ring_eager_limit");
        /* Between the two limits of a ring, the distance of the cores decides. */
        size_t surely_eager =
            without_rings() ? limit : test_cvar("pml_ferry_ring_far_eager_limit") / 2;
        check_shift_is_counted("eager", surely_eager < limit ? surely_eager : limit, 2);
        check_shift_is_counted("rendezvous", limit + 1, 1);
    }
}

static void ucx_rndv_thresh_decides_the_protocol(void)
{
    const char *setting = getenv("UCX_RNDV_THRESH");
    CHECK(setting != NULL);
    size_t threshold = strtoul(setting, NULL, 10);
    check_shift_is_counted("eager", threshold - 1, 2);
    check_shift_is_counted("rendezvous", threshold, 1);
}

/* Whether the kernel lets every rank read its neighbour's memory. */
static bool may_attach(void)
{
    struct {
        pid_t process;
        void *address;
    } peer = {getpid(), &test_rank};
    MPI_Sendrecv_replace(&peer, sizeof(peer), MPI_BYTE, next_rank(), 3, previous_rank(), 3, WORLD,
                         MPI_STATUS_IGNORE);
    int value;
    struct iovec here = {&value, sizeof(value)};
    struct iovec there = {peer.address, sizeof(value)};
    return job_total(process_vm_readv(peer.process, &here, 1, &there, 1, 0) < 0) == 0;
}

static void the_shared_copy_runs_only_where_it_should(void)
{
    if (skips_other_pmls()) {
        return;
    }
    unsigned long long before = counter("shared_copy", "bytes");
    MPI_Barrier(WORLD);
    shift(large_size(), 4);
    MPI_Barrier(WORLD);
    unsigned long long after = counter("shared_copy", "bytes");
    if (test_size == 1 || on_path("ring-nocopy") || without_rings()) {
        CHECK_EQ(after, 0);
    } else if (!may_attach()) {
        test_skip("this system forbids cross-memory attach");
    } else if (on_path("stress")) {
        CHECK_GE(job_total(after), 1);
    } else {
        CHECK_EQ(job_total(after - before), 4 * large_size() * test_size);
    }
}

/* Whether rank 0's message went by rendezvous. */
static bool pass_to_rank_1(char *buffer, int bytes, bool expects_answer)
{
    MPI_Request answer = MPI_REQUEST_NULL;
    unsigned long long before = counter("rendezvous", "messages");
    if (test_rank == 1) {
        MPI_Recv(buffer, bytes, MPI_BYTE, 0, BUSY_TAG, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, 0, DONE_TAG, WORLD);
        return false;
    }
    MPI_Recv_init(NULL, 0, MPI_BYTE, 1, DONE_TAG, WORLD, &answer);
    if (expects_answer) {
        MPI_Start(&answer);
    }
    MPI_Send(buffer, bytes, MPI_BYTE, 1, BUSY_TAG, WORLD);
    if (!expects_answer) {
        MPI_Start(&answer);
    }
    MPI_Wait(&answer, MPI_STATUS_IGNORE);
    MPI_Request_free(&answer);
    return counter("rendezvous", "messages") > before;
}

/* For two ranks, set so that any cores count as far. A message above the far limit shows that. */
static void far_exchanges_have_half_the_eager_limit(void)
{
    enum {
        REPEATS = 100
    };
    int limit = (int)test_cvar("pml_ferry_ring_far_eager_limit");
    char *buffer = filled_buffer(2 * (size_t)limit, 1);
    for (int i = 0; i < REPEATS; i++) {
        pass_to_rank_1(buffer, 2 * limit, false);
    }
    int far = 0;
    int offered = 0;
    for (int i = 0; i < REPEATS; i++) {
        far += pass_to_rank_1(buffer, 2 * limit, false);
        offered += pass_to_rank_1(buffer, limit, true);
        CHECK(!pass_to_rank_1(buffer, limit, false));
        CHECK(!pass_to_rank_1(buffer, limit / 2, true));
    }
    free(buffer);
    if (job_total(far) < REPEATS / 2) {
        test_skip("the ranks shared a core, or may not attach to each other");
    } else {
        CHECK_GE(job_total(offered), 1);
    }
}

/* Talks to rank 0 until its messages take a ring, and then a little longer. */
static void earn_a_ring(void)
{
    for (int nth = 0, on_ring = 0; on_ring < 50; nth++) {
        unsigned long long before = counter("ring", "messages");
        MPI_Ssend(&nth, 1, MPI_INT, 0, BUSY_TAG, WORLD);
        on_ring += counter("ring", "messages") > before;
    }
    MPI_Send(NULL, 0, MPI_INT, 0, DONE_TAG, WORLD);
}

static void serve_until_done(int peer)
{
    for (int nth = 0;; nth++) {
        int value;
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, peer, MPI_ANY_TAG, WORLD, &status);
        if (status.MPI_TAG == DONE_TAG) {
            return;
        }
        CHECK_EQ(value, nth);
    }
}

/* Where rank 0 has fewer rings than peers, a sender that gets none keeps this case from ending. */
static void idle_rings_go_to_busy_peers(void)
{
    if (skips_other_pmls()) {
        return;
    }
    CHECK_GE(test_size, 2);
    for (int peer = 1; peer < test_size; peer++) {
        if (test_rank == 0) {
            serve_until_done(peer);
        } else if (test_rank == peer) {
            earn_a_ring();
        }
        MPI_Barrier(WORLD);
    }
    exchange_with_all(WORLD);
}

static bool maps_ucx_shared_memory(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    bool found = false;
    char line[1024];
    while (fgets(line, sizeof(line), maps) != NULL) {
        found |= strstr(line, "/SYSV") != NULL || strstr(line, "ucx_shm") != NULL;
    }
    fclose(maps);
    return found;
}

static void excluded_lanes_carried_nothing(void)
{
    if (skips_other_pmls()) {
        return;
    }
    if (test_size == 1 || without_rings()) {
        CHECK_EQ(counter("ring", "messages"), 0);
        CHECK_EQ(test_pvar("pml_ferry_rings"), 0);
    }
    if (test_size == 1) {
        CHECK_EQ(counter("ucp", "messages"), 0);
        CHECK_EQ(test_pvar("pml_ferry_endpoints"), 0);
    }
    CHECK_EQ(maps_ucx_shared_memory(), !on_a_network() && !on_path("self"));
    CHECK_LE(test_pvar("pml_ferry_rings") * test_cvar("pml_ferry_ring_size"),
             test_cvar("pml_ferry_ring_budget"));
}

static void queue_depths_follow_the_queues(void)
{
    enum {
        DEPTH = 50
    };
    if (skips_other_pmls()) {
        return;
    }
    MPI_Request pending[2 * DEPTH];
    CHECK_EQ(counter("posted", "depth"), 0);
    for (int i = 0; i < DEPTH; i++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 4, MPI_COMM_SELF, &pending[i]);
        MPI_Isend(NULL, 0, MPI_BYTE, 0, 5, MPI_COMM_SELF, &pending[DEPTH + i]);
    }
    make_progress();
    CHECK_EQ(counter("posted", "depth"), DEPTH);
    CHECK_GE(counter("posted", "peak"), DEPTH);
    CHECK_GE(counter("unexpected", "depth"), DEPTH);
    CHECK_GE(counter("unexpected", "peak"), DEPTH);
    for (int i = 0; i < DEPTH; i++) {
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 4, NULL, 0, MPI_BYTE, 0, 5, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2 * DEPTH, pending, MPI_STATUSES_IGNORE);
    CHECK_EQ(counter("posted", "depth"), 0);
    /* A faster rank's part of the next barrier may be waiting. */
    CHECK_LE(counter("unexpected", "depth"), test_size - 1);
}

const struct test_case lanes[] = {
    TEST_CASE(messages_take_the_intended_lane),
    TEST_CASE(the_eager_limit_decides_the_protocol),
    TEST_CASE_BY_NAME(ucx_rndv_thresh_decides_the_protocol),
    TEST_CASE(the_shared_copy_runs_only_where_it_should),
    TEST_CASE_BY_NAME(idle_rings_go_to_busy_peers),
    TEST_CASE_BY_NAME(far_exchanges_have_half_the_eager_limit),
    TEST_CASE(excluded_lanes_carried_nothing),
    TEST_CASE(queue_depths_follow_the_queues),
    TEST_END,
};
