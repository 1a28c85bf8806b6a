/* Making windows: attributes, sizes, units, info keys, communicators and shared memory. */
#include "cases.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>

static void *attribute(MPI_Win win, int key)
{
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

/* Each rank of the window's communicator writes to the next one's first 16 bytes. */
static void pass_values_around(const struct window *window, enum epoch epoch, int64_t salt)
{
    int rank;
    int size;
    MPI_Comm_rank(window->comm, &rank);
    MPI_Comm_size(window->comm, &size);
    int target = (rank + 1) % size;
    int64_t value = salt + rank;
    int64_t *mine = window->base;
    mine[1] = 1000;
    epoch_begin(window, epoch);
    MPI_Put(&value, 1, MPI_INT64_T, target, at(window, target, 0), 1, MPI_INT64_T, window->win);
    MPI_Accumulate(&value, 1, MPI_INT64_T, target, at(window, target, 8), 1, MPI_INT64_T, MPI_SUM,
                   window->win);
    epoch_end(window, epoch);
    CHECK_EQ(mine[0], salt + (rank + size - 1) % size);
    CHECK_EQ(mine[1], mine[0] + 1000);
}

FLAVOR_CASE(attributes_describe_the_window)
{
    static const int codes[FLAVORS] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                                       MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};
    size_t bytes = 64 + 16 * test_rank;
    struct window window = window_open_on(MPI_COMM_WORLD, flavor, bytes, 4, MPI_INFO_NULL);
    bool bare = flavor == DYNAMIC;
    CHECK_EQ(*(int *)attribute(window.win, MPI_WIN_CREATE_FLAVOR), codes[flavor]);
    CHECK_EQ(*(int *)attribute(window.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    CHECK_EQ(*(MPI_Aint *)attribute(window.win, MPI_WIN_SIZE), bare ? 0 : bytes);
    CHECK_EQ(*(int *)attribute(window.win, MPI_WIN_DISP_UNIT), bare ? 1 : 4);
    CHECK(attribute(window.win, MPI_WIN_BASE) == (bare ? MPI_BOTTOM : window.base));
    window_close(&window);
}

static void allocated_memory_is_aligned_for_any_type(void)
{
    struct window window = window_open(ALLOCATED, 1 + 3 * test_rank);
    CHECK_EQ((uintptr_t)window.base % _Alignof(max_align_t), 0);
    window_close(&window);
}

FLAVOR_CASE(windows_may_be_empty_everywhere)
{
    struct window window = window_open(flavor, 0);
    int target = next_rank();
    int untouched = 7;
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        MPI_Aint start = at(&window, target, 0);
        epoch_begin(&window, epoch);
        MPI_Put(NULL, 0, MPI_INT, target, start, 0, MPI_INT, window.win);
        MPI_Get(&untouched, 0, MPI_INT, target, start, 0, MPI_INT, window.win);
        MPI_Accumulate(NULL, 0, MPI_INT, target, start, 0, MPI_INT, MPI_SUM, window.win);
        MPI_Get_accumulate(NULL, 0, MPI_INT, &untouched, 0, MPI_INT, target, start, 0, MPI_INT,
                           MPI_SUM, window.win);
        epoch_end(&window, epoch);
        CHECK_EQ(untouched, 7);
    }
    window_close(&window);
}

FLAVOR_CASE(one_rank_may_hold_all_the_memory)
{
    int owner = test_size - 1;
    struct window window = window_open(flavor, test_rank == owner ? sizeof(int) : 0);
    int one = 1;
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        epoch_begin(&window, epoch);
        MPI_Accumulate(&one, 1, MPI_INT, owner, at(&window, owner, 0), 1, MPI_INT, MPI_SUM,
                       window.win);
        epoch_end(&window, epoch);
    }
    if (test_rank == owner) {
        CHECK_EQ(*(int *)window.base, EPOCHS * test_size);
    }
    window_close(&window);
}

