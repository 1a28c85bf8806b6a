/* Memory for the data of unexpected messages. It comes from pools, one for each class of size, so
 * that a flood leaves nothing in the program's heap. */
#ifndef FERRY_P2P_PAYLOADS_H
#define FERRY_P2P_PAYLOADS_H

#include <stddef.h>

void ferry_payloads_init(void);
void ferry_payloads_cleanup(void);
/* NULL when out of memory. `size` is not 0. */
void *ferry_payload_new(size_t size);
void ferry_payload_free(void *payload, size_t size);

#endif
