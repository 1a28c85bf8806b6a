/* Fault: UCX opens its System V segments to the user's whole group, which on many clusters is
 * everyone. It has no setting for the mode and does not tell the ids, so ferry finds its segments
 * in the kernel's table, as ipcs does.
 * Needed by: UCX 1.13 to 1.22, at least.
 * Check: only a segment that this process made, with UCX's mode and flags, is changed. */
#ifndef FERRY_OMPI_WORKAROUNDS_SYSV_MODE_H
#define FERRY_OMPI_WORKAROUNDS_SYSV_MODE_H

/* Closes to other users the segments that UCX has made in this process so far. It is the
 * host's service protect_segments. */
void ferry_sysv_mode_restrict(void);

#endif
