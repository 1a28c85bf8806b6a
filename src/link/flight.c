#include "link/flight.h"

#include "link/pool.h"
#include "link/say.h"

static ferry_pool_t flight_pool;
static ferry_pool_t bounce_pool;

void ferry_flights_init(void)
{
    ferry_pool_init(&flight_pool, sizeof(ferry_flight_t), NULL, NULL);
    ferry_pool_init(&bounce_pool, FERRY_MAX_AM_PAYLOAD, NULL, NULL);
}

void ferry_flights_cleanup(void)
{
    ferry_pool_cleanup(&bounce_pool);
    ferry_pool_cleanup(&flight_pool);
}

ferry_flight_t *ferry_flight_reserve(void)
{
    return ferry_require_memory(ferry_pool_get(&flight_pool), "a UCX operation");
}

void ferry_flight_assign(ferry_flight_t *flight, ferry_peer_t *peer)
{
    flight->peer = peer;
    flight->carried = NULL;
    flight->done = NULL;
    flight->counted = false;
    flight->writes = false;
    flight->has_failed = false;
    flight->bounce = NULL;
    ucs_list_add_tail(&peer->flights, &flight->in_flights);
    ferry_link.flight_count++;
}

ferry_flight_t *ferry_flight_new(ferry_peer_t *peer)
{
    ferry_flight_t *flight = ferry_flight_reserve();
    ferry_flight_assign(flight, peer);
    return flight;
}

char *ferry_flight_bounce(ferry_flight_t *flight)
{
    flight->bounce = ferry_require_memory(ferry_pool_get(&bounce_pool), "a packed message");
    return flight->bounce;
}

static void settle(ferry_flight_t *flight, ucs_status_t status)
{
    ucs_list_del(&flight->in_flights);
    ferry_link.flight_count--;
    flight->peer->flight_count -= flight->counted;
    ferry_send_review_pace(flight->peer);
    flight->peer = NULL;
    for (ferry_outgoing_t *outgoing = flight->carried, *next; outgoing != NULL; outgoing = next) {
        next = outgoing->next_in_batch;
        ferry_outgoing_release(outgoing, status);
    }
    ferry_done_call(flight->done, status);
}

static void free_flight(ferry_flight_t *flight)
{
    if (flight->bounce != NULL) {
        ferry_pool_put(&bounce_pool, flight->bounce);
    }
    ferry_pool_put(&flight_pool, flight);
}

void ferry_flight_land(ferry_flight_t *flight, ucs_status_t status)
{
    if (flight->peer != NULL) {
        if (FERRY_UNLIKELY(status != UCS_OK)) {
            /* A frame is lost, so nothing after it can be delivered in order. */
            ferry_peer_fail(flight->peer, status);
            if (flight->peer->is_failing) {
                flight->has_failed = true;
                return;
            }
        }
        settle(flight, status);
    }
    free_flight(flight);
}

void ferry_flight_depart(ferry_flight_t *flight, ucs_status_ptr_t request)
{
    ferry_link_expect_ucp();
    if (!UCS_PTR_IS_PTR(request)) {
        ferry_flight_land(flight, UCS_PTR_STATUS(request));
    }
}

bool ferry_flights_may_write(ferry_peer_t *peer)
{
    ferry_flight_t *flight;
    ucs_list_for_each (flight, &peer->flights, in_flights) {
        if (flight->writes && !flight->has_failed) {
            return true;
        }
    }
    return false;
}

void ferry_flights_fail(ferry_peer_t *peer, ucs_status_t status)
{
    ferry_flight_t *flight;
    ferry_flight_t *next;
    ucs_list_for_each_safe (flight, next, &peer->flights, in_flights) {
        settle(flight, status);
        if (flight->has_failed) {
            free_flight(flight);
        }
    }
}
