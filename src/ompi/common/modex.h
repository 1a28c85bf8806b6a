/* Who and where other processes are, through the host's PMIx. */
#ifndef FERRY_OMPI_COMMON_MODEX_H
#define FERRY_OMPI_COMMON_MODEX_H

#include "core/worker.h"

/* In pmlm_init, before the host's exchange. */
ucs_status_t ferry_modex_send_address(ferry_worker_t *worker);
void *ferry_modex_recv_address(ferry_name_t name, size_t *size);
/* Once the host knows which processes are local. */
void ferry_modex_open(void);
void ferry_modex_close(void);
bool ferry_modex_shares_cache(ferry_worker_t *worker, ferry_name_t name);
ferry_label_t ferry_modex_label(ferry_name_t name);

#endif
