/* One-sided communication over the am and shm back ends: rounds of locks, fences, and post, start,
 * complete and wait, against a model of every rank's memory and lock. */
#include <stdlib.h>
#include <sys/types.h>

#include "rma/am/am.h"
#include "rma/shm/direct.h"
#include "rma/shm/shm.h"
#include "scenarios.h"

#define MAX_ROUNDS 4
#define MAX_FETCHES 1024
#define MAX_BATCH 8
#define WORD sizeof(uint64_t)
#define SECTION ((size_t)256)

/* A rank's memory, in words. MPI allows every access that the program makes to these. */
enum {
    GUARDED = 0,           /* read under any lock, and written under an exclusive one */
    SUMS = SECTION,        /* accumulated by all */
    COUNTER = 2 * SECTION, /* fetched and incremented by all */
    OWN = COUNTER + 1,     /* a section for each origin, which alone reads and writes it */
    WORDS = OWN + SIM_MAX_RANKS * SECTION
};

typedef enum round {
    LOCKS,
    FENCE,
    POST_START,
    ROUND_KINDS
} round_t;

typedef struct member {
    ferry_rma_t rma;
    ferry_window_t window;
    uint64_t *memory;
    uint64_t model[WORDS]; /* with every operation that has been issued */
    bool fetched[MAX_FETCHES];
    int readers;
    int writers;
    const void *contribution; /* to an allgather */
} member_t;

/* An operation that has been issued. */
typedef struct op {
    ferry_rma_callback_t callback;
    int callbacks_due;
    int target;
    size_t first; /* word */
    size_t count;
    size_t stride;
    ferry_update_t update;
    bool fetches;
    uint64_t *operand;
    uint64_t *result;
} op_t;

/* Those of one origin on one target that no synchronisation has followed. */
typedef struct batch {
    op_t ops[MAX_BATCH];
    unsigned count;
} batch_t;

static struct {
    member_t members[SIM_MAX_RANKS];
    ferry_rma_settings_t settings;
    int flavor;
    round_t rounds[MAX_ROUNDS];
    unsigned round_count;
    bool has_lock_all;
    bool accesses[MAX_ROUNDS][SIM_MAX_RANKS][SIM_MAX_RANKS]; /* by origin and target */
} plan;

#define CALL(call) SIM_REQUIRE((call) == FERRY_RMA_OK, "%s has failed", #call)

