/* Fault: the host asks every OSC about every window. Where osc/ucx finds no device that it
 * supports, it makes and destroys a UCP context each time, prints an error, and crashes if two
 * threads make windows at once. Needed by: Open MPI 5.0. Check: osc/ucx has a priority, and it is
 * below ferry's, so that it could not have won. */
#ifndef FERRY_OMPI_WORKAROUNDS_OSC_QUERY_H
#define FERRY_OMPI_WORKAROUNDS_OSC_QUERY_H

/* Has osc/ucx decline each window at once, while osc/ferry takes all of them at that priority. */
void ferry_osc_query_skip_ucx(int priority);
void ferry_osc_query_restore(void);

#endif
