/* The ranks' coroutines, the choice of which runs next, and the virtual clock. */
#include <ucontext.h>

#include "sim.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define STACK_SIZE ((size_t)512 * 1024)
#define MAX_STEPS 2000000
/* After so many steps with no event, the ranks take turns and the clock speeds up. */
#define IDLE_STEPS 24

typedef struct coroutine {
    ucontext_t context;
    uint64_t wake_ns;
    unsigned weight;
    bool has_ended;
} coroutine_t;

static _Alignas(4096) char stacks[SIM_MAX_RANKS][STACK_SIZE];
static coroutine_t coroutines[SIM_MAX_RANKS];
static ucontext_t main_context;
static void (*rank_body)(sim_rank_t *rank);
static uint64_t step_ns;
static uint64_t longest_step_ns;
static uint64_t expected_ns;
static unsigned longest_slice;
static unsigned slice; /* steps until the next choice */
static unsigned idle_steps;

static bool is_ready(int index)
{
    return !coroutines[index].has_ended && coroutines[index].wake_ns <= sim.now_ns;
}

/* Uneven weights, which hold for a while, let one rank get far ahead of another. */
static int choose_by_weight(void)
{
    coroutines[sim_below(sim.settings.ranks)].weight += sim_chance(3) ? sim_magnitude(5) : 0;
    int chosen = -1;
    unsigned total = 0;
    for (int index = 0; index < sim.settings.ranks; index++) {
        unsigned weight = is_ready(index) ? coroutines[index].weight % 16 + 1 : 0;
        total += weight;
        chosen = weight > 0 && sim_below(total) < weight ? index : chosen;
    }
    return chosen;
}

static int choose_next_in_turn(void)
{
    int index = sim.current->index;
    do {
        index = (index + 1) % sim.settings.ranks;
    } while (!is_ready(index));
    return index;
}

/* NULL once all have ended. */
static sim_rank_t *choose(void)
{
    uint64_t wake_ns = UINT64_MAX;
    for (int index = 0; index < sim.settings.ranks; index++) {
        if (!coroutines[index].has_ended) {
            wake_ns = FERRY_MIN(wake_ns, coroutines[index].wake_ns);
        }
    }
    if (wake_ns == UINT64_MAX) {
        return NULL;
    }
    sim.now_ns = FERRY_MAX(sim.now_ns, wake_ns);
    bool is_idle = idle_steps > IDLE_STEPS;
    slice = is_idle ? 4 : 1 + sim_below(longest_slice);
    return &sim.ranks[is_idle ? choose_next_in_turn() : choose_by_weight()];
}

static ucontext_t *context_of(const sim_rank_t *rank)
{
    return rank == NULL ? &main_context : &coroutines[rank->index].context;
}

static void switch_ranks(void)
{
    sim_rank_t *from = sim.current;
    sim.current = choose();
    if (sim.current != from) {
        swapcontext(context_of(from), context_of(sim.current));
    }
}

static _Noreturn void report_no_end(void)
{
    for (int index = 0; index < sim.settings.ranks; index++) {
        if (!coroutines[index].has_ended) {
            sim_print_state(&sim.ranks[index]);
        }
    }
    sim_fail("the schedule does not end");
}

uint64_t sim_step(void)
{
    if (sim.current == NULL) {
        return ++sim.now_ns;
    }
    if (++sim.steps > MAX_STEPS) {
        report_no_end();
    }
    unsigned doublings = ++idle_steps > IDLE_STEPS ? (idle_steps - IDLE_STEPS) / 2 : 0;
    sim.now_ns += FERRY_MIN(step_ns << FERRY_MIN(doublings, 20U), longest_step_ns);
    if (sim.now_ns >= expected_ns) {
        expected_ns = UINT64_MAX;
        sim_note_event();
    }
    if (sim.scenario->invariant != NULL) {
        sim.scenario->invariant();
    }
    if (--slice == 0 || idle_steps == IDLE_STEPS + 1) {
        switch_ranks();
    }
    return sim.now_ns;
}

void sim_note_event(void)
{
    idle_steps = 0;
}

void sim_expect_event(uint64_t ns)
{
    expected_ns = FERRY_MIN(expected_ns, ns);
}

void sim_sleep(uint64_t ns)
{
    coroutines[sim.current->index].wake_ns = sim.now_ns + ns;
    switch_ranks();
    sim_note_event();
}

void sim_exit_rank(void)
{
    coroutines[sim.current->index].has_ended = true;
    switch_ranks();
    sim_fail("a rank that had ended ran again");
}

static void enter_rank(void)
{
    rank_body(sim.current);
    sim_exit_rank();
}

static void create_coroutine(int index)
{
    coroutine_t *coroutine = &coroutines[index];
    *coroutine = (coroutine_t){.weight = sim_magnitude(4)};
#ifdef __SANITIZE_ADDRESS__
    /* The frames of the last schedule never returned. */
    ASAN_UNPOISON_MEMORY_REGION(stacks[index], STACK_SIZE);
#endif
    getcontext(&coroutine->context);
    coroutine->context.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_SIZE};
    makecontext(&coroutine->context, enter_rank, 0);
    /* AddressSanitizer would clear its notes on the whole stack at each switch. */
    coroutine->context.uc_stack = (stack_t){0};
}

void sim_run_ranks(void (*body)(sim_rank_t *rank))
{
    rank_body = body;
    step_ns = 100 + sim_magnitude(14);
    longest_step_ns = SIM_MS * (1 + sim_below(8));
    longest_slice = 2 + sim_magnitude(6);
    idle_steps = 0;
    expected_ns = UINT64_MAX;
    for (int index = 0; index < sim.settings.ranks; index++) {
        create_coroutine(index);
    }
    switch_ranks();
}
