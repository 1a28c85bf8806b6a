/* Each rank works on the window of the next, or on its own, so that every result is known. */
#include "gpu.h"

#include <stdlib.h>

#define MOST 20000 /* elements; more than ferry reduces at once */
#define WINDOW_BYTES ((3 * MOST + 2) * sizeof(uint32_t))
#define WINDOW_SEED 500

enum flavor {
    CREATED,
    DYNAMIC,
    ALLOCATED,
    SHARED
};
enum call {
    PUT,
    GET,
    ADD,
    REPLACE,
    FETCH_AND_ADD,
    FETCH,
    SWAP,
    CALLS
};

struct window {
    MPI_Win win;
    enum flavor flavor;
    struct memory memory;
    MPI_Aint next_start;
};

struct job {
    size_t count;
    enum call call;
    enum shape here;
    enum shape there;
    bool on_device;
    bool to_self;
    bool by_request;
};

static struct window window_new(enum flavor flavor, bool on_device)
{
    MPI_Comm world = MPI_COMM_WORLD;
    struct window window = {.flavor = flavor, .memory = {.size = WINDOW_BYTES}};
    if (flavor == ALLOCATED || flavor == SHARED) {
        (flavor == SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(
            WINDOW_BYTES, 1, MPI_INFO_NULL, world, &window.memory.at, &window.win);
        return window;
    }
    window.memory = memory_new(on_device, WINDOW_BYTES, 0);
    if (flavor == CREATED) {
        MPI_Win_create(window.memory.at, WINDOW_BYTES, 1, MPI_INFO_NULL, world, &window.win);
        return window;
    }
    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window.win);
    MPI_Win_attach(window.win, window.memory.at, WINDOW_BYTES);
    MPI_Aint start = (MPI_Aint)window.memory.at;
    MPI_Sendrecv(&start, 1, MPI_AINT, previous_rank(), 0, &window.next_start, 1, MPI_AINT,
                 next_rank(), 0, world, MPI_STATUS_IGNORE);
    return window;
}

static void window_free(struct window *window)
{
    if (window->flavor == DYNAMIC) {
        MPI_Win_detach(window->win, window->memory.at);
    }
    MPI_Win_free(&window->win);
    if (window->flavor == CREATED || window->flavor == DYNAMIC) {
        memory_free(window->memory);
    }
}

static MPI_Aint start_of(const struct window *window, bool self)
{
    return window->flavor == DYNAMIC && self ? (MPI_Aint)window->memory.at : window->next_start;
}

/* A predefined type where it can be, since only that takes ferry's short paths. */
struct side {
    int count;
    MPI_Datatype type;
    size_t skip;
};

static struct side side_new(enum shape shape, size_t count)
{
    return shape == CONTIGUOUS ? (struct side){(int)count, MPI_UINT32_T, sizeof(uint32_t)}
                               : (struct side){1, shape_type(shape, count, MPI_UINT32_T), 0};
}

static void side_free(struct side side)
{
    if (side.type != MPI_UINT32_T) {
        MPI_Type_free(&side.type);
    }
}

static void issue(const struct window *window, const struct job *job, int rank, char *operand,
                  char *result)
{
    static const MPI_Op ops[CALLS] = {[ADD] = MPI_SUM,
                                      [REPLACE] = MPI_REPLACE,
                                      [FETCH_AND_ADD] = MPI_SUM,
                                      [FETCH] = MPI_NO_OP,
                                      [SWAP] = MPI_REPLACE};
    struct side here = side_new(job->here, job->count);
    struct side there = side_new(job->there, job->count);
    MPI_Aint at = start_of(window, job->to_self) + (MPI_Aint)there.skip;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Op op = ops[job->call];
    MPI_Win win = window->win;
    operand += here.skip;
    result += here.skip;
#define HERE(buffer) buffer, here.count, here.type
#define THERE rank, at, there.count, there.type
    if (job->call == PUT) {
        job->by_request ? MPI_Rput(HERE(operand), THERE, win, &request)
                        : MPI_Put(HERE(operand), THERE, win);
    } else if (job->call == GET) {
        job->by_request ? MPI_Rget(HERE(result), THERE, win, &request)
                        : MPI_Get(HERE(result), THERE, win);
    } else if (job->call == ADD || job->call == REPLACE) {
        job->by_request ? MPI_Raccumulate(HERE(operand), THERE, op, win, &request)
                        : MPI_Accumulate(HERE(operand), THERE, op, win);
    } else if (job->by_request) {
        MPI_Rget_accumulate(HERE(operand), HERE(result), THERE, op, win, &request);
    } else if (job->count == 1) {
        MPI_Fetch_and_op(operand, result, MPI_UINT32_T, rank, at, op, win);
    } else {
        MPI_Get_accumulate(HERE(operand), HERE(result), THERE, op, win);
    }
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no one-sided requests */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    side_free(here);
    side_free(there);
}

