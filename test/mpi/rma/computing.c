/* The last rank computes outside MPI, and its local peers use its window all the same. */
#include "window.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORDS = 80000,
    WORD = sizeof(int64_t),
    THREADS = 3
};

#define TARGET (test_size - 1)

static int64_t operands[WORDS];
static int64_t results[WORDS];
static int64_t model[WORDS]; /* of the target's memory */

/* Every rank counts the signals, whoever gives them. */
static void signal_by_file(int from, int to)
{
    static int signals;
    char name[32];
    snprintf(name, sizeof(name), "signal-%d", signals++);
    if (test_rank == from) {
        CHECK_EQ(close(creat(name, 0600)), 0);
    }
    for (double deadline = deadline_from_now(); test_rank == to && unlink(name) != 0; usleep(200)) {
        check_before(deadline, "a signal, outside MPI");
    }
}

/* Between these two the target makes no MPI call. */
static void target_leaves(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    signal_by_file(TARGET, 0);
}

static void target_returns(void)
{
    signal_by_file(0, TARGET);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void check_and_close(struct window *window)
{
    MPI_Bcast(model, WORDS, MPI_INT64_T, 0, MPI_COMM_WORLD);
    if (test_rank == TARGET) {
        CHECK_BYTES(window->base, model, sizeof(model));
    }
    memset(model, 0, sizeof(model));
    window_close(window);
}

enum shape {
    ADJACENT,
    STRIDED,
    IRREGULAR,
    SHAPES
};

static int place_of(enum shape shape, int i)
{
    return shape == ADJACENT ? i : shape == STRIDED ? 2 * i : 2 * i + (i * i / 7 % 3 == 0);
}

static MPI_Datatype type_of(enum shape shape, int words)
{
    int *places = test_alloc(words * sizeof(int));
    for (int i = 0; i < words; i++) {
        places[i] = place_of(shape, i);
    }
    MPI_Datatype type;
    MPI_Type_create_indexed_block(words, 1, places, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    free(places);
    return type;
}

/* Each accumulate depends on the one before, with no flush between them. */
static void use_every_call(const struct window *window, enum shape shape, int words)
{
    MPI_Win win = window->win;
    MPI_Aint start = at(window, TARGET, 0);
    MPI_Datatype type = type_of(shape, words);
    MPI_Request request;
    flavor_context("shape %d, %d words", shape, words);
    for (int i = 0; i < words; i++) {
        operands[i] = 1000 * words + i;
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win);
    MPI_Put(operands, words, MPI_INT64_T, TARGET, start, 1, type, win);
    MPI_Win_flush(TARGET, win);
    MPI_Accumulate(operands, words, MPI_INT64_T, TARGET, start, 1, type, MPI_SUM, win);
    MPI_Get_accumulate(operands, words, MPI_INT64_T, results, words, MPI_INT64_T, TARGET, start, 1,
                       type, MPI_REPLACE, win);
    MPI_Accumulate(operands, words, MPI_INT64_T, TARGET, start, 1, type, MPI_PROD, win);
    MPI_Win_flush_local(TARGET, win);
    for (int i = 0; i < words; i++) {
        CHECK_EQ(results[i], 2 * operands[i]);
        model[place_of(shape, i)] = operands[i] * operands[i];
    }
    MPI_Win_unlock(TARGET, win);

    MPI_Win_lock_all(0, win);
    MPI_Rget(results, words, MPI_INT64_T, TARGET, start, 1, type, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < words; i++) {
        CHECK_EQ(results[i], model[place_of(shape, i)]);
    }
    MPI_Get(results, 1, type, TARGET, start, 1, type, win);
    MPI_Win_unlock_all(win);
    for (int i = 0; i < words; i++) {
        CHECK_EQ(results[place_of(shape, i)], model[place_of(shape, i)]);
    }
    MPI_Type_free(&type);
}

static const int sizes[] = {1, 5, 129, 1024, 1025, 5000, WORDS / 2};

/* The first operation of each absence is sent to the target, and must be taken back. */
FLAVOR_CASE(every_size_and_shape_completes)
{
    struct window window = window_open(flavor, sizeof(model));
    for (size_t round = 0; round < SHAPES * COUNT_OF(sizes); round++) {
        target_leaves();
        if (test_rank == 0) {
            use_every_call(&window, round % SHAPES, sizes[round / SHAPES]);
        }
        target_returns();
    }
    check_and_close(&window);
}

static void count_without_a_flush(const struct window *window, int count)
{
    int64_t one = 1;
    for (int i = 0; i < count; i++) {
        MPI_Accumulate(&one, 1, MPI_INT64_T, TARGET, at(window, TARGET, 0), 1, MPI_INT64_T, MPI_SUM,
                       window->win);
        MPI_Fetch_and_op(&one, &results[i], MPI_INT64_T, TARGET, at(window, TARGET, 0), MPI_SUM,
                         window->win);
    }
}

static void check_counts(int count)
{
    for (int i = 0; i < count; i++) {
        CHECK_EQ(results[i], model[0] + 1);
        model[0] += 2;
    }
}

FLAVOR_CASE(a_flood_completes_in_order)
{
    struct window window = window_open(flavor, sizeof(model));
    target_leaves();
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
        count_without_a_flush(&window, 5000);
        MPI_Win_unlock(TARGET, window.win);
        check_counts(5000);
    }
    target_returns();
    check_and_close(&window);
}

FLAVOR_CASE(an_access_epoch_ends_after_the_post)
{
    struct window window = window_open(flavor, sizeof(model));
    MPI_Group other = group_of(1, (int[]){test_rank == 0 ? TARGET : 0});
    if (test_rank == TARGET) {
        MPI_Win_post(other, 0, window.win);
    }
    signal_by_file(TARGET, 0);
    if (test_rank == 0) {
        MPI_Win_start(other, 0, window.win);
        count_without_a_flush(&window, 3);
        MPI_Win_complete(window.win);
        check_counts(3);
    }
    signal_by_file(0, TARGET);
    if (test_rank == TARGET) {
        MPI_Win_wait(window.win);
    }
    MPI_Group_free(&other);
    check_and_close(&window);
}

/* MPI does not promise this, but the host's own components do it. */
FLAVOR_CASE(a_put_lands_while_its_origin_waits_for_a_message)
{
    struct window window = window_open(flavor, sizeof(model));
    MPI_Win_lock_all(0, window.win);
    target_leaves();
    if (test_rank == 0) {
        model[0] = 7;
        MPI_Put(model, 1, MPI_INT64_T, TARGET, at(&window, TARGET, 0), 1, MPI_INT64_T, window.win);
    } else if (test_rank == TARGET) {
        for (double deadline = deadline_from_now();
             __atomic_load_n((int64_t *)window.base, __ATOMIC_ACQUIRE) == 0; usleep(200)) {
            check_before(deadline, "the put, outside MPI");
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_unlock_all(window.win);
    check_and_close(&window);
}

static void attached_regions_are_known(void)
{
    enum {
        REGIONS = 100
    };
    struct window window = window_open(DYNAMIC, sizeof(model));
    int64_t *memory = window.base;
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    MPI_Win_detach(window.win, memory);
    for (int round = 0; round < 2; round++) {
        for (int i = round; i < REGIONS; i += 2) {
            CHECK(round == 0 || MPI_Win_detach(window.win, &memory[i - 1]) == MPI_SUCCESS);
            MPI_Win_attach(window.win, &memory[i], WORD);
        }
        target_leaves();
        for (int i = 0; test_rank == 0 && i < REGIONS; i++) {
            int64_t value = i + 1;
            MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
            int put = MPI_Put(&value, 1, MPI_INT64_T, TARGET, at(&window, TARGET, i * WORD), 1,
                              MPI_INT64_T, window.win);
            int unlocked = MPI_Win_unlock(TARGET, window.win);
            CHECK_CLASS(put != MPI_SUCCESS ? put : unlocked,
                        i % 2 == round ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
            model[i] = i % 2 == round ? value : model[i];
        }
        target_returns();
    }
    check_and_close(&window);
}

/* Every origin adds 1 to a random number of words, and no origin may see its own sums go back. */
struct adder {
    const struct window *window;
    uint64_t random;
    int64_t *added;
    pthread_t thread;
};

static void *add_at_random(void *argument)
{
    static const int counts[] = {1, 1, 1, 1, 3, 100, 1000, 3000, 20000};
    struct adder *adder = argument;
    MPI_Win win = adder->window->win;
    MPI_Aint start = at(adder->window, TARGET, 0);
    int64_t *old = test_alloc(sizeof(results));
    for (int round = 0; round < test_scaled(1500); round++) {
        int words = counts[test_random_below(&adder->random, COUNT_OF(counts))];
        if (test_random_below(&adder->random, 2) == 0) {
            MPI_Accumulate(operands, words, MPI_INT64_T, TARGET, start, words, MPI_INT64_T, MPI_SUM,
                           win);
        } else {
            MPI_Get_accumulate(operands, words, MPI_INT64_T, old, words, MPI_INT64_T, TARGET, start,
                               words, MPI_INT64_T, MPI_SUM, win);
            MPI_Win_flush_local(TARGET, win);
            CHECK_GE(old[0], adder->added[0]);
            CHECK_GE(old[words - 1], adder->added[words - 1]);
        }
        for (int i = 0; i < words; i++) {
            adder->added[i]++;
        }
    }
    free(old);
    return NULL;
}

static void come_and_go(MPI_Request *finished)
{
    uint64_t random = test_seed();
    for (int over = false; !over; usleep(test_random_below(&random, 100))) {
        for (size_t polls = test_random_below(&random, 200); polls > 0 && !over; polls--) {
            MPI_Test(finished, &over, MPI_STATUS_IGNORE);
        }
    }
}

static void add_while_the_target_comes_and_goes(enum flavor flavor, int threads)
{
    struct window window = window_open(flavor, sizeof(model));
    struct adder adders[THREADS];
    for (int i = 0; i < WORDS; i++) {
        operands[i] = 1;
    }
    MPI_Win_lock_all(0, window.win);
    threads = test_rank == TARGET ? 0 : threads;
    for (int i = 0; i < threads; i++) {
        adders[i] = (struct adder){.window = &window,
                                   .random = test_seed() + test_rank * THREADS + i,
                                   .added = test_alloc(sizeof(model))};
        CHECK(i == 0 || pthread_create(&adders[i].thread, NULL, add_at_random, &adders[i]) == 0);
    }
    for (int i = 0; i < threads; i++) {
        CHECK(i == 0 ? add_at_random(&adders[0]) == NULL
                     : pthread_join(adders[i].thread, NULL) == 0);
        for (int word = 0; word < WORDS; word++) {
            model[word] += adders[i].added[word];
        }
        free(adders[i].added);
    }
    MPI_Win_unlock_all(window.win);
    MPI_Request finished;
    MPI_Ibarrier(MPI_COMM_WORLD, &finished);
    if (test_rank == TARGET) {
        come_and_go(&finished);
    }
    MPI_Wait(&finished, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, model, WORDS, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    check_and_close(&window);
}

static void each_accumulate_is_applied_once(void)
{
    int level;
    MPI_Query_thread(&level);
    add_while_the_target_comes_and_goes(CREATED, level == MPI_THREAD_MULTIPLE ? THREADS : 1);
    add_while_the_target_comes_and_goes(DYNAMIC, level == MPI_THREAD_MULTIPLE ? THREADS : 1);
}

static void forbid_cross_memory_attach(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}),
        0);
}

/* The target must come back in the end. ferry's notice, in the job's output, is its cue. */
static void await_notice(const char *output)
{
    char text[4096] = "";
    for (double deadline = deadline_from_now(); strstr(text, "kernel refuses") == NULL;
         usleep(200)) {
        FILE *file = fopen(output, "r");
        CHECK(file != NULL);
        text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
        fclose(file);
        check_before(deadline, "the notice, outside MPI");
    }
}

/* FERRY_TEST_OUTPUT names the file that gets the job's output. */
static void the_kernel_may_start_to_refuse(void)
{
    struct window windows[] = {window_open(CREATED, sizeof(model)),
                               window_open(DYNAMIC, sizeof(model))};
    for (size_t i = 0; test_rank == 0 && i < COUNT_OF(windows); i++) {
        use_every_call(&windows[i], ADJACENT, 1);
    }
    target_leaves();
    if (test_rank == 0) {
        forbid_cross_memory_attach();
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, windows[0].win);
        count_without_a_flush(&windows[0], 10);
        MPI_Win_unlock(TARGET, windows[0].win);
        check_counts(10);
        for (size_t round = 0; round < COUNT_OF(windows) * SHAPES; round++) {
            use_every_call(&windows[round / SHAPES], round % SHAPES, WORDS / 2);
        }
    } else if (test_rank == TARGET) {
        const char *output = getenv("FERRY_TEST_OUTPUT");
        CHECK(output != NULL);
        await_notice(output);
    }
    window_close(&windows[0]);
    window_close(&windows[1]);
}

/* The kernel reads both pages and writes the first. The accumulate is then sent as a message. */
static void accumulate_onto_a_protected_page(MPI_Op op)
{
    enum {
        HALF = 64
    };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    int64_t *words = (int64_t *)(pages + page) - HALF;
    for (int i = 0; i < 2 * HALF; i++) {
        operands[i] = i + 1;
    }
    MPI_Win win;
    MPI_Win_create(words, (MPI_Aint)2 * HALF * WORD, WORD, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    CHECK_EQ(mprotect(pages + page, page, PROT_READ), 0);
    target_leaves();
    if (test_rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win);
        MPI_Accumulate(operands, 2 * HALF, MPI_INT64_T, TARGET, 0, 2 * HALF, MPI_INT64_T, op, win);
        MPI_Win_unlock(TARGET, win);
    } else if (test_rank == TARGET) {
        const char *output = getenv("FERRY_TEST_OUTPUT");
        CHECK(output != NULL);
        await_notice(output);
        /* Another origin's accumulate could come now, and must see none of the first attempt. */
        for (int i = 0; i < HALF; i++) {
            CHECK_EQ(words[i], 0);
        }
        CHECK_EQ(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
    }
    MPI_Win_free(&win);
    if (test_rank == TARGET) {
        CHECK_BYTES(words, operands, (size_t)2 * HALF * WORD);
    }
    munmap(pages, 2 * page);
}

static void an_accumulate_that_the_kernel_stops_is_applied_once(void)
{
    accumulate_onto_a_protected_page(MPI_SUM);
}

static void a_replace_that_the_kernel_stops_is_applied_once(void)
{
    accumulate_onto_a_protected_page(MPI_REPLACE);
}

static const struct test_case cases[] = {
    TEST_CASE(every_size_and_shape_completes),
    TEST_CASE(a_flood_completes_in_order),
    TEST_CASE(an_access_epoch_ends_after_the_post),
    TEST_CASE(a_put_lands_while_its_origin_waits_for_a_message),
    TEST_CASE(attached_regions_are_known),
    TEST_CASE(each_accumulate_is_applied_once),
    TEST_CASE_BY_NAME(the_kernel_may_start_to_refuse),
    TEST_CASE_BY_NAME(an_accumulate_that_the_kernel_stops_is_applied_once),
    TEST_CASE_BY_NAME(a_replace_that_the_kernel_stops_is_applied_once),
    TEST_END};

int main(int argc, char **argv)
{
    bool threaded = getenv("FERRY_TEST_THREADS") != NULL;
    return test_main(argc, argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, cases);
}
