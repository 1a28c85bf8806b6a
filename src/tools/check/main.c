/* The commands ferry-check and ferry-compare, by FERRY_ENTRY. Like ferry-info, they are the same
 * for every host, and hand over to the build for the Open MPI on PATH. */
#include "tools/check/check.h"

#include <dlfcn.h>
#include <errno.h>

#ifndef FERRY_ENTRY
#define FERRY_ENTRY "ferry_check_main_v1"
#endif

int main(int argc, char **argv)
{
    static ferry_arena_t arena;
    ferry_mpirun_t mpirun = ferry_mpirun_find(&arena);
    ferry_loader_t loader = ferry_mpirun_load(&arena, &mpirun, "ferry-check.so");
    __typeof__(&ferry_check_main_v1) entry =
        loader.handle != NULL ? dlsym(loader.handle, FERRY_ENTRY) : NULL;
    if (entry != NULL) {
        return entry(argc, argv, &mpirun);
    }
    ferry_notice_t notice = mpirun.obstacle.code != NULL ? mpirun.obstacle : loader.refusal;
    if (loader.handle != NULL) {
        notice.message = "Its build for this Open MPI is of another release.";
        notice.fix = "Install that build again";
    }
    fprintf(stderr, "%s: ferry CANNOT run here. %s\n    Fix: %s\n", program_invocation_short_name,
            notice.message, notice.fix);
    return FERRY_EXIT_FINDINGS;
}
