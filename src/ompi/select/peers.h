/* Compares this rank's record with those of others. Nothing here may run before the host's fence.
 */
#ifndef FERRY_OMPI_SELECT_PEERS_H
#define FERRY_OMPI_SELECT_PEERS_H

#include <ferry/select.h>

#include "link/link.h"

/* Ends the job if this rank and rank 0 differ about using ferry. The lowest such rank says why,
 * and adds those of its notices that are in `unspoken` (FERRY_SCOPE_*). */
void ferry_peers_require_agreement(ferry_verdict_t *verdict, unsigned unspoken);
/* Whether some rank will end the job that way. It fetches every record. */
bool ferry_peers_any_differs(void);
/* Adds a notice if the job's first and last ranks have an address in common. */
void ferry_peers_compare_addresses(ferry_verdict_t *verdict);

#endif
