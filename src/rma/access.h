/* Put, get and the accumulate calls: their checks, and the choice of a path. */
#ifndef FERRY_RMA_ACCESS_H
#define FERRY_RMA_ACCESS_H

#include "rma/operation.h"
#include "rma/origin.h"
#include "rma/wait.h"

/* The most that the short path accumulates in one hold of the lock. */
#define FERRY_SHORT_ACCUMULATE 65536

/* The bytes that a datatype touches, from its displacement. */
typedef struct ferry_span {
    ptrdiff_t low;
    ptrdiff_t high;
} ferry_span_t;

/* The checks that need no runs. operation->place is relative to the displacement until here. */
int ferry_access_check(ferry_window_t *window, int rank, ptrdiff_t displacement, ferry_span_t span,
                       ferry_operation_t *operation);
/* For a checked operation that is not empty. If operation->finish is still set on return, the
 * operation is over, and nobody has been told. */
int ferry_access(ferry_window_t *window, int rank, ptrdiff_t displacement,
                 ferry_operation_t *operation);

static inline bool ferry_may_access(const ferry_window_t *window, const ferry_target_t *target)
{
    return ferry_window_epoch(window) >= FERRY_EPOCH_FENCE || target->permitted;
}

/* The shortest paths, for one word of a target that is reached directly. They make no call, so the
 * module's entries need no stack frame. This finds the word, or else returns false. */
static FERRY_ALWAYS_INLINE bool ferry_find_word(const ferry_window_t *window, int rank,
                                                ptrdiff_t displacement, size_t size, char **word)
{
    const ferry_target_t *target = &window->targets[rank];
    size_t offset = (size_t)displacement * target->unit;
    *word = (char *)((uintptr_t)target->memory + offset);
    return (size_t)displacement <= UINT32_MAX && offset + size <= target->size &&
           target->control != NULL && ferry_may_access(window, target);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define FERRY_DEFINE_ADD(name, type)                                                               \
    static FERRY_ALWAYS_INLINE bool name(const ferry_window_t *window, int rank,                   \
                                         ptrdiff_t displacement, const void *operand,              \
                                         void *result)                                             \
    {                                                                                              \
        char *word;                                                                                \
        ferry_control_t *control = window->targets[rank].control;                                  \
        if (!ferry_find_word(window, rank, displacement, sizeof(type), &word) ||                   \
            !ferry_accumulate_try_lock(control)) {                                                 \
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

static FERRY_ALWAYS_INLINE void ferry_access_directly(ferry_target_t *target, size_t offset,
                                                      ferry_update_t update, const void *operand,
                                                      void *result, size_t length)
{
    char *memory = target->memory + offset;
    if (!update.atomic) {
        memmove(result != NULL ? result : memory, result != NULL ? memory : operand, length);
        return;
    }
    /* Programs do pass one variable as both operand and result. */
    char old[FERRY_MAX_ELEMENT];
    ferry_control_t *control = target->control;
    ferry_accumulate_lock(control);
    if (result != NULL) {
        ferry_copy(old, memory, length);
    }
    ferry_update_adjacent(update, memory, operand, length);
    ferry_accumulate_unlock(control);
    if (result != NULL) {
        ferry_copy(result, old, length);
    }
}

/* The short path, for contiguous buffers. It does nothing and returns false for whatever is large,
 * wrong or unusual. `result` is NULL if nothing is fetched. */
static FERRY_ALWAYS_INLINE bool ferry_access_short(ferry_window_t *window, int rank,
                                                   ptrdiff_t displacement, ferry_update_t update,
                                                   const void *operand, void *result, size_t length)
{
    ferry_target_t *target = &window->targets[rank];
    size_t offset;
    size_t end;
    if (FERRY_UNLIKELY(!ferry_may_access(window, target) || length == 0 ||
                       __builtin_mul_overflow(displacement, target->unit, &offset) ||
                       __builtin_add_overflow(offset, length, &end) ||
                       (update.atomic &&
                        length > (result != NULL ? FERRY_MAX_ELEMENT : FERRY_SHORT_ACCUMULATE)))) {
        return false;
    }
    if (FERRY_LIKELY(target->control != NULL && end <= target->size)) {
        ferry_access_directly(target, offset, update, operand, result, length);
        ferry_rma_serve_sometimes();
        return true;
    }
    return ferry_origin_short(target, offset, update, operand, result, length);
}

#endif