/* A spin for an accumulate lock asks whether the holder lives, and must let it run. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __wrap_kill(pid_t pid, int number);
int __wrap_kill(pid_t pid, int number)
{
    (void)pid, (void)number;
    sim_step();
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int barrier(ferry_window_t *window)
{
    sim_barrier(&sim.ranks[window->rank]);
    return FERRY_RMA_OK;
}

static int allgather(ferry_window_t *window, const void *mine, void *all, size_t size)
{
    plan.members[window->rank].contribution = mine;
    barrier(window);
    for (int rank = 0; rank < window->rank_count; rank++) {
        memcpy((char *)all + rank * size, plan.members[rank].contribution, size);
    }
    return barrier(window);
}

static int allreduce_max(ferry_window_t *window, int *value)
{
    int values[SIM_MAX_RANKS];
    allgather(window, value, values, sizeof(*value));
    for (int rank = 0; rank < window->rank_count; rank++) {
        *value = FERRY_MAX(*value, values[rank]);
    }
    return FERRY_RMA_OK;
}

static void progress(ferry_window_t *window)
{
    sim_turn(&sim.ranks[window->rank]);
}

static void wait_turn(ferry_window_t *window, const ferry_wait_t *listed)
{
    sim.ranks[window->rank].call = listed == NULL ? "a one-sided call" : listed->call;
    progress(window);
}

static ferry_name_t name_of_rank(const ferry_window_t *window, int rank)
{
    (void)window;
    return sim_name_of(rank);
}

static const char *window_name(const ferry_window_t *window)
{
    (void)window;
    return "";
}

static bool errors_are_fatal(const ferry_window_t *window)
{
    (void)window;
    return true;
}

static void release_window(ferry_window_t *window)
{
    SIM_REQUIRE(!window->is_referenced, "the window is freed with something under way");
}

static const ferry_rma_host_t host = {.backends = {&ferry_rma_shm_backend, &ferry_rma_am_backend},
                                      .barrier = barrier,
                                      .allgather = allgather,
                                      .allreduce_max = allreduce_max,
                                      .wait_turn = wait_turn,
                                      .progress = progress,
                                      .name_of_rank = name_of_rank,
                                      .window_name = window_name,
                                      .errors_are_fatal = errors_are_fatal,
                                      .release_window = release_window};

static void on_complete(ferry_rma_callback_t *callback, int error)
{
    SIM_REQUIRE(error == FERRY_RMA_OK, "a request has failed");
    ucs_container_of(callback, op_t, callback)->callbacks_due--;
}

/* As src/ompi/osc does it. */
static void issue(ferry_window_t *window, op_t *op)
{
    size_t length = op->count * WORD;
    ptrdiff_t displacement = (ptrdiff_t)(op->first * WORD);
    if (plan.flavor == FERRY_FLAVOR_DYNAMIC) {
        displacement += (ptrdiff_t)plan.members[op->target].memory;
    }
    bool has_request = sim_chance(20);
    if (!has_request && op->stride == 1 &&
        ferry_access_short(window, op->target, displacement, op->update, op->operand,
                           op->fetches ? op->result : NULL, length)) {
        return;
    }
    ferry_operation_t operation = {.call = "an operation",
                                   .update = op->update,
                                   .length = length,
                                   .fetches = op->fetches,
                                   .callback = has_request ? &op->callback : NULL};
    ferry_run_t run = {0, WORD, op->count, (ptrdiff_t)(op->stride * WORD)};
    ferry_layout_init_run(&operation.remote, 0,
                          op->stride == 1 ? (ferry_run_t){0, length, 1, 0} : run);
    ferry_layout_init(&operation.operand, (uintptr_t)op->operand, length);
    ferry_layout_init(&operation.result, (uintptr_t)op->result, length);
    ferry_span_t span = {0, (ptrdiff_t)(ferry_run_block(&run, op->count - 1) + WORD)};
    op->callbacks_due = has_request;
    CALL(ferry_access_check(window, op->target, displacement, span, &operation));
    CALL(ferry_access(window, op->target, displacement, &operation));
    op->callbacks_due -= operation.callback != NULL;
}

static void add_op(ferry_window_t *window, batch_t *batch, int target, size_t section,
                   ferry_update_t update)
{
    op_t *op = &batch->ops[batch->count++];
    *op = (op_t){{on_complete}, .target = target, .first = section, .count = 1, .stride = 1};
    op->update = update;
    op->fetches = update.op == FERRY_OP_NONE || section == COUNTER;
    if (section != COUNTER) {
        op->stride = sim_chance(30) ? 2 : 1;
        op->count = 1 + sim_magnitude(8) / op->stride;
        op->first += sim_below(SECTION - (op->count - 1) * op->stride);
    }
    op->operand = sim_alloc(op->count * WORD);
    op->result = sim_alloc(op->count * WORD);
    for (size_t i = 0; i < op->count && update.op != FERRY_OP_NONE; i++) {
        uint64_t *word = &plan.members[target].model[op->first + i * op->stride];
        op->operand[i] = section == COUNTER ? 1 : sim_below(UINT64_MAX);
        *word = op->operand[i] + (update.atomic ? *word : 0);
    }
    SIM_TRACE("op %d on %zu words of rank %d, from %zu by %zu", update.op, op->count, target,
              op->first, op->stride);
    issue(window, op);
}

