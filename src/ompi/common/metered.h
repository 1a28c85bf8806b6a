/* Entries that stand in front of a module's own while a summary is wanted (summary/profile.h). */
#ifndef FERRY_OMPI_COMMON_METERED_H
#define FERRY_OMPI_COMMON_METERED_H

#include "ompi/common/worker.h"
#include "summary/profile.h"

/* Beside the worker, in libferry. */
extern FERRY_INTERNAL ferry_profile_t ferry_ompi_profile;

/* So many elements take long enough to be timed always. */
#define FERRY_IS_LARGE(count) FERRY_UNLIKELY((count) > 32768)

/* Defines the function `entry`, which counts down and jumps to table.entry unless the call is to be
 * timed. Then `on_success` follows it, and may use `timing`. An entry that notes its
 * caller finds the timed function, whose own caller is the one that counts. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define FERRY_METERED_THEN(table, entry, meter, is_large, parameters, arguments, on_success)       \
    static FERRY_NOINLINE int timed_##entry parameters                                             \
    {                                                                                              \
        ferry_timing_t timing = ferry_profile_enter(&ferry_ompi_profile, meter, is_large);         \
        void *caller = ferry_ompi_worker.last_caller;                                              \
        int error = table.entry arguments;                                                         \
        if (ferry_ompi_worker.last_caller != caller) {                                             \
            FERRY_NOTE_CALLER(&ferry_ompi_worker);                                                 \
        }                                                                                          \
        ferry_profile_leave(&ferry_ompi_profile, &timing);                                         \
        if (error == OMPI_SUCCESS) {                                                               \
            on_success;                                                                            \
        }                                                                                          \
        return error;                                                                              \
    }                                                                                              \
    static int entry parameters                                                                    \
    {                                                                                              \
        return !(is_large) && ferry_count_down(&ferry_ompi_profile.countdowns[meter])              \
                   ? table.entry arguments                                                         \
                   : timed_##entry arguments;                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define FERRY_METERED(table, entry, meter, is_large, parameters, arguments)                        \
    FERRY_METERED_THEN(table, entry, meter, is_large, parameters, arguments, (void)0)

#endif
