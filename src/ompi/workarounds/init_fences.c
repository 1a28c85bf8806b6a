#include "ompi/workarounds/init_fences.h"

#include "ompi/compat/compat.h"

#include <ompi/runtime/mpiruntime.h>
#include <ompi/runtime/params.h>

#include "ompi/workarounds/notice.h"

/* Compare ompi_mpi_init.c, and 5.0's instance.c, before raising it. A test lowers it. */
#ifndef FERRY_LAST_COUNTED_RELEASE
#define FERRY_LAST_COUNTED_RELEASE (FERRY_OMPI_5 ? 11 : 6)
#endif

static void join_fences(void)
{
    bool has_barrier = !opal_pmix_base_async_modex && !ompi_async_mpi_init;
    if (has_barrier) {
        ferry_modex_exchange(false);
    }
    /* In 5.0, MPI_Init starts a session, and then makes the same exchange and barrier again. */
    if (FERRY_OMPI_5 && ompi_mpi_state == OMPI_MPI_STATE_INIT_STARTED) {
        ferry_modex_exchange(!opal_pmix_base_async_modex);
        if (has_barrier) {
            ferry_modex_exchange(false);
        }
    }
}

void ferry_init_fences_join(bool reports)
{
    if (OMPI_RELEASE_VERSION <= FERRY_LAST_COUNTED_RELEASE) {
        join_fences();
        return;
    }
    ferry_workaround_left_out(reports,
                              "the fences in MPI_Init of Open MPI %d.%d.%d are unknown, so mpirun "
                              "may hang or crash as the job ends. If it hangs, kill it.",
                              OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
}
