/* Regions that are attached to and detached from dynamic windows. */
#include "cases.h"
#include "window.h"

#include <stdlib.h>
#include <sys/mman.h>

static MPI_Win empty_window(void)
{
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    check_served_by_ferry(win);
    return win;
}

/* Tells the previous rank this address, and returns the next rank's. */
static MPI_Aint trade_address(const void *mine)
{
    MPI_Aint address;
    MPI_Get_address(mine, &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    return address;
}

static int64_t add_at_next_rank(MPI_Win win, MPI_Aint address, int64_t value)
{
    int64_t old;
    MPI_Fetch_and_op(&value, &old, MPI_INT64_T, next_rank(), address, MPI_SUM, win);
    MPI_Win_flush(next_rank(), win);
    return old;
}

static void hundreds_of_regions_come_and_go(void)
{
    enum {
        REGIONS = 601, /* a prime, so that any step visits them all */
        WORDS = 4
    };
    int64_t(*regions)[WORDS] = test_alloc(REGIONS * sizeof(*regions));
    MPI_Win win = empty_window();
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < REGIONS; i++) {
        MPI_Win_attach(win, regions[i * 37 % REGIONS], 2 * sizeof(int64_t));
    }
    MPI_Aint theirs = trade_address(regions);
    int64_t one = 1;
    for (int i = 0; i < REGIONS; i++) {
        MPI_Aint region = theirs + i * (MPI_Aint)sizeof(*regions);
        MPI_Put(&one, 1, MPI_INT64_T, next_rank(), region, 1, MPI_INT64_T, win);
        MPI_Accumulate(&one, 1, MPI_INT64_T, next_rank(), region + 8, 1, MPI_INT64_T, MPI_SUM, win);
    }
    MPI_Win_flush_all(win);
    MPI_Barrier(MPI_COMM_WORLD);

    for (int i = 0; i < REGIONS; i++) {
        int region = i * 101 % REGIONS;
        if (region % 3 != 0) {
            MPI_Win_detach(win, regions[region]);
        }
        if (region % 3 == 1) {
            MPI_Win_attach(win, &regions[region][1], 3 * sizeof(int64_t));
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < REGIONS; i++) {
        if (i % 3 != 2) {
            MPI_Aint word = theirs + i * (MPI_Aint)sizeof(*regions) + (i % 3 == 0 ? 8 : 24);
            MPI_Accumulate(&one, 1, MPI_INT64_T, next_rank(), word, 1, MPI_INT64_T, MPI_SUM, win);
        }
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    for (int i = 0; i < REGIONS; i++) {
        int64_t expected[WORDS] = {1, i % 3 == 0 ? 2 : 1, 0, i % 3 == 1};
        test_context("region %d", i);
        CHECK_BYTES(regions[i], expected, sizeof(expected));
    }
    free(regions);
}

static void regions_detach_in_any_order(void)
{
    static int64_t memory[2][1024];
    MPI_Win win = empty_window();
    MPI_Aint theirs = trade_address(memory);
    int64_t counts[2] = {0, 0};
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < 8; round++) {
        int first = 1 - round % 2;
        int kept = round / 2 % 2;
        MPI_Win_attach(win, memory[first], sizeof(memory[0]));
        MPI_Win_attach(win, memory[1 - first], sizeof(memory[0]));
        MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; i < 2; i++) {
            CHECK_EQ(add_at_next_rank(win, theirs + i * sizeof(memory[0]), 1), counts[i]++);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_detach(win, memory[1 - kept]);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK_EQ(add_at_next_rank(win, theirs + kept * sizeof(memory[0]), 1), counts[kept]++);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_detach(win, memory[kept]);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

/* Any key or mapping that an origin kept for the old pages would miss the new ones. */
static void new_memory_at_an_old_address_is_reached(void)
{
    enum {
        BYTES = 256 * 1024
    };
    static char local[BYTES];
    MPI_Win win = empty_window();
    char *region = NULL;
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < 4; round++) {
        region = mmap(region, BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (round > 0 ? MAP_FIXED : 0), -1, 0);
        CHECK(region != MAP_FAILED);
        test_fill(region, BYTES, round);
        MPI_Win_attach(win, region, BYTES);
        MPI_Aint theirs = trade_address(region);
        MPI_Get(local, BYTES, MPI_BYTE, next_rank(), theirs, BYTES, MPI_BYTE, win);
        MPI_Win_flush_all(win);
        CHECK_FILLED(local, BYTES, round);
        test_fill(local, BYTES, 100 + round);
        MPI_Put(local, BYTES, MPI_BYTE, next_rank(), theirs, BYTES, MPI_BYTE, win);
        MPI_Win_flush_all(win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(win);
        CHECK_FILLED(region, BYTES, 100 + round);
        MPI_Win_detach(win, region);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    munmap(region, BYTES);
}

/* Attaching is local, so it may happen while others are using another region. */
static void regions_change_under_traffic(void)
{
    static int64_t memory[65];
    int64_t *steady = &memory[32];
    MPI_Win win = empty_window();
    MPI_Win_attach(win, steady, sizeof(*steady));
    MPI_Aint theirs = trade_address(steady);
    int rounds = 128 * test_scaled(3);
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < rounds; round++) {
        int64_t *other = &memory[(33 + round % 64) % 65];
        if (round / 64 % 2 == 0) {
            MPI_Win_attach(win, other, sizeof(*other));
        } else {
            MPI_Win_detach(win, other);
        }
        CHECK_EQ(add_at_next_rank(win, theirs, 1), round);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQ(*steady, rounds);
}

/* MPI 3.1, 11.2.4: it is the memory that is accessed that must be attached, not the gaps. */
static void one_type_may_reach_several_regions(void)
{
    static int64_t memory[3][512];
    MPI_Win win = empty_window();
    MPI_Win_attach(win, memory[0], sizeof(memory[0]));
    MPI_Win_attach(win, memory[2], sizeof(memory[2]));
    MPI_Aint theirs = trade_address(memory);
    MPI_Datatype both;
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){theirs + 2 * sizeof(memory[0]), theirs},
                                   MPI_INT64_T, &both);
    MPI_Type_commit(&both);
    int64_t values[2] = {3, 4};
    int64_t fetched[2];
    MPI_Win_lock_all(0, win);
    MPI_Put(values, 2, MPI_INT64_T, next_rank(), 0, 1, both, win);
    MPI_Win_flush_all(win);
    MPI_Accumulate(values, 2, MPI_INT64_T, next_rank(), 0, 1, both, MPI_SUM, win);
    MPI_Win_flush_all(win);
    MPI_Get(fetched, 2, MPI_INT64_T, next_rank(), 0, 1, both, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Type_free(&both);
    CHECK(fetched[0] == 6 && fetched[1] == 8);
    CHECK(memory[2][0] == 6 && memory[0][0] == 8);
}

const struct test_case dynamic[] = {
    TEST_CASE(hundreds_of_regions_come_and_go),         TEST_CASE(regions_detach_in_any_order),
    TEST_CASE(new_memory_at_an_old_address_is_reached), TEST_CASE(regions_change_under_traffic),
    TEST_CASE(one_type_may_reach_several_regions),      TEST_END};
