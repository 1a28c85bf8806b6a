/* Fetching the payload of a message that was sent with FERRY_SEND_RNDV. Its handler gets a
 * descriptor, which goes to exactly one of the three calls at the end, in the handler or later. */
#ifndef FERRY_TRANSPORT_RNDV_H
#define FERRY_TRANSPORT_RNDV_H

#include "transport/address.h"
#include "transport/connect.h"

/* What a descriptor pins at the receiver, at most. */
#define FERRY_RNDV_DESCRIPTOR_BYTES 8192

/* For a connected peer. */
static inline bool ferry_rndv_is_supported(const ferry_peer_t *peer)
{
    return (peer->base->flags & FERRY_EP_RNDV) != 0;
}

/* UCP's rendezvous hangs if only one end's UCX serves the memory's type. It may connect. */
static inline bool ferry_rndv_serves_memory(ferry_peer_t *peer, int memory_type)
{
    return ferry_peer_connect(peer) == UCS_OK && peer->address != NULL &&
           (peer->address->device_types & 1U << memory_type) != 0;
}

/* Whether a rendezvous with this peer can read or write the buffer in place. */
static inline bool ferry_rndv_suits_buffer(ferry_peer_t *peer, const ferry_buffer_t *buffer)
{
    return ferry_buffer_is_contiguous(buffer) ||
           (buffer->shape == FERRY_SHAPE_DEVICE &&
            ferry_rndv_serves_memory(peer, buffer->memory_type));
}

/* Whether it is also the best way. */
static inline bool ferry_rndv_pays(ferry_peer_t *peer, const ferry_buffer_t *buffer)
{
    return ferry_rndv_is_supported(peer) &&
           !((peer->base->flags & FERRY_EP_RNDV_IS_SLOWER) && ferry_buffer_is_contiguous(buffer)) &&
           ferry_rndv_suits_buffer(peer, buffer);
}

/* `length` is the one that the handler was given. The buffer suits a rendezvous. */
static inline void ferry_rndv_receive(ferry_peer_t *peer, const void *descriptor,
                                      const ferry_buffer_t *buffer, size_t length,
                                      ferry_completion_t *completion)
{
    peer->base->ops->rndv_receive(peer->base, descriptor, buffer, NULL, length, completion);
}

/* Slower, as it takes a copy, but the destination may have any layout or size. */
static inline void ferry_rndv_receive_to_sink(ferry_peer_t *peer, const void *descriptor,
                                              ferry_sink_t *sink, size_t length,
                                              ferry_completion_t *completion)
{
    peer->base->ops->rndv_receive(peer->base, descriptor, NULL, sink, length, completion);
}

/* The send completes as if its payload had been fetched. */
static inline void ferry_rndv_release(ferry_peer_t *peer, const void *descriptor)
{
    peer->base->ops->rndv_release(peer->base, descriptor);
}

#endif
