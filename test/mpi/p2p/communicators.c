/* Communicators of every kind, as they come and go, and the host's collectives over them. */
#include "mpi/p2p/groups.h"

#include <dlfcn.h>
#include <stdlib.h>

static void all_pairs_and_self(void)
{
    exchange_with_all(WORLD);
    exchange_with_all(MPI_COMM_SELF);
}

static void ranks_are_those_of_the_communicator(void)
{
    MPI_Comm reversed;
    MPI_Comm half;
    MPI_Comm_split(WORLD, 0, -test_rank, &reversed);
    MPI_Comm_split(reversed, test_rank % 2, 0, &half);
    exchange_with_all(reversed);
    exchange_with_all(half);
    MPI_Comm_free(&half);
    MPI_Comm_free(&reversed);
}

static void communicators_keep_their_messages_apart(void)
{
    enum {
        COMMS = 300
    };
    MPI_Comm comms[COMMS];
    MPI_Request sends[COMMS];
    int out[COMMS];
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        out[i] = i;
        MPI_Isend(&out[i], 1, MPI_INT, next_rank(), 1, comms[i], &sends[i]);
    }
    for (int i = COMMS - 1; i >= 0; i--) {
        int value;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQ(value, i);
    }
    MPI_Waitall(COMMS, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_free(&comms[i]);
    }
}

/* Each of these takes the id of the last, with the ranks in another order. */
static void a_reused_id_starts_afresh(void)
{
    for (int i = 0; i < test_scaled(50); i++) {
        MPI_Comm comm;
        int rank;
        MPI_Comm_split(WORLD, 0, (test_rank + i) % test_size, &comm);
        MPI_Comm_rank(comm, &rank);
        int value = test_rank;
        MPI_Status status;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % test_size, i, MPI_ANY_SOURCE,
                             MPI_ANY_TAG, comm, &status);
        CHECK_STATUS(status, (rank + test_size - 1) % test_size, i, sizeof(int));
        CHECK_EQ(value, previous_rank());
        MPI_Comm_free(&comm);
    }
}

static void requests_outlive_their_freed_communicator(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < 2 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 2];
        test_context("%zu bytes", bytes);
        void *out = filled_buffer(bytes, message_seed(test_rank, i));
        void *in = test_alloc(bytes);
        MPI_Comm comm;
        MPI_Request pair[2];
        MPI_Comm_dup(WORLD, &comm);
        (i % 2 ? MPI_Recv_init : MPI_Irecv)(in, bytes, MPI_BYTE, previous_rank(), 2, comm,
                                            &pair[0]);
        (i % 2 ? MPI_Ssend_init : MPI_Issend)(out, bytes, MPI_BYTE, next_rank(), 2, comm, &pair[1]);
        MPI_Comm_free(&comm);
        MPI_Comm_dup(WORLD, &comm);
        if (i % 2) {
            MPI_Startall(2, pair);
        }
        MPI_Status status = finish(pair[0]);
        finish(pair[1]);
        CHECK_STATUS(status, previous_rank(), 2, bytes);
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), i));
        MPI_Comm_free(&comm);
        free(in);
        free(out);
    }
}

/* A rank that finishes first sends while the others are still making the communicator. */
static void sends_follow_a_nonblocking_duplicate_at_once(void)
{
    for (int i = 0; i < test_scaled(30); i++) {
        MPI_Comm comm;
        MPI_Request making;
        MPI_Comm_idup(WORLD, &comm, &making);
        finish(making);
        int value = i;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, next_rank(), 3, previous_rank(), 3, comm,
                             MPI_STATUS_IGNORE);
        CHECK_EQ(value, i);
        MPI_Comm_free(&comm);
    }
}

/* The start of the host's mca_pml_base_module_t. */
struct pml_module {
    void (*procs_enable_and_progress[4])(void);
    int (*add_comm)(MPI_Comm comm);
    int (*del_comm)(MPI_Comm comm);
};

/*
 * No MPI program can make a message beat its communicator every time. So odd ranks take a new
 * communicator away from the PML, and give it back once the messages have arrived.
 */
