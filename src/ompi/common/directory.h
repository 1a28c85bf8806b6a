/* Who and where other processes are, through the host's PMIx. */
#ifndef FERRY_OMPI_COMMON_DIRECTORY_H
#define FERRY_OMPI_COMMON_DIRECTORY_H

#include "link/link.h"

/* In pmlm_init, before the host's exchange. */
ucs_status_t ferry_directory_publish(void);
void *ferry_directory_fetch_card(ferry_name_t name, size_t *size);
bool ferry_directory_shares_cache(ferry_name_t name);
ferry_label_t ferry_directory_label(ferry_name_t name);

#endif
