/* Windows of every flavour behind one interface, and epochs of every kind on them. */
#ifndef FERRY_TEST_RMA_WINDOW_H
#define FERRY_TEST_RMA_WINDOW_H

#include "harness/harness.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum flavor {
    CREATED,
    ALLOCATED,
    SHARED,
    DYNAMIC,
    FLAVORS
};

enum epoch {
    FENCE,
    POST_START,
    LOCK_EACH,
    LOCK_ALL,
    EPOCHS
};

struct window {
    MPI_Win win;
    MPI_Comm comm;
    enum flavor flavor;
    void *base;
    MPI_Aint *starts; /* by rank: the displacement of the first byte */
};

/* Runs the body once for each flavour. A job that spans nodes can have no SHARED window, and
 * FERRY_TEST_FLAVOR=created (say) leaves out the others. */
void for_each_flavor(void (*body)(enum flavor flavor));

/* Defines the case NAME; the block that follows runs once for each `flavor`. */
#define FLAVOR_CASE(name)                                                                          \
    static void name##_on(enum flavor flavor);                                                     \
    static void name(void)                                                                         \
    {                                                                                              \
        for_each_flavor(name##_on);                                                                \
    }                                                                                              \
    static void name##_on(enum flavor flavor)

/* As test_context, with the flavour in front. */
void flavor_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Collective. The window is zeroed, has a displacement unit of 1, and is served by ferry. */
struct window window_open(enum flavor flavor, size_t bytes);
struct window window_open_on(MPI_Comm comm, enum flavor flavor, size_t bytes, int unit,
                             MPI_Info info);
void window_close(struct window *window);

void check_served_by_ferry(MPI_Win win);

static inline MPI_Aint at(const struct window *window, int rank, size_t offset)
{
    return window->starts[rank] + (MPI_Aint)offset;
}

/* Collective. Every rank may reach every rank in between. Local stores made before the beginning
 * are seen, and all operations are complete everywhere after the end. */
void epoch_begin(const struct window *window, enum epoch epoch);
void epoch_end(const struct window *window, enum epoch epoch);

/* For MPI_Group_free. */
MPI_Group group_of(int count, const int *world_ranks);

/* Stays inside MPI for that long. */
void progress_for(double seconds);

/* The time by which a wait that should be short has failed. Neither function calls MPI. */
double deadline_from_now(void);
void check_before(double deadline, const char *awaited);

static inline int next_rank(void)
{
    return (test_rank + 1) % test_size;
}

static inline int previous_rank(void)
{
    return (test_rank + test_size - 1) % test_size;
}

#endif
