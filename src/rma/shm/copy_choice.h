/* Whether a large put or get to a local peer goes by messages or by the kernel.
 *
 * Either way can be three times as fast as the other, by the CPU, by how far apart the two cores
 * are, and by how often the target is inside MPI. So both are timed, and the slower is tried again,
 * often at first. A trial is two uses, because the first finds the bytes in the other way's cache.
 */
#ifndef FERRY_RMA_SHM_COPY_CHOICE_H
#define FERRY_RMA_SHM_COPY_CHOICE_H

#include <stdbool.h>
#include <stddef.h>

#include "hints.h"

#define FERRY_COPY_SIZE_CLASSES 4
#define FERRY_COPY_USES_PER_TRIAL 256
#define FERRY_COPY_USES_PER_TIMING 16

/* Starts zeroed. */
typedef struct ferry_copy_choice {
    float messages; /* the time for a byte, lately */
    float kernel;
    unsigned uses;
} ferry_copy_choice_t;

/* Below 32 KiB, 128 KiB and 512 KiB, and the rest. */
static inline size_t ferry_copy_size_class(size_t length)
{
    return (length >> 15 != 0) + (length >> 17 != 0) + (length >> 19 != 0);
}

static inline bool ferry_copy_choice_is_kernel(const ferry_copy_choice_t *choice)
{
    unsigned pair = choice->uses / 2;
    bool is_trial = pair % (FERRY_COPY_USES_PER_TRIAL / 2) == 0 || pair == 8 || pair == 32;
    return pair < 2 ? pair == 0 : (choice->kernel < choice->messages) != is_trial;
}

/* Counts a use, which the caller times. True for the kernel. */
static inline bool ferry_copy_choice_take(ferry_copy_choice_t *choice)
{
    bool is_kernel = ferry_copy_choice_is_kernel(choice);
    choice->uses++;
    return is_kernel;
}

/* Counts a use only if it goes by the kernel, and needs no timing. */
static inline bool ferry_copy_choice_take_untimed(ferry_copy_choice_t *choice)
{
    bool takes = choice->kernel < choice->messages && ferry_copy_choice_is_kernel(choice) &&
                 (choice->uses + 1) % FERRY_COPY_USES_PER_TIMING != 0;
    choice->uses += takes;
    return takes;
}

/* One interrupted copy must not change the choice, so a time rises only by degrees. */
static inline void ferry_copy_choice_record(ferry_copy_choice_t *choice, bool by_kernel, float time)
{
    float *known = by_kernel ? &choice->kernel : &choice->messages;
    *known = *known == 0 ? time : FERRY_MIN(time, *known * 1.125F);
}

#endif
