/* What a process publishes in the modex, so that others can reach it.
 *
 *   | version 2 | for local peers 1 | abilities 1 | pid 4 | pid namespace 8 | nonce 8 |
 *   | nonce's address 8 | resources' offset 4 | device types 4 |
 *   | size 8 | a transport's address, padded to 8 |   for each transport that has one, in order
 *   | worker->resources, as text |
 */
#ifndef FERRY_TRANSPORT_ADDRESS_H
#define FERRY_TRANSPORT_ADDRESS_H

#include "transport/transport.h"

/* Raise it with any change to an address, a ring or a header. */
#define FERRY_PROTOCOL_VERSION 6

typedef struct ferry_address {
    uint16_t protocol_version;
    uint8_t for_local_peers; /* only processes on the same node are given this one */
    uint8_t abilities;
    int32_t pid;
    uint64_t pid_namespace;
    uint64_t nonce;
    uint64_t nonce_address;
    uint32_t resources_offset; /* in `contents` */
    uint32_t device_types;
    char contents[];
} ferry_address_t;

/* To be freed; NULL on failure. */
FERRY_INTERNAL ferry_address_t *ferry_address_pack(ferry_worker_t *worker, bool for_local_peers,
                                                   size_t *size);
/* The part that the same transport has contributed there. */
FERRY_INTERNAL const void *ferry_address_of_iface(const ferry_address_t *address,
                                                  const ferry_iface_t *iface, size_t *size);
uint64_t ferry_pid_namespace(void);

static inline const char *ferry_address_resources(const ferry_address_t *address)
{
    return address->contents + address->resources_offset;
}

#endif
