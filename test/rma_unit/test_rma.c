/* The plain data structures of one-sided communication, each against a naive model. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "rma/regions.h"
#include "rma/shm/copy_choice.h"
#include "rma/ticket.h"
#include "rma/update.h"

enum {
    SEED = 1,
    ROUNDS = 2000,
    ARENA = 1 << 16,
    MAX_BYTES = 8192
};

/* A layout, and the offset of each of its bytes. */
typedef struct sample {
    ferry_layout_t layout;
    size_t offsets[MAX_BYTES];
} sample_t;

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void scramble(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        ((unsigned char *)bytes)[i] = (unsigned char)random();
    }
}

/* No byte appears twice. Few sizes and gaps, so that neighbouring runs can often be joined. */
static void make_sample(sample_t *sample, const char *arena, size_t grain)
{
    ferry_typemap_t *map = ferry_typemap_new();
    size_t size = 0;
    size_t end = below(8);
    for (size_t runs = 1 + below(below(2) ? 3 : 24); runs > 0; runs--) {
        ferry_run_t run = {end, grain * (1 + below(2)), 1 + below(3), 0};
        run.stride = (ptrdiff_t)(run.block + grain * below(2));
        end += run.count * run.stride + grain * below(2);
        if (below(4) == 0) {
            run.start = ferry_run_block(&run, run.count - 1);
            run.stride = -run.stride;
        }
        for (size_t i = 0; i < ferry_run_size(&run); i++) {
            sample->offsets[size++] = ferry_run_block(&run, i / run.block) + i % run.block;
        }
        assert_true(ferry_typemap_add_run(map, run));
    }
    assert_true(ferry_typemap_commit(map));
    ferry_layout_init_typemap(&sample->layout, (uintptr_t)arena, map);
    size_t repeats = 1 + below(4);
    size_t extent = end + below(2) * grain;
    ferry_layout_repeat(&sample->layout, repeats, (ptrdiff_t)extent);
    for (size_t i = size; i < size * repeats; i++) {
        sample->offsets[i] = sample->offsets[i - size] + extent;
    }
    assert_int_equal(sample->layout.size, size * repeats);
}

static void updates_fetch_the_old_values_and_add(void **state)
{
    (void)state;
    static sample_t place;
    static char actual[ARENA];
    static char expected[ARENA];
    const ferry_update_t sum = {FERRY_OP_SUM, FERRY_ELEMENT_UINT32, sizeof(uint32_t), true};
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t operands[MAX_BYTES / sizeof(uint32_t)] = {0};
        uint32_t old[MAX_BYTES / sizeof(uint32_t)];
        make_sample(&place, actual, sum.grain);
        scramble(operands, place.layout.size);
        ferry_cursor_t cursor = ferry_cursor(&place.layout);
        ferry_update_at(sum, &cursor, (char *)operands, (char *)old, place.layout.size);
        for (size_t i = 0; i < place.layout.size / sum.grain; i++) {
            uint32_t value;
            memcpy(&value, &expected[place.offsets[i * sum.grain]], sizeof(value));
            assert_int_equal(old[i], value);
            value += operands[i];
            memcpy(&expected[place.offsets[i * sum.grain]], &value, sizeof(value));
        }
        assert_int_equal(memcmp(actual, expected, ARENA), 0);
        ferry_layout_free(&place.layout);
    }
}

static void regions_match_a_map_of_bytes(void **state)
{
    (void)state;
    enum {
        SPACE = 256
    };
    ferry_regions_t regions = {0};
    bool attached[2 * SPACE] = {false};
    size_t sizes[SPACE] = {0};
    for (int round = 0; round < 20 * ROUNDS; round++) {
        size_t start = below(SPACE);
        size_t size = 1 + below(12);
        size_t used = 0;
        for (size_t i = start; i < start + size; i++) {
            used += attached[i];
        }
        ferry_layout_t bytes;
        ferry_layout_init(&bytes, start, size);
        assert_int_equal(ferry_regions_cover(&regions, &bytes), used == size);
        assert_int_equal(ferry_regions_overlap(&regions, start, size) != NULL, used > 0);
        ferry_layout_init_run(&bytes, start + size, (ferry_run_t){0, 1, 2, -(ptrdiff_t)size});
        assert_int_equal(ferry_regions_cover(&regions, &bytes),
                         attached[start] && attached[start + size]);

        ferry_region_t removed;
        if (used == 0) {
            assert_true(ferry_regions_add(&regions, (ferry_region_t){start, size, NULL}));
            memset(&attached[start], true, size);
            sizes[start] = size;
        } else if (ferry_regions_remove(&regions, start, &removed)) {
            assert_int_equal(removed.size, sizes[start]);
            memset(&attached[start], false, sizes[start]);
            sizes[start] = 0;
        } else {
            assert_int_equal(sizes[start], 0);
        }
    }
    ferry_regions_free(&regions);
}

