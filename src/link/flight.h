/* A flight is a UCP operation that has not completed, with what must outlive it. UCP may never
 * complete one after an error, so the link keeps a list and fails them itself. For src/link alone.
 */
#ifndef FERRY_LINK_FLIGHT_H
#define FERRY_LINK_FLIGHT_H

#include "link/backlog.h"

#define FERRY_MAX_WIRE_PREFIX 12

typedef struct ferry_flight {
    ucs_list_link_t in_flights;
    ferry_peer_t *peer;        /* NULL once failed: only the memory is still needed */
    ferry_outgoing_t *carried; /* a send holds these */
    ferry_done_t *done;        /* a lent send or a bulk receive calls this */
    bool counted;              /* in peer->flight_count */
    bool writes;               /* to the program's buffer */
    bool has_failed;           /* UCP is done with it, and it waits for its peer's failure */
    char *bounce;
    _Alignas(uint64_t) char wire_header[FERRY_MAX_WIRE_PREFIX + FERRY_MAX_HEADER];

    /* A bulk receive into a sink */
    ferry_sink_t *sink;
    size_t length;
    size_t delivered;
    ucs_list_link_t early_pieces;
} ferry_flight_t;

void ferry_flights_init(void);
void ferry_flights_cleanup(void);
/* ferry_flight_new is the other two in one. */
ferry_flight_t *ferry_flight_reserve(void);
void ferry_flight_assign(ferry_flight_t *flight, ferry_peer_t *peer);
ferry_flight_t *ferry_flight_new(ferry_peer_t *peer);
/* Room for one frame's payload, for as long as the flight lasts. */
char *ferry_flight_bounce(ferry_flight_t *flight);
/* Takes what the UCP call returned. Its callback, if that runs, must call ferry_flight_land. */
void ferry_flight_depart(ferry_flight_t *flight, ucs_status_ptr_t request);
void ferry_flight_land(ferry_flight_t *flight, ucs_status_t status);
/* Whether UCP may yet write to the program's memory on behalf of this peer. */
bool ferry_flights_may_write(ferry_peer_t *peer);
void ferry_flights_fail(ferry_peer_t *peer, ucs_status_t status);

#endif
