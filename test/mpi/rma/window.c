#include "window.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *const flavor_names[FLAVORS] = {"created", "allocated", "shared", "dynamic"};
static const char *current_flavor = "any";

static bool job_is_on_one_node(void)
{
    static int ranks_here;
    if (ranks_here == 0) {
        MPI_Comm node;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
        MPI_Comm_size(node, &ranks_here);
        MPI_Comm_free(&node);
    }
    return ranks_here == test_size;
}

void for_each_flavor(void (*body)(enum flavor flavor))
{
    const char *only = getenv("FERRY_TEST_FLAVOR");
    int runs = 0;
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        if ((only == NULL || strcmp(only, flavor_names[flavor]) == 0) &&
            (flavor != SHARED || job_is_on_one_node())) {
            current_flavor = flavor_names[flavor];
            test_context("%s window", current_flavor);
            body(flavor);
            runs++;
        }
    }
    current_flavor = "any";
    if (runs == 0) {
        FAIL("FERRY_TEST_FLAVOR names no flavour that this job can have");
    }
}

void flavor_context(const char *format, ...)
{
    char detail[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    test_context("%s window, %s", current_flavor, detail);
}

/* The host's window keeps its module, a table of functions, two words after its error handler.
 * That is the one word that follows MPI_Win_set_errhandler. */
static const void *module_function(MPI_Win win)
{
    enum {
        PUT_ENTRY = 4,
        WORDS_SEARCHED = 64
    };
    void *const *words = (void *const *)win;
    for (int i = 0; i < WORDS_SEARCHED; i++) {
        if (words[i] == (void *)MPI_ERRORS_ARE_FATAL) {
            MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
            bool follows = words[i] == (void *)MPI_ERRORS_RETURN;
            MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
            if (follows) {
                return ((void *const *)words[i + 2])[PUT_ENTRY];
            }
        }
    }
    FAIL("the host's window does not have the expected layout");
}

void check_served_by_ferry(MPI_Win win)
{
    Dl_info library;
    CHECK(dladdr(module_function(win), &library) != 0);
    const char *wanted = test_on_ferry() ? "/mca_osc_ferry.so" : "/mca_osc_";
    if (strstr(library.dli_fname, wanted) == NULL) {
        FAIL("the window is served by %s", library.dli_fname);
    }
}

struct window window_open_on(MPI_Comm comm, enum flavor flavor, size_t bytes, int unit,
                             MPI_Info info)
{
    struct window window = {.comm = comm, .flavor = flavor};
    MPI_Aint start = 0;
    if (flavor == ALLOCATED) {
        MPI_Win_allocate(bytes, unit, info, comm, &window.base, &window.win);
    } else if (flavor == SHARED) {
        MPI_Win_allocate_shared(bytes, unit, info, comm, &window.base, &window.win);
    } else if (flavor == CREATED) {
        window.base = test_alloc(bytes);
        MPI_Win_create(window.base, bytes, unit, info, comm, &window.win);
    } else {
        window.base = test_alloc(bytes);
        MPI_Win_create_dynamic(info, comm, &window.win);
        MPI_Win_attach(window.win, window.base, bytes);
        MPI_Get_address(window.base, &start);
    }
    check_served_by_ferry(window.win);
    if (bytes > 0) {
        memset(window.base, 0, bytes);
    }
    int size;
    MPI_Comm_size(comm, &size);
    window.starts = test_alloc(size * sizeof(start));
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, comm);
    return window;
}

struct window window_open(enum flavor flavor, size_t bytes)
{
    return window_open_on(MPI_COMM_WORLD, flavor, bytes, 1, MPI_INFO_NULL);
}

void window_close(struct window *window)
{
    CHECK_EQ(MPI_Win_free(&window->win), MPI_SUCCESS);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavor == CREATED || window->flavor == DYNAMIC) {
        free(window->base);
    }
    free(window->starts);
}

void epoch_begin(const struct window *window, enum epoch epoch)
{
    MPI_Group all;
    int size;
    MPI_Comm_group(window->comm, &all);
    MPI_Group_size(all, &size);
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->win);
    } else if (epoch == POST_START) {
        MPI_Win_post(all, 0, window->win);
        MPI_Win_start(all, 0, window->win);
    } else if (epoch == LOCK_EACH) {
        MPI_Barrier(window->comm);
        for (int rank = 0; rank < size; rank++) {
            MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->win);
        }
    } else {
        MPI_Barrier(window->comm);
        MPI_Win_lock_all(0, window->win);
    }
    MPI_Group_free(&all);
}

void epoch_end(const struct window *window, enum epoch epoch)
{
    int size;
    MPI_Comm_size(window->comm, &size);
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    } else if (epoch == POST_START) {
        MPI_Win_complete(window->win);
        MPI_Win_wait(window->win);
    } else if (epoch == LOCK_EACH) {
        for (int rank = 0; rank < size; rank++) {
            MPI_Win_unlock(rank, window->win);
        }
        MPI_Barrier(window->comm);
    } else {
        MPI_Win_unlock_all(window->win);
        MPI_Barrier(window->comm);
    }
}

MPI_Group group_of(int count, const int *world_ranks)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, world_ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void progress_for(double seconds)
{
    for (double end = now() + seconds; now() < end;) {
        int found;
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    }
}

double deadline_from_now(void)
{
    return now() + 30;
}

void check_before(double deadline, const char *awaited)
{
    if (now() > deadline) {
        FAIL("gave up waiting for %s", awaited);
    }
}