/* At most one put or get on each section, since those have no order. */
static void issue_batch(ferry_window_t *window, batch_t *batch, int target, ferry_lock_type_t lock)
{
    const ferry_update_t sum = {FERRY_OP_SUM, FERRY_ELEMENT_UINT64, WORD, true};
    if (lock != FERRY_UNLOCKED && sim_chance(80)) {
        bool writes = lock == FERRY_LOCK_EXCLUSIVE && sim_chance(60);
        add_op(window, batch, target, GUARDED, writes ? FERRY_PUT : FERRY_GET);
    }
    for (unsigned left = sim_magnitude(2); left > 0; left--) {
        add_op(window, batch, target, sim_chance(40) ? COUNTER : SUMS, sum);
    }
    if (sim_chance(60)) {
        add_op(window, batch, target, OWN + window->rank * SECTION,
               sim_chance(60) ? FERRY_PUT : FERRY_GET);
    }
    if (sim_chance(10)) {
        sim_compute(SIM_US * sim_magnitude(12));
    }
}

/* After completion at the origin, whose buffers are then free. */
static void check_origin(const batch_t *batch)
{
    uint64_t next_count = 0;
    for (const op_t *op = batch->ops; op < batch->ops + batch->count; op++) {
        member_t *target = &plan.members[op->target];
        SIM_REQUIRE(op->callbacks_due == 0, "a request is not complete exactly once");
        memset(op->operand, 0xee, op->count * WORD);
        if (op->first == COUNTER) {
            uint64_t count = *op->result;
            SIM_REQUIRE(count >= next_count && count < MAX_FETCHES && !target->fetched[count],
                        "wrong data: the counter of rank %d gave %llu", op->target,
                        (unsigned long long)count);
            target->fetched[count] = true;
            next_count = count + 1;
        }
        for (size_t i = 0; i < op->count && op->update.op == FERRY_OP_NONE; i++) {
            SIM_REQUIRE(op->result[i] == target->model[op->first + i * op->stride],
                        "wrong data: a get from rank %d", op->target);
        }
    }
}

static void check_words(int rank, size_t first, size_t count, const char *when)
{
    const member_t *member = &plan.members[rank];
    for (size_t word = first; word < first + count; word++) {
        SIM_REQUIRE(member->memory[word] == member->model[word],
                    "wrong data: word %zu of rank %d, after %s", word, rank, when);
    }
}

static void count_holder(int target, ferry_lock_type_t lock, int change)
{
    member_t *member = &plan.members[target];
    *(lock == FERRY_LOCK_EXCLUSIVE ? &member->writers : &member->readers) += change;
    SIM_TRACE("rank %d has %d writers and %d readers", target, member->writers, member->readers);
    SIM_REQUIRE(member->writers == 0 || member->writers + member->readers == 1,
                "the lock of rank %d is held by a writer and by another rank", target);
    sim_note_event();
}

/* Returns with the last batch incomplete, for the unlock. The model of GUARDED may change from then
 * on, so a batch that is left so does not read it. */
static void use_locked(ferry_window_t *window, batch_t *batch, int target, ferry_lock_type_t lock)
{
    for (unsigned flushes = sim_below(3); flushes > 0; flushes--) {
        issue_batch(window, batch, target, lock);
        bool is_local_first = sim_chance(40);
        if (is_local_first) {
            CALL(ferry_flush_direct(window, target, FERRY_FLUSH_LOCAL));
            check_origin(batch);
        }
        CALL(sim_chance(70) ? ferry_flush_direct(window, target, FERRY_FLUSH_REMOTE)
                            : ferry_window_flush_all(window, FERRY_FLUSH_REMOTE));
        if (!is_local_first) {
            check_origin(batch);
        }
        batch->count = 0;
        check_words(target, GUARDED, SECTION, "a flush");
        check_words(target, OWN + window->rank * SECTION, SECTION, "a flush");
    }
    if (lock == FERRY_LOCK_EXCLUSIVE && sim_chance(60)) {
        add_op(window, batch, target, GUARDED, FERRY_PUT);
    }
    issue_batch(window, batch, target, FERRY_UNLOCKED);
}

