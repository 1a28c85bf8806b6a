/* A window's memory. The ranks of a node that allocate it share one segment:
 *
 *   | control words of each rank | padding to a page | memory of each rank |
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/say.h"
#include "rma/host.h"
#include "rma/roster.h"
#include "rma/segment.h"

typedef struct node {
    const ferry_member_t *members;
    int32_t id;
    int first; /* the rank that creates the segment */
    int count;
    size_t alignment;
    size_t memory_start;
    size_t size; /* above PTRDIFF_MAX if it overflows */
} node_t;

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static node_t survey(const ferry_window_t *window, const ferry_member_t *members)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    node_t node = {.members = members, .id = members[window->rank].node, .alignment = page};
    for (int rank = window->rank_count - 1; rank >= 0; rank--) {
        if (members[rank].node == node.id) {
            node.first = rank;
            node.count++;
            node.alignment = members[rank].padded ? node.alignment : 1;
        }
    }
    node.memory_start = round_up(node.count * ferry_control_size(node.count), page);
    node.size = node.memory_start;
    for (int rank = 0; rank < window->rank_count && node.size <= PTRDIFF_MAX; rank++) {
        if (members[rank].node == node.id &&
            __builtin_add_overflow(node.size, round_up(members[rank].size, node.alignment),
                                   &node.size)) {
            node.size = (size_t)PTRDIFF_MAX + 1;
        }
    }
    return node;
}

static void map_neighbours(ferry_window_t *window, const node_t *node)
{
    size_t control_size = ferry_control_size(node->count);
    char *memory = window->segment + node->memory_start;
    int index = 0;
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_target_t *target = &window->targets[rank];
        if (node->members[rank].node != node->id) {
            continue;
        }
        target->control = (ferry_control_t *)(window->segment + index * control_size);
        target->memory = memory;
        target->mapped = true;
        if (rank == window->rank) {
            window->neighbour_index = index;
            window->control = target->control;
            window->base = memory;
        }
        memory += round_up(target->size, node->alignment);
        index++;
    }
    index = 0;
    for (int rank = 0; rank < window->rank_count; rank++) {
        if (window->targets[rank].mapped) {
            window->targets[rank].posts = &window->control->posts[index++];
        }
    }
}

/* Sets *cause to this rank's errno, if it is to blame, and *failed if any rank is. */
static int share(ferry_window_t *window, const node_t *node, int *cause, int *failed)
{
    ferry_segment_key_t key = {.id = -1};
    window->segment_size = node->size;
    if (node->count > 1 && node->first == window->rank) {
        window->segment = ferry_segment_create(node->size, &key);
        *cause = window->segment == NULL ? errno : 0;
    }
    ferry_segment_key_t *keys =
        ferry_require_memory(calloc(window->rank_count, sizeof(key)), "a window");
    int error = ferry_host_gather(window, &key, keys, sizeof(key));
    if (error == MPI_SUCCESS && node->first != window->rank && keys[node->first].id >= 0) {
        window->segment = ferry_segment_attach(node->size, &keys[node->first]);
        *cause = window->segment == NULL ? errno : 0;
    }
    free(keys);
    *failed = *cause != 0;
    error = error != MPI_SUCCESS ? error : ferry_host_maximum(window, failed);
    if (window->segment != NULL && (error != MPI_SUCCESS || *failed)) {
        ferry_segment_detach(window->segment, window->segment_size);
        window->segment = NULL;
    }
    return error;
}

static int keep_private(ferry_window_t *window, bool allocates)
{
    ferry_target_t *self = &window->targets[window->rank];
    if (allocates && self->size > 0) {
        void *base =
            mmap(NULL, self->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (base == MAP_FAILED) {
            ferry_say("cannot allocate %zu bytes for a window (%s). Ask for less, or give the job "
                      "more memory (see ulimit -v).",
                      self->size, strerror(errno));
            return MPI_ERR_NO_MEM;
        }
        window->base = base;
        window->private_size = self->size;
    }
    window->control = ferry_require_memory(
        aligned_alloc(FERRY_CONTROL_ALIGNMENT, ferry_control_size(1)), "a window");
    memset(window->control, 0, ferry_control_size(1));
    self->control = window->control;
    self->memory = window->base;
    self->mapped = true;
    self->posts = &window->control->posts[0];
    return MPI_SUCCESS;
}

static void explain_no_sharing(const node_t *node, int cause, const char *consequence)
{
    ferry_say("cannot share %zu bytes with the other ranks of this node (%s), so %s. Check the "
              "limits that `ipcs -l` shows, and that the ranks have one IPC namespace.",
              node->size, strerror(cause), consequence);
}

static int check_one_node(const ferry_window_t *window, const node_t *node)
{
    if (node->count == window->rank_count) {
        return MPI_SUCCESS;
    }
    if (window->rank == 0) {
        ferry_say("MPI_Win_allocate_shared needs all its ranks on one node, but only %d of %d are "
                  "on this one. Split the communicator with MPI_COMM_TYPE_SHARED first.",
                  node->count, window->rank_count);
    }
    return MPI_ERR_RMA_SHARED;
}

int ferry_memory_set_up(ferry_window_t *window, const ferry_member_t *members)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    bool must_share = window->flavor == MPI_WIN_FLAVOR_SHARED;
    if (!must_share && window->flavor != MPI_WIN_FLAVOR_ALLOCATE) {
        return keep_private(window, false);
    }
    node_t node = survey(window, members);
    int cause = 0;
    int failed = false;
    int error = must_share ? check_one_node(window, &node) : MPI_SUCCESS;
    error = error != MPI_SUCCESS ? error : share(window, &node, &cause, &failed);
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (failed && must_share) {
        if (cause != 0) {
            explain_no_sharing(&node, cause, "MPI_Win_allocate_shared fails");
        }
        return MPI_ERR_RMA_SHARED;
    }
    if (window->segment != NULL) {
        map_neighbours(window, &node);
    } else {
        error = keep_private(window, true);
    }
    error = ferry_agree(window, error);
    if (error == MPI_SUCCESS && cause != 0 && !atomic_flag_test_and_set(&warned)) {
        explain_no_sharing(&node, cause,
                           "operations on an allocated window are slower, and wait for their "
                           "target to call MPI");
    }
    return error;
}

void ferry_memory_release(ferry_window_t *window, bool keep_mapped)
{
    if (window->segment == NULL) {
        free(window->control);
    } else if (!keep_mapped) {
        ferry_segment_detach(window->segment, window->segment_size);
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
