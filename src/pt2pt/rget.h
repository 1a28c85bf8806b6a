/* The descriptor of an RGET, at the receiver.
 *
 * It comes on the base endpoint. From a peer that has been upgraded the envelope must keep its
 * place on the other, so the two come apart, and either may be first. Envelopes keep their order
 * and so do descriptors, which pairs them. */
#ifndef FERRY_PT2PT_RGET_H
#define FERRY_PT2PT_RGET_H

#include "pt2pt/message.h"

void ferry_rget_init(ferry_pt2pt_t *pt2pt);
void ferry_rget_cleanup(ferry_pt2pt_t *pt2pt);

/* For a FERRY_AM_RGET_ENVELOPE: gives the match its descriptor, or a place for it. */
void ferry_rget_pair(ferry_proc_t *proc, ferry_match_t *match);

/* One of these two follows for each RGET. The caller holds a reference to the request. */
void ferry_rget_receive(ferry_request_t *request, const ferry_match_t *match);
void ferry_rget_release(const ferry_match_t *match);

#endif
