/* A card is what a process publishes so that others can reach it. */
#ifndef FERRY_LINK_CARD_H
#define FERRY_LINK_CARD_H

#include "link/link.h"

/* Raise it with any change to a card, a ring or a header. */
#define FERRY_PROTOCOL_VERSION 3

typedef struct ferry_card {
    uint16_t protocol_version;
    uint8_t for_neighbours; /* only processes on the same node are given this one */
    uint8_t abilities;
    int32_t pid;
    uint64_t pid_namespace;
    uint64_t nonce;
    uint64_t nonce_address;
    uint32_t address_size;
    uint32_t device_types;
    char contents[]; /* the worker's address, then ferry_link.resources */
} ferry_card_t;

/* To be freed; NULL on failure. */
FERRY_INTERNAL ferry_card_t *ferry_card_make(bool for_neighbours, size_t *size);
uint64_t ferry_pid_namespace(void);

static inline const char *ferry_card_resources(const ferry_card_t *card)
{
    return card->contents + card->address_size;
}

#endif
