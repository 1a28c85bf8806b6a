/* What the command ferry-info shares with each build's ferry-info.so. They may be of different
 * releases, so a change to these structures needs a new name for ferry_info_report_v1. */
#ifndef FERRY_TOOLS_FERRY_INFO_H
#define FERRY_TOOLS_FERRY_INFO_H

#include <ferry/select.h>

#include "ompi/loader/loader.h"
#include "select/text.h"

enum {
    FERRY_EXIT_WOULD_RUN = 0,
    FERRY_EXIT_WOULD_NOT_RUN = 1,
    FERRY_EXIT_BAD_INPUT = 2
};

typedef struct ferry_info_options {
    bool json;
    bool strict;
    const char *listing;
} ferry_info_options_t;

/* What is unknown is NULL. */
typedef struct ferry_mpirun {
    const char *path;    /* printable */
    const char *version; /* of its Open MPI */
    const char *library; /* its libmpi */
    const char *build_folder;
    ferry_notice_t obstacle; /* why no build serves it */
} ferry_mpirun_t;

/* Whether that mpirun would use ferry. */
typedef struct ferry_use_preview {
    bool uses_ferry;
    ferry_notice_t obstacle;  /* why not */
    const char *selected_pml; /* in the trial; NULL if there was none, or it failed */
    const char *build_folder;
    const char *note;
} ferry_use_preview_t;

/* The first mpirun on PATH. Its libmpi is examined in a child, and does not enter this process. */
ferry_mpirun_t ferry_mpirun_find(ferry_arena_t *arena);
/* Loads a file of its build; or, if it has none, of the newest that loads, on its own Open MPI. */
ferry_loader_t ferry_mpirun_load(ferry_arena_t *arena, const ferry_mpirun_t *mpirun,
                                 const char *file);

typedef struct ferry_trial {
    const char *output;
    const char *pml; /* NULL if it failed */
    bool is_fault_tolerant;
} ferry_trial_t;

/* Runs MPI_Init on that libmpi, in a process of its own. */
ferry_trial_t ferry_trial_run(ferry_arena_t *arena, const char *library);
/* In that process, does the work and exits. Elsewhere it returns. */
void ferry_trial_serve(int argc, char **argv);

/* Runs `work` in a child, for a limited time, and returns what it wrote to the descriptor. */
char *ferry_info_run_child(ferry_arena_t *arena, void (*work)(const char *argument, int output),
                           const char *argument);
void ferry_info_error(const char *subject, const char *problem);
/* The first lines of the output. */
void ferry_info_print_use(const ferry_mpirun_t *mpirun, const ferry_use_preview_t *use);

/* Prints the report, and returns the exit status. */
FERRY_INTERNAL int ferry_info_report_v1(const ferry_info_options_t *options,
                                        const ferry_mpirun_t *mpirun);

#endif