static void messages_wait_for_their_communicator(void)
{
    if (!test_on_ferry()) {
        test_skip("ob1 asks the host whether a communicator exists");
        return;
    }
    const struct pml_module *pml = dlsym(RTLD_DEFAULT, "mca_pml");
    CHECK(pml != NULL);
    const struct sizes *sizes = protocol_sizes();
    size_t count = sizes->count;
    void *buffers[COUNT_OF(sizes->bytes)];
    MPI_Request pending[COUNT_OF(sizes->bytes)];
    bool late = test_rank % 2 == 1;
    int partner = (test_rank ^ 1) < test_size ? test_rank ^ 1 : MPI_PROC_NULL;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    CHECK(!late || pml->del_comm(comm) == 0);
    MPI_Barrier(WORLD);

    for (size_t i = 0; i < count; i++) {
        buffers[i] = filled_buffer(sizes->bytes[i], message_seed(test_rank, i));
        if (!late) {
            pending[i] = start_send(i == 1 ? SYNCHRONOUS : STANDARD, NONBLOCKING, buffers[i],
                                    sizes->bytes[i], MPI_BYTE, partner, (int)i, comm);
        }
    }
    /* They hold up no other communicator. */
    MPI_Sendrecv(NULL, 0, MPI_BYTE, partner, 4, NULL, 0, MPI_BYTE, partner, 4, WORLD,
                 MPI_STATUS_IGNORE);
    make_progress();
    CHECK(!late || pml->add_comm(comm) == 0);

    for (size_t i = 0; i < count; i++) {
        test_context("%zu bytes", sizes->bytes[i]);
        if (late) {
            MPI_Status status;
            MPI_Recv(buffers[i], sizes->bytes[i], MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
                     &status);
            CHECK_STATUS(status, partner, (int)i, sizes->bytes[i]);
            CHECK_FILLED(buffers[i], sizes->bytes[i], message_seed(partner, i));
        } else {
            finish(pending[i]);
        }
        free(buffers[i]);
    }
    MPI_Barrier(WORLD);
    exchange_with_all(comm);
    MPI_Comm_free(&comm);
}

static void intercommunicators_address_the_remote_group(void)
{
    CHECK_GE(test_size, 2);
    int boundary = (test_size + 1) / 3;
    bool high = test_rank >= boundary;
    MPI_Comm side;
    MPI_Comm inter;
    MPI_Comm copy;
    MPI_Comm merged;
    MPI_Comm_split(WORLD, high, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, high ? 0 : boundary, 5, &inter);
    MPI_Comm_dup(inter, &copy);
    MPI_Intercomm_merge(inter, !high, &merged);
    exchange_with_all(inter);
    exchange_with_all(copy);
    exchange_with_all(merged);

    int one = 1;
    int others;
    MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(others, high ? boundary : test_size - boundary);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
}

/* The host picks algorithms by size, and some of them call the PML in ways that MPI does not. */
static void collectives_give_the_right_results(void)
{
    for (int count = 1; count <= 100000; count *= 10) {
        test_context("%d ints", count);
        size_t block = count * sizeof(int);
        int *out = test_alloc(test_size * block);
        int *in = test_alloc(test_size * block);
        for (int peer = 0; peer < test_size; peer++) {
            test_fill(out + peer * count, block, message_seed(test_rank, peer));
        }
        MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, WORLD);
        for (int peer = 0; peer < test_size; peer++) {
            CHECK_FILLED(in + peer * count, block, message_seed(peer, test_rank));
        }
        MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, WORLD);
        for (int peer = 0; peer < test_size; peer++) {
            CHECK_FILLED(in + peer * count, block, message_seed(peer, 0));
        }
        MPI_Bcast(out, count, MPI_INT, test_size - 1, WORLD);
        CHECK_FILLED(out, block, message_seed(test_size - 1, 0));

        for (int i = 0; i < count; i++) {
            out[i] = i + test_rank;
        }
        MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD);
        for (int i = 0; i < count; i++) {
            CHECK_EQ(in[i], i * test_size + test_size * (test_size - 1) / 2);
        }
        free(in);
        free(out);
    }
}

/* coll/adapt posts and frees requests from their completion callbacks. */
static void nonblocking_collectives_overlap(void)
{
    enum {
        AT_ONCE = 4
    };
    for (int count = 1; count <= 100000; count *= 300) {
        test_context("%d ints", count);
        int *data[AT_ONCE];
        int sums[AT_ONCE];
        MPI_Request pending[2 * AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) {
            data[i] = filled_buffer(count * sizeof(int), message_seed(test_rank, i));
            MPI_Ibcast(data[i], count, MPI_INT, i % test_size, WORLD, &pending[i]);
            MPI_Ireduce(&test_rank, &sums[i], 1, MPI_INT, MPI_SUM, 0, WORLD, &pending[AT_ONCE + i]);
        }
        MPI_Waitall(2 * AT_ONCE, pending, MPI_STATUSES_IGNORE);
        for (int i = 0; i < AT_ONCE; i++) {
            CHECK_FILLED(data[i], count * sizeof(int), message_seed(i % test_size, i));
            CHECK(test_rank != 0 || sums[i] == test_size * (test_size - 1) / 2);
            free(data[i]);
        }
    }
}

const struct test_case communicators[] = {
    TEST_CASE(all_pairs_and_self),
    TEST_CASE(ranks_are_those_of_the_communicator),
    TEST_CASE(communicators_keep_their_messages_apart),
    TEST_CASE(a_reused_id_starts_afresh),
    TEST_CASE(requests_outlive_their_freed_communicator),
    TEST_CASE(sends_follow_a_nonblocking_duplicate_at_once),
    TEST_CASE(messages_wait_for_their_communicator),
    TEST_CASE_BY_NAME(intercommunicators_address_the_remote_group),
    TEST_CASE(collectives_give_the_right_results),
    TEST_CASE(nonblocking_collectives_overlap),
    TEST_END,
};
