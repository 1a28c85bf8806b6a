/* The inline paths for a target that is `direct`. The host's entries call them first, in place of
 * the back end's table, and without the worker's lock. */
#ifndef FERRY_RMA_SHM_DIRECT_H
#define FERRY_RMA_SHM_DIRECT_H

#include "rma/access.h"
#include "rma/epoch.h"

/* The most that the short path accumulates in one hold of the lock. */
#define FERRY_SHORT_ACCUMULATE 65536

/* The shortest paths, for one word. They make no call, so the host's entries need no stack
 * frame. This finds the word, or else returns false. */
static FERRY_ALWAYS_INLINE bool ferry_target_word(const ferry_window_t *window,
                                                  const ferry_target_t *cached, int rank,
                                                  ptrdiff_t displacement, size_t size, char **word)
{
    size_t offset = (size_t)displacement * cached->disp_unit;
    *word = (char *)((uintptr_t)cached->memory + offset);
    return cached->rank == rank && (size_t)displacement <= UINT32_MAX &&
           offset + size <= cached->size && cached->direct != NULL &&
           ferry_may_access(window, cached);
}

static FERRY_ALWAYS_INLINE bool ferry_find_word(const ferry_window_t *window, int rank,
                                                ptrdiff_t displacement, size_t size, char **word)
{
    return ferry_target_word(window, ferry_window_cached(window, rank), rank, displacement, size,
                             word);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define FERRY_DEFINE_ADD(name, type)                                                               \
    static FERRY_ALWAYS_INLINE bool name(const ferry_window_t *window, int rank,                   \
                                         ptrdiff_t displacement, const void *operand,              \
                                         void *result)                                             \
    {                                                                                              \
        char *word;                                                                                \
        const ferry_target_t *cached = ferry_window_cached(window, rank);                          \
        ferry_control_t *control = cached->control;                                                \
        if (!ferry_target_word(window, cached, rank, displacement, sizeof(type), &word) ||         \
            !ferry_accumulate_trylock(control, window->pid)) {                                     \
            return false;                                                                          \
        }                                                                                          \
        type old;                                                                                  \
        type sum;                                                                                  \
        memcpy(&old, word, sizeof(type));                                                          \
        memcpy(&sum, operand, sizeof(type));                                                       \
        sum += old;                                                                                \
        memcpy(word, &sum, sizeof(type));                                                          \
        ferry_accumulate_unlock(control);                                                          \
        if (result != NULL) {                                                                      \
            memcpy(result, &old, sizeof(type));                                                    \
        }                                                                                          \
        return true;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FERRY_DEFINE_ADD(ferry_add_32_bits, uint32_t)
FERRY_DEFINE_ADD(ferry_add_64_bits, uint64_t)
FERRY_DEFINE_ADD(ferry_add_double, double)

/* Counters and sums are most of what is accumulated one element at a time. */
static FERRY_ALWAYS_INLINE bool ferry_add_word(const ferry_window_t *window, int rank,
                                               ptrdiff_t displacement, ferry_element_t element,
                                               const void *operand, void *result)
{
    if (element == FERRY_ELEMENT_INT64 || element == FERRY_ELEMENT_UINT64) {
        return ferry_add_64_bits(window, rank, displacement, operand, result);
    }
    if (element == FERRY_ELEMENT_DOUBLE) {
        return ferry_add_double(window, rank, displacement, operand, result);
    }
    return (element == FERRY_ELEMENT_INT32 || element == FERRY_ELEMENT_UINT32) &&
           ferry_add_32_bits(window, rank, displacement, operand, result);
}

static FERRY_ALWAYS_INLINE bool ferry_access_direct(ferry_target_t *target, size_t offset,
                                                    ferry_update_t update, const void *operand,
                                                    void *result, size_t length)
{
    char *memory = target->memory + offset;
    if (!update.atomic) {
        memmove(result != NULL ? result : memory, result != NULL ? memory : operand, length);
        return true;
    }
    /* Programs do pass one variable as both operand and result. */
    char old[FERRY_MAX_ELEMENT];
    ferry_control_t *control = target->direct;
    if (!ferry_accumulate_lock(target->window, control, true)) {
        return false;
    }
    if (result != NULL) {
        ferry_copy(old, memory, length);
    }
    ferry_update_adjacent(update, memory, operand, length);
    ferry_accumulate_unlock(control);
    if (result != NULL) {
        ferry_copy(result, old, length);
    }
    return true;
}

/* The short path, for contiguous buffers. It does nothing and returns false for whatever is large,
 * wrong or unusual. `result` is NULL if nothing is fetched. */
static FERRY_ALWAYS_INLINE bool ferry_access_short(ferry_window_t *window, int rank,
                                                   ptrdiff_t displacement, ferry_update_t update,
                                                   const void *operand, void *result, size_t length)
{
    ferry_target_t *target = ferry_window_cached(window, rank);
    size_t offset;
    size_t end;
    if (FERRY_UNLIKELY(target->rank != rank || !ferry_may_access(window, target) || length == 0 ||
                       __builtin_mul_overflow(displacement, target->disp_unit, &offset) ||
                       __builtin_add_overflow(offset, length, &end) ||
                       (update.atomic &&
                        length > (result != NULL ? FERRY_MAX_ELEMENT : FERRY_SHORT_ACCUMULATE)))) {
        return false;
    }
    if (FERRY_LIKELY(target->direct != NULL && end <= target->size)) {
        bool is_done = ferry_access_direct(target, offset, update, operand, result, length);
        ferry_window_progress_periodically(window);
        return is_done;
    }
    return ferry_access_short_remote(target, offset, update, operand, result, length);
}

/* ferry_window_flush, which a direct target turns into a fence. */
static FERRY_ALWAYS_INLINE int ferry_flush_direct(ferry_window_t *window, int rank,
                                                  ferry_flush_scope_t scope)
{
    const ferry_target_t *cached = ferry_window_cached(window, rank);
    if (FERRY_UNLIKELY(cached->rank != rank || cached->direct == NULL ||
                       cached->lock == FERRY_UNLOCKED)) {
        return ferry_window_flush(window, rank, scope);
    }
    if (scope == FERRY_FLUSH_REMOTE) {
        ferry_memory_fence();
    } else {
        ferry_local_fence();
    }
    return ferry_window_progress(window);
}

#endif
