#include "select/ucp_limits.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <ucs/sys/string.h>

#include "hints.h"
#include "select/transports.h"

/* UCP's newer protocols have a table for each kind of send. */
typedef enum table {
    OTHER_TABLE,
    PLAIN_TABLE,
    FAST_COMPLETION_TABLE
} table_t;

/* "8256", "256K" or "inf" at the start of the text. */
static bool read_size(const char *text, size_t *size)
{
    char word[24];
    return sscanf(text, "%23[0-9A-Za-z]", word) == 1 && strcmp(word, "auto") != 0 &&
           ucs_str_to_memunits(word, size) == UCS_OK;
}

/*     # lane[0]:  3:rc_mlx5/mlx5_0:1.0 md[2] -> md[2]/ib/sysdev[255] rma_bw#0 am wireup */
static void read_lane(const char *line, const char *transport, char *device,
                      ferry_ucp_protocols_t *protocols)
{
    const ferry_transport_t *known = ferry_transport_find(transport);
    protocols->needs_wireup |= known != NULL && (known->traits & FERRY_TRAIT_NEEDS_WIREUP);
    char *path = strrchr(device, '.');
    if (path != NULL && (strstr(line, " am ") != NULL || strcmp(strrchr(line, ' '), " am") == 0)) {
        *path = '\0';
        snprintf(protocols->transport, sizeof(protocols->transport), "%s", transport);
        snprintf(protocols->device, sizeof(protocols->device), "%s", device);
    }
}

/*     # am_send: 0..<egr/short>..2039..<egr/bcopy>..2147..<egr/zcopy>..18421..<rndv>..(inf) */
static void read_older_protocols(const char *ranges, ferry_ucp_protocols_t *protocols)
{
    size_t from;
    char name[16];
    for (int used = 0; read_size(ranges, &from) &&
                       sscanf(ranges, "%*[0-9]..<%15[^>]>..%n", name, &used) == 1 && used > 0;
         ranges += used) {
        if (strcmp(name, "egr/short") == 0 && read_size(ranges + used, &from)) {
            protocols->max_short = from - 1;
        } else if (strcmp(name, "egr/zcopy") == 0) {
            protocols->forced_zcopy_threshold = from;
        } else if (strcmp(name, "rndv") == 0) {
            protocols->rndv_threshold = from;
        }
    }
}

/*     # | 8249..262143 | multi-frag copy-in | sysv/memory | */
static void read_row(table_t table, size_t from, const char *row, ferry_ucp_protocols_t *protocols)
{
    const char *dots = strstr(row, "..");
    if (table == PLAIN_TABLE && strstr(row, "| short ") != NULL && dots != NULL) {
        read_size(dots + 2, &protocols->max_short);
    } else if (table == PLAIN_TABLE && strstr(row, "rendezvous") != NULL) {
        protocols->rndv_threshold = FERRY_MIN(protocols->rndv_threshold, from);
    } else if (table == FAST_COMPLETION_TABLE && strstr(row, "multi-frag") != NULL && from > 0 &&
               protocols->max_single == 0) {
        protocols->max_single = from - 1;
    }
}

static table_t table_of_title(const char *title)
{
    return strstr(title, "ucp_am_send*(fast-completion) from host") != NULL ? FAST_COMPLETION_TABLE
           : strstr(title, "ucp_am_send* from host") != NULL                ? PLAIN_TABLE
                                                                            : OTHER_TABLE;
}

ferry_ucp_protocols_t ferry_ucp_protocols_read(char *printout)
{
    ferry_ucp_protocols_t protocols = {.rndv_threshold = SIZE_MAX,
                                       .forced_zcopy_threshold = SIZE_MAX};
    table_t table = OTHER_TABLE;
    while (printout != NULL) {
        const char *line = strsep(&printout, "\n");
        char transport[sizeof(protocols.transport)];
        char device[sizeof(protocols.device)];
        const char *text = line + strspn(line, "#| ");
        size_t from;
        if (sscanf(text, "lane[%*d]: %*d:%63[^/]/%63s", transport, device) == 2) {
            read_lane(line, transport, device, &protocols);
        } else if (strncmp(text, "am_send: ", strlen("am_send: ")) == 0) {
            read_older_protocols(text + strlen("am_send: "), &protocols);
        } else if (strstr(text, " by ucp_") != NULL) {
            table = table_of_title(text);
        } else if (read_size(text, &from)) {
            read_row(table, from, text, &protocols);
        }
    }
    return protocols;
}

/*     UCX_RNDV_THRESH=8K   or   UCX_RNDV_THRESH=intra:auto,inter:8K */
bool ferry_ucp_threshold_read(const char *printout, const char *name, bool is_local, size_t *size)
{
    char key[64];
    char value[128];
    snprintf(key, sizeof(key), "UCX_%s=", name);
    const char *setting = strstr(printout, key);
    if (setting == NULL || sscanf(setting + strlen(key), "%127s", value) != 1) {
        return false;
    }
    const char *side = strstr(value, is_local ? "intra:" : "inter:");
    return read_size(side != NULL ? strchr(side, ':') + 1 : value, size);
}
