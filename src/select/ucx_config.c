#include "select/ucx_config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "select/inventory.h"

/* The stock component's, so that MPI_UCX_TLS keeps working. */
#define PREFIX "MPI"

static const char *users_value(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof(variable), PREFIX "_UCX_%s", name);
    const char *value = getenv(variable);
    return value != NULL ? value : getenv(variable + strlen(PREFIX "_"));
}

/* UCX 1.13 knows a transport's option only as CONN_NB, and 1.18 only as TCP_CONN_NB, so it is given
 * both. It refuses the other one, or warns of it as unused: see ferry_ucx_errors_hold. */
static void set_default(ucp_config_t *config, const char *name, const char *value)
{
    const char *users = users_value(name);
    const char *spellings[] = {name, strchr(name, '_') + 1};
    for (size_t i = 0; i < FERRY_COUNT(spellings); i++) {
        (void)ucp_config_modify(config, spellings[i], users != NULL ? users : value);
    }
}

static void set_transport_defaults(ucp_config_t *config, const ferry_fallback_t *fallback)
{
    /* A host that drops packets would hold this rank in connect() for minutes, with no report. */
    set_default(config, "TCP_CONN_NB", "y");
    /* From 1.16 UCX makes a system call for every 8 KiB, which triples the time. */
    if (ferry_ucx_version() >= FERRY_UCX(1, 16) && users_value("TCP_RX_SEG_SIZE") == NULL) {
        set_default(config, "TCP_TX_SEG_SIZE", "64k");
    }
    /* Only so does UCP cancel the rendezvous of an endpoint that fails, and drop its late data. */
    if (users_value("PROTO_INDIRECT_ID") == NULL) {
        (void)ucp_config_modify(config, "PROTO_INDIRECT_ID", "on");
    }
    if (fallback->posix_by_name) {
        set_default(config, "POSIX_USE_PROC_LINK", "n");
    }
}

ucs_status_t ferry_ucx_config_read(const ferry_fallback_t *fallback, ucp_config_t **config)
{
    ucs_status_t status = ucp_config_read(PREFIX, NULL, config);
    if (status != UCS_OK) {
        return status;
    }
    /* UCX would warn from every rank about names that ferry explains once. */
    const char *changes[][2] = {{"WARN_INVALID_CONFIG", "n"},
                                {"TLS", fallback->tls},
                                {"NET_DEVICES", fallback->net_devices}};
    for (size_t i = 0; i < FERRY_COUNT(changes) && status == UCS_OK; i++) {
        if (changes[i][1] != NULL) {
            status = ucp_config_modify(*config, changes[i][0], changes[i][1]);
        }
    }
    if (status != UCS_OK) {
        ucp_config_release(*config);
        return status;
    }
    set_transport_defaults(*config, fallback);
    return UCS_OK;
}