static void empty_regions_hide_nothing(void **state)
{
    (void)state;
    ferry_regions_t regions = {0};
    ferry_region_t removed;
    assert_true(ferry_regions_add(&regions, (ferry_region_t){100, 0, NULL}));
    assert_true(ferry_regions_add(&regions, (ferry_region_t){104, 0, NULL}));
    assert_null(ferry_regions_overlap(&regions, 100, 8));
    assert_true(ferry_regions_add(&regions, (ferry_region_t){100, 8, NULL}));
    assert_non_null(ferry_regions_find(&regions, 105));
    assert_true(ferry_regions_remove(&regions, 100, &removed));
    assert_int_equal(removed.size, 0);
    assert_non_null(ferry_regions_find(&regions, 100));
    ferry_regions_free(&regions);
}

/* NOLINTNEXTLINE(misc-no-recursion): the test is that it is shallow */
static size_t depth_of(const ferry_region_node_t *node)
{
    if (node == NULL) {
        return 0;
    }
    size_t lower = depth_of(node->lower);
    size_t higher = depth_of(node->higher);
    return 1 + FERRY_MAX(lower, higher);
}

/* An attach or a detach costs as much as the tree is deep. */
static void regions_stay_shallow_in_any_order(void **state)
{
    (void)state;
    enum {
        REGIONS = 1 << 16
    };
    static const size_t steps[] = {1, REGIONS - 1, 12345};
    for (size_t order = 0; order < sizeof(steps) / sizeof(*steps); order++) {
        ferry_regions_t regions = {0};
        ferry_region_t removed;
        for (size_t i = 0; i < REGIONS; i++) {
            assert_true(
                ferry_regions_add(&regions, (ferry_region_t){i * steps[order] % REGIONS, 1, NULL}));
            assert_true(ferry_regions_add(&regions, (ferry_region_t){REGIONS, 0, NULL}));
        }
        for (size_t i = 0; i < REGIONS; i += 2) {
            assert_true(ferry_regions_remove(&regions, i, &removed));
            assert_true(ferry_regions_remove(&regions, REGIONS, &removed));
        }
        assert_in_range(depth_of(regions.root), 16, 64);
        assert_in_range(depth_of(regions.empty), 16, 64);
        ferry_regions_free(&regions);
    }
}

/* Returns the uses that went by the kernel. Every 37th takes a hundred times as long. */
static int copy_often(ferry_copy_choice_t *choice, float messages, float kernel)
{
    int by_kernel = 0;
    for (int use = 1; use <= 10000; use++) {
        bool is_kernel = ferry_copy_choice_take_untimed(choice);
        if (!is_kernel) {
            is_kernel = ferry_copy_choice_take(choice);
            ferry_copy_choice_record(choice, is_kernel,
                                     (is_kernel ? kernel : messages) *
                                         (use % 37 == 1 ? 100.0F : 1.0F));
        }
        by_kernel += is_kernel;
    }
    return by_kernel;
}

static void the_faster_copy_is_followed_when_it_changes(void **state)
{
    (void)state;
    ferry_copy_choice_t choice = {0};
    assert_in_range(copy_often(&choice, 3, 2), 9800, 9990);
    assert_in_range(copy_often(&choice, 1, 2), 10, 500);
    assert_in_range(copy_often(&choice, 3, 2), 9800, 9990);
    assert_in_range(copy_often(&choice, 3, 9), 10, 500);
}

/* A lock in simulated time. Each reader asks again as soon as it has let go. */
enum {
    READERS = 2,
    WRITERS = 3,
    STEP_NS = 20000
};

typedef struct simulation {
    uint64_t requests;
    uint64_t releases;
    int64_t now_ns;
    struct {
        uint64_t ticket;
        int64_t until_ns; /* 0 while it waits */
        size_t turns;
    } readers[READERS];
    struct {
        uint64_t ticket;
        ferry_requeue_t requeue;
        bool served;
    } writers[WRITERS];
} simulation_t;

static uint64_t take_ticket(simulation_t *lock, bool exclusive)
{
    lock->requests += ferry_ticket_step(exclusive);
    return lock->requests - ferry_ticket_step(exclusive);
}

/* Reader 0 holds the lock, the writers queue behind it, and reader 1 behind them. */
static simulation_t start_simulation(int64_t first_hold_ns)
{
    simulation_t lock = {.readers[0].until_ns = first_hold_ns};
    take_ticket(&lock, false);
    for (int i = 0; i < WRITERS; i++) {
        lock.writers[i].ticket = take_ticket(&lock, true);
    }
    lock.readers[1].ticket = take_ticket(&lock, false);
    return lock;
}

