/* Letters are parcels for rare, small matters: copied when sent, and delivered whole. */
#ifndef FERRY_LINK_LETTER_H
#define FERRY_LINK_LETTER_H

#include "link/peer.h"

/* `letter` is aligned, and lasts for the call. */
typedef void ferry_letter_reader_t(ferry_peer_t *peer, const void *letter, size_t size);

FERRY_INTERNAL void ferry_letter_listen(unsigned kind, ferry_letter_reader_t *reader);
FERRY_INTERNAL void ferry_letter_send(ferry_peer_t *peer, unsigned kind, const void *letter,
                                      size_t size);

#endif
