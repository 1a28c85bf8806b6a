/* Windows, their epochs, and the accesses in them. */
#include "programs/interpreter/interpreter.h"

#include "mpi/rma/window.h"

#include <stdlib.h>

static bool spans_nodes(MPI_Comm comm)
{
    MPI_Comm node;
    int relation;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_compare(comm, node, &relation);
    MPI_Comm_free(&node);
    return relation == MPI_UNEQUAL;
}

void run_window_creation(struct process *process, const struct action *action)
{
    struct rma_window *window = &process->windows[action->window];
    MPI_Comm comm = process->comms[action->comm];
    size_t bytes = action->bytes;
    MPI_Aint start = 0;
    *window = (struct rma_window){.comm = comm, .flavor = action->call, .bytes = bytes};
    /* Programs reach a shared window only by MPI calls, so across nodes another gives the same. */
    if (action->call == WIN_ALLOCATE ||
        (action->call == WIN_ALLOCATE_SHARED && spans_nodes(comm))) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &window->base, &window->win);
    } else if (action->call == WIN_ALLOCATE_SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, comm, &window->base, &window->win);
    } else if (action->call == WIN_CREATE) {
        window->base = test_alloc(bytes);
        MPI_Win_create(window->base, bytes, 1, MPI_INFO_NULL, comm, &window->win);
    } else {
        window->base = test_alloc(bytes);
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window->win);
        MPI_Win_attach(window->win, window->base, bytes);
        MPI_Get_address(window->base, &start);
    }
    if (test_on_ferry()) {
        check_served_by_ferry(window->win);
    }
    /* Half of the words are zero, which is what a compare-and-swap expects. */
    uint64_t *words = window->base;
    uint64_t state = action->seed + test_rank;
    for (size_t i = 0; i < bytes / WORD; i++) {
        words[i] = test_random(&state) % 2 == 0 ? 0 : state;
    }
    MPI_Allgather(&start, 1, MPI_AINT, window->displacements, 1, MPI_AINT, comm);
}

void run_window_free(struct process *process, const struct action *action)
{
    struct rma_window *window = &process->windows[action->window];
    if (window->flavor == WIN_CREATE_DYNAMIC) {
        MPI_Win_detach(window->win, window->base);
    }
    MPI_Win_free(&window->win);
    if (window->flavor <= WIN_CREATE_DYNAMIC) {
        free(window->base);
    }
    free_transfer_list(&window->accesses);
}

static void finish_access(struct process *process, struct transfer access)
{
    if (!access.action->contended) {
        record(process, access.action, access.seed, access.buffer, access.buffer_bytes);
    }
    free(access.buffer);
}

static void post_or_start(const struct rma_window *window, const struct action *action)
{
    int ranks[MAX_RANKS];
    int count = 0;
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        if (action->group & 1U << rank) {
            ranks[count++] = rank;
        }
    }
    MPI_Group all;
    MPI_Group group;
    MPI_Comm_group(window->comm, &all);
    MPI_Group_incl(all, count, ranks, &group);
    (action->call == WIN_POST ? MPI_Win_post : MPI_Win_start)(group, 0, window->win);
    MPI_Group_free(&group);
    MPI_Group_free(&all);
}

/* The generator leaves no access open across any of these calls. */
void run_synchronization(struct process *process, const struct action *action)
{
    struct rma_window *window = &process->windows[action->window];
    MPI_Win win = window->win;
    switch (action->call) {
    case WIN_FENCE:
        MPI_Win_fence(action->assertion, win);
        break;
    case WIN_POST:
    case WIN_START:
        post_or_start(window, action);
        break;
    case WIN_COMPLETE:
        MPI_Win_complete(win);
        break;
    case WIN_WAIT:
        MPI_Win_wait(win);
        break;
    case WIN_TEST:
        for (int done = 0; !done;) {
            MPI_Win_test(win, &done);
        }
        break;
    case WIN_LOCK:
        MPI_Win_lock(action->lock_type, action->to, 0, win);
        break;
    case WIN_UNLOCK:
        MPI_Win_unlock(action->to, win);
        break;
    case WIN_LOCK_ALL:
        MPI_Win_lock_all(0, win);
        break;
    case WIN_UNLOCK_ALL:
        MPI_Win_unlock_all(win);
        break;
    case WIN_FLUSH:
        MPI_Win_flush(action->to, win);
        break;
    case WIN_FLUSH_ALL:
        MPI_Win_flush_all(win);
        break;
    default:
        MPI_Win_sync(win);
        record(process, action, action->window, window->base, window->bytes);
    }
    for (int i = 0; i < window->accesses.count; i++) {
        finish_access(process, window->accesses.transfers[i]);
    }
    window->accesses.count = 0;
}

static void start_access(const struct rma_window *window, const struct action *action,
                         MPI_Datatype target_type, char *out, MPI_Request *request)
{
    const MPI_Op operations[OPERATIONS] = {MPI_SUM, MPI_BXOR, MPI_REPLACE};
    MPI_Op op = operations[action->operation];
    MPI_Datatype word = MPI_UINT64_T;
    MPI_Aint where = window->displacements[action->to] + (MPI_Aint)action->offset;
    MPI_Win win = window->win;
    int count = action->bytes / WORD;
    int to = action->to;
    char *in = out + action->bytes;
    switch (action->call) {
    case RPUT:
        MPI_Rput(out, count, word, to, where, count, target_type, win, request);
        break;
    case RGET:
        MPI_Rget(in, count, word, to, where, count, target_type, win, request);
        break;
    case PUT:
        MPI_Put(out, count, word, to, where, count, target_type, win);
        break;
    case GET:
        MPI_Get(in, count, word, to, where, count, target_type, win);
        break;
    case ACCUMULATE:
        MPI_Accumulate(out, count, word, to, where, count, target_type, op, win);
        break;
    case GET_ACCUMULATE:
        MPI_Get_accumulate(out, count, word, in, count, word, to, where, count, target_type, op,
                           win);
        break;
    case FETCH_AND_OP:
        MPI_Fetch_and_op(out, in, word, to, where, op, win);
        break;
    default:
        /* On a whole word, osc/rdma of Open MPI 4.1 crashes in shared memory. */
        MPI_Compare_and_swap(out, in + WORD, in, MPI_UINT16_T, to, where, win);
    }
}

/* One buffer holds what goes out, what comes in, and a word of zero to compare with. */
void run_access(struct process *process, const struct action *action)
{
    struct rma_window *window = &process->windows[action->window];
    struct transfer access = new_transfer(action, action->seed, 2 * action->bytes + WORD);
    test_fill(access.buffer, action->bytes, action->seed);
    MPI_Datatype target_type = MPI_UINT64_T;
    if (action->strided) {
        MPI_Type_create_resized(MPI_UINT64_T, 0, 2 * WORD, &target_type);
        MPI_Type_commit(&target_type);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    start_access(window, action, target_type, access.buffer, &request);
    if (action->strided) {
        MPI_Type_free(&target_type);
    }
    if (request == MPI_REQUEST_NULL) {
        keep_transfer(&window->accesses, access);
    } else {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        finish_access(process, access);
    }
}
