#include "link/card.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t nonce;

uint64_t ferry_pid_namespace(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}

ferry_card_t *ferry_card_make(bool for_neighbours, size_t *size)
{
    if (nonce == 0 && getrandom(&nonce, sizeof(nonce), 0) != sizeof(nonce)) {
        return NULL;
    }
    /* With no network, the whole address still serves another mpirun's job on this host. */
    bool whole = for_neighbours || !(ferry_link.abilities & (FERRY_CAN_RDMA | FERRY_CAN_TCP));
    ucp_worker_attr_t worker = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS |
                                              UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                                .address_flags = whole ? 0 : UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
    if (ucp_worker_query(ferry_link.worker, &worker) != UCS_OK) {
        return NULL;
    }
    size_t resources_size = strlen(ferry_link.resources) + 1;
    *size = sizeof(ferry_card_t) + worker.address_length + resources_size;
    ferry_card_t *card = calloc(1, *size);
    if (card != NULL) {
        card->protocol_version = FERRY_PROTOCOL_VERSION;
        card->for_neighbours = for_neighbours;
        card->abilities = (uint8_t)ferry_link.abilities;
        card->device_types = ferry_link.device_types;
        card->pid = getpid();
        card->pid_namespace = ferry_pid_namespace();
        card->nonce = nonce;
        card->nonce_address = (uintptr_t)&nonce;
        card->address_size = (uint32_t)worker.address_length;
        memcpy(card->contents, worker.address, worker.address_length);
        memcpy(card->contents + worker.address_length, ferry_link.resources, resources_size);
    }
    ucp_worker_release_address(ferry_link.worker, worker.address);
    return card;
}
