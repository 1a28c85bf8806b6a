#include "ompi/pml/hooks.h"

#if FERRY_OMPI_5

#include "ompi/pml/pml.h"
#include "select/text.h"
#include "transport/connect.h"
#include "transport/ucp/resources.h"
#include "transport/ucp/ucp.h"

/* "sysv/memory cma/memory", to be freed. */
static char *transports_to(ferry_peer_t *peer)
{
    if (ferry_peer_is_self(peer)) {
        return strdup("ferry/self");
    }
    char *resources = ferry_peer_connect(peer) == UCS_OK && !peer->is_failing
                          ? ferry_resources_of_endpoint(ferry_ucp_ep(peer))
                          : NULL;
    char *words = NULL;
    bool gets_ring = peer->shares_memory && ferry_ompi_worker.config.ring;
    if (resources != NULL &&
        asprintf(&words, "%s%s", gets_ring ? "ferry/ring " : "", resources) < 0) {
        words = NULL;
    }
    free(resources);
    return words;
}

/* The host asks twice and compares the answers, so a ring is listed if the peer would get one. It
 * frees the list, and is done with the strings before it asks again. */
mca_pml_transports_t *ferry_pml_get_transports(ompi_communicator_t *comm, int rank)
{
    static char *reported_transports;
    ferry_worker_lock(&ferry_ompi_worker);
    free(reported_transports);
    char *rest = reported_transports =
        transports_to(&ferry_comm_proc(ferry_pml_comm(comm), rank)->peer);
    ferry_worker_unlock(&ferry_ompi_worker);
    if (rest == NULL) {
        return NULL;
    }
    mca_pml_transports_t *list = ferry_must(calloc(1, sizeof(*list)));
    for (char *device; (device = strsep(&rest, " ")) != NULL;) {
        const char *transport = strsep(&device, "/");
        list->entries =
            ferry_must(reallocarray(list->entries, list->count + 1, sizeof(*list->entries)));
        list->entries[list->count++] =
            (mca_pml_transport_entry_t){transport, device != NULL ? device : ""};
    }
    return list;
}

#endif
