/*
 * Steps of one-sided communication. Each rank's window has this layout:
 *
 *     | words that all origins add to | slice 0 | slice 1 | ... one for each rank
 *                                     | part 0 | part 1 | part 2 |
 *
 * Between two synchronisations an origin uses each part of its slice once at most, so no accesses
 * conflict. The slices change hands when all ranks record their memory.
 */
#include "programs/generator/generator.h"

enum {
    CONTENDED_BYTES = 64 * WORD,
    PARTS = 3
};

static int size_of(const struct generator *generator, int window)
{
    return generator->comms[generator->windows[window].comm].size;
}

static struct action on_window(const struct generator *generator, int window, enum call call)
{
    return (struct action){.call = call, .window = window, .comm = generator->windows[window].comm};
}

static void add_window(struct generator *generator, int slot)
{
    struct window *window = &generator->windows[slot];
    *window = (struct window){.exists = true, .comm = draw_comm(generator)};
    window->flavor = draw_call(generator, WIN_CREATE, WIN_ALLOCATE_SHARED);
    window->part_bytes = one_in(generator, 2) ? KIB : 144 * KIB;
    generator->comms[window->comm].windows++;

    struct action action = on_window(generator, slot, window->flavor);
    action.bytes = CONTENDED_BYTES + window->part_bytes * PARTS * size_of(generator, slot);
    action.seed = test_random(&generator->random);
    /* Open MPI 4.1 gives the same file to windows that two groups make at once. */
    add_barrier(generator, 0);
    add_to_all(generator, action);
}

int draw_window(struct generator *generator)
{
    int slot = draw_below(generator, MAX_WINDOWS);
    if (!generator->windows[slot].exists) {
        add_window(generator, slot);
    }
    return slot;
}

static void add_lock(struct generator *generator, int window, int origin, int target, int lock_type)
{
    struct action lock = on_window(generator, window, WIN_LOCK);
    lock.to = target;
    lock.lock_type = lock_type;
    add(generator, origin, lock);
}

static void add_unlock(struct generator *generator, int window, int origin, int target)
{
    struct action unlock = on_window(generator, window, WIN_UNLOCK);
    unlock.to = target;
    add(generator, origin, unlock);
}

static void add_inspection(struct generator *generator, int window)
{
    add_barrier(generator, generator->windows[window].comm);
    for (int rank = 0; rank < size_of(generator, window); rank++) {
        add_lock(generator, window, rank, rank, MPI_LOCK_SHARED);
        add(generator, rank, on_window(generator, window, WIN_SYNC));
        add_unlock(generator, window, rank, rank);
    }
    add_barrier(generator, generator->windows[window].comm);
    generator->windows[window].rotation++;
}

void add_window_free(struct generator *generator, int window)
{
    add_inspection(generator, window);
    add_to_all(generator, on_window(generator, window, WIN_FREE));
    generator->windows[window].exists = false;
    generator->comms[generator->windows[window].comm].windows--;
}

static void add_accesses(struct generator *generator, int slot, int origin, int target,
                         enum call first, enum call last)
{
    const struct window *window = &generator->windows[slot];
    int slice = (origin + window->rotation) % size_of(generator, slot);
    for (int part = draw_below(generator, PARTS); part < PARTS; part++) {
        struct action access = on_window(generator, slot, draw_call(generator, first, last));
        access.to = target;
        access.seed = test_random(&generator->random);
        access.contended =
            access.call >= ACCUMULATE && access.call <= FETCH_AND_OP && one_in(generator, 2);
        access.operation = access.contended ? SUM : draw_below(generator, OPERATIONS);
        size_t room = access.contended ? CONTENDED_BYTES : window->part_bytes;
        access.offset = access.contended ? 0 : CONTENDED_BYTES + (slice * PARTS + part) * room;
        access.bytes = WORD;
        if (access.call < FETCH_AND_OP) {
            /* From a target with gaps, osc/rdma of Open MPI 4.1 fetches other words each time. */
            access.strided = access.call != GET_ACCUMULATE && one_in(generator, 4);
            access.bytes = draw_bytes(generator, access.strided ? room / 2 : room) / WORD * WORD;
        }
        add(generator, origin, access);
    }
}

void add_lock_epoch(struct generator *generator, int window, int origin, int target, int lock_type,
                    enum call first, enum call last)
{
    add_lock(generator, window, origin, target, lock_type);
    add_accesses(generator, window, origin, target, first, last);
    add_unlock(generator, window, origin, target);
}

static unsigned draw_group(struct generator *generator, int window)
{
    return draw_below(generator, 1 << size_of(generator, window));
}

static void add_group_accesses(struct generator *generator, int window, int origin, unsigned group,
                               enum call first)
{
    for (int target = 0; target < size_of(generator, window); target++) {
        if (group & 1U << target) {
            add_accesses(generator, window, origin, target, first, COMPARE_AND_SWAP);
        }
    }
}

