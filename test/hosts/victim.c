/* Jobs that faults.suite disturbs. They and the suite signal each other through files. */
#include "mpi/support/messages.h"
#include "mpi/support/traffic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRANSFER_BYTES ((size_t)16 * 1024 * 1024)
#define TAG 4242

static void write_number(const char *name, const char *mode, long number)
{
    FILE *file = fopen(name, mode);
    CHECK(file != NULL);
    fprintf(file, "%ld\n", number);
    fclose(file);
}

static void publish_pid(void)
{
    char name[32];
    snprintf(name, sizeof(name), "pid.%d", test_rank);
    write_number(name, "w", getpid());
}

/* Adds a line to the file "rounds", and goes on until there is a file "stop". */
static bool next_round(int round)
{
    int go_on = 0;
    if (test_rank == 0) {
        write_number("rounds", "a", round);
        go_on = access("stop", F_OK) != 0;
    }
    MPI_Bcast(&go_on, 1, MPI_INT, 0, WORLD);
    return go_on;
}

static void traffic_until_stopped(void)
{
    publish_pid();
    prepare_random_traffic(1);
    int round = 0;
    do {
        random_traffic(WORLD, test_seed() + round, 1);
    } while (next_round(round++));
    detach_send_buffer();
}

static void some_traffic(void)
{
    prepare_random_traffic(1);
    random_traffic(WORLD, test_seed(), test_scaled(5));
    detach_send_buffer();
    exchange_with_all(WORLD);
}

static void broadcast(void)
{
    void *buffer = filled_buffer(large_size(), message_seed(test_rank, 0));
    MPI_Bcast(buffer, large_size(), MPI_BYTE, 0, WORLD);
    CHECK_FILLED(buffer, large_size(), message_seed(0, 0));
    free(buffer);
}

static void repeated_all_to_all(void)
{
    for (size_t bytes = 1; bytes <= 65536; bytes *= 16) {
        char *out = test_alloc(bytes * test_size);
        char *in = test_alloc(bytes * test_size);
        for (int round = 0; round < test_scaled(3); round++) {
            for (int peer = 0; peer < test_size; peer++) {
                test_fill(out + peer * bytes, bytes, message_seed(test_rank, peer) + round);
            }
            MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
            for (int peer = 0; peer < test_size; peer++) {
                CHECK_FILLED(in + peer * bytes, bytes, message_seed(peer, test_rank) + round);
            }
        }
        free(in);
        free(out);
    }
}

static bool is_neighbour(MPI_Comm node, int rank)
{
    MPI_Group everyone;
    MPI_Group neighbours;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Comm_group(node, &neighbours);
    MPI_Group_translate_ranks(everyone, 1, &rank, neighbours, &rank);
    MPI_Group_free(&neighbours);
    MPI_Group_free(&everyone);
    return rank != MPI_UNDEFINED;
}

static void shift_by(int distance, int repeats)
{
    for (int i = 0; i < repeats; i++) {
        int from = (test_rank + test_size - distance) % test_size;
        int value = test_rank;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (test_rank + distance) % test_size, TAG, from, TAG,
                             WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, from);
        MPI_Barrier(WORLD);
    }
}

static void rings_within_hosts_and_ucp_between(void)
{
    MPI_Comm node;
    int node_size;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &node_size);
    CHECK(node_size > 1 && node_size < test_size);
    for (int distance = 1; distance < test_size; distance++) {
        shift_by(distance, 2 * test_cvar("pml_ferry_ring_after"));
        int to = (test_rank + distance) % test_size;
        const char *lane =
            is_neighbour(node, to) ? "pml_ferry_ring_messages" : "pml_ferry_ucp_messages";
        test_context("%s to rank %d", lane, to);
        unsigned long long before = test_pvar(lane);
        MPI_Sendrecv(NULL, 0, MPI_INT, to, TAG, NULL, 0, MPI_INT,
                     (test_rank + test_size - distance) % test_size, TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(test_pvar(lane) - before, 1);
    }
    CHECK_EQ(test_pvar("pml_ferry_rings"), node_size - 1);
    MPI_Comm_free(&node);
}

