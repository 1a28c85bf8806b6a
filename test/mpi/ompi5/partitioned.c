/* Partitioned communication, which the host turns into persistent requests, and starts and tests
 * from inside its progress loop. Empty on Open MPI 4.1, for the lint. */
#include "mpi/support/messages.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#if OMPI_MAJOR_VERSION >= 5

enum {
    PARTS = 4,
    ROUNDS = 3
};

typedef void mark_ready_t(MPI_Request send);

static void transfer(size_t part_bytes, int receive_parts, mark_ready_t *mark_ready)
{
    size_t bytes = PARTS * part_bytes;
    test_context("%zu bytes, received in %d parts", bytes, receive_parts);
    void *out = test_alloc(bytes);
    void *in = test_alloc(bytes);
    MPI_Request requests[2];
    MPI_Psend_init(out, PARTS, (MPI_Count)part_bytes, MPI_BYTE, next_rank(), 5, WORLD,
                   MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, receive_parts, (MPI_Count)bytes / receive_parts, MPI_BYTE, previous_rank(),
                   5, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < ROUNDS; round++) {
        memset(in, 0, bytes);
        MPI_Start(&requests[1]);
        MPI_Start(&requests[0]);
        test_fill(out, bytes, message_seed(test_rank, round));
        mark_ready(requests[0]);
        for (int arrived = 0; round == 1 && !arrived;) {
            MPI_Parrived(requests[1], 0, &arrived);
        }
        if (round == 1) {
            CHECK_FILLED(in, bytes / receive_parts, message_seed(previous_rank(), round));
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), round));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    free(in);
    free(out);
}

static void mark_backwards(MPI_Request send)
{
    for (int part = PARTS - 1; part >= 0; part--) {
        MPI_Pready(part, send);
    }
}

static void mark_as_range(MPI_Request send)
{
    MPI_Pready_range(0, PARTS - 1, send);
}

static void parts_of_every_protocol(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        if (sizes->bytes[i] > 0) {
            transfer(sizes->bytes[i], PARTS, i % 2 ? mark_as_range : mark_backwards);
        }
    }
}

static void the_receiver_has_other_parts(void)
{
    transfer(1000, PARTS / 2, mark_backwards);
    transfer(1000, PARTS * 2, mark_backwards);
}

typedef struct part {
    MPI_Request send;
    int index;
} part_t;

static void *mark_one(void *argument)
{
    const part_t *part = argument;
    MPI_Pready(part->index, part->send);
    return NULL;
}

static void mark_in_threads(MPI_Request send)
{
    pthread_t threads[PARTS];
    part_t parts[PARTS];
    for (int i = 0; i < PARTS; i++) {
        parts[i] = (part_t){send, i};
        CHECK_EQ(pthread_create(&threads[i], NULL, mark_one, &parts[i]), 0);
    }
    for (int i = 0; i < PARTS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void each_part_has_a_thread(void)
{
    transfer(8, PARTS, mark_in_threads);
    transfer(large_size(), PARTS, mark_in_threads);
}

static const struct test_case cases[] = {
    TEST_CASE(parts_of_every_protocol),
    TEST_CASE(the_receiver_has_other_parts),
    TEST_CASE_BY_NAME(each_part_has_a_thread),
    TEST_END,
};

/* Only cases that are named get threads. */
int main(int argc, char **argv)
{
    return test_main(argc, argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, cases);
}

#endif