static void check_result(const struct job *job, int target, struct memory result)
{
    uint32_t *expected = filled(result.size, 1000);
    uint32_t *old = filled(result.size, WINDOW_SEED + target);
    for (size_t i = 0; i < job->count && (job->call == GET || job->call >= FETCH_AND_ADD); i++) {
        expected[shape_index(job->here, i)] = old[shape_index(job->there, i)];
    }
    check_memory(result, expected);
    free(old);
}

static void check_target(const struct job *job, int origin, struct memory memory)
{
    uint32_t *expected = filled(memory.size, WINDOW_SEED + test_rank);
    uint32_t *operand = filled(memory.size, origin);
    for (size_t i = 0; i < job->count && job->call != GET && job->call != FETCH; i++) {
        uint32_t *word = &expected[shape_index(job->there, i)];
        *word = operand[shape_index(job->here, i)] +
                (job->call == ADD || job->call == FETCH_AND_ADD ? *word : 0);
    }
    check_memory(memory, expected);
    free(operand);
}

/* A request's result is due when it is complete. The other calls go in a fence epoch. */
static void run(const struct window *window, struct job job)
{
    test_context("flavor %d, call %d, %zu elements, shapes %d and %d, on the device %d and %d, "
                 "self %d, request %d",
                 window->flavor, job.call, job.count, job.here, job.there, job.on_device,
                 window->memory.on_device, job.to_self, job.by_request);
    size_t size = (3 * job.count + 2) * sizeof(uint32_t);
    struct memory used = {window->memory.at, size, window->memory.on_device};
    struct memory operand = memory_new(job.on_device, size, test_rank);
    struct memory result = memory_new(job.on_device, size, 1000);
    void *contents = filled(size, WINDOW_SEED + test_rank);
    memory_write(used, contents);
    free(contents);
    int target = job.to_self ? test_rank : next_rank();
    if (job.by_request) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win);
        issue(window, &job, target, operand.at, result.at);
        check_result(&job, target, result);
        MPI_Win_unlock(target, window->win);
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
        issue(window, &job, target, operand.at, result.at);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
        check_result(&job, target, result);
    }
    check_target(&job, job.to_self ? test_rank : previous_rank(), used);
    memory_free(operand);
    memory_free(result);
}

static void run_all(const struct window *window, bool on_device, bool to_self)
{
    size_t bulk = test_cvar("osc_ferry_attach_bytes") / sizeof(uint32_t);
    const struct job jobs[] = {{.count = 1},
                               {.count = 2},
                               {.count = 1, .by_request = true},
                               {.count = 257},
                               {.count = bulk - 1},
                               {.count = bulk},
                               {.count = MOST, .by_request = true},
                               {.count = 700, .here = STRIDED, .there = IRREGULAR},
                               {.count = 700, .here = IRREGULAR, .there = STRIDED},
                               {.count = bulk, .here = STRIDED, .by_request = true}};
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        struct job job = jobs[i];
        job.on_device = on_device;
        job.to_self = to_self;
        for (job.call = 0; job.call < CALLS; job.call++) {
            run(window, job);
        }
    }
}