/* A dynamic window's unit is always 1. */
FLAVOR_CASE(displacements_use_the_targets_unit)
{
    static const int units[] = {4, 24, 1, 8, 1000};
    int unit = flavor == DYNAMIC ? 1 : units[test_rank % COUNT_OF(units)];
    size_t bytes = (size_t)unit * 16 * (test_size + 1);
    struct window window = window_open_on(MPI_COMM_WORLD, flavor, bytes, unit, MPI_INFO_NULL);
    int value = test_rank + 1;
    int zero = 0;
    int old[2];
    MPI_Win_lock_all(0, window.win);
    for (int target = 0; target < test_size; target++) {
        MPI_Aint place = at(&window, target, 16 * value);
        MPI_Put(&value, 1, MPI_INT, target, place, 1, MPI_INT, window.win);
        MPI_Accumulate(&value, 1, MPI_INT, target, place + 4, 1, MPI_INT, MPI_SUM, window.win);
        MPI_Fetch_and_op(&value, &old[0], MPI_INT, target, place + 8, MPI_SUM, window.win);
        MPI_Compare_and_swap(&value, &zero, &old[1], MPI_INT, target, place + 12, window.win);
        MPI_Win_flush(target, window.win);
        CHECK(old[0] == 0 && old[1] == 0);
        MPI_Get(&old[0], 1, MPI_INT, target, place + 4, 1, MPI_INT, window.win);
        MPI_Win_flush(target, window.win);
        CHECK_EQ(old[0], value);
    }
    epoch_end(&window, LOCK_ALL);
    char *expected = test_alloc(bytes);
    for (int origin = 1; origin <= test_size; origin++) {
        for (int place = 16 * origin; place < 16 * origin + 16; place += 4) {
            memcpy(expected + (size_t)place * unit, &origin, sizeof(origin));
        }
    }
    CHECK_BYTES(window.base, expected, bytes);
    free(expected);
    window_close(&window);
}

FLAVOR_CASE(standard_info_keys_are_accepted)
{
    static const char *const hints[][2] = {{"no_locks", "true"},
                                           {"no_locks", "false"},
                                           {"accumulate_ordering", "none"},
                                           {"accumulate_ordering", "rar,waw"},
                                           {"accumulate_ops", "same_op"},
                                           {"same_size", "true"},
                                           {"same_disp_unit", "true"},
                                           {"alloc_shared_noncontig", "true"},
                                           {"a_key_that_nobody_knows", "1"}};
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        flavor_context("%s=%s", hints[i][0], hints[i][1]);
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, hints[i][0], hints[i][1]);
        struct window window = window_open_on(MPI_COMM_WORLD, flavor, 16, 1, info);
        pass_values_around(&window, FENCE, 10);
        pass_values_around(&window, i == 0 ? POST_START : LOCK_EACH, 20);
        MPI_Win_set_info(window.win, info);
        MPI_Info_free(&info);
        MPI_Win_get_info(window.win, &info);
        MPI_Info_free(&info);
        pass_values_around(&window, POST_START, 30);
        window_close(&window);
    }
}

FLAVOR_CASE(windows_live_on_any_communicator)
{
    MPI_Comm comms[3] = {MPI_COMM_SELF};
    MPI_Comm_split(MPI_COMM_WORLD, 0, -test_rank, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, test_rank % 2, -test_rank, &comms[2]);
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        flavor_context("communicator %zu", i);
        struct window window = window_open_on(comms[i], flavor, 16, 1, MPI_INFO_NULL);
        for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
            pass_values_around(&window, epoch, 100 * epoch);
        }
        window_close(&window);
    }
    MPI_Comm_free(&comms[1]);
    MPI_Comm_free(&comms[2]);
}

FLAVOR_CASE(a_window_outlives_its_communicator)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    struct window window = window_open_on(comm, flavor, 16, 1, MPI_INFO_NULL);
    MPI_Comm_free(&comm);
    window.comm = MPI_COMM_WORLD;
    for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) {
        pass_values_around(&window, epoch, 100 * epoch);
    }
    window_close(&window);
}

/* The private windows give every rank a different count of windows, and so different ids. */
FLAVOR_CASE(many_windows_do_not_mix)
{
    struct window private[3];
    struct window windows[12];
    int privates = test_rank % (int)COUNT_OF(private);
    for (int i = 0; i < privates; i++) {
        private[i] = window_open_on(MPI_COMM_SELF, flavor, 16, 1, MPI_INFO_NULL);
    }
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        windows[i] = window_open(flavor, 16);
    }
    for (size_t i = 0; i < COUNT_OF(windows); i += 3) {
        window_close(&windows[i]);
        windows[i] = window_open(flavor, 16);
    }
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        pass_values_around(&windows[i], i % EPOCHS, 100 * i);
    }
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        CHECK_EQ(*(int64_t *)windows[i].base, 100 * i + previous_rank());
        window_close(&windows[i]);
    }
    for (int i = 0; i < privates; i++) {
        CHECK_EQ(*(int64_t *)private[i].base, 0);
        window_close(&private[i]);
    }
}

