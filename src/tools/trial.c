/* Other PMLs work out their priorities from hardware and settings of their own, and only while MPI
 * starts. So to learn which wins, ferry-info runs itself as a singleton that calls MPI_Init. */
#include "tools/ferry_info.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ompi/compat/build.h"

#define TRIAL_NAME "ferry-info (trial)"
#define ANSWER "\nferry-info: selected pml/"
#define FAULT_TOLERANT "ferry-info: with fault tolerance\n"

/* Through these it would join the job in which ferry-info itself may run. */
#define LAUNCHERS_VARIABLES                                                                        \
    "@(PMIX_!(MCA_*|*PREFIX=*)|PMI_*|SLURM_*|FLUX_*|ALPS_*|JSM_*|PRTE_LAUNCHED=*|OMPI_!(MCA_*)|"   \
    "OMPI_MCA_@(orte_*|ess*|pmix=*|pmix_*|initial_wdir*|num_procs*))"

static void start(const char *library, int output)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl("/proc/self/exe", TRIAL_NAME, library, (char *)NULL);
}

ferry_trial_t ferry_trial_run(ferry_arena_t *arena, const char *library)
{
    ferry_trial_t trial = {.output = ferry_info_run_child(arena, start, library)};
    const char *answer = strstr(trial.output, ANSWER);
    if (answer != NULL) {
        trial.pml = ferry_printable(arena, ferry_before(arena, answer + strlen(ANSWER), "\n"));
        trial.is_fault_tolerant = strstr(answer, FAULT_TOLERANT) != NULL;
    }
    return trial;
}

static void leave_the_job(void)
{
    ferry_arena_t arena = {0};
    for (size_t i = 0; environ[i] != NULL;) {
        if (strchr(environ[i], '=') != NULL && ferry_matches(environ[i], LAUNCHERS_VARIABLES)) {
            unsetenv(ferry_before(&arena, environ[i], "="));
        } else {
            i++;
        }
    }
    ferry_arena_free(&arena);
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 1); /* or 4.1 starts a daemon */
    setenv("OMPI_MCA_pml_ferry_silence", "", 1);
    /* It would hide the winner's name, and overwrite the files of a real job. */
    setenv("OMPI_MCA_pml_monitoring_enable", "0", 1);
    setenv("OMPI_MCA_pml_ferry_summary_file", "", 1);
}

void ferry_trial_serve(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[0], TRIAL_NAME) != 0) {
        return;
    }
    leave_the_job();
    void *library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL);
    int (*init)(int *, char ***) = library != NULL ? dlsym(library, "PMPI_Init") : NULL;
    int (*finalize)(void) = library != NULL ? dlsym(library, "PMPI_Finalize") : NULL;
    if (init == NULL || finalize == NULL || init(NULL, NULL) != 0) {
        _exit(EXIT_FAILURE);
    }
    const bool *fault_tolerant = ferry_host_symbol("ompi_ftmpi_enabled");
    dprintf(STDOUT_FILENO, ANSWER "%s\n%s", ferry_host_selected_pml(),
            fault_tolerant != NULL && *fault_tolerant ? FAULT_TOLERANT : "");
    finalize();
    _exit(EXIT_SUCCESS);
}