/* Bits of `kinds` put the replacement, the expected value and the result on the device. */
static void compare_and_swap(const struct window *window, bool to_self, int kinds)
{
    test_context("flavor %d, self %d, kinds %d", window->flavor, to_self, kinds);
    struct memory word = {window->memory.at, 8, window->memory.on_device};
    struct memory replacement = memory_new(kinds & 1, 8, 1);
    struct memory expected = memory_new(kinds & 2, 8, 2);
    struct memory result = memory_new(kinds & 4, 8, 3);
    for (uint64_t seed = 2; seed <= 4; seed += 2) {
        void *before = filled(8, seed);
        memory_write(word, before);
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
        MPI_Compare_and_swap(replacement.at, expected.at, result.at, MPI_UINT64_T,
                             to_self ? test_rank : next_rank(), start_of(window, to_self),
                             window->win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
        check_memory(result, before);
        check_memory(word, filled(8, seed == 2 ? 1 : seed));
    }
    memory_free(replacement);
    memory_free(expected);
    memory_free(result);
}

static void try_flavor(enum flavor flavor, bool on_device)
{
    struct window window = window_new(flavor, on_device);
    for (int to_self = test_size == 1; to_self < 2; to_self++) {
        run_all(&window, true, to_self);
        if (on_device) {
            run_all(&window, false, to_self);
        }
        for (int kinds = 0; kinds < 8; kinds++) {
            compare_and_swap(&window, to_self, kinds);
        }
    }
    window_free(&window);
}

static void device_buffers_reach_host_windows(void)
{
    for (enum flavor flavor = CREATED; flavor <= SHARED; flavor++) {
        try_flavor(flavor, false);
    }
}

static void a_window_is_created_on_the_device(void)
{
    try_flavor(CREATED, true);
}

static void device_memory_is_attached(void)
{
    try_flavor(DYNAMIC, true);
}

/* Only the first rank's window is on the device, and that rank counts too. */
static void a_counter_on_the_device_is_atomic(void)
{
    enum {
        ROUNDS = 100
    };
    struct window window = window_new(CREATED, test_rank == 0);
    struct memory counter = {window.memory.at, sizeof(uint64_t), window.memory.on_device};
    memory_write(counter, &(uint64_t){0});
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window.win);
    uint64_t sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t value = 1;
        MPI_Fetch_and_op(&value, &value, MPI_UINT64_T, 0, 0, MPI_SUM, window.win);
        MPI_Win_flush(0, window.win);
        sum += value;
    }
    MPI_Win_unlock_all(window.win);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    uint64_t total = (uint64_t)ROUNDS * (uint64_t)test_size;
    CHECK_EQ(sum, total * (total - 1) / 2);
    window_free(&window);
}

static void unattached_memory_is_refused(void)
{
    struct window window = window_new(DYNAMIC, true);
    struct memory buffer = memory_new(true, WINDOW_BYTES, 1);
    MPI_Aint at = window.next_start + 1;
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    for (int gets = 0; gets < 2; gets++) {
        MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window.win);
        int error = gets ? MPI_Get(buffer.at, WINDOW_BYTES, MPI_BYTE, next_rank(), at, WINDOW_BYTES,
                                   MPI_BYTE, window.win)
                         : MPI_Put(buffer.at, WINDOW_BYTES, MPI_BYTE, next_rank(), at, WINDOW_BYTES,
                                   MPI_BYTE, window.win);
        int later = MPI_Win_unlock(next_rank(), window.win);
        CHECK_CLASS(error != MPI_SUCCESS ? error : later, MPI_ERR_RMA_RANGE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    check_memory(window.memory, filled(WINDOW_BYTES, 0));
    memory_free(buffer);
    window_free(&window);
}

const struct test_case windows[] = {
    TEST_CASE(device_buffers_reach_host_windows), TEST_CASE(a_window_is_created_on_the_device),
    TEST_CASE(device_memory_is_attached),         TEST_CASE(a_counter_on_the_device_is_atomic),
    TEST_CASE(unattached_memory_is_refused),      TEST_END};
