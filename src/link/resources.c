#include "link/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link/link.h"

#define MAX_RESOURCE 128

/* #      resource 2  :  md 1  dev 1  flags -- tcp/lo */
static bool read_context_line(const char *line, char *resource)
{
    return sscanf(line, "# resource %*d : md %*d dev %*d flags %*s %127s", resource) == 1;
}

/* #      lane[0]:  3:sysv/memory.0 md[2] -> ...      where .0 is the path */
static bool read_endpoint_line(const char *line, char *resource)
{
    if (sscanf(line, "# lane[%*d]: %*d:%127s", resource) != 1) {
        return false;
    }
    char *path = strrchr(resource, '.');
    if (path != NULL) {
        *path = '\0';
    }
    return true;
}

static char *collect(void (*print)(void *, FILE *), void *object,
                     bool (*read_line)(const char *, char *))
{
    char *listing = NULL;
    size_t size;
    FILE *stream = open_memstream(&listing, &size);
    if (stream == NULL) {
        return NULL;
    }
    print(object, stream);
    char *words = fclose(stream) == 0 ? calloc(1, size + 1) : NULL;
    char *end = words;
    char *rest = listing;
    for (char *line; words != NULL && (line = strsep(&rest, "\n")) != NULL;) {
        char resource[MAX_RESOURCE];
        if (read_line(line, resource)) {
            end += sprintf(end, "%s%s", end == words ? "" : " ", resource);
        }
    }
    free(listing);
    return words;
}

static void print_context(void *context, FILE *stream)
{
    ucp_context_print_info(context, stream);
}

static void print_endpoint(void *ep, FILE *stream)
{
    ucp_ep_print_info(ep, stream);
}

char *ferry_resources_of_context(ucp_context_h context)
{
    return collect(print_context, context, read_context_line);
}

char *ferry_resources_of_endpoint(ucp_ep_h ep)
{
    return collect(print_endpoint, ep, read_endpoint_line);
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
