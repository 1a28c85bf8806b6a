/* A window's targets. Those of this node exist from the start, and any other from its first use. */
#include <stdlib.h>
#include <ucs/datastruct/khash.h>

#include "rma/window.h"

/* In a window of up to this many ranks, no two share a place in the cache. */
#define MAX_CACHED 1024

/* NOLINTNEXTLINE: libucs's code */
KHASH_MAP_INIT_INT(targets, ferry_target_t *)

/* Consecutive ranks that are alike. Most windows have one such range. */
typedef struct range {
    uint64_t size;
    int first;
    uint32_t disp_unit;
    uint32_t window_id;
    bool on_device;
} range_t;

typedef struct ferry_target_table {
    khash_t(targets) by_rank;
    range_t *ranges;
    int range_count;
    ferry_target_t nobody; /* fills the cache at first */
    ferry_target_t *_Atomic cache[];
} table_t;

void ferry_targets_init(ferry_window_t *window)
{
    unsigned places = 1;
    while (places < (unsigned)FERRY_MIN(window->rank_count, MAX_CACHED)) {
        places *= 2;
    }
    table_t *table = ferry_require_memory(
        calloc(1, sizeof(*table) + places * sizeof(table->cache[0])), "a window");
    table->nobody.rank = INT32_MIN;
    for (unsigned place = 0; place < places; place++) {
        atomic_init(&table->cache[place], &table->nobody);
    }
    window->table = table;
    window->cache = table->cache;
    window->cache_mask = places - 1;
    ucs_list_head_init(&window->targets);
}

void ferry_targets_cleanup(ferry_window_t *window)
{
    ferry_target_t *target;
    ferry_target_t *next;
    ucs_list_for_each_safe (target, next, &window->targets, in_targets) {
        free(target);
    }
    kh_destroy_inplace(targets, &window->table->by_rank);
    free(window->table->ranges);
    free(window->table);
}

static bool starts_range(const ferry_rank_info_t *infos, int rank)
{
    const ferry_rank_info_t *info = &infos[rank];
    return rank == 0 || info->size != info[-1].size || info->disp_unit != info[-1].disp_unit ||
           info->window_id != info[-1].window_id || info->on_device != info[-1].on_device;
}

void ferry_targets_describe(ferry_window_t *window, const ferry_rank_info_t *infos)
{
    table_t *table = window->table;
    size_t count = 1;
    for (int rank = 1; rank < window->rank_count; rank++) {
        count += starts_range(infos, rank);
    }
    table->ranges = ferry_require_memory(calloc(count, sizeof(range_t)), "a window");
    for (int rank = 0; rank < window->rank_count; rank++) {
        const ferry_rank_info_t *info = &infos[rank];
        if (starts_range(infos, rank)) {
            table->ranges[table->range_count++] =
                (range_t){info->size, rank, info->disp_unit, info->window_id, info->on_device};
        }
    }
}

static const range_t *range_of(const table_t *table, int rank)
{
    int low = 0;
    for (int high = table->range_count; high - low > 1;) {
        int middle = low + (high - low) / 2;
        *(table->ranges[middle].first <= rank ? &low : &high) = middle;
    }
    return &table->ranges[low];
}

static ferry_target_t *create(ferry_window_t *window, int rank)
{
    const range_t *range = range_of(window->table, rank);
    ferry_target_t *target = malloc(sizeof(*target));
    int outcome;
    khiter_t at = kh_put(targets, &window->table->by_rank, rank, &outcome);
    if (target == NULL || outcome < 0) {
        ferry_out_of_memory("a window");
    }
    *target = (ferry_target_t){.rank = rank,
                               .size = range->size,
                               .disp_unit = range->disp_unit,
                               .on_device = range->on_device,
                               .window_id = range->window_id,
                               .backend = window->remote_backend,
                               .window = window,
                               .posts = &target->posts_received};
    ucs_list_head_init(&target->requests);
    ucs_list_head_init(&target->in_active);
    ucs_list_add_tail(&window->targets, &target->in_targets);
    kh_value(&window->table->by_rank, at) = target;
    return target;
}

FERRY_NOINLINE ferry_target_t *ferry_targets_look_up(ferry_window_t *window, int rank, bool creates)
{
    khash_t(targets) *by_rank = &window->table->by_rank;
    khiter_t at = kh_get(targets, by_rank, rank);
    ferry_target_t *target = at != kh_end(by_rank) ? kh_value(by_rank, at)
                             : creates             ? create(window, rank)
                                                   : NULL;
    if (target != NULL) {
        atomic_store_explicit(&window->cache[rank & window->cache_mask], target,
                              memory_order_release);
    }
    return target;
}

FERRY_NOINLINE ferry_target_t *ferry_targets_lock_and_look_up(ferry_window_t *window, int rank)
{
    ferry_worker_lock(window->worker);
    ferry_target_t *target = ferry_targets_look_up(window, rank, true);
    ferry_worker_unlock(window->worker);
    return target;
}
