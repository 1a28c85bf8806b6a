/* Starts MPI, runs the cases and reports failures. */
#include "harness/harness.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int test_rank = -1;
int test_size;

static const char *current_case = "start-up";
static char skip_reason[256];
static _Thread_local char context[256];

void test_fail(const char *file, int line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAILED %s, rank %d of %d, seed %llu: %s:%d: %s%s%s\n", current_case, test_rank,
            test_size, (unsigned long long)test_seed(), file, line, message,
            context[0] != '\0' ? "; at " : "", context);
    /* mpirun ends the other ranks. MPI_Abort would depend on the library under test. */
    fflush(NULL);
    _Exit(EXIT_FAILURE);
}

void test_skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(skip_reason, sizeof(skip_reason), format, arguments);
    va_end(arguments);
}

void test_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
}

void test_check_range(const char *file, int line, const char *what, long long actual,
                      long long bound, int slack)
{
    if ((actual > bound && slack <= 0) || (actual < bound && slack >= 0)) {
        const char *relation = slack > 0 ? "at least " : slack < 0 ? "at most " : "";
        test_fail(file, line, "%s is %lld, expected %s%lld", what, actual, relation, bound);
    }
}

void test_check_class(const char *file, int line, const char *what, int code, int expected)
{
    int actual = MPI_ERR_UNKNOWN;
    MPI_Error_class(code, &actual);
    if (actual != expected) {
        char actual_text[MPI_MAX_ERROR_STRING];
        char expected_text[MPI_MAX_ERROR_STRING];
        int length;
        MPI_Error_string(actual, actual_text, &length);
        MPI_Error_string(expected, expected_text, &length);
        test_fail(file, line, "%s gave \"%s\", expected \"%s\"", what, actual_text, expected_text);
    }
}

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : otherwise;
}

uint64_t test_seed(void)
{
    return strtoull(setting("FERRY_TEST_SEED", "1"), NULL, 10);
}

int test_scaled(int repeats)
{
    long slowdown = strtol(setting("FERRY_TEST_SLOWDOWN", "1"), NULL, 10);
    CHECK_GE(slowdown, 1);
    return repeats > slowdown ? (int)(repeats / slowdown) : 1;
}

const char *test_path(void)
{
    return setting("FERRY_TEST_PATH", "");
}

bool test_on_ferry(void)
{
    return strcmp(setting("FERRY_TEST_PML", "ferry"), "ferry") == 0;
}

/* The start of the host's mca_base_component_t, which has had this layout since MCA 2.1. */
struct component_identity {
    int mca_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[64];
};

void test_check_pml(void)
{
    const char *wanted = setting("FERRY_TEST_PML", "ferry");
    const struct component_identity *selected =
        dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    CHECK(selected != NULL);
    CHECK(strcmp(selected->framework, "pml") == 0);
    if (strcmp(selected->name, wanted) != 0) {
        FAIL("the PML in use is %s, expected %s", selected->name, wanted);
    }
}

void test_init(int *argc, char ***argv, int thread_level)
{
    int provided;
    MPI_Init_thread(argc, argv, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &test_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &test_size);
    CHECK_GE(provided, thread_level);
    test_check_pml();
}

void test_check_mixed(void)
{
    if (getenv("FERRY_TEST_MIXED") == NULL || !test_on_ferry()) {
        return;
    }
    current_case = "rings and the network";
    context[0] = '\0';
    /* Before this function's own messages. */
    unsigned long long sent[] = {test_pvar("pml_ferry_ring_messages"),
                                 test_pvar("pml_ferry_ucp_messages")};
    MPI_Comm node;
    int size;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &size);
    CHECK(size >= 2 && size <= test_size - 2);
    MPI_Allreduce(MPI_IN_PLACE, sent, 2, MPI_UNSIGNED_LONG_LONG, MPI_SUM, node);
    MPI_Comm_free(&node);
    CHECK_GE(sent[0], 1);
    /* UCP also carries the first messages between two ranks of a node. */
    CHECK_GE(sent[1], test_cvar("pml_ferry_ring_after") * size * (size - 1) + 1);

    /* The first and the last rank are on different nodes, and get no ring however busy they are. */
    int peer = test_rank == 0 || test_rank == test_size - 1 ? test_size - 1 - test_rank : -1;
    size_t messages = peer < 0 ? 0 : 2 * test_cvar("pml_ferry_ring_after");
    unsigned long long before = test_pvar("pml_ferry_ucp_messages");
    for (size_t i = 0; i < messages; i++) {
        MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    CHECK_EQ(test_pvar("pml_ferry_ucp_messages") - before, messages);
}

static void run_case(const struct test_case *test)
{
    current_case = test->name;
    skip_reason[0] = '\0';
    context[0] = '\0';
    double start = MPI_Wtime();
    test->run();
    MPI_Barrier(MPI_COMM_WORLD);
    if (test_rank != 0) {
        return;
    }
    if (skip_reason[0] != '\0') {
        printf("skip %s: %s\n", test->name, skip_reason);
    } else {
        printf("ok %s %.2f\n", test->name, MPI_Wtime() - start);
    }
    fflush(stdout);
}

/* Runs what has this name, or with NULL the default cases. Returns whether anything ran. */
static bool run_cases(const struct test_case *cases, const char *name)
{
    bool ran = false;
    for (const struct test_case *test = cases; test->name != NULL; test++) {
        bool wanted = name == NULL ? !test->only_by_name : strcmp(test->name, name) == 0;
        if (test->group != NULL) {
            ran |= run_cases(test->group, wanted ? NULL : name);
        } else if (wanted) {
            run_case(test);
            ran = true;
        }
    }
    return ran;
}

int test_main(int argc, char **argv, int thread_level, const struct test_case *cases)
{
    test_init(&argc, &argv, thread_level);
    if (argc == 1) {
        run_cases(cases, NULL);
    }
    for (int i = 1; i < argc; i++) {
        if (!run_cases(cases, argv[i])) {
            FAIL("there is no case named %s", argv[i]);
        }
    }
    test_check_mixed();
    current_case = "finalize";
    MPI_Finalize();
    return EXIT_SUCCESS;
}