/* MPI_Win_lock_all, or one or two locks in the order of their ranks. The former locks ranks that it
 * does not map on first use, out of that order, and so could deadlock with a holder of two. */
static void run_lock_epoch(ferry_window_t *window)
{
    ferry_lock_type_t locks[SIM_MAX_RANKS] = {FERRY_UNLOCKED};
    batch_t *batches = sim_alloc(SIM_MAX_RANKS * sizeof(*batches));
    bool locks_all = plan.has_lock_all && sim_chance(30);
    bool may_take_two = !plan.has_lock_all || (sim.settings.nodes == 1 &&
                                               (sim.settings.abilities & FERRY_CAN_SHARE_MEMORY));
    for (unsigned left = 1 + (may_take_two && sim_chance(25)); left > 0; left--) {
        int target = sim_chance(50) ? 0 : (int)sim_below(window->rank_count);
        locks[target] = sim_chance(50) ? FERRY_LOCK_EXCLUSIVE : FERRY_LOCK_SHARED;
    }
    if (locks_all) {
        CALL(ferry_window_lock_all(window, 0));
    }
    for (int target = 0; target < window->rank_count; target++) {
        if (locks_all) {
            locks[target] = sim_chance(70) ? FERRY_LOCK_SHARED : FERRY_UNLOCKED;
        }
        if (locks_all && locks[target] != FERRY_UNLOCKED) {
            CALL(ferry_target_join_lock_all(ferry_window_target_unlocked(window, target),
                                            "an operation"));
        } else if (locks[target] != FERRY_UNLOCKED) {
            CALL(ferry_window_lock(window, target, locks[target] == FERRY_LOCK_EXCLUSIVE, 0));
        } else {
            continue;
        }
        count_holder(target, locks[target], 1);
        check_words(target, GUARDED, SECTION, "a lock");
    }
    for (int target = 0; target < window->rank_count; target++) {
        if (locks[target] != FERRY_UNLOCKED) {
            use_locked(window, &batches[target], target, locks[target]);
        }
    }
    for (int target = 0; target < window->rank_count; target++) {
        if (locks[target] != FERRY_UNLOCKED) {
            count_holder(target, locks[target], -1);
            CALL(locks_all ? FERRY_RMA_OK : ferry_window_unlock(window, target));
        }
    }
    CALL(locks_all ? ferry_window_unlock_all(window) : FERRY_RMA_OK);
    for (int target = 0; target < window->rank_count; target++) {
        check_origin(&batches[target]);
        check_words(target, OWN + window->rank * SECTION, SECTION, "an unlock");
    }
}

/* The targets of this rank, or its origins. */
static ferry_group_t group_of(const ferry_window_t *window, unsigned round, bool targets)
{
    ferry_group_t group = {ferry_require_memory(calloc(SIM_MAX_RANKS, sizeof(int)), "a group"), 0};
    for (int other = 0; other < window->rank_count; other++) {
        if (targets ? plan.accesses[round][window->rank][other]
                    : plan.accesses[round][other][window->rank]) {
            group.ranks[group.count++] = other;
        }
    }
    return group;
}

static void run_active_epoch(ferry_window_t *window, unsigned round)
{
    batch_t *batches = sim_alloc(SIM_MAX_RANKS * sizeof(*batches));
    if (plan.rounds[round] == FENCE) {
        CALL(ferry_window_fence(window, FERRY_MODE_NOPRECEDE));
    } else {
        sim_compute(SIM_US * sim_magnitude(10));
        CALL(ferry_window_post(window, group_of(window, round, false), 0));
        CALL(ferry_window_start(window, group_of(window, round, true), 0));
    }
    for (int target = 0; target < window->rank_count; target++) {
        if (plan.accesses[round][window->rank][target]) {
            SIM_REQUIRE(plan.rounds[round] == FENCE ||
                            plan.members[target].window.post_group.ranks != NULL,
                        "MPI_Win_start has returned before the post of rank %d", target);
            issue_batch(window, &batches[target], target, FERRY_UNLOCKED);
        }
    }
    CALL(plan.rounds[round] == FENCE ? ferry_window_fence(window, FERRY_MODE_NOSUCCEED)
                                     : ferry_window_complete(window));
    for (int target = 0; target < window->rank_count; target++) {
        check_origin(&batches[target]);
    }
    CALL(plan.rounds[round] == FENCE ? FERRY_RMA_OK : ferry_window_wait(window));
}

