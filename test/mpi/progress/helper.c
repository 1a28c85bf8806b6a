/* Each of these hangs without the helper thread, on some path at least. */
#include "mpi/progress/helper.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB (1 << 20)
#define BURST 100

static MPI_Datatype every_other(int count)
{
    MPI_Datatype type;
    MPI_Type_vector(count, 1, 2, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}

/* The last rank has never talked to rank 1 if there are enough of them. */
static void a_computing_owner_serves_its_window(void)
{
    const int owner = 1;
    const int origin = test_size == 2 ? 0 : test_size - 1;
    long *memory = test_alloc(2 * (size_t)MIB);
    char *data = test_alloc(MIB);
    MPI_Win window;
    MPI_Win_create(memory, 2 * (MPI_Aint)MIB, 1, MPI_INFO_NULL, WORLD, &window);
    if (test_rank == owner) {
        signal_rank(origin);
        await_signal();
    } else if (test_rank == origin) {
        await_signal();
        long ones[] = {1, 1, 1};
        long old;
        MPI_Datatype gapped = every_other(3);
        MPI_Request request;
        test_fill(data, MIB, 1);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, owner, 0, window);
        MPI_Put(data, MIB, MPI_BYTE, owner, MIB, MIB, MPI_BYTE, window);
        MPI_Accumulate(ones, 3, MPI_LONG, owner, 0, 1, gapped, MPI_SUM, window);
        MPI_Fetch_and_op(ones, &old, MPI_LONG, owner, 0, MPI_SUM, window);
        MPI_Win_flush(owner, window);
        CHECK_EQ(old, 1);
        memset(data, 0, MIB);
        MPI_Rget(data, MIB, MPI_BYTE, owner, MIB, MIB, MPI_BYTE, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock(owner, window);
        CHECK_FILLED(data, MIB, 1);
        MPI_Type_free(&gapped);
        signal_rank(owner);
    }
    MPI_Win_free(&window);
    if (test_rank == owner) {
        CHECK_BYTES(memory, ((long[]){2, 0, 1, 0, 1, 0}), 6 * sizeof(long));
        CHECK_FILLED((char *)memory + MIB, MIB, 1);
    }
    free(memory);
    free(data);
}

/* The writer keeps the reader waiting ever longer, and in the end for longer than the reader's
 * reminders to the owner go on. It needs three ranks. */
static void a_computing_owner_lets_readers_pass_a_writer(void)
{
    enum {
        OWNER,
        WRITER,
        READER
    };
    const long one = 1;
    long memory = 0;
    MPI_Win window;
    MPI_Win_create(&memory, sizeof(memory), 1, MPI_INFO_NULL, WORLD, &window);
    if (test_rank == OWNER) {
        MPI_Win_lock(MPI_LOCK_SHARED, OWNER, 0, window);
        signal_rank(WRITER);
        await_signal();
    } else if (test_rank == WRITER) {
        await_signal();
        signal_rank(READER);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, OWNER, 0, window);
        MPI_Put(&one, 1, MPI_LONG, OWNER, 0, 1, MPI_LONG, window);
    }
    if (test_rank == READER) {
        await_signal();
        for (double end = MPI_Wtime() + 0.6; MPI_Wtime() < end; usleep(1000)) {
            long value;
            MPI_Win_lock(MPI_LOCK_SHARED, OWNER, 0, window);
            MPI_Get(&value, 1, MPI_LONG, OWNER, 0, 1, MPI_LONG, window);
            MPI_Win_unlock(OWNER, window);
            CHECK_EQ(value, 0);
        }
        signal_rank(OWNER);
    } else if (test_rank < READER) {
        MPI_Win_unlock(OWNER, window);
    }
    MPI_Win_free(&window);
    CHECK_EQ(memory, test_rank == OWNER);
}

/* MPI forbids this look, which is the only way to see a transfer that no rank attends. */
static __attribute__((no_sanitize("thread"))) void await_values(const volatile long *values,
                                                                size_t count, size_t stride)
{
    for (size_t i = 0; i < count; i++) {
        while (values[i * stride] != (long)i + 1) {
            usleep(200);
        }
    }
}

