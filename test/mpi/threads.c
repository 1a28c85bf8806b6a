/* MPI_THREAD_MULTIPLE. */
#include "mpi/support/messages.h"
#include "mpi/support/traffic.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS = 4
};

struct worker {
    pthread_t thread;
    int index;
    void (*body)(int index);
};

static void *run_worker(void *argument)
{
    const struct worker *worker = argument;
    worker->body(worker->index);
    return NULL;
}

static void in_threads(void (*body)(int index))
{
    /* These are read once, by one thread. */
    protocol_sizes();
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.index = i, .body = body};
        CHECK_EQ(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
    }
}

static void restart_requests(int index)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        restart_persistent_pair(WORLD, index, index % 2 ? SYNCHRONOUS : STANDARD,
                                sizes->bytes[(i + index) % sizes->count], test_scaled(10));
    }
}

/* First, so that the threads also race to make the endpoints. */
static void threads_restart_persistent_requests(void)
{
    in_threads(restart_requests);
}

/* Even threads send, and odd ones receive. With one rank, each wakes its neighbour. */
static void block_in_pairs(int index)
{
    const struct sizes *sizes = protocol_sizes();
    void *buffer = test_alloc(large_size());
    int tag = index / 2;
    for (int i = 0; i < test_scaled(200); i++) {
        size_t bytes = sizes->bytes[i % 4 ? 1 : i / 4 % sizes->count];
        size_t nth = i * THREADS + tag;
        test_context("message %d, of %zu bytes", i, bytes);
        if (index % 2 == 0) {
            test_fill(buffer, bytes, message_seed(test_rank, nth));
            start_send(i % 3 ? STANDARD : SYNCHRONOUS, BLOCKING, buffer, bytes, MPI_BYTE,
                       next_rank(), tag, WORLD);
            continue;
        }
        MPI_Status status;
        if (i % 5 == 0) {
            MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, &status);
        }
        MPI_Recv(buffer, large_size(), MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD, &status);
        CHECK_STATUS(status, previous_rank(), tag, bytes);
        CHECK_FILLED(buffer, bytes, message_seed(previous_rank(), nth));
    }
    free(buffer);
}

static void a_blocked_thread_holds_up_no_other(void)
{
    in_threads(block_in_pairs);
}

enum {
    EACH = 100
};

static atomic_int deliveries[THREADS * EACH];

static void compete_for_messages(int index)
{
    const struct sizes *sizes = protocol_sizes();
    for (int i = 0; i < test_scaled(EACH); i++) {
        int tag = i * THREADS + index;
        size_t bytes = sizes->bytes[tag % sizes->count];
        void *out = filled_buffer(bytes, message_seed(test_rank, tag));
        void *in = test_alloc(large_size());
        MPI_Request send =
            start_send(STANDARD, NONBLOCKING, out, bytes, MPI_BYTE, next_rank(), tag, WORLD);

        MPI_Status status;
        if (index % 2) {
            MPI_Message message;
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(in, large_size(), MPI_BYTE, &message, &status);
        } else {
            MPI_Recv(in, large_size(), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        }
        tag = status.MPI_TAG;
        CHECK(tag >= 0 && tag < THREADS * EACH);
        CHECK_STATUS(status, previous_rank(), tag, sizes->bytes[tag % sizes->count]);
        CHECK_FILLED(in, sizes->bytes[tag % sizes->count], message_seed(previous_rank(), tag));
        deliveries[tag]++;
        finish(send);
        free(in);
        free(out);
    }
}

static void each_message_goes_to_one_thread(void)
{
    in_threads(compete_for_messages);
    for (int tag = 0; tag < THREADS * test_scaled(EACH); tag++) {
        CHECK_EQ(deliveries[tag], 1);
    }
}

static MPI_Request awaited;

static void wait_or_cancel(int index)
{
    MPI_Request request = awaited;
    if (index == 0) {
        int cancelled;
        MPI_Status status = finish(request);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    } else if (index == 1) {
        usleep(5000);
        MPI_Cancel(&request);
    }
}

static void one_thread_cancels_what_another_waits_for(void)
{
    awaited = start_receive(NONBLOCKING, NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD);
    in_threads(wait_or_cancel);
}

static MPI_Comm own_comms[THREADS];

static void make_traffic(int index)
{
    random_traffic(own_comms[index], test_seed() * THREADS + index,
                   test_scaled(30 / test_size + 1));
}

static void random_traffic_from_every_thread(void)
{
    prepare_random_traffic(THREADS);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(WORLD, &own_comms[i]);
    }
    in_threads(make_traffic);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_free(&own_comms[i]);
    }
    detach_send_buffer();
}

static const struct test_case cases[] = {
    TEST_CASE(threads_restart_persistent_requests),
    TEST_CASE(a_blocked_thread_holds_up_no_other),
    TEST_CASE(each_message_goes_to_one_thread),
    TEST_CASE(one_thread_cancels_what_another_waits_for),
    TEST_CASE(random_traffic_from_every_thread),
    TEST_END,
};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_MULTIPLE, cases);
}