/* Returns how many writers still wait. */
static int simulate_step(simulation_t *lock, int64_t hold_ns)
{
    int waiting = 0;
    bool is_read = false;
    lock->now_ns += STEP_NS;
    for (int i = 0; i < READERS; i++) {
        if (lock->readers[i].until_ns == 0 &&
            ferry_ticket_is_served(lock->readers[i].ticket, lock->releases, false)) {
            lock->readers[i].until_ns = lock->now_ns + hold_ns;
            lock->readers[i].turns++;
        } else if (lock->readers[i].until_ns != 0 && lock->now_ns >= lock->readers[i].until_ns) {
            lock->releases += ferry_ticket_step(false);
            lock->readers[i].ticket = take_ticket(lock, false);
            lock->readers[i].until_ns = 0;
        }
        is_read |= lock->readers[i].until_ns != 0;
    }
    for (int i = 0; i < WRITERS; i++) {
        if (lock->writers[i].served) {
            continue;
        }
        if (ferry_ticket_is_served(lock->writers[i].ticket, lock->releases, true)) {
            assert_false(is_read);
            lock->writers[i].served = true;
            lock->releases += ferry_ticket_step(true);
        } else if (ferry_ticket_must_requeue(&lock->writers[i].requeue, lock->now_ns,
                                             lock->writers[i].ticket, lock->requests,
                                             lock->releases)) {
            lock->releases += ferry_ticket_step(true);
            lock->writers[i].ticket = take_ticket(lock, true);
        }
        waiting += !lock->writers[i].served;
    }
    return waiting;
}

static void writers_outlast_readers_that_hold_for_any_time(void **state)
{
    (void)state;
    for (int64_t hold_ns = 1000000; hold_ns <= 1000000000; hold_ns *= 10) {
        simulation_t lock = start_simulation(hold_ns / 2);
        while (simulate_step(&lock, hold_ns) > 0) {
            assert_true(lock.now_ns < 10 * hold_ns * WRITERS);
        }
    }
}

static void readers_keep_their_pace_behind_a_holder_that_stays(void **state)
{
    (void)state;
    simulation_t lock = start_simulation(INT64_MAX);
    while (lock.readers[1].turns < 10000) {
        assert_int_equal(simulate_step(&lock, STEP_NS), WRITERS);
        assert_true(lock.now_ns < (int64_t)10000 * 20 * STEP_NS);
    }
}

/* A locker may enter exactly when nobody who conflicts with it came earlier and is still there.
 * Both counts start just short of wrapping. */
static void tickets_are_fair_across_the_wrap(void **state)
{
    (void)state;
    struct {
        uint64_t ticket;
        bool exclusive;
    } queue[8];
    size_t count = 0;
    uint64_t requests = 0xffffffc0ffffffc0;
    uint64_t releases = requests;
    for (int round = 0; round < ROUNDS; round++) {
        if (count < 8 && below(2) == 0) {
            queue[count].ticket = requests;
            queue[count].exclusive = below(3) == 0;
            requests += ferry_ticket_step(queue[count++].exclusive);
        }
        size_t inside = 0;
        bool behind_writer = false;
        for (size_t i = 0; i < count; i++) {
            bool may_enter = queue[i].exclusive ? i == 0 : !behind_writer;
            assert_int_equal(ferry_ticket_is_served(queue[i].ticket, releases, queue[i].exclusive),
                             may_enter);
            inside += may_enter;
            behind_writer |= queue[i].exclusive;
        }
        if (inside > 0 && below(2) == 0) {
            size_t leaving = below(inside);
            releases += ferry_ticket_step(queue[leaving].exclusive);
            memmove(&queue[leaving], &queue[leaving + 1], (--count - leaving) * sizeof(*queue));
        }
    }
    assert_true((uint32_t)releases < 0xffffffc0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(updates_fetch_the_old_values_and_add),
        cmocka_unit_test(regions_match_a_map_of_bytes),
        cmocka_unit_test(empty_regions_hide_nothing),
        cmocka_unit_test(the_faster_copy_is_followed_when_it_changes),
        cmocka_unit_test(regions_stay_shallow_in_any_order),
        cmocka_unit_test(writers_outlast_readers_that_hold_for_any_time),
        cmocka_unit_test(readers_keep_their_pace_behind_a_holder_that_stays),
        cmocka_unit_test(tickets_are_fair_across_the_wrap)};
    srandom(SEED);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
