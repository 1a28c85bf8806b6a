#include "select/ucp_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A context has a line for each resource, with the flag 'a' if it is auxiliary:
 *     #      resource 6  :  md 5  dev 4  flags a- ud_verbs/mlx5_0:1
 * An endpoint has one for each lane, where .0 is the path:
 *     #      lane[0]:  3:sysv/memory.0 md[2] -> ... */
static void read_line(const char *line, ferry_resource_visitor_t visit, void *argument)
{
    char flags[8];
    char transport[64];
    char device[64];
    if (sscanf(line, "# resource %*s : md %*s dev %*s flags %7s %63[^/]/%63s", flags, transport,
               device) == 3) {
        visit(transport, device, strchr(flags, 'a') != NULL, argument);
    } else if (sscanf(line, "# lane[%*d]: %*d:%63[^/]/%63s", transport, device) == 2) {
        char *path = strrchr(device, '.');
        if (path != NULL) {
            *path = '\0';
        }
        visit(transport, device, false, argument);
    }
}

static bool read_printout(ucp_context_h context, ucp_ep_h ep, ferry_resource_visitor_t visit,
                          void *argument)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (stream == NULL) {
        return false;
    }
    if (ep != NULL) {
        ucp_ep_print_info(ep, stream);
    } else {
        ucp_context_print_info(context, stream);
    }
    bool whole = fclose(stream) == 0 && text != NULL;
    for (char *rest = text; whole && rest != NULL;) {
        read_line(strsep(&rest, "\n"), visit, argument);
    }
    free(text);
    return whole;
}

bool ferry_visit_context(ucp_context_h context, ferry_resource_visitor_t visit, void *argument)
{
    return read_printout(context, NULL, visit, argument);
}

bool ferry_visit_endpoint(ucp_ep_h ep, ferry_resource_visitor_t visit, void *argument)
{
    return read_printout(NULL, ep, visit, argument);
}
