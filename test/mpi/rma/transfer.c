/* Contiguous puts and gets, and the calls that return requests. */
#include "cases.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>

#define GUARD 0xa5

static const size_t sizes[] = {0,    1,     2,     7,     8,     9,      31,     44,   45,
                               64,   100,   255,   1000,  2048,  4095,   4097,   8100, 8192,
                               8300, 16384, 32769, 65536, 70001, 262147, 1048579};

/* Slow machines leave out the largest. */
static size_t size_count(void)
{
    size_t count = COUNT_OF(sizes);
    while (sizes[count - 1] > 16384 && sizes[count - 1] > (size_t)test_scaled(1 << 21)) {
        count--;
    }
    return count;
}

/* The blocks lie one after the other, with a guard byte after each. */
static size_t all_blocks_bytes(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < size_count(); i++) {
        bytes += sizes[i] + 1;
    }
    return bytes;
}

static void fill_blocks(unsigned char *blocks, uint64_t seed)
{
    for (size_t i = 0; i < size_count(); blocks += sizes[i++] + 1) {
        test_fill(blocks, sizes[i], seed + i);
        blocks[sizes[i]] = (unsigned char)~GUARD;
    }
}

static void check_blocks(const unsigned char *blocks, uint64_t seed, const char *call)
{
    for (size_t i = 0; i < size_count(); blocks += sizes[i++] + 1) {
        flavor_context("%s of %zu bytes, data seed %d", call, sizes[i], (int)seed);
        CHECK_FILLED(blocks, sizes[i], seed + i);
        CHECK_EQ(blocks[sizes[i]], GUARD);
    }
}

static void put_and_get_blocks(const struct window *window, enum epoch epoch, int distance)
{
    int target = (test_rank + distance) % test_size;
    int origin = (test_rank + test_size - distance) % test_size;
    size_t bytes = all_blocks_bytes();
    unsigned char *local = test_alloc(bytes);
    fill_blocks(local, 1000 * epoch + 100 * test_rank);
    memset(window->base, GUARD, bytes);
    epoch_begin(window, epoch);
    for (size_t i = 0, offset = 0; i < size_count(); offset += sizes[i++] + 1) {
        MPI_Put(local + offset, sizes[i], MPI_BYTE, target, at(window, target, offset), sizes[i],
                MPI_BYTE, window->win);
    }
    epoch_end(window, epoch);
    memset(local, GUARD, bytes);
    check_blocks(window->base, 1000 * epoch + 100 * origin, "put");

    fill_blocks(window->base, 1000 * epoch + 100 * test_rank + 50);
    epoch_begin(window, epoch);
    for (size_t i = 0, offset = 0; i < size_count(); offset += sizes[i++] + 1) {
        MPI_Get(local + offset, sizes[i], MPI_BYTE, target, at(window, target, offset), sizes[i],
                MPI_BYTE, window->win);
    }
    epoch_end(window, epoch);
    check_blocks(local, 1000 * epoch + 100 * target + 50, "get");
    free(local);
}

FLAVOR_CASE(put_and_get_every_size_in_every_epoch)
{
    struct window window = window_open(flavor, all_blocks_bytes());
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        put_and_get_blocks(&window, epoch, 1);
    }
    put_and_get_blocks(&window, LOCK_EACH, 0);
    window_close(&window);
}

/* More operations than any queue holds, from all ranks to all ranks at once. */
FLAVOR_CASE(floods_of_small_operations_all_land)
{
    int each = test_scaled(6000 / test_size);
    int slots = each * test_size;
    struct window window = window_open(flavor, slots * sizeof(int));
    int *values = test_alloc(each * sizeof(int));
    int *fetched = test_alloc(slots * sizeof(int));
    for (int i = 0; i < each; i++) {
        values[i] = test_rank * each + i + 1;
    }
    epoch_begin(&window, FENCE);
    for (int i = 0; i < slots; i++) {
        int target = i % test_size;
        const int *value = &values[i / test_size];
        MPI_Put(value, 1, MPI_INT, target, at(&window, target, (*value - 1) * sizeof(int)), 1,
                MPI_INT, window.win);
    }
    MPI_Win_fence(0, window.win);
    for (int i = 0; i < slots; i++) {
        int target = i % test_size;
        MPI_Get(&fetched[i], 1, MPI_INT, target, at(&window, target, i * sizeof(int)), 1, MPI_INT,
                window.win);
    }
    epoch_end(&window, FENCE);
    for (int i = 0; i < slots; i++) {
        CHECK_EQ(((int *)window.base)[i], i + 1);
        CHECK_EQ(fetched[i], i + 1);
    }
    free(values);
    free(fetched);
    window_close(&window);
}