/* The first and the last rank swap large messages until one fails. Those that succeed are right. */
static void swap_until_error(void)
{
    int peer = test_size - 1 - test_rank;
    char *out = test_alloc(TRANSFER_BYTES);
    char *in = test_alloc(TRANSFER_BYTES);
    for (int round = 0;; round++) {
        MPI_Request receive;
        test_fill(out, TRANSFER_BYTES, message_seed(test_rank, round));
        CHECK_EQ(MPI_Irecv(in, TRANSFER_BYTES, MPI_BYTE, peer, TAG, WORLD, &receive), MPI_SUCCESS);
        int sent = MPI_Send(out, TRANSFER_BYTES, MPI_BYTE, peer, TAG, WORLD);
        int received = MPI_Wait(&receive, MPI_STATUS_IGNORE);
        if (received == MPI_SUCCESS) {
            CHECK_FILLED(in, TRANSFER_BYTES, message_seed(peer, round));
        }
        if (sent != MPI_SUCCESS || received != MPI_SUCCESS) {
            break;
        }
        if (test_rank == 0) {
            write_number("rounds", "a", round);
        }
    }
    /* The buffer is the program's again. */
    test_fill(in, TRANSFER_BYTES, test_seed());
    for (int i = 0; i < 100; i++) {
        make_progress();
    }
    CHECK_FILLED(in, TRANSFER_BYTES, test_seed());
    free(in);
    free(out);
}

static bool is_outermost(void)
{
    return test_rank == 0 || test_rank == test_size - 1;
}

static void transfers(void)
{
    publish_pid();
    if (is_outermost()) {
        swap_until_error();
        FAIL("an error was returned under MPI_ERRORS_ARE_FATAL");
    }
}

static void check_peer_is_refused(int peer)
{
    int value = 0;
    MPI_Request request;
    CHECK(MPI_Send(&value, 1, MPI_INT, peer, TAG, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Ssend(&value, 1, MPI_INT, peer, TAG, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Isend(&value, 1, MPI_INT, peer, TAG, WORLD, &request) != MPI_SUCCESS ||
          MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    CHECK(MPI_Recv(&value, 1, MPI_INT, peer, TAG + 1, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    CHECK(MPI_Probe(peer, TAG + 1, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

/* For two ranks on each of two hosts: the loss of one peer leaves the others usable. */
static void carry_on_with_neighbour(void)
{
    int value = test_rank;
    CHECK_EQ(MPI_Sendrecv_replace(&value, 1, MPI_INT, test_rank ^ 1, TAG, test_rank ^ 1, TAG, WORLD,
                                  MPI_STATUS_IGNORE),
             MPI_SUCCESS);
    CHECK_EQ(value, test_rank ^ 1);
    printf("rank %d carried on\n", test_rank);
    fflush(stdout);
}

static void outlive_a_connection(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (is_outermost()) {
        swap_until_error();
        check_peer_is_refused(test_size - 1 - test_rank);
    }
    carry_on_with_neighbour();
}

static void outlive_a_rank(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    publish_pid();
    if (is_outermost()) {
        swap_until_error();
        check_peer_is_refused(test_size - 1 - test_rank);
    }
    if (test_rank < 2) {
        carry_on_with_neighbour();
    }
}

static void outlive_an_unreachable_peer(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    check_peer_is_refused(test_size - 1 - test_rank);
    carry_on_with_neighbour();
}

/* The suite cuts the link once all have met, and then lets them go on to MPI_Finalize. */
static void finalize_when_stopped(void)
{
    exchange_with_all(WORLD);
    MPI_Barrier(WORLD);
    write_number("rounds", "a", test_rank);
    while (access("stop", F_OK) != 0) {
        make_progress();
    }
    if (test_rank == 0) {
        MPI_Send(NULL, 0, MPI_INT, test_size - 1, TAG, WORLD);
    }
}

static const struct test_case scenarios[] = {
    TEST_CASE(traffic_until_stopped),
    TEST_CASE(some_traffic),
    TEST_CASE(broadcast),
    TEST_CASE(repeated_all_to_all),
    TEST_CASE(rings_within_hosts_and_ucp_between),
    TEST_CASE(transfers),
    TEST_CASE(outlive_a_connection),
    TEST_CASE(outlive_a_rank),
    TEST_CASE(outlive_an_unreachable_peer),
    TEST_CASE(finalize_when_stopped),
    TEST_END,
};

/* No barrier follows a scenario, because some leave ranks unable to reach each other. */
int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_GE(argc, 2);
    for (int i = 1; i < argc; i++) {
        const struct test_case *scenario = scenarios;
        while (scenario->name != NULL && strcmp(scenario->name, argv[i]) != 0) {
            scenario++;
        }
        if (scenario->name == NULL) {
            FAIL("there is no scenario named %s", argv[i]);
        }
        scenario->run();
    }
    return MPI_Finalize() == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
