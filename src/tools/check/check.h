/* The parts of ferry-check.so that meet the machine, by the file that holds them. */
#ifndef FERRY_TOOLS_CHECK_CHECK_H
#define FERRY_TOOLS_CHECK_CHECK_H

#include <stdio.h>
#include <time.h>

#include "tools/check/findings.h"
#include "tools/ferry_info.h"

enum {
    FERRY_EXIT_FINDINGS = 1
};

/* What main.c looks up. Each returns the exit status. */
FERRY_INTERNAL int ferry_check_main_v1(int argc, char **argv, const ferry_mpirun_t *mpirun);
FERRY_INTERNAL int ferry_compare_main_v1(int argc, char **argv, const ferry_mpirun_t *mpirun);

/* options.c. These end the process on bad use. Of a job's ranks, only the first speaks. */
_Noreturn void ferry_refuse(const char *format, ...) FERRY_PRINTF(1);
/* For -h, -V and what getopt_long does not know. */
_Noreturn void ferry_other_option(int option, char **argv, const char *usage);
double ferry_number_option(const char *name, const char *text, double lowest, double highest);
unsigned ferry_count_option(const char *name, const char *text, unsigned lowest, unsigned highest);

/* measure.c. Both ends call these at about the same time. `timeout` is for each message. */

/* Exchanges an empty message with all the ranks at once, so that dead links cost one timeout. */
void ferry_measure_contact(const int *ranks, size_t count, double timeout, ferry_link_end_t *ends);
ferry_link_end_t ferry_measure_link(int own_rank, int rank, double timeout);

/* facts.c */
void *ferry_facts_pack(ferry_arena_t *arena, size_t *size);
/* False if it is not what the former returned. */
bool ferry_facts_unpack(ferry_arena_t *arena, const char *data, size_t size, ferry_node_t *node);

/* survey.c. All ranks call it, but only rank 0 gets the nodes and links. False on all if a link has
 * a fault, which MPI_Finalize might wait for. */
bool ferry_survey(ferry_arena_t *arena, ferry_cluster_t *cluster, unsigned max_rounds,
                  double timeout);

/* print.c */
void ferry_check_print(FILE *stream, const char *pml, const ferry_cluster_t *cluster,
                       const ferry_findings_t *findings);
void ferry_check_print_json(FILE *stream, const char *pml, const ferry_cluster_t *cluster,
                            const ferry_findings_t *findings);

/* benchmark.c. One rank of a job of ferry-compare. Rank 0 prints a line for each result. */
#define FERRY_RESULT_PREFIX "ferry-compare result: "
int ferry_benchmark(const char *pml);

static inline double ferry_seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double ferry_seconds(void)
{
    return ferry_seconds_on(CLOCK_MONOTONIC);
}

#endif
