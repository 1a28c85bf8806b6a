/* Each rank sends to the next, so one rank sends to itself. */
#include "gpu.h"

#include <pthread.h>
#include <stdlib.h>

#define LARGE ((size_t)600 * 1024) /* more than ferry stages at once */
#define THREADS 3

enum way {
    POSTED,
    UNEXPECTED,
    BLOCKING,
    SYNCHRONOUS,
    BUFFERED,
    PERSISTENT,
    MATCHED,
    WAYS
};

struct trip {
    enum way way;
    size_t count; /* of elements */
    size_t room;
    MPI_Datatype element;
    enum shape from;
    enum shape to;
    int tag;
};

struct end {
    struct memory memory;
    MPI_Datatype type;
};

static int persist(const struct trip *trip, struct end from, struct end to, MPI_Status *status)
{
    MPI_Request both[2];
    MPI_Recv_init(to.memory.at, 1, to.type, previous_rank(), trip->tag, MPI_COMM_WORLD, &both[0]);
    MPI_Send_init(from.memory.at, 1, from.type, next_rank(), trip->tag, MPI_COMM_WORLD, &both[1]);
    void *before = memory_read(to.memory);
    for (int round = 0; round < 2; round++) {
        memory_write(to.memory, before);
        MPI_Startall(2, both);
        /* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no persistent requests */
        CHECK_EQ(MPI_Wait(&both[0], status), MPI_SUCCESS);
        CHECK_EQ(MPI_Wait(&both[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
        /* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
    }
    free(before);
    MPI_Request_free(&both[0]);
    return MPI_Request_free(&both[1]);
}

/* Returns the receive's error. */
static int carry(const struct trip *trip, struct end from, struct end to, MPI_Status *status)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    if (trip->way == PERSISTENT) {
        return persist(trip, from, to, status);
    }
    if (trip->way == POSTED || trip->way == SYNCHRONOUS || trip->way == BUFFERED) {
        MPI_Irecv(to.memory.at, 1, to.type, previous_rank(), trip->tag, world, &request);
        CHECK_EQ((trip->way == POSTED ? MPI_Send
                  : trip->way == BUFFERED
                      ? MPI_Bsend
                      : MPI_Ssend)(from.memory.at, 1, from.type, next_rank(), trip->tag, world),
                 MPI_SUCCESS);
        return MPI_Wait(&request, status);
    }
    MPI_Isend(from.memory.at, 1, from.type, next_rank(), trip->tag, world, &request);
    int error;
    if (trip->way == MATCHED) {
        MPI_Message message;
        MPI_Mprobe(previous_rank(), trip->tag, world, &message, status);
        error = MPI_Mrecv(to.memory.at, 1, to.type, &message, status);
    } else {
        if (trip->way == UNEXPECTED) {
            MPI_Probe(previous_rank(), trip->tag, world, status);
        }
        error = MPI_Recv(to.memory.at, 1, to.type, previous_rank(), trip->tag, world, status);
    }
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    return error;
}

static struct end end_new(bool on_device, enum shape shape, size_t count, MPI_Datatype element,
                          uint64_t seed)
{
    int size;
    MPI_Type_size(element, &size);
    size_t elements = (shape == CONTIGUOUS ? count : 3 * count) + 2;
    return (struct end){memory_new(on_device, elements * (size_t)size, seed),
                        shape_type(shape, count, element)};
}

static void end_free(struct end end)
{
    MPI_Type_free(&end.type);
    memory_free(end.memory);
}

/* From and to the device, and between it and the host. No byte but the message's may change. */
static void travel(struct trip trip)
{
    int size;
    MPI_Type_size(trip.element, &size);
    for (int kinds = 1; kinds < 4; kinds++) {
        test_context("way %d, %zu into %zu, shapes %d to %d, on the device %d to %d", trip.way,
                     trip.count, trip.room, trip.from, trip.to, kinds & 1, kinds >> 1);
        struct end from = end_new(kinds & 1, trip.from, trip.count, trip.element, test_rank);
        struct end to = end_new(kinds & 2, trip.to, trip.room, trip.element, 1000);
        MPI_Status status;
        CHECK_CLASS(carry(&trip, from, to, &status),
                    trip.count > trip.room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        char *sent = filled(from.memory.size, previous_rank());
        char *expected = filled(to.memory.size, 1000);
        for (size_t i = 0; i < trip.count && i < trip.room; i++) {
            for (int byte = 0; byte < size; byte++) {
                expected[shape_index(trip.to, i) * size + byte] =
                    sent[shape_index(trip.from, i) * size + byte];
            }
        }
        check_memory(to.memory, expected);
        free(sent);
        end_free(from);
        end_free(to);
    }
}

static void sizes_around_every_threshold(void)
{
    const size_t thresholds[] = {1,
                                 8,
                                 44,
                                 64,
                                 test_cvar("pml_ferry_ring_fragment"),
                                 test_cvar("pml_ferry_ring_far_eager_limit"),
                                 test_cvar("pml_ferry_ring_eager_limit"),
                                 test_cvar("pml_ferry_ucp_eager_limit"),
                                 test_cvar("pml_ferry_tcp_eager_limit"),
                                 test_cvar("pml_ferry_tcp_fragment"),
                                 (size_t)512 * 1024};
    for (size_t i = 0; i < LENGTH(thresholds); i++) {
        for (size_t size = thresholds[i] - 1; size <= thresholds[i] + 1; size++) {
            travel((struct trip){POSTED, size, size, .element = MPI_BYTE});
            travel((struct trip){UNEXPECTED, size, size, .element = MPI_BYTE});
        }
    }
}

static void every_way_to_send_and_receive(void)
{
    int size = (int)(8 * LARGE);
    void *attached = test_alloc((size_t)size);
    MPI_Buffer_attach(attached, size);
    for (enum way way = 0; way < WAYS; way++) {
        travel((struct trip){way, 8, 8, .element = MPI_BYTE});
        travel((struct trip){way, LARGE, LARGE, .element = MPI_BYTE});
        travel((struct trip){way, 1500, 1500, MPI_INT, .from = STRIDED, .to = IRREGULAR});
    }
    MPI_Buffer_detach(&attached, &size);
    free(attached);
}

static void every_shape_meets_every_shape(void)
{
    MPI_Datatype odd;
    MPI_Type_contiguous(211, MPI_BYTE, &odd);
    for (int shapes = 1; shapes < SHAPES * SHAPES; shapes++) {
        enum shape from = shapes / SHAPES;
        enum shape to = shapes % SHAPES;
        travel((struct trip){POSTED, 3, 3, MPI_DOUBLE, .from = from, .to = to});
        travel((struct trip){UNEXPECTED, 1500, 1500, MPI_DOUBLE, .from = from, .to = to});
        travel((struct trip){POSTED, LARGE / 211, LARGE / 211, odd, .from = from, .to = to});
    }
    MPI_Type_free(&odd);
}

static void messages_may_be_shorter_or_longer(void)
{
    const size_t counts[] = {5, 3000, LARGE / sizeof(int)};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < LENGTH(counts); i++) {
        for (enum way way = POSTED; way <= UNEXPECTED; way++) {
            enum shape to = counts[i] == 3000 ? way + 1 : CONTIGUOUS;
            travel((struct trip){way, counts[i], counts[i] + 7, MPI_INT, .to = to});
            travel((struct trip){way, counts[i], counts[i] - 3, MPI_INT, .to = to});
        }
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

/* The device's block lies between the heap's and the stack's. */
static void a_type_of_addresses_joins_host_and_device(void)
{
    enum {
        BLOCK = 64
    };
    char stack[BLOCK];
    test_fill(stack, BLOCK, test_rank + 200);
    struct memory parts[] = {memory_new(false, BLOCK, test_rank),
                             memory_new(true, BLOCK, test_rank + 100),
                             {stack, BLOCK, false}};
    MPI_Aint addresses[LENGTH(parts)];
    for (size_t i = 0; i < LENGTH(parts); i++) {
        MPI_Get_address(parts[i].at, &addresses[i]);
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(LENGTH(parts), BLOCK, addresses, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    char packed[LENGTH(parts) * BLOCK];
    MPI_Sendrecv(MPI_BOTTOM, 1, type, next_rank(), 0, packed, sizeof(packed), MPI_BYTE,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(packed, sizeof(packed), MPI_BYTE, test_rank, 1, MPI_BOTTOM, 1, type, test_rank, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < LENGTH(parts); i++) {
        check_memory(parts[i], filled(BLOCK, previous_rank() + 100 * i));
    }
    MPI_Type_free(&type);
    memory_free(parts[0]);
    memory_free(parts[1]);
}

static void a_receive_may_be_cancelled(void)
{
    struct memory memory = memory_new(true, 100, 1);
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Irecv(memory.at, 100, MPI_BYTE, MPI_ANY_SOURCE, 77, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    check_memory(memory, filled(100, 1));
    memory_free(memory);
}

static void *travel_often(void *tag)
{
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&opening);
    CHECK(gpu_open());
    pthread_mutex_unlock(&opening);
    for (enum way way = 0; way < WAYS; way++) {
        size_t size = way % 2 == 0 ? 100 : 50000;
        travel((struct trip){way, size, size, MPI_BYTE, .tag = *(int *)tag});
    }
    return NULL;
}

static void threads_share_the_device(void)
{
    int size = 1 << 20;
    void *attached = test_alloc((size_t)size);
    MPI_Buffer_attach(attached, size);
    pthread_t threads[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        CHECK_EQ(pthread_create(&threads[i], NULL, travel_often, &tags[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    MPI_Buffer_detach(&attached, &size);
    free(attached);
}

const struct test_case messages[] = {TEST_CASE(sizes_around_every_threshold),
                                     TEST_CASE(every_way_to_send_and_receive),
                                     TEST_CASE(every_shape_meets_every_shape),
                                     TEST_CASE(messages_may_be_shorter_or_longer),
                                     TEST_CASE(a_type_of_addresses_joins_host_and_device),
                                     TEST_CASE(a_receive_may_be_cancelled),
                                     TEST_CASE_BY_NAME(threads_share_the_device),
                                     TEST_END};