static void exchange(int count, size_t stride)
{
    long *out = test_alloc(count * stride * sizeof(long));
    long *in = test_alloc(count * stride * sizeof(long));
    for (int i = 0; i < count; i++) {
        out[i * stride] = i + 1;
    }
    MPI_Datatype gapped = every_other(count);
    MPI_Datatype type = stride == 1 ? MPI_LONG : gapped;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    test_context("%d values, stride %zu", count, stride);
    MPI_Irecv(in, stride == 1 ? count : 1, type, 1 - test_rank, 7, WORLD, &requests[0]);
    MPI_Isend(out, stride == 1 ? count : 1, type, 1 - test_rank, 7, WORLD, &requests[1]);
    MPI_Type_free(&gapped);
    await_values(in, count, stride);
    signal_rank(1 - test_rank);
    await_signal();
    MPI_Waitall(2, requests, statuses);
    CHECK_EQ(statuses[0].MPI_TAG, 7);
    free(out);
    free(in);
}

static void an_exchange_needs_neither_rank(void)
{
    for (int round = 0; round < 2 && test_rank < 2; round++) {
        exchange(2 * MIB, 1);
        exchange(MIB / 4, 2);
        exchange(5000, 1);
        warm_up(1);
    }
}

static void a_computing_receiver_matches(void)
{
    int values[BURST];
    MPI_Request requests[BURST];
    if (test_rank == 0) {
        await_signal();
        for (int i = 0; i < BURST; i++) {
            MPI_Ssend(&i, 1, MPI_INT, 1, i, WORLD);
        }
        signal_rank(1);
    } else if (test_rank == 1) {
        for (int i = 0; i < BURST; i++) {
            MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
        }
        signal_rank(0);
        await_signal();
        /* One test is enough for what the helper has finished. With threads a test does not wait
         * for the worker, which the helper may still hold. */
        int level;
        MPI_Query_thread(&level);
        for (int i = 0; i < BURST; i++) {
            int is_complete;
            do {
                MPI_Test(&requests[i], &is_complete, MPI_STATUS_IGNORE);
            } while (!is_complete && level == MPI_THREAD_MULTIPLE);
            CHECK(is_complete);
            CHECK_EQ(values[i], i);
        }
    }
}

