#include "transport/ucp/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/worker.h"
#include "select/inventory.h"
#include "select/ucp_info.h"

static void add_word(const char *transport, const char *device, bool wireup_only, void *stream)
{
    (void)wireup_only;
    fprintf(stream, "%s%s/%s", ftell(stream) > 0 ? " " : "", transport, device);
}

static char *words_of(ucp_context_h context, ucp_ep_h ep)
{
    char *words = NULL;
    size_t size;
    FILE *stream = open_memstream(&words, &size);
    if (stream == NULL) {
        return NULL;
    }
    bool whole = ep != NULL ? ferry_visit_endpoint(ep, add_word, stream)
                            : ferry_visit_context(context, add_word, stream);
    if (fclose(stream) != 0 || !whole) {
        free(words);
        return NULL;
    }
    return words;
}

char *ferry_resources_of_context(ucp_context_h context)
{
    return words_of(context, NULL);
}

char *ferry_resources_of_endpoint(ucp_ep_h ep)
{
    return words_of(NULL, ep);
}

bool ferry_resources_have_reliable(const char *resources)
{
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        const char *found = strstr(resources, known->name);
        if ((known->traits & FERRY_TRAIT_RELIABLE) && found != NULL &&
            found[strlen(known->name)] == '/') {
            return true;
        }
    }
    return false;
}

unsigned ferry_resource_abilities(const char *transport, const char *device)
{
    const ferry_transport_t *known = ferry_transport_find(transport);
    unsigned traits = known != NULL ? known->traits : 0;
    unsigned abilities = (traits & FERRY_TRAIT_MAPS ? FERRY_CAN_MAP : 0) |
                         (traits & FERRY_TRAIT_CMA ? FERRY_CAN_ATTACH : 0);
    switch (
        ferry_resource_role(&(ferry_resource_t){.transport = transport,
                                                .device = device,
                                                .type = ferry_resource_type(transport, device)})) {
    case FERRY_ROLE_SHARED_MEMORY:
        return abilities | FERRY_CAN_SHARE_MEMORY;
    case FERRY_ROLE_TCP:
        return abilities | FERRY_CAN_TCP;
    case FERRY_ROLE_RDMA:
    case FERRY_ROLE_NETWORK:
        return abilities | FERRY_CAN_RDMA;
    default:
        return abilities;
    }
}

static void add_abilities(const char *transport, const char *device, bool wireup_only,
                          void *abilities)
{
    *(unsigned *)abilities |= wireup_only ? 0 : ferry_resource_abilities(transport, device);
}

bool ferry_resources_abilities(ucp_context_h context, unsigned *abilities)
{
    *abilities = 0;
    return ferry_visit_context(context, add_abilities, abilities);
}
