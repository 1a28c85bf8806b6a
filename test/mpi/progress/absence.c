/* What can leave does not wait for its sender's next MPI call, or for an absent receiver. */
#include "mpi/progress/groups.h"

#include <stdlib.h>
#include <unistd.h>

#define LARGE 500000

typedef struct burst {
    int count;
    int bytes;
} burst_t;

/* Each fits every lane, and the later ones exceed pml_ferry_credit_allowance. */
static const burst_t bursts[] = {{6, 4},    {26, 4},    {26, 64},  {30, 200},
                                 {6, 1024}, {12, 4000}, {14, 3000}};

/* Every other receive has gaps, unless it is large: that needs its sender under pml/ucx too. */
static void receive_burst(burst_t burst, int source)
{
    char *data = test_alloc(2 * (size_t)burst.bytes);
    MPI_Datatype every_second;
    MPI_Type_vector(burst.bytes, 1, 2, MPI_BYTE, &every_second);
    MPI_Type_commit(&every_second);
    for (int i = 0; i < burst.count; i++) {
        bool has_gaps = i % 2 == 0 && burst.bytes < LARGE;
        MPI_Recv(data, has_gaps ? 1 : burst.bytes, has_gaps ? every_second : MPI_BYTE, source, i,
                 WORLD, MPI_STATUS_IGNORE);
        for (size_t at = 0; has_gaps && at < (size_t)burst.bytes; at++) {
            data[at] = data[2 * at];
        }
        CHECK_FILLED(data, burst.bytes, message_seed(source, i));
    }
    MPI_Type_free(&every_second);
    free(data);
}

/* Rank 1 enters MPI only after rank 0 has left it. */
static void send_and_leave(burst_t burst, enum send_mode mode, enum call_style style)
{
    test_context("%d x %d bytes, %s, %s", burst.count, burst.bytes, send_mode_names[mode],
                 call_style_names[style]);
    if (test_rank == 0) {
        char *data = test_alloc((size_t)burst.count * burst.bytes);
        MPI_Request *sends = test_alloc(burst.count * sizeof(*sends));
        attach_send_buffer((size_t)burst.count * burst.bytes, burst.count);
        for (int i = 0; i < burst.count; i++) {
            char *message = data + (size_t)i * burst.bytes;
            test_fill(message, burst.bytes, message_seed(0, i));
            sends[i] = start_send(mode, style, message, burst.bytes, MPI_BYTE, 1, i, WORLD);
        }
        signal_rank(1);
        await_signal();
        for (int i = 0; i < burst.count; i++) {
            finish(sends[i]);
        }
        detach_send_buffer();
        free(sends);
        free(data);
    } else if (test_rank == 1) {
        await_signal();
        receive_burst(burst, 0);
        signal_rank(0);
    }
}

static void send_every_burst(void)
{
    for (size_t i = 0; i < COUNT_OF(bursts); i++) {
        for (enum call_style style = 0; style < CALL_STYLES; style++) {
            send_and_leave(bursts[i], STANDARD, style);
            send_and_leave(bursts[i], BUFFERED, style);
        }
    }
}

static void bursts_arrive_while_their_sender_is_away(void)
{
    warm_up(1);
    send_every_burst();
}

/* The idle spell outlasts every timer that ferry has. */
static void bursts_arrive_after_idle_polling(void)
{
    warm_up(1);
    for (int naps = 0; naps < 350; naps++) {
        usleep(10000);
        make_progress();
    }
    send_and_leave((burst_t){12, 4000}, STANDARD, NONBLOCKING);
}

/* Between neighbours, nothing has to be connected first. */
static void a_first_burst_needs_no_handshake(void)
{
    send_and_leave((burst_t){12, 4000}, STANDARD, BLOCKING);
}

/* It is the first that is too long for one of UCX's short messages. Those before it open UD's
 * window, which starts at two packets. */
static void a_first_message_arrives_while_its_sender_is_away(void)
{
    for (int i = 0; i < 8; i++) {
        MPI_Barrier(WORLD);
    }
    send_and_leave((burst_t){1, 1500}, STANDARD, NONBLOCKING);
}

/* UCP's first rendezvous with a peer needs a handshake, under pml/ucx too. */
static void large_messages_arrive_while_their_sender_is_away(void)
{
    warm_up(1);
    if (test_rank < 2) {
        void *data = test_alloc(LARGE);
        MPI_Sendrecv_replace(data, LARGE, MPI_BYTE, 1 - test_rank, 0, 1 - test_rank, 0, WORLD,
                             MPI_STATUS_IGNORE);
        free(data);
    }
    send_and_leave((burst_t){4, LARGE}, STANDARD, NONBLOCKING);
}

/* More than a sender may leave with one peer as RGETs. */
static void large_messages_outlast_their_credit(void)
{
    warm_up(1);
    unsigned long long before = test_pvar("pml_ferry_rendezvous_messages");
    send_and_leave((burst_t){8, LARGE}, STANDARD, NONBLOCKING);
    CHECK_EQ(test_pvar("pml_ferry_rendezvous_messages") - before, test_rank == 0 ? 8 : 0);
}

/* Together they overfill rank 0's queue in UCX. A send that has returned must need no more calls.
 */
static void first_bursts_converge(void)
{
    burst_t burst = {30, 1024};
    char data[1024];
    if (test_rank == 0) {
        usleep(200000);
        for (int source = 1; source < test_size; source++) {
            receive_burst(burst, source);
        }
        for (int source = 1; source < test_size; source++) {
            signal_rank(source);
        }
        return;
    }
    for (int i = 0; i < burst.count; i++) {
        test_fill(data, sizeof(data), message_seed(test_rank, i));
        MPI_Send(data, sizeof(data), MPI_BYTE, 0, i, WORLD);
    }
    await_signal();
}

/* As many as pml/ob1 has buffers for. */
static void bursts_outgrow_the_ring(void)
{
    static const burst_t long_bursts[] = {{512, 8}, {512, 64}, {512, 1000}, {512, 4000}};
    warm_up(1);
    for (size_t i = 0; i < COUNT_OF(long_bursts); i++) {
        for (enum call_style style = 0; style < CALL_STYLES; style++) {
            send_and_leave(long_bursts[i], STANDARD, style);
            send_and_leave(long_bursts[i], BUFFERED, style);
        }
    }
    send_and_leave((burst_t){40, 100000}, STANDARD, NONBLOCKING);
}

const struct test_case absence[] = {
    TEST_CASE(bursts_arrive_while_their_sender_is_away),
    TEST_CASE_BY_NAME(bursts_arrive_after_idle_polling),
    TEST_CASE_BY_NAME(a_first_burst_needs_no_handshake),
    TEST_CASE_BY_NAME(a_first_message_arrives_while_its_sender_is_away),
    TEST_CASE_BY_NAME(large_messages_arrive_while_their_sender_is_away),
    TEST_CASE_BY_NAME(large_messages_outlast_their_credit),
    TEST_CASE_BY_NAME(bursts_outgrow_the_ring),
    TEST_CASE_BY_NAME(first_bursts_converge),
    TEST_END,
};
