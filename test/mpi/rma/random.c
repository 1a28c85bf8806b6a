/*
 * Random epochs against a serial model. Every rank draws the same plan and applies all of it to
 * its model of all the windows, but issues only its own calls. Each epoch cuts the windows into
 * zones, and gives each zone a use whose outcome MPI defines.
 */
#include "cases.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORDS = 24000,
    MAX_CALLS = 4096
};

enum use {
    ONE_PUT,
    MANY_GETS,
    MANY_COMMUTING,
    ONE_ORDERED,
    ONE_SWAPPING,
    USES
};

enum verb {
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    FETCH_AND_OP,
    COMPARE_AND_SWAP
};

struct call {
    enum verb verb;
    MPI_Op op;
    int origin, target;
    int first, count, stride; /* in words of the target */
    bool with_request;
    uint64_t compare;
    uint64_t *operands, *results, *expected;
    MPI_Request request;
};

struct run {
    struct window window;
    uint64_t random;
    uint64_t (*model)[WORDS];
    bool passive;
    int call_count;
    struct call calls[MAX_CALLS]; /* this rank's */
};

static int below(struct run *run, int bound)
{
    return (int)test_random_below(&run->random, bound);
}

static uint64_t combine(MPI_Op op, uint64_t operand, uint64_t old)
{
    if (op == MPI_SUM || op == MPI_BXOR) {
        return op == MPI_SUM ? old + operand : old ^ operand;
    }
    if (op == MPI_MAX) {
        return old > operand ? old : operand;
    }
    return op == MPI_REPLACE ? operand : old;
}

static void plan_call(struct run *run, struct call call, int zone, int words)
{
    bool single = call.verb >= FETCH_AND_OP;
    call.stride = single || below(run, 3) != 0 ? 1 : 2 + below(run, 3);
    call.first = zone + below(run, (words + 3) / 4);
    int room = (zone + words - call.first + call.stride - 1) / call.stride;
    call.count = single ? 1 : below(run, room + 1);
    call.with_request = run->passive && !single && below(run, 3) == 0;
    call.operands = test_alloc(3 * call.count * sizeof(uint64_t));
    call.results = call.operands + call.count;
    call.expected = call.results + call.count;
    uint64_t *word = &run->model[call.target][call.first];
    if (call.verb == COMPARE_AND_SWAP) {
        call.compare = *word + below(run, 2);
        call.op = call.compare == *word ? MPI_REPLACE : MPI_NO_OP;
    }
    for (int i = 0; i < call.count; i++) {
        call.operands[i] = test_random(&run->random);
        call.expected[i] = word[i * call.stride];
        word[i * call.stride] = combine(call.op, call.operands[i], call.expected[i]);
    }
    if (call.origin == test_rank) {
        CHECK(run->call_count < MAX_CALLS);
        run->calls[run->call_count++] = call;
    } else {
        free(call.operands);
    }
}

static void plan_zone(struct run *run, int target, int zone, int words)
{
    static const MPI_Op ops[] = {MPI_SUM, MPI_BXOR, MPI_MAX, MPI_REPLACE};
    enum use use = below(run, USES);
    MPI_Op op = ops[below(run, use == MANY_COMMUTING ? 3 : 4)];
    struct call call = {.origin = below(run, test_size), .target = target};
    for (int left = use == ONE_PUT ? 1 : below(run, 5); left > 0; left--) {
        if (use == MANY_GETS || use == MANY_COMMUTING) {
            call.origin = below(run, test_size);
        }
        call.verb = use == ONE_PUT          ? PUT
                    : use == MANY_GETS      ? GET
                    : use == MANY_COMMUTING ? ACCUMULATE
                    : use == ONE_SWAPPING   ? COMPARE_AND_SWAP
                                            : ACCUMULATE + below(run, 3);
        bool only_reads = call.verb == GET || (call.verb > ACCUMULATE && below(run, 4) == 0);
        call.op = call.verb == PUT ? MPI_REPLACE : only_reads ? MPI_NO_OP : op;
        plan_call(run, call, zone, words);
    }
}

static void plan_epoch(struct run *run)
{
    for (int target = 0; target < test_size; target++) {
        for (int zone = 0, words; zone < WORDS; zone += words) {
            words = 1 + below(run, 1 << below(run, 16));
            words = words < WORDS - zone ? words : WORDS - zone;
            plan_zone(run, target, zone, words);
        }
    }
}

