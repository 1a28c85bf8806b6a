/* A window's control blocks and memory, as shm.h draws them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rma/lock.h"
#include "rma/shm/shm.h"

typedef struct node {
    const ferry_rank_info_t *infos;
    int32_t id;
    int first; /* the rank that creates the segment */
    int count;
    bool any_shares; /* some node of the window, not only this one, has several ranks */
    size_t alignment;
    size_t memory_start;
    size_t size; /* above PTRDIFF_MAX if it overflows */
} node_t;

static bool allocates(const ferry_window_t *window)
{
    return window->flavor == FERRY_FLAVOR_SHARED || window->flavor == FERRY_FLAVOR_ALLOCATE;
}

static void lay_out_control(const ferry_window_t *window, size_t local_ranks)
{
    ferry_shm_window_t *shm = ferry_shm_window(window);
    size_t row = ferry_round_up(local_ranks * sizeof(uint64_t), FERRY_CACHE_PAD);
    shm->posts =
        offsetof(ferry_control_t, lock_states) + ferry_lock_slots(window) * sizeof(uint32_t);
    shm->applied = ferry_round_up(shm->posts + local_ranks * sizeof(uint32_t), FERRY_CACHE_PAD);
    shm->applied_copy = shm->applied + row;
    shm->control_size = shm->applied_copy + row;
}

static node_t find_node(ferry_window_t *window, const ferry_rank_info_t *infos)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    node_t node = {.infos = infos, .id = infos[window->rank].node, .alignment = page};
    unsigned word = ferry_backend_index(window->rma, &ferry_rma_shm_backend);
    uint64_t pid_namespace = infos[window->rank].words[word];
    window->shares_pids = pid_namespace != 0;
    for (int rank = window->rank_count - 1; rank >= 0; rank--) {
        node.any_shares |= infos[rank].node >= 0 && infos[rank].node != rank;
        if (infos[rank].node == node.id) {
            node.first = rank;
            node.count++;
            window->shares_pids &= infos[rank].words[word] == pid_namespace;
            node.alignment = infos[rank].noncontig ? node.alignment : 1;
        }
    }
    lay_out_control(window, node.count);
    node.memory_start = ferry_round_up(node.count * ferry_shm_window(window)->control_size, page);
    node.size = node.memory_start;
    for (int rank = 0; rank < window->rank_count && node.size <= PTRDIFF_MAX; rank++) {
        if (infos[rank].node == node.id && allocates(window) &&
            __builtin_add_overflow(node.size, ferry_round_up(infos[rank].size, node.alignment),
                                   &node.size)) {
            node.size = (size_t)PTRDIFF_MAX + 1;
        }
    }
    return node;
}

static void map_memory(ferry_target_t *target, char *memory)
{
    target->backend = &ferry_rma_shm_backend;
    target->direct = target->control;
    target->memory = memory;
    target->is_mapped = true;
}

static void map_local_peers(ferry_window_t *window, const node_t *node)
{
    const ferry_shm_window_t *shm = ferry_shm_window(window);
    char *memory = shm->slot.memory + node->memory_start;
    int count = 0;
    for (int rank = 0; rank < window->rank_count; rank++) {
        if (node->infos[rank].node != node->id) {
            continue;
        }
        ferry_target_t *target = ferry_window_target_unlocked(window, rank);
        target->address = node->infos[rank].address;
        target->backend = &ferry_rma_cma_backend;
        target->control = (ferry_control_t *)(shm->slot.memory + count * shm->control_size);
        target->local_rank = count++;
        if (allocates(window)) {
            /* In a contiguous window even an empty part has an address. */
            bool is_nowhere =
                window->flavor == FERRY_FLAVOR_SHARED && node->alignment > 1 && target->size == 0;
            map_memory(target, is_nowhere ? NULL : memory);
            memory += ferry_round_up(target->size, node->alignment);
        }
    }
    window->self = ferry_window_target_unlocked(window, window->rank);
    if (allocates(window)) {
        window->base = ferry_window_self(window)->memory;
    }
}

