/* Compares this rank's record with those of others. Nothing here may run before the modex. */
#ifndef FERRY_OMPI_SELECT_PEERS_H
#define FERRY_OMPI_SELECT_PEERS_H

#include "ompi/select/record.h"

/* Aborts the job if only one of this rank and rank 0 uses ferry. The lowest such rank reports it,
 * after those of its own notices that are in `scopes`. */
void ferry_peers_check_pml(ferry_verdict_t *verdict, unsigned scopes);
/* Whether some rank will abort the job that way. It fetches every record. */
bool ferry_peers_any_differs(void);

/* In routes.c, for a rank that uses ferry. */

/* Adds a notice if this rank and another must use a slower transport than either would alone. */
void ferry_peers_check_transports(ferry_verdict_t *verdict);
/* Adds a notice if this rank and the job's last share an IP address, and each has another. */
void ferry_peers_check_addresses(ferry_verdict_t *verdict);
/* Prints a notice and returns false if this host has all the peer's IP addresses too. */
bool ferry_peers_check_reachable(ferry_name_t name, ferry_record_t peer);

#endif
