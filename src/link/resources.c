#include "link/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link/link.h"
#include "select/printed.h"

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

static unsigned abilities_of(const char *resource)
{
    static const struct {
        const char *prefix;
        unsigned abilities;
    } known[] = {
        {"posix/", FERRY_CAN_SHARE_MEMORY},
        {"sysv/", FERRY_CAN_SHARE_MEMORY},
        {"xpmem/", FERRY_CAN_SHARE_MEMORY | FERRY_CAN_MAP},
        {"knem/", FERRY_CAN_MAP},
        {"cma/", FERRY_CAN_ATTACH},
        {"self/", 0},
        {"tcp/", FERRY_CAN_TCP},
        {"cuda", 0},
        {"gdr", 0},
        {"rocm", 0},
        {"ze_", 0},
        {"gaudi", 0},
        {"rc_gda/", 0},
    };
    for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++) {
        if (strncmp(resource, known[i].prefix, strlen(known[i].prefix)) == 0) {
            return known[i].abilities;
        }
    }
    return FERRY_CAN_RDMA;
}

unsigned ferry_resources_abilities(const char *resources)
{
    unsigned abilities = 0;
    while (*resources != '\0') {
        abilities |= abilities_of(resources);
        resources += strcspn(resources, " ");
        resources += strspn(resources, " ");
    }
    return abilities;
}