/* Sets *cause to this rank's errno, if it is to blame, and *failed if any rank is. */
static int share(ferry_window_t *window, const node_t *node, int *cause, int *failed)
{
    const ferry_rma_host_t *host = window->rma->host;
    ferry_slabs_t *slabs = &ferry_rma_shm(window->rma)->slabs;
    ferry_slab_slot_t *slot = &ferry_shm_window(window)->slot;
    ferry_slot_key_t key = {.id = -1};
    if (node->count > 1 && node->first == window->rank &&
        !ferry_slab_acquire(slabs, slot, node->size, &key)) {
        *cause = errno;
    }
    ferry_slot_key_t *keys =
        ferry_require_memory(calloc(window->rank_count, sizeof(key)), "a window");
    int error = host->allgather(window, &key, keys, sizeof(key));
    if (error == FERRY_RMA_OK && node->first != window->rank && keys[node->first].id >= 0 &&
        !ferry_slab_acquire(slabs, slot, node->size, &keys[node->first])) {
        *cause = errno;
    }
    free(keys);
    *failed = *cause != 0;
    error = error != FERRY_RMA_OK ? error : host->allreduce_max(window, failed);
    if (slot->memory != NULL && (error != FERRY_RMA_OK || *failed)) {
        ferry_slab_release(slabs, slot);
    }
    return error;
}

static int keep_private(ferry_window_t *window)
{
    ferry_shm_window_t *shm = ferry_shm_window(window);
    ferry_target_t *self = ferry_window_target_unlocked(window, window->rank);
    window->self = self;
    lay_out_control(window, 1);
    self->control =
        ferry_require_memory(aligned_alloc(FERRY_CACHE_PAD, shm->control_size), "a window");
    memset(self->control, 0, shm->control_size);
    if (!allocates(window) || self->size == 0) {
        return FERRY_RMA_OK;
    }
    void *base = mmap(NULL, self->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        ferry_log("cannot allocate %zu bytes for a window (%s). Ask for less, or give the job more "
                  "memory (see ulimit -v).",
                  self->size, strerror(errno));
        return FERRY_RMA_ERR_NO_MEM;
    }
    window->base = base;
    shm->private_size = self->size;
    return FERRY_RMA_OK;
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
        return FERRY_RMA_OK;
    }
    if (window->rank == 0) {
        ferry_log("MPI_Win_allocate_shared needs all its ranks on one node, but only %d of %d are "
                  "on this one. Split the communicator with MPI_COMM_TYPE_SHARED first.",
                  node->count, window->rank_count);
    }
    return FERRY_RMA_ERR_SHARED;
}

int ferry_shm_window_create(ferry_window_t *window, const ferry_rank_info_t *infos)
{
    ferry_shm_window_t *shm = ferry_require_memory(calloc(1, sizeof(*shm)), "a window");
    window->contexts[ferry_backend_index(window->rma, &ferry_rma_shm_backend)] = shm;
    bool must_share = window->flavor == FERRY_FLAVOR_SHARED;
    node_t node = find_node(window, infos);
    int cause = 0;
    int failed = false;
    int error = must_share ? check_one_node(window, &node) : FERRY_RMA_OK;
    if (error == FERRY_RMA_OK && node.any_shares) {
        error = share(window, &node, &cause, &failed);
    }
    if (error != FERRY_RMA_OK) {
        return error;
    }
    if (failed && must_share) {
        if (cause != 0) {
            explain_no_sharing(&node, cause, "MPI_Win_allocate_shared fails");
        }
        return FERRY_RMA_ERR_SHARED;
    }
    if (shm->slot.memory != NULL) {
        map_local_peers(window, &node);
    } else {
        error = keep_private(window);
    }
    map_memory(ferry_window_self(window), window->base);
    window->control = ferry_window_self(window)->control;
    ferry_target_t *target;
    ucs_list_for_each (target, &window->targets, in_targets) {
        target->posts = ferry_posts_word(window, window->control, target->local_rank);
    }
    error = allocates(window) ? ferry_window_agree(window, error) : error;
    if (error == FERRY_RMA_OK && cause != 0 &&
        !atomic_exchange(&ferry_rma_shm(window->rma)->reported_no_sharing, true)) {
        explain_no_sharing(
            &node, cause,
            "operations on a window are slower, and wait for their target to call MPI");
    }
    return error;
}

void ferry_shm_window_release(ferry_window_t *window, bool keep_mapped)
{
    ferry_shm_window_t *shm = ferry_shm_window(window);
    if (shm == NULL) {
        return;
    }
    if (shm->slot.memory == NULL) {
        free(window->control);
    } else if (!keep_mapped) {
        ferry_slab_release(&ferry_rma_shm(window->rma)->slabs, &shm->slot);
    }
    if (shm->private_size > 0 && !keep_mapped) {
        munmap(window->base, shm->private_size);
    }
    free(shm);
}