static void issue(const struct window *window, struct call *call)
{
    MPI_Datatype word = MPI_UINT64_T;
    MPI_Datatype type = word;
    int n = call->count;
    int repeats = n;
    if (call->stride > 1) {
        MPI_Type_vector(n, 1, call->stride, word, &type);
        MPI_Type_commit(&type);
        repeats = 1;
    }
    int rank = call->target;
    MPI_Aint place = at(window, rank, call->first * sizeof(uint64_t));
    const uint64_t *from = call->operands;
    uint64_t *into = call->results;
    MPI_Request *request = call->with_request ? &call->request : NULL;
    MPI_Op op = call->op;
    MPI_Win win = window->win;
    switch (call->verb) {
    case PUT:
        request ? MPI_Rput(from, n, word, rank, place, repeats, type, win, request)
                : MPI_Put(from, n, word, rank, place, repeats, type, win);
        break;
    case GET:
        request ? MPI_Rget(into, n, word, rank, place, repeats, type, win, request)
                : MPI_Get(into, n, word, rank, place, repeats, type, win);
        break;
    case ACCUMULATE:
        request ? MPI_Raccumulate(from, n, word, rank, place, repeats, type, op, win, request)
                : MPI_Accumulate(from, n, word, rank, place, repeats, type, op, win);
        break;
    case GET_ACCUMULATE:
        request
            ? MPI_Rget_accumulate(from, n, word, into, n, word, rank, place, repeats, type, op, win,
                                  request)
            : MPI_Get_accumulate(from, n, word, into, n, word, rank, place, repeats, type, op, win);
        break;
    case FETCH_AND_OP:
        MPI_Fetch_and_op(from, into, word, rank, place, op, win);
        break;
    case COMPARE_AND_SWAP:
        MPI_Compare_and_swap(from, &call->compare, into, word, rank, place, win);
        break;
    }
    if (type != word) {
        MPI_Type_free(&type);
    }
}

static void check_fetched(const struct call *call)
{
    if (call->verb != PUT && call->verb != ACCUMULATE) {
        CHECK_BYTES(call->results, call->expected, call->count * sizeof(uint64_t));
    }
}

/* With `exclusive`, every call is an epoch of its own. */
static void issue_all(struct run *run, bool exclusive)
{
    MPI_Win win = run->window.win;
    uint64_t private_random = run->random + test_rank;
    for (struct call *call = run->calls; call < run->calls + run->call_count; call++) {
        if (exclusive) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, call->target, 0, win);
        }
        issue(&run->window, call);
        size_t choice = run->passive ? test_random_below(&private_random, 12) : SIZE_MAX;
        if (choice < 2) {
            (choice == 0 ? MPI_Win_flush : MPI_Win_flush_local)(call->target, win);
            check_fetched(call);
            memset(call->operands, 0, call->count * sizeof(uint64_t));
        }
        if (exclusive) {
            MPI_Win_unlock(call->target, win);
        }
    }
    for (struct call *call = run->calls; call < run->calls + run->call_count; call++) {
        if (call->with_request) {
            MPI_Wait(&call->request, MPI_STATUS_IGNORE);
            check_fetched(call);
        }
    }
}

FLAVOR_CASE(random_epochs_match_a_serial_model)
{
    static struct run run;
    run.window = window_open(flavor, sizeof(*run.model));
    run.random = test_seed() * FLAVORS + flavor;
    run.model = test_alloc(test_size * sizeof(*run.model));
    for (int round = 0; round < test_scaled(200 / test_size); round++) {
        enum epoch epoch = below(&run, EPOCHS + 1);
        bool exclusive = epoch == EPOCHS;
        flavor_context("round %d, epoch kind %d", round, epoch);
        run.passive = epoch >= LOCK_EACH;
        run.call_count = 0;
        plan_epoch(&run);
        if (exclusive) {
            MPI_Barrier(MPI_COMM_WORLD);
            issue_all(&run, true);
            MPI_Barrier(MPI_COMM_WORLD);
        } else {
            epoch_begin(&run.window, epoch);
            issue_all(&run, false);
            epoch_end(&run.window, epoch);
        }
        for (int i = 0; i < run.call_count; i++) {
            check_fetched(&run.calls[i]);
            free(run.calls[i].operands);
        }
        CHECK_BYTES(run.window.base, run.model[test_rank], sizeof(*run.model));
    }
    free(run.model);
    window_close(&run.window);
}

const struct test_case random_epochs[] = {TEST_CASE(random_epochs_match_a_serial_model), TEST_END};