/* More than any ring, queue or socket holds, and than the credit of the path `stress`. */
static void a_computing_sender_finishes_a_flood(void)
{
    enum {
        COUNT = 4000,
        SIZE = 3000
    };
    char *data = test_alloc((size_t)COUNT * SIZE);
    if (test_rank == 0) {
        MPI_Request *requests = test_alloc(COUNT * sizeof(MPI_Request));
        test_fill(data, (size_t)COUNT * SIZE, 2);
        for (size_t i = 0; i < COUNT; i++) {
            MPI_Isend(data + i * SIZE, SIZE, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        }
        signal_rank(1);
        await_signal();
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        free(requests);
    } else if (test_rank == 1) {
        await_signal();
        for (size_t i = 0; i < COUNT; i++) {
            MPI_Recv(data + i * SIZE, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
        CHECK_FILLED(data, (size_t)COUNT * SIZE, 2);
        signal_rank(0);
    }
    free(data);
}

static void held_sends_leave(void)
{
    int values[BURST];
    MPI_Request requests[BURST];
    for (int count = BURST; count > 0 && test_rank < 2; count = count * 2 / 3) {
        for (int i = 0; i < count; i++) {
            if (test_rank == 0) {
                values[i] = count + i;
                MPI_Isend(&values[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
            } else {
                MPI_Recv(&values[i], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
                CHECK_EQ(values[i], count + i);
            }
        }
        if (test_rank == 0) {
            await_signal();
            MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        } else {
            signal_rank(0);
        }
    }
}

/* Pauses about as long as the helper takes to notice, so that it is often at work when a call
 * comes. */
static void the_worker_changes_hands(void)
{
    enum {
        MOST = 200000
    };
    uint64_t sizes = test_seed();
    uint64_t pauses = test_seed() + test_rank;
    char *out = test_alloc(MOST);
    char *in = test_alloc(MOST);
    long counter = 0;
    const long one = 1;
    int next = (test_rank + 1) % test_size;
    int before = (test_rank + test_size - 1) % test_size;
    int rounds = test_scaled(600);
    MPI_Win window;
    MPI_Win_create(&counter, sizeof(counter), 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int round = 0; round < rounds; round++) {
        int size = (int)test_random_below(&sizes, round % 2 ? MOST : 100);
        long old;
        MPI_Request requests[3];
        test_fill(out, size, round + test_rank);
        MPI_Irecv(in, size, MPI_BYTE, before, round, WORLD, &requests[0]);
        MPI_Rget_accumulate(&one, 1, MPI_LONG, &old, 1, MPI_LONG, next, 0, 1, MPI_LONG, MPI_SUM,
                            window, &requests[1]);
        usleep(test_random_below(&pauses, 300));
        MPI_Issend(out, size, MPI_BYTE, next, round, WORLD, &requests[2]);
        for (int left = 3, done = 0, indices[3]; left > 0; left -= done) {
            usleep(test_random_below(&pauses, 500));
            if (round % 3 == 0) {
                MPI_Waitsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
            } else {
                MPI_Testsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
            }
        }
        CHECK_EQ(old, round);
        CHECK_FILLED(in, size, round + before);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    CHECK_EQ(counter, rounds);
    free(out);
    free(in);
}

static pthread_t main_thread;
static _Atomic int calls_on_other_threads;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function */
static void add(void *in, void *sum, int *count, MPI_Datatype *type)
{
    (void)type;
    calls_on_other_threads += !pthread_equal(pthread_self(), main_thread);
    for (int i = 0; i < *count; i++) {
        ((long *)sum)[i] += ((long *)in)[i];
    }
}

/* Rank 1 is outside MPI until rank 0 has the result, or else has been heard from. */
static void reduce_beside_an_absent_rank(bool it_takes_part)
{
    long *values = test_alloc(MIB * sizeof(long));
    values[MIB - 1] = test_rank + 1;
    MPI_Op op;
    MPI_Op_create(add, true, &op);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (test_rank == 0) {
        await_signal();
    }
    MPI_Iallreduce(MPI_IN_PLACE, values, MIB, MPI_LONG, op, WORLD, &requests[0]);
    if (test_rank == 1) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &requests[1]);
        signal_rank(0);
        await_signal();
    } else if (test_rank == 0) {
        if (it_takes_part) {
            MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        }
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, 0, WORLD);
        signal_rank(1);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(values[MIB - 1], test_size * (test_size + 1) / 2);
    MPI_Op_free(&op);
    free(values);
}

static void callbacks_stay_on_the_programs_thread(void)
{
    reduce_beside_an_absent_rank(false);
    CHECK_EQ(calls_on_other_threads, 0);
}

static void threads_let_collectives_advance(void)
{
    reduce_beside_an_absent_rank(true);
}

static const struct test_case transfers[] = {TEST_CASE(a_computing_owner_serves_its_window),
                                             TEST_CASE(an_exchange_needs_neither_rank),
                                             TEST_CASE(a_computing_receiver_matches),
                                             TEST_CASE(a_computing_sender_finishes_a_flood),
                                             TEST_CASE(held_sends_leave),
                                             TEST_END};

static const struct test_case cases[] = {
    TEST_GROUP(transfers),
    TEST_CASE_BY_NAME(a_computing_owner_lets_readers_pass_a_writer),
    TEST_CASE_BY_NAME(the_worker_changes_hands),
    TEST_CASE(callbacks_stay_on_the_programs_thread),
    TEST_CASE_BY_NAME(threads_let_collectives_advance),
    TEST_GROUP(conduct),
    TEST_END};

int main(int argc, char **argv)
{
    const char *refused = getenv("FERRY_TEST_REFUSE");
    if (refused != NULL) {
        refuse_system_call(strcmp(refused, "membarrier") == 0 ? SYS_membarrier
                                                              : SYS_timerfd_create);
    }
    main_thread = pthread_self();
    bool threads = argc > 1 && strncmp(argv[1], "threads", strlen("threads")) == 0;
    int status = test_main(argc, argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, cases);
    /* The kernel lists a thread for a moment after it has been joined. */
    while (helper_of(getpid()) != 0) {
        usleep(200);
    }
    return status;
}