static void add_fences(struct generator *generator, int window)
{
    struct action fence = on_window(generator, window, WIN_FENCE);
    fence.assertion = one_in(generator, 2) ? MPI_MODE_NOPRECEDE : 0;
    for (int epochs = 1 + draw_below(generator, 2); epochs > 0; epochs--) {
        add_to_all(generator, fence);
        for (int origin = 0; origin < size_of(generator, window); origin++) {
            add_group_accesses(generator, window, origin, draw_group(generator, window), PUT);
        }
        fence.assertion = 0;
    }
    fence.assertion = MPI_MODE_NOSUCCEED;
    add_to_all(generator, fence);
}

static void add_post_and_start(struct generator *generator, int window)
{
    int size = size_of(generator, window);
    unsigned targets[MAX_RANKS] = {0};
    for (int rank = 0; rank < size; rank++) {
        targets[rank] = draw_group(generator, window);
    }
    for (int rank = 0; rank < size; rank++) {
        struct action post = on_window(generator, window, WIN_POST);
        struct action start = on_window(generator, window, WIN_START);
        start.group = targets[rank];
        for (int origin = 0; origin < size; origin++) {
            post.group |= (targets[origin] >> rank & 1) << origin;
        }
        if (post.group != 0) {
            add(generator, rank, post);
        }
        if (start.group != 0) {
            add(generator, rank, start);
            add_group_accesses(generator, window, rank, start.group, PUT);
            add(generator, rank, on_window(generator, window, WIN_COMPLETE));
        }
        if (post.group != 0) {
            enum call call = draw_call(generator, WIN_WAIT, WIN_TEST);
            add(generator, rank, on_window(generator, window, call));
        }
    }
}

/* No barrier surrounds these, so they meet whatever their targets are doing. */
static void add_passive_epochs(struct generator *generator, int window)
{
    int size = size_of(generator, window);
    for (int origin = 0; origin < size; origin++) {
        if (one_in(generator, 3)) {
            add(generator, origin, on_window(generator, window, WIN_LOCK_ALL));
            add_group_accesses(generator, window, origin, draw_group(generator, window), RPUT);
            add(generator, origin, on_window(generator, window, WIN_FLUSH_ALL));
            add_group_accesses(generator, window, origin, draw_group(generator, window), RPUT);
            add(generator, origin, on_window(generator, window, WIN_UNLOCK_ALL));
            continue;
        }
        for (int epochs = draw_below(generator, 3); epochs > 0; epochs--) {
            int target = draw_below(generator, size);
            int lock_type = one_in(generator, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
            add_lock_epoch(generator, window, origin, target, lock_type, RPUT, COMPARE_AND_SWAP);
        }
    }
}

void add_epoch_step(struct generator *generator)
{
    int window = draw_window(generator);
    int kind = draw_below(generator, 4);
    if (kind < 2) {
        /* A window may not be locked while it is exposed. */
        add_barrier(generator, generator->windows[window].comm);
        (kind == 0 ? add_fences : add_post_and_start)(generator, window);
        add_barrier(generator, generator->windows[window].comm);
    } else {
        add_passive_epochs(generator, window);
    }
    if (one_in(generator, 6)) {
        add_window_free(generator, window);
    } else if (one_in(generator, 3)) {
        add_inspection(generator, window);
    }
}

/* One rank keeps a shared lock until a second has had one, and a third asks for an exclusive one in
 * between. The host's osc/sm, which serves the other flavours, would make the second wait. */
void add_lock_queue_step(struct generator *generator)
{
    int window = draw_window(generator);
    int comm = generator->windows[window].comm;
    int size = size_of(generator, window);
    if (size < 3 || generator->windows[window].flavor > WIN_CREATE_DYNAMIC) {
        add_passive_epochs(generator, window);
        return;
    }
    int ranks[MAX_RANKS] = {0};
    draw_permutation(generator, ranks, size);
    int holder = ranks[0];
    int reader = ranks[1];
    int writer = ranks[2];
    int target = draw_below(generator, size);

    add_barrier(generator, comm);
    add_lock(generator, window, holder, target, MPI_LOCK_SHARED);
    add_accesses(generator, window, holder, target, GET, GET);
    /* The host's MPI_Win_flush_all overlooks a lock on a single target. */
    struct action flush = on_window(generator, window, WIN_FLUSH);
    flush.to = target;
    add(generator, holder, flush);
    add_token(generator, SEND, comm, holder, writer);
    add_token(generator, SEND, comm, writer, reader);
    add_lock_epoch(generator, window, writer, target, MPI_LOCK_EXCLUSIVE, PUT, COMPARE_AND_SWAP);
    add_compute(generator, comm, reader, 2000);
    add_lock_epoch(generator, window, reader, target, MPI_LOCK_SHARED, GET, GET);
    add_token(generator, SEND, comm, reader, holder);
    add_unlock(generator, window, holder, target);
}
