/* A window's memory. The ranks of a node share one slot (rma/slab.h):
 *
 *   | control words of each rank | padding to a page | memory of each rank, if they allocate it |
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/log.h"
#include "rma/host.h"
#include "rma/roster.h"

typedef struct node {
    const ferry_member_t *members;
    int32_t id;
    int first; /* the rank that creates the segment */
    int count;
    bool any_shares; /* some node of the window, not only this one, has several ranks */
    ferry_control_shape_t shape;
    size_t alignment;
    size_t memory_start;
    size_t size; /* above PTRDIFF_MAX if it overflows */
} node_t;

static bool allocates(const ferry_window_t *window)
{
    return window->flavor == MPI_WIN_FLAVOR_SHARED || window->flavor == MPI_WIN_FLAVOR_ALLOCATE;
}

static node_t survey(const ferry_window_t *window, const ferry_member_t *members)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    node_t node = {.members = members, .id = members[window->rank].node, .alignment = page};
    for (int rank = window->rank_count - 1; rank >= 0; rank--) {
        node.any_shares |= members[rank].node >= 0 && members[rank].node != rank;
        if (members[rank].node == node.id) {
            node.first = rank;
            node.count++;
            node.alignment = members[rank].padded ? node.alignment : 1;
        }
    }
    node.shape = ferry_control_shape(window->rank_count, node.count);
    node.memory_start = ferry_round_up(node.count * node.shape.size, page);
    node.size = node.memory_start;
    for (int rank = 0; rank < window->rank_count && node.size <= PTRDIFF_MAX; rank++) {
        if (members[rank].node == node.id && allocates(window) &&
            __builtin_add_overflow(node.size, ferry_round_up(members[rank].size, node.alignment),
                                   &node.size)) {
            node.size = (size_t)PTRDIFF_MAX + 1;
        }
    }
    return node;
}

static void reach_directly(ferry_target_t *target, char *memory)
{
    target->control = target->shared;
    target->memory = memory;
    target->mapped = true;
}

static void map_neighbours(ferry_window_t *window, const node_t *node)
{
    char *memory = window->slot.memory + node->memory_start;
    int index = 0;
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        if (node->members[rank].node != node->id) {
            continue;
        }
        target->shared = (ferry_control_t *)(window->slot.memory + index * node->shape.size);
        target->neighbour_index = index++;
        if (allocates(window)) {
            /* In a contiguous window even an empty part has its place. */
            bool is_nowhere =
                window->flavor == MPI_WIN_FLAVOR_SHARED && node->alignment > 1 && target->size == 0;
            reach_directly(target, is_nowhere ? NULL : memory);
            memory += ferry_round_up(target->size, node->alignment);
        }
    }
    ferry_target_t *self = &window->targets[window->rank];
    if (!allocates(window)) {
        reach_directly(self, window->base);
    }
    window->base = self->memory;
    window->control = self->control;
    window->control_shape = node->shape;
    window->neighbour_index = self->neighbour_index;
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        if (target->shared != NULL) {
            target->posts = ferry_posts_word(window, window->control, target->neighbour_index);
        }
    }
}

/* Sets *cause to this rank's errno, if it is to blame, and *failed if any rank is. */
static int share(ferry_window_t *window, const node_t *node, int *cause, int *failed)
{
    ferry_slot_key_t key = {.segment.id = -1};
    if (node->count > 1 && node->first == window->rank &&
        !ferry_slab_allocate(&window->slot, node->size, &key)) {
        *cause = errno;
    }
    ferry_slot_key_t *keys =
        ferry_require_memory(calloc(window->rank_count, sizeof(key)), "a window");
    int error = ferry_host_gather(window, &key, keys, sizeof(key));
    if (error == MPI_SUCCESS && node->first != window->rank && keys[node->first].segment.id >= 0 &&
        !ferry_slab_attach(&window->slot, node->size, &keys[node->first])) {
        *cause = errno;
    }
    free(keys);
    *failed = *cause != 0;
    error = error != MPI_SUCCESS ? error : ferry_host_maximum(window, failed);
    if (window->slot.memory != NULL && (error != MPI_SUCCESS || *failed)) {
        ferry_slab_release(&window->slot);
    }
    return error;
}

static int keep_private(ferry_window_t *window)
{
    ferry_target_t *self = &window->targets[window->rank];
    if (allocates(window) && self->size > 0) {
        void *base =
            mmap(NULL, self->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (base == MAP_FAILED) {
            ferry_log("cannot allocate %zu bytes for a window (%s). Ask for less, or give the job "
                      "more memory (see ulimit -v).",
                      self->size, strerror(errno));
            return MPI_ERR_NO_MEM;
        }
        window->base = base;
        window->private_size = self->size;
    }
    window->control_shape = ferry_control_shape(window->rank_count, 1);
    window->control = ferry_require_memory(
        aligned_alloc(FERRY_CACHE_PAD, window->control_shape.size), "a window");
    memset(window->control, 0, window->control_shape.size);
    self->shared = window->control;
    self->posts = ferry_posts_word(window, window->control, 0);
    reach_directly(self, window->base);
    return MPI_SUCCESS;
}

static void explain_no_sharing(const node_t *node, int cause, const char *consequence)
{
    ferry_log("cannot share %zu bytes with the other ranks of this node (%s), so %s. Check the "
              "limits that `ipcs -l` shows, and that the ranks have one IPC namespace.",
              node->size, strerror(cause), consequence);
}

static int check_one_node(const ferry_window_t *window, const node_t *node)
{
    if (node->count == window->rank_count) {
        return MPI_SUCCESS;
    }
    if (window->rank == 0) {
        ferry_log("MPI_Win_allocate_shared needs all its ranks on one node, but only %d of %d are "
                  "on this one. Split the communicator with MPI_COMM_TYPE_SHARED first.",
                  node->count, window->rank_count);
    }
    return MPI_ERR_RMA_SHARED;
}

int ferry_memory_set_up(ferry_window_t *window, const ferry_member_t *members)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    bool must_share = window->flavor == MPI_WIN_FLAVOR_SHARED;
    node_t node = survey(window, members);
    int cause = 0;
    int failed = false;
    int error = must_share ? check_one_node(window, &node) : MPI_SUCCESS;
    if (error == MPI_SUCCESS && node.any_shares) {
        error = share(window, &node, &cause, &failed);
    }
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (failed && must_share) {
        if (cause != 0) {
            explain_no_sharing(&node, cause, "MPI_Win_allocate_shared fails");
        }
        return MPI_ERR_RMA_SHARED;
    }
    if (window->slot.memory != NULL) {
        map_neighbours(window, &node);
    } else {
        error = keep_private(window);
    }
    error = allocates(window) ? ferry_agree(window, error) : error;
    if (error == MPI_SUCCESS && cause != 0 && !atomic_flag_test_and_set(&warned)) {
        explain_no_sharing(
            &node, cause,
            "operations on a window are slower, and wait for their target to call MPI");
    }
    return error;
}

void ferry_memory_release(ferry_window_t *window, bool keep_mapped)
{
    if (window->slot.memory == NULL) {
        free(window->control);
    } else if (!keep_mapped) {
        ferry_slab_release(&window->slot);
    }
    if (window->private_size > 0 && !keep_mapped) {
        munmap(window->base, window->private_size);
    }
}

int ferry_agree(ferry_window_t *window, int error)
{
    int worst = error;
    int status = ferry_host_maximum(window, &worst);
    return ferry_first_error(error, ferry_first_error(status, worst));
}