/* MPI does not promise zeros, but the host's own components give them, and programs rely on it. */
static void allocated_memory_is_zero_when_it_is_used_again(void)
{
    static const char zeros[5000];
    struct window kept = window_open(ALLOCATED, sizeof(zeros));
    for (int round = 0; round < 3; round++) {
        void *base;
        MPI_Win win;
        MPI_Win_allocate(sizeof(zeros), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
        CHECK_BYTES(base, zeros, sizeof(zeros));
        test_fill(base, sizeof(zeros), round);
        MPI_Win_free(&win);
    }
    CHECK_BYTES(kept.base, zeros, sizeof(zeros));
    window_close(&kept);
}

static void created_windows_may_overlap_at_any_alignment(void)
{
    enum {
        BYTES = 9000
    };
    static char memory[BYTES + 3];
    char data[BYTES];
    MPI_Win whole;
    MPI_Win part;
    MPI_Win_create(memory, sizeof(memory), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &whole);
    MPI_Win_create(memory + 3, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part);
    check_served_by_ferry(whole);
    check_served_by_ferry(part);
    test_fill(data, BYTES, test_rank);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, part);
    MPI_Put(data, BYTES, MPI_BYTE, next_rank(), 0, BYTES, MPI_BYTE, part);
    MPI_Win_unlock(next_rank(), part);
    MPI_Win_free(&part);
    memset(data, 0, BYTES);
    MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, whole);
    MPI_Get(data, BYTES, MPI_BYTE, next_rank(), 3, BYTES, MPI_BYTE, whole);
    MPI_Win_unlock(next_rank(), whole);
    MPI_Win_free(&whole);
    CHECK_FILLED(data, BYTES, test_rank);
    CHECK_FILLED(memory + 3, BYTES, previous_rank());
}

/* Ranks 0, 3, 6... have no memory, unless the rank is alone. */
static size_t shared_bytes(int rank, int size)
{
    return size == 1 ? 10 : rank % 3 * 5001;
}

static void check_shared_segments(MPI_Comm node, bool contiguous)
{
    int rank;
    int size;
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &size);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", contiguous ? "false" : "true");
    struct window window = window_open_on(node, SHARED, shared_bytes(rank, size), rank + 1, info);
    MPI_Info_free(&info);

    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
    test_fill(window.base, shared_bytes(rank, size), rank);
    MPI_Win_sync(window.win);
    MPI_Barrier(node);
    MPI_Win_sync(window.win);
    MPI_Aint bytes;
    int unit;
    char *segment;
    char *first = NULL;
    char *end = NULL;
    for (int owner = 0; owner < size; owner++) {
        MPI_Win_shared_query(window.win, owner, &bytes, &unit, &segment);
        CHECK_EQ(bytes, shared_bytes(owner, size));
        CHECK_EQ(unit, owner + 1);
        if (bytes == 0 && !contiguous) {
            CHECK(segment == NULL);
        } else if (bytes > 0) {
            CHECK_FILLED(segment, bytes, owner);
            CHECK(owner != rank || segment == window.base);
            CHECK(!contiguous || end == NULL || segment == end);
            first = first == NULL ? segment : first;
            end = segment + bytes;
        }
    }
    MPI_Win_shared_query(window.win, MPI_PROC_NULL, &bytes, &unit, &segment);
    CHECK(segment == first);
    CHECK_EQ(bytes, shared_bytes(1, size));
    MPI_Win_unlock_all(window.win);
    window_close(&window);
}

static void shared_query_finds_every_segment(void)
{
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    check_shared_segments(node, true);
    check_shared_segments(node, false);

    struct window empty = window_open_on(node, SHARED, 0, 1, MPI_INFO_NULL);
    MPI_Aint bytes = -1;
    int unit;
    char *segment;
    MPI_Win_shared_query(empty.win, MPI_PROC_NULL, &bytes, &unit, &segment);
    CHECK_EQ(bytes, 0);
    window_close(&empty);
    MPI_Comm_free(&node);
}

const struct test_case creation[] = {TEST_CASE(attributes_describe_the_window),
                                     TEST_CASE(allocated_memory_is_aligned_for_any_type),
                                     TEST_CASE(windows_may_be_empty_everywhere),
                                     TEST_CASE(one_rank_may_hold_all_the_memory),
                                     TEST_CASE(displacements_use_the_targets_unit),
                                     TEST_CASE(standard_info_keys_are_accepted),
                                     TEST_CASE(windows_live_on_any_communicator),
                                     TEST_CASE(a_window_outlives_its_communicator),
                                     TEST_CASE(many_windows_do_not_mix),
                                     TEST_CASE(allocated_memory_is_zero_when_it_is_used_again),
                                     TEST_CASE(created_windows_may_overlap_at_any_alignment),
                                     TEST_CASE(shared_query_finds_every_segment),
                                     TEST_END};
