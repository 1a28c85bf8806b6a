/* The proof of a deadlock against a simulation that lets every rank go on that can. */
#include "unit.h"

#include <string.h>

#include "diag/deadlock.h"

#define RANKS 7

static ferry_standing_t standings[RANKS];

static uint64_t serial_of(uint32_t rank)
{
    return 100 + rank;
}

static void make_random_job(unsigned *seed)
{
    memset(standings, 0, sizeof(standings));
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        ferry_standing_t *standing = &standings[rank];
        standing->serial = below(seed, 8) == 0 ? 0 : serial_of(rank);
        standing->finalizing = below(seed, 20) == 0;
        standing->need_count = 1 + below(seed, 2);
        for (uint32_t need = 0; need < standing->need_count; need++) {
            standing->needs[need].certain = below(seed, 10) != 0;
            for (unsigned ranks = below(seed, 12) == 0 ? 0 : 1 + below(seed, 2); ranks > 0;
                 ranks--) {
                uint32_t other = below(seed, RANKS);
                /* Now and then the answer came from another wait, or never. */
                uint64_t seen = below(seed, 15) == 0 ? below(seed, 2) : serial_of(other);
                standing->edges[standing->edge_count++] = (ferry_edge_t){other, need, seen};
            }
        }
    }
}

static bool could_be_met(const ferry_standing_t *standing, uint32_t need, const bool *goes_on)
{
    bool knows_who = false;
    for (uint32_t i = 0; i < standing->edge_count; i++) {
        const ferry_edge_t *edge = &standing->edges[i];
        if (edge->need == need) {
            knows_who = true;
            if (goes_on[edge->rank] || edge->seen_serial != serial_of(edge->rank)) {
                return true;
            }
        }
    }
    return !knows_who || !standing->needs[need].certain;
}

static void simulate(bool *goes_on)
{
    for (unsigned turn = 0; turn < RANKS * RANKS; turn++) {
        const ferry_standing_t *standing = &standings[turn % RANKS];
        bool all_met = !standing->finalizing;
        for (uint32_t need = 0; need < standing->need_count; need++) {
            all_met = all_met && could_be_met(standing, need, goes_on);
        }
        goes_on[turn % RANKS] |= all_met || standing->serial == 0;
    }
}

static void exactly_the_ranks_that_cannot_go_on_are_deadlocked(void **state)
{
    (void)state;
    unsigned verdicts[2] = {0};
    for (unsigned run = 1; run <= 5000; run++) {
        unsigned seed = run;
        make_random_job(&seed);
        ferry_suspect_t suspects[RANKS];
        ferry_suspect_t *by_rank[RANKS];
        bool goes_on[RANKS];
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            goes_on[rank] = below(&seed, 12) == 0; /* it did not answer */
            suspects[rank] = (ferry_suspect_t){goes_on[rank] ? NULL : &standings[rank], rank, 0};
            by_rank[rank] = &suspects[rank];
        }
        ferry_find_deadlocked(by_rank, by_rank, RANKS);
        simulate(goes_on);
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            assert_int_equal(suspects[rank].stuck_on == FERRY_NOT_STUCK, goes_on[rank]);
            verdicts[goes_on[rank]]++;
        }
    }
    assert_true(verdicts[false] > 3000 && verdicts[true] > 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exactly_the_ranks_that_cannot_go_on_are_deadlocked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
