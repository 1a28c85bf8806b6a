/* What ferry-check needs of the host and of pml/ferry, beyond MPI. All of it is for a job that runs
 * on ferry.
 *
 * Its ranks must agree on what to do while the network under test may be dead. So they never use a
 * collective, but PMIx, which goes through the launcher's daemons. */
#ifndef FERRY_OMPI_CHECK_HOST_H
#define FERRY_OMPI_CHECK_HOST_H

#include <ferry/select.h>

#include "select/text.h"

/* Every rank calls these two. They sleep, but make progress for ranks that are not there yet. */
void ferry_check_fence(void);
/* Each key serves once. A rank with nothing to say gives a size of 0. */
void ferry_check_publish(const char *key, void *data, size_t size);
/* What a rank has published, with a zero byte after it; NULL if nothing. */
void *ferry_check_lookup(ferry_arena_t *arena, int rank, const char *key, size_t *size);

/* "rc_mlx5/mlx5_0:1 ...": what ferry's endpoint to a rank of MPI_COMM_WORLD uses; or "". */
const char *ferry_check_transports(ferry_arena_t *arena, int rank);
/* Whether such words name a network other than TCP. */
bool ferry_check_names_rdma(ferry_arena_t *arena, const char *transports);
/* Whether ferry has opened one. */
bool ferry_check_has_rdma(void);
bool ferry_check_has_osc(void);

/* Fills in what only Open MPI knows. */
void ferry_check_read_parameters(ferry_settings_t *settings);
/* Every MCA parameter that is set. */
ferry_setting_t *ferry_check_mca_settings(ferry_arena_t *arena, size_t *count);

#endif
