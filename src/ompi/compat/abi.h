/* Whether the Open MPI that has loaded ferry is the build that ferry was compiled against. Until
 * that is known, nothing may read or write one of the host's structures. The loader has seen to it,
 * unless the component path names a build's own folder. */
#ifndef FERRY_OMPI_COMPAT_ABI_H
#define FERRY_OMPI_COMPAT_ABI_H

#include <ferry/select.h>

bool ferry_abi_matches(void);

/* If it does not, makes the verdict decline, with a notice that names both builds. */
void ferry_abi_check(ferry_verdict_t *verdict);
/* Prints that notice. */
void ferry_abi_report(const char *headline);
/* Whether this is rank 0, by the launcher's variables and not the host's structures. */
bool ferry_abi_is_first_rank(void);

#endif