static void create_window(sim_rank_t *rank, member_t *me)
{
    bool creates = plan.flavor == FERRY_FLAVOR_CREATE;
    me->memory = sim_alloc(WORDS * WORD);
    ferry_window_params_t params = {.flavor = plan.flavor,
                                    .rank = rank->index,
                                    .rank_count = sim.settings.ranks,
                                    .first_on_node = (int)rank->node,
                                    .base = creates ? me->memory : NULL,
                                    .size = plan.flavor == FERRY_FLAVOR_DYNAMIC ? 0 : WORDS * WORD,
                                    .disp_unit = 1};
    CALL(ferry_window_create(&me->rma, &me->window, &params));
    if (plan.flavor == FERRY_FLAVOR_DYNAMIC) {
        CALL(ferry_window_attach(&me->window, me->memory, WORDS * WORD));
    } else {
        me->memory = (uint64_t *)me->window.base;
    }
}

static void run_windows(sim_rank_t *rank)
{
    member_t *me = &plan.members[rank->index];
    ferry_window_t *window = &me->window;
    create_window(rank, me);
    for (unsigned round = 0; round < plan.round_count; round++) {
        sim_barrier(rank);
        if (plan.rounds[round] == LOCKS) {
            for (unsigned left = sim_below(4); left > 0; left--) {
                run_lock_epoch(window);
            }
            sim_compute(sim_chance(30) ? SIM_US * sim_magnitude(13) : 0);
            sim_barrier(rank);
        } else {
            run_active_epoch(window, round);
        }
        check_words(rank->index, 0, WORDS, "an epoch");
    }
    CALL(ferry_window_free(window));
    SIM_REQUIRE(me->rma.pending_bytes == 0, "bytes are still reserved in the end");
    ferry_rma_close(&me->rma);
}

static void open_rma(sim_rank_t *rank)
{
    ferry_rma_open(&plan.members[rank->index].rma, &rank->worker, &host, &plan.settings);
}

static void prepare_windows(void)
{
    memset(&plan, 0, sizeof(plan));
    sim.expected_log = "the kernel refuses cross-memory attach";
    plan.settings.backlog_bytes = 1024 * sim_magnitude(10);
    plan.settings.attach_bytes = 64 * sim_magnitude(9);
    plan.flavor = FERRY_FLAVOR_CREATE + (int)sim_below(3);
    plan.has_lock_all = sim_chance(60);
    plan.round_count = 1 + sim_below(MAX_ROUNDS);
    for (unsigned round = 0; round < plan.round_count; round++) {
        plan.rounds[round] = sim_chance(40) ? LOCKS : (round_t)sim_below(ROUND_KINDS);
        for (int pair = 0; pair < sim.settings.ranks * sim.settings.ranks; pair++) {
            plan.accesses[round][pair / sim.settings.ranks][pair % sim.settings.ranks] =
                sim_chance(60);
        }
    }
}

/* No two ranks share a node, so am serves every target but a rank itself. */
static void prepare_windows_am(void)
{
    prepare_windows();
    sim.settings.nodes = sim.settings.ranks;
}

const sim_scenario_t sim_windows = {"windows", prepare_windows, open_rma, .program = run_windows};
const sim_scenario_t sim_windows_am = {"windows-am", prepare_windows_am, open_rma,
                                       .program = run_windows};
