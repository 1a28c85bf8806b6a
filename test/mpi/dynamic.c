/* Processes that join later: spawn, connect and accept, and disconnect. */
#include "mpi/support/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHILD_FLAG "--child"
#define PORT_FILE "port"

static const char *program;

static MPI_Comm spawn(int children, char *role)
{
    MPI_Comm inter;
    MPI_Comm_spawn(program, (char *[]){CHILD_FLAG, role, NULL}, children, MPI_INFO_NULL, 0, WORLD,
                   &inter, MPI_ERRCODES_IGNORE);
    return inter;
}

/* Both sides call these. */

static void merge_and_talk(MPI_Comm inter, bool high)
{
    MPI_Comm merged;
    exchange_with_all(inter);
    MPI_Intercomm_merge(inter, high, &merged);
    exchange_with_all(merged);
    MPI_Barrier(merged);
    MPI_Comm_free(&merged);
}

static void talk_and_disconnect(MPI_Comm inter, bool high)
{
    merge_and_talk(inter, high);

    /* The receiver may reach the disconnect long after the sender. */
    int peers;
    int value = 0;
    MPI_Comm_remote_size(inter, &peers);
    for (int i = 0; i < 200; i++) {
        for (int peer = 0; peer < peers; peer++) {
            if (high) {
                MPI_Send(&i, 1, MPI_INT, peer, 1, inter);
            } else {
                MPI_Recv(&value, 1, MPI_INT, peer, 1, inter, MPI_STATUS_IGNORE);
                CHECK_EQ(value, i);
            }
        }
    }
    MPI_Comm_disconnect(&inter);
    CHECK(inter == MPI_COMM_NULL);
}

/* Many small messages, and a rendezvous that leaves only during the disconnect. */
static void buffer_and_disconnect(MPI_Comm inter, bool sends)
{
    const int count = 100;
    const int small = 1000;
    size_t large = large_size();
    char *data = test_alloc(large);
    if (sends) {
        attach_send_buffer(large + (size_t)count * small, count);
    }
    for (int i = 0; i < count; i++) {
        int bytes = i == count - 1 ? (int)large : small;
        if (sends) {
            memset(data, i, bytes);
            MPI_Bsend(data, bytes, MPI_BYTE, 0, 2, inter);
        } else {
            MPI_Recv(data, bytes, MPI_BYTE, 0, 2, inter, MPI_STATUS_IGNORE);
            CHECK_EQ(data[bytes - 1], i);
        }
    }
    MPI_Comm_disconnect(&inter);
    if (sends) {
        detach_send_buffer();
    }
    free(data);
}

/* Each child sends more than the whole budget. */
static void stream_and_disconnect(MPI_Comm inter, bool sends)
{
    char data[1000] = "";
    int peers;
    MPI_Comm_remote_size(inter, &peers);
    size_t count = test_cvar("pml_ferry_credit_budget") / sizeof(data) * peers;
    for (size_t i = 0; i < count; i++) {
        if (sends) {
            MPI_Send(data, sizeof(data), MPI_BYTE, 0, 3, inter);
        } else {
            MPI_Recv(data, sizeof(data), MPI_BYTE, MPI_ANY_SOURCE, 3, inter, MPI_STATUS_IGNORE);
        }
    }
    MPI_Comm_disconnect(&inter);
}

static void merge_and_leave_connected(MPI_Comm inter, bool high)
{
    MPI_Comm merged;
    int count = 1;
    int others;
    MPI_Comm_remote_size(inter, &others);
    MPI_Intercomm_merge(inter, high, &merged);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, merged);
    CHECK_EQ(count, test_size + others);
    MPI_Barrier(merged);
}

