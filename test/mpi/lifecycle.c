/*
 * The first and the last moments of a job. The argument names one scenario, which has the job to
 * itself: no barrier comes before it or after it.
 */
#include "mpi/progress/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void nothing(void)
{
}

static void endpoints_are_made_on_first_use(void)
{
    CHECK_GE(test_size, 4);
    CHECK_EQ(test_pvar("pml_ferry_endpoints"), 0);
    if (test_rank < 2) {
        /* The helper thread would answer a message that came before that check. */
        signal_rank(1 - test_rank);
        await_signal();
        int value = test_rank;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - test_rank, 1, 1 - test_rank, 1, WORLD,
                             MPI_STATUS_IGNORE);
        CHECK_EQ(value, 1 - test_rank);
    }
    make_progress();
    CHECK_EQ(test_pvar("pml_ferry_endpoints"), test_rank < 2);
}

/* Returns how many System V segments this process has made. */
static int check_segments_are_private(void)
{
    FILE *segments = fopen("/proc/sysvipc/shm", "r");
    CHECK(segments != NULL);
    int ours = 0;
    for (char line[512]; fgets(line, sizeof(line), segments) != NULL;) {
        unsigned mode;
        int creator;
        if (sscanf(line, "%*s %*s %o %*s %d", &mode, &creator) == 2 && creator == getpid()) {
            CHECK_EQ(mode & 0777, 0600);
            ours++;
        }
    }
    fclose(segments);
    return ours;
}

static void shared_memory_is_private(void)
{
    for (int round = 0; round < 100; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    CHECK_GE(test_pvar("pml_ferry_rings"), 1);
    CHECK_GE(check_segments_are_private(), 2); /* UCX's queue, and the ring */
}

static void all_rings_take_one_segment(void)
{
    int before = check_segments_are_private();
    CHECK_EQ(test_pvar("pml_ferry_rings"), 0);
    for (int has_all = 0; !has_all;) {
        for (int step = 1; step < test_size; step++) {
            MPI_Sendrecv(NULL, 0, MPI_INT, (test_rank + step) % test_size, 1, NULL, 0, MPI_INT,
                         (test_rank + test_size - step) % test_size, 1, WORLD, MPI_STATUS_IGNORE);
        }
        has_all = test_pvar("pml_ferry_rings") == (unsigned)test_size - 1;
        MPI_Allreduce(MPI_IN_PLACE, &has_all, 1, MPI_INT, MPI_LAND, WORLD);
    }
    CHECK_EQ(check_segments_are_private(), before + 1);
}

static void all_meet_at_once(void)
{
    exchange_with_all(WORLD);
}

/* The senders are in MPI_Finalize before rank 0 has looked at their first message. */
static void senders_leave_first(void)
{
    enum {
        MESSAGES = 300
    };
    if (test_rank == 0) {
        usleep(200000);
    }
    for (int i = 0; i < MESSAGES; i++) {
        if (test_rank != 0) {
            MPI_Send(&i, 1, MPI_INT, 0, 1, WORLD);
        }
        for (int peer = 1; test_rank == 0 && peer < test_size; peer++) {
            int value;
            MPI_Recv(&value, 1, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, i);
        }
    }
}

/* Only MPI_Finalize is left to move these: one freed request, and one buffered send. */
static void finalize_delivers_what_is_pending(void)
{
    static void *buffer;
    size_t bytes = large_size();
    buffer = filled_buffer(bytes, message_seed(test_rank, 0));
    if (test_rank != 0) {
        MPI_Request send;
        attach_send_buffer(bytes, 1);
        MPI_Isend(buffer, bytes, MPI_BYTE, 0, 1, WORLD, &send);
        MPI_Request_free(&send);
        MPI_Bsend(buffer, bytes, MPI_BYTE, 0, 1, WORLD);
        return;
    }
    usleep(200000);
    for (int i = 0; i < 2 * (test_size - 1); i++) {
        int peer = 1 + i % (test_size - 1);
        memset(buffer, 0, bytes);
        MPI_Recv(buffer, bytes, MPI_BYTE, peer, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK_FILLED(buffer, bytes, message_seed(peer, 0));
    }
}

static int talk_from_callback(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm;
    (void)keyval;
    (void)value;
    (void)extra;
    exchange_with_all(WORLD);
    return MPI_SUCCESS;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, and libraries clean up from there. */
static void first_contact_inside_finalize(void)
{
    int keyval;
    protocol_sizes();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, talk_from_callback, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
}

/* Untidy, but common: a receive that nothing matches, and objects that are never freed. */
static void objects_are_left_behind(void)
{
    static int value;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &request);
    MPI_Send_init(&value, 1, MPI_INT, next_rank(), 2, WORLD, &request);
}

static void messages_are_never_received(void)
{
    for (int i = 0; test_rank == 1 && i < 25; i++) {
        MPI_Send(&i, 1, MPI_INT, 0, 4321, WORLD);
    }
    MPI_Barrier(WORLD);
}

static const struct test_case scenarios[] = {
    TEST_CASE(nothing),
    TEST_CASE(endpoints_are_made_on_first_use),
    TEST_CASE(shared_memory_is_private),
    TEST_CASE(all_rings_take_one_segment),
    TEST_CASE(all_meet_at_once),
    TEST_CASE(senders_leave_first),
    TEST_CASE(finalize_delivers_what_is_pending),
    TEST_CASE(first_contact_inside_finalize),
    TEST_CASE(objects_are_left_behind),
    TEST_CASE(messages_are_never_received),
    TEST_END,
};

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_EQ(argc, 2);
    const struct test_case *scenario = scenarios;
    while (scenario->name != NULL && strcmp(scenario->name, argv[1]) != 0) {
        scenario++;
    }
    if (scenario->name == NULL) {
        FAIL("there is no scenario named %s", argv[1]);
    }
    scenario->run();
    return MPI_Finalize() == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
