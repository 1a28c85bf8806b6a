#include "diag/liveness.h"

#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "transport/address.h"

/* In a row, with doubling pauses: about three seconds, which mere loss does not reach. A socket
 * whose window was closed sends probes in their place, and any answer resets that count too. */
#define DEAD_RETRANSMITS 4

/* UCX does not say which sockets are whose, but a worker's address holds its IP addresses. */
static bool leads_to(int descriptor, const ferry_address_t *address)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } far = {0};
    socklen_t size = sizeof(far);
    if (getpeername(descriptor, &far.any, &size) != 0) {
        return false;
    }
    bool is_v4 = far.any.sa_family == AF_INET;
    return memmem(address->contents, address->resources_offset,
                  is_v4 ? (const void *)&far.v4.sin_addr : (const void *)&far.v6.sin6_addr,
                  is_v4 ? sizeof(far.v4.sin_addr) : sizeof(far.v6.sin6_addr)) != NULL;
}

bool ferry_network_is_dead(const ferry_peer_t *peer)
{
    if (peer == NULL || peer->address == NULL || !(peer->base->flags & FERRY_EP_SOCKET)) {
        return false;
    }
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors == NULL) {
        return false;
    }
    bool dead = false;
    for (struct dirent *entry; !dead && (entry = readdir(descriptors)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        struct tcp_info tcp;
        socklen_t size = sizeof(tcp);
        dead = getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &tcp, &size) == 0 &&
               FERRY_MAX(tcp.tcpi_retransmits, tcp.tcpi_probes) >= DEAD_RETRANSMITS &&
               leads_to(descriptor, peer->address);
    }
    closedir(descriptors);
    return dead;
}

bool ferry_process_is_stopped(const ferry_peer_t *peer)
{
    const ferry_address_t *address = peer->address;
    if (!address->for_local_peers || address->pid_namespace != ferry_pid_namespace()) {
        return false;
    }
    char path[64];
    char state = '?';
    snprintf(path, sizeof(path), "/proc/%d/stat", address->pid);
    FILE *file = fopen(path, "r");
    if (file != NULL) {
        state = fscanf(file, "%*s (%*[^)]) %c", &state) == 1 ? state : '?';
        fclose(file);
    }
    return state == 'T' || state == 't';
}