static int child_main(int argc, char **argv)
{
    MPI_Comm parent;
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    CHECK(parent != MPI_COMM_NULL);
    if (strcmp(argv[2], "disconnect") == 0) {
        talk_and_disconnect(parent, true);
        exchange_with_all(WORLD);
    } else if (strcmp(argv[2], "receive") == 0) {
        buffer_and_disconnect(parent, false);
    } else if (strcmp(argv[2], "stream") == 0) {
        stream_and_disconnect(parent, true);
    } else {
        merge_and_leave_connected(parent, true);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}

/* The first children have gone by the time the parents talk to the next, and when they finalize.
 * Both are spawned first, and each case that spawns has its own mpirun: in Open MPI 4.1 a process
 * that starts just as another ends can hang in PMIx_Init, before any PML is opened. */
static void spawn_talk_and_disconnect_twice(void)
{
    MPI_Comm children[] = {spawn(2, "disconnect"), spawn(1, "disconnect")};
    for (int round = 0; round < 2; round++) {
        talk_and_disconnect(children[round], false);
        exchange_with_all(WORLD);
    }
}

static void spawn_merge_and_finalize_connected(void)
{
    merge_and_leave_connected(spawn(2, "stay"), false);
}

static void buffered_sends_outlive_the_start_of_a_disconnect(void)
{
    CHECK_EQ(test_size, 1);
    buffer_and_disconnect(spawn(1, "receive"), true);
}

static void children_that_end_give_their_credit_back(void)
{
    CHECK_EQ(test_size, 1);
    stream_and_disconnect(spawn(2, "stream"), false);
    while (test_pvar("pml_ferry_endpoints") > 0) {
        make_progress();
    }

    /* Beyond the allowance, these go eagerly only while the budget has room. */
    char data[1000] = "";
    MPI_Request sends[200];
    unsigned long long offered = test_pvar("pml_ferry_rendezvous_messages");
    for (size_t i = 0; i < COUNT_OF(sends); i++) {
        MPI_Isend(data, sizeof(data), MPI_BYTE, 0, (int)i, WORLD, &sends[i]);
    }
    MPI_Probe(0, COUNT_OF(sends) - 1, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(test_pvar("pml_ferry_rendezvous_messages"), offered);
    MPI_Waitall(COUNT_OF(sends), sends, MPI_STATUSES_IGNORE);
    for (size_t i = 0; i < COUNT_OF(sends); i++) {
        MPI_Recv(data, sizeof(data), MPI_BYTE, 0, (int)i, WORLD, MPI_STATUS_IGNORE);
    }
}

static void halves_of_one_job_connect(void)
{
    CHECK_GE(test_size, 2);
    char port[MPI_MAX_PORT_NAME] = "";
    bool client = test_rank % 2;
    MPI_Comm half;
    MPI_Comm inter;
    MPI_Comm_split(WORLD, client, 0, &half);
    if (test_rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
    }
    MPI_Bcast(port, sizeof(port), MPI_CHAR, 0, WORLD);
    (client ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, half, &inter);
    talk_and_disconnect(inter, client);
    if (test_rank == 0) {
        MPI_Close_port(port);
    }
    MPI_Comm_free(&half);
    /* The two halves are still one job. */
    exchange_with_all(WORLD);
}

/* The next two run under separate mpiruns, in the same folder. */

static void server(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter;
    if (test_rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        FILE *file = fopen(PORT_FILE ".new", "w");
        CHECK(file != NULL && fputs(port, file) >= 0 && fclose(file) == 0);
        CHECK_EQ(rename(PORT_FILE ".new", PORT_FILE), 0);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter);
    talk_and_disconnect(inter, false);
    if (test_rank == 0) {
        MPI_Close_port(port);
    }
}

static void client(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    FILE *file;
    while ((file = fopen(PORT_FILE, "r")) == NULL) {
        usleep(10000);
    }
    CHECK(fgets(port, sizeof(port), file) != NULL);
    fclose(file);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &inter);
    talk_and_disconnect(inter, true);
}

static const struct test_case cases[] = {
    TEST_CASE(halves_of_one_job_connect),
    TEST_CASE(spawn_talk_and_disconnect_twice),
    TEST_CASE(spawn_merge_and_finalize_connected),
    TEST_CASE_BY_NAME(buffered_sends_outlive_the_start_of_a_disconnect),
    TEST_CASE_BY_NAME(children_that_end_give_their_credit_back),
    TEST_CASE_BY_NAME(server),
    TEST_CASE_BY_NAME(client),
    TEST_END,
};

int main(int argc, char **argv)
{
    program = argv[0];
    if (argc == 3 && strcmp(argv[1], CHILD_FLAG) == 0) {
        return child_main(argc, argv);
    }
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
