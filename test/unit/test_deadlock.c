/* The proof of a deadlock against a simulation that lets every rank go on that can. */
#include "unit.h"

#include <string.h>

#include "diag/deadlock.h"

#define RANKS 7

static ferry_wait_state_t wait_states[RANKS];

static uint64_t wait_id_of(uint32_t rank)
{
    return 100 + rank;
}

static void make_random_job(unsigned *seed)
{
    memset(wait_states, 0, sizeof(wait_states));
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        ferry_wait_state_t *wait_state = &wait_states[rank];
        wait_state->id = below(seed, 8) == 0 ? 0 : wait_id_of(rank);
        wait_state->activity = below(seed, 20) == 0 ? FERRY_RANK_FINALIZING : FERRY_RANK_WAITING;
        wait_state->dep_count = 1 + below(seed, 2);
        for (uint32_t dep = 0; dep < wait_state->dep_count; dep++) {
            wait_state->deps[dep].certain = below(seed, 10) != 0;
            for (unsigned ranks = below(seed, 12) == 0 ? 0 : 1 + below(seed, 2); ranks > 0;
                 ranks--) {
                uint32_t other = below(seed, RANKS);
                /* Now and then the answer came from another wait, or never. */
                uint64_t seen = below(seed, 15) == 0 ? below(seed, 2) : wait_id_of(other);
                wait_state->edges[wait_state->edge_count++] = (ferry_edge_t){other, dep, seen};
            }
        }
    }
}

static bool could_be_met(const ferry_wait_state_t *wait_state, uint32_t dep, const bool *goes_on)
{
    bool knows_who = false;
    for (uint32_t i = 0; i < wait_state->edge_count; i++) {
        const ferry_edge_t *edge = &wait_state->edges[i];
        if (edge->dep == dep) {
            knows_who = true;
            if (goes_on[edge->rank] || edge->seen_id != wait_id_of(edge->rank)) {
                return true;
            }
        }
    }
    return !knows_who || !wait_state->deps[dep].certain;
}

static void simulate(bool *goes_on)
{
    for (unsigned turn = 0; turn < RANKS * RANKS; turn++) {
        const ferry_wait_state_t *wait_state = &wait_states[turn % RANKS];
        bool all_met = wait_state->activity != FERRY_RANK_FINALIZING;
        for (uint32_t dep = 0; dep < wait_state->dep_count; dep++) {
            all_met = all_met && could_be_met(wait_state, dep, goes_on);
        }
        goes_on[turn % RANKS] |= all_met || wait_state->id == 0;
    }
}

static void exactly_the_ranks_that_cannot_go_on_are_deadlocked(void **state)
{
    (void)state;
    unsigned verdicts[2] = {0};
    for (unsigned run = 1; run <= 5000; run++) {
        unsigned seed = run;
        make_random_job(&seed);
        ferry_vertex_t vertices[RANKS];
        ferry_vertex_t *by_rank[RANKS];
        bool goes_on[RANKS];
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            goes_on[rank] = below(&seed, 12) == 0; /* it did not answer */
            vertices[rank] =
                (ferry_vertex_t){.state = goes_on[rank] ? NULL : &wait_states[rank], .rank = rank};
            by_rank[rank] = &vertices[rank];
        }
        bool is_deadlocked = ferry_graph_find_deadlock(&(ferry_graph_t){by_rank, by_rank, RANKS});
        simulate(goes_on);
        assert_int_equal(is_deadlocked,
                         !goes_on[0] && wait_states[0].activity != FERRY_RANK_FINALIZING);
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            assert_int_equal(vertices[rank].stuck_on == FERRY_NOT_STUCK, goes_on[rank]);
            verdicts[goes_on[rank]]++;
        }
    }
    assert_true(verdicts[false] > 3000 && verdicts[true] > 3000);
}

/* Rank 0 waits for ranks 1 and 2, and rank 1 for rank 0. Rank 2 runs. */
static void a_cycle_holds_only_ranks_that_cannot_be_helped(void **state)
{
    (void)state;
    memset(wait_states, 0, sizeof(wait_states));
    wait_states[0] = (ferry_wait_state_t){
        .blocked = true, .dep_count = 2, .edge_count = 2, .edges = {{1, 0, 0}, {2, 1, 0}}};
    wait_states[1] = (ferry_wait_state_t){.blocked = true, .dep_count = 1, .edge_count = 1};
    ferry_vertex_t vertices[3];
    ferry_vertex_t *by_rank[3];
    for (uint32_t rank = 0; rank < 3; rank++) {
        vertices[rank] = (ferry_vertex_t){.state = &wait_states[rank], .rank = rank};
        by_rank[rank] = &vertices[rank];
    }
    ferry_graph_t graph = {by_rank, by_rank, 3};
    assert_true(ferry_graph_find_cycle(&graph));
    assert_true(ferry_graph_may_be_in_cycle(&graph, 1));
    assert_false(ferry_graph_may_be_in_cycle(&graph, 2));

    /* Rank 1 has left MPI since it replied. */
    vertices[1].awaits_reply = true;
    assert_false(ferry_graph_find_cycle(&graph));
    vertices[1].awaits_reply = false;

    /* Rank 0 polls, so rank 2 alone may let it go on. */
    wait_states[0].any_dep = true;
    assert_false(ferry_graph_find_cycle(&graph));

    /* Rank 2 could not be queried, and may be blocked too. */
    graph.count = 2;
    assert_true(ferry_graph_find_cycle(&graph));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exactly_the_ranks_that_cannot_go_on_are_deadlocked),
        cmocka_unit_test(a_cycle_holds_only_ranks_that_cannot_be_helped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
