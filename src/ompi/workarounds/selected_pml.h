/* Fault: each rank selects its PML alone. If they differ, pml/ob1 ends the job without the reason,
 * and pml/ucx hangs. A PML that lost is closed before the modex, and no hook of the host runs
 * between the modex and add_procs, so ferry wraps the winner's pml_enable to compare the ranks'
 * choices. Needed by: Open MPI 4.1 and 5.0. Check: the winner has a pml_enable, and the host agrees
 * to keep ferry loaded. */
#ifndef FERRY_OMPI_WORKAROUNDS_SELECTED_PML_H
#define FERRY_OMPI_WORKAROUNDS_SELECTED_PML_H

#include <stdbool.h>

/* While the host closes pml/ferry after another PML has won: has `callback` run once, just before
 * the winner's pml_enable. If false, it never will, and the user has been told. */
bool ferry_selected_pml_hook(void (*callback)(void));

#endif