static void finish(MPI_Request *request, bool by_testing)
{
    for (int done = 0; by_testing && !done;) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    }
    MPI_Wait(request, MPI_STATUS_IGNORE);
    CHECK(*request == MPI_REQUEST_NULL);
}

/* A finished request frees the origin's buffer or has filled it, with no flush. */
FLAVOR_CASE(requests_complete_locally)
{
    size_t most = sizes[size_count() - 1];
    struct window window = window_open(flavor, most);
    unsigned char *local = test_alloc(most);
    unsigned char *result = test_alloc(most);
    int target = next_rank();
    MPI_Aint start = at(&window, target, 0);
    MPI_Win win = window.win;
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
    for (size_t i = 0; i < size_count(); i += 3) {
        int bytes = (int)sizes[i];
        flavor_context("%d bytes", bytes);
        test_fill(local, bytes, i);
        MPI_Rput(local, bytes, MPI_BYTE, target, start, bytes, MPI_BYTE, win, &request);
        finish(&request, i % 2);
        memset(local, 0, bytes);
        MPI_Win_flush(target, win);
        MPI_Rget(local, bytes, MPI_BYTE, target, start, bytes, MPI_BYTE, win, &request);
        finish(&request, i % 2);
        CHECK_FILLED(local, bytes, i);

        test_fill(local, bytes, i + 100);
        MPI_Raccumulate(local, bytes, MPI_BYTE, target, start, bytes, MPI_BYTE, MPI_REPLACE, win,
                        &request);
        finish(&request, i % 2);
        test_fill(local, bytes, i + 200);
        MPI_Rget_accumulate(local, bytes, MPI_BYTE, result, bytes, MPI_BYTE, target, start, bytes,
                            MPI_BYTE, MPI_REPLACE, win, &request);
        finish(&request, i % 2);
        memset(local, 0, bytes);
        CHECK_FILLED(result, bytes, i + 100);
        MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, result, bytes, MPI_BYTE, target, start,
                            bytes, MPI_BYTE, MPI_NO_OP, win, &request);
        finish(&request, i % 2);
        CHECK_FILLED(result, bytes, i + 200);
        MPI_Win_flush(target, win);
    }
    MPI_Win_unlock(target, win);
    free(local);
    free(result);
    window_close(&window);
}

/* MPI 3.1, 11.3.5: a request must still be waited for after its epoch has ended. */
FLAVOR_CASE(requests_outlive_their_epoch_and_mix_with_messages)
{
    enum {
        GETS = 200
    };
    struct window window = window_open(flavor, GETS * sizeof(int));
    test_fill(window.base, GETS * sizeof(int), test_rank);
    int target = next_rank();
    int fetched[GETS];
    int sender = -1;
    MPI_Request requests[GETS + 2];
    epoch_begin(&window, LOCK_ALL);
    MPI_Irecv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[GETS]);
    for (int i = 0; i < GETS; i++) {
        MPI_Rget(&fetched[i], 1, MPI_INT, target, at(&window, target, i * sizeof(int)), 1, MPI_INT,
                 window.win, &requests[i]);
    }
    MPI_Isend(&test_rank, 1, MPI_INT, target, 0, MPI_COMM_WORLD, &requests[GETS + 1]);
    epoch_end(&window, LOCK_ALL);
    CHECK_FILLED(fetched, sizeof(fetched), target);
    MPI_Waitall(GETS + 2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(sender, previous_rank());
    window_close(&window);
}

FLAVOR_CASE(the_null_process_is_a_target)
{
    struct window window = window_open(flavor, sizeof(int));
    int value = 5;
    int result = 6;
    MPI_Request requests[2];
    epoch_begin(&window, LOCK_ALL);
    MPI_Put(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window.win);
    MPI_Fetch_and_op(&value, &result, MPI_INT, MPI_PROC_NULL, 0, MPI_SUM, window.win);
    MPI_Rput(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window.win, &requests[0]);
    MPI_Rget(&result, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window.win, &requests[1]);
    finish(&requests[0], true);
    finish(&requests[1], false);
    epoch_end(&window, LOCK_ALL);
    CHECK_EQ(result, 6);
    CHECK_EQ(*(int *)window.base, 0);
    window_close(&window);
}

const struct test_case transfers[] = {TEST_CASE(put_and_get_every_size_in_every_epoch),
                                      TEST_CASE(floods_of_small_operations_all_land),
                                      TEST_CASE(requests_complete_locally),
                                      TEST_CASE(requests_outlive_their_epoch_and_mix_with_messages),
                                      TEST_CASE(the_null_process_is_a_target),
                                      TEST_END};
