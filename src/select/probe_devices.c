#include "select/probe.h"

#include <arpa/inet.h>
#include <glob.h>
#include <ifaddrs.h>
#include <libgen.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/verbs.h>

const char *ferry_read_line(ferry_arena_t *arena, const char *folder, const char *name)
{
    FILE *stream = fopen(ferry_format(arena, "%s/%s", folder, name), "re");
    if (stream == NULL) {
        return NULL;
    }
    char line[256];
    bool has_line = fgets(line, sizeof(line), stream) != NULL;
    fclose(stream);
    return has_line ? ferry_strdup(arena, ferry_trim(line)) : NULL;
}

static unsigned read_number(ferry_arena_t *arena, const char *folder, const char *name)
{
    const char *line = ferry_read_line(arena, folder, name);
    return line != NULL ? (unsigned)strtoul(line, NULL, 0) : 0;
}

static void describe_hardware(ferry_arena_t *arena, ferry_device_t *device, const char *folder)
{
    const char *function = ferry_format(arena, "%s/device", folder);
    if (access(function, F_OK) != 0) {
        return;
    }
    device->sysfs = function;
    device->pci_vendor = read_number(arena, function, "vendor");
    device->pci_device = read_number(arena, function, "device");
    char target[PATH_MAX] = "";
    if (readlink(ferry_format(arena, "%s/driver", function), target, sizeof(target) - 1) > 0) {
        device->driver = ferry_strdup(arena, basename(target));
    }
}

static ferry_port_state_t port_state(unsigned verbs_state)
{
    switch (verbs_state) {
    case IBV_PORT_ACTIVE:
    case IBV_PORT_ACTIVE_DEFER:
        return FERRY_PORT_ACTIVE;
    case IBV_PORT_INIT:
    case IBV_PORT_ARMED:
        return FERRY_PORT_UNCONFIGURED;
    default:
        return FERRY_PORT_DOWN;
    }
}

static void add_card(ferry_inventory_t *inventory, const char *folder)
{
    ferry_arena_t *arena = &inventory->arena;
    const char *card = strrchr(folder, '/') + 1;
    for (unsigned port = 1;; port++) {
        const char *port_folder = ferry_format(arena, "%s/ports/%u", folder, port);
        unsigned state = read_number(arena, port_folder, "state"); /* "4: ACTIVE" */
        if (state == 0 && port > 1) {
            return;
        }
        ferry_device_t *device = ferry_inventory_device(
            inventory, state == 0 ? card : ferry_format(arena, "%s:%u", card, port));
        device->rdma = true;
        device->state = state == 0 ? FERRY_PORT_UNKNOWN : port_state(state);
        device->link_layer = ferry_read_line(arena, port_folder, "link_layer");
        describe_hardware(arena, device, folder);
    }
}

static void add_cards(ferry_inventory_t *inventory, const char *sysfs)
{
    glob_t found;
    const char *pattern = ferry_format(&inventory->arena, "%s/class/{infiniband,cxi,gni}/*", sysfs);
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            add_card(inventory, found.gl_pathv[i]);
        }
    }
    globfree(&found);
}

/* UCX uses an interface that is up, running and has an address; IPv4 before IPv6. */
static void add_interface(ferry_inventory_t *inventory, const struct ifaddrs *entry,
                          const char *sysfs)
{
    ferry_arena_t *arena = &inventory->arena;
    ferry_device_t *device = ferry_inventory_device(inventory, entry->ifa_name);
    if (device->state == FERRY_PORT_UNKNOWN) {
        bool running = (entry->ifa_flags & IFF_UP) && (entry->ifa_flags & IFF_RUNNING);
        device->state = running ? FERRY_PORT_UNCONFIGURED : FERRY_PORT_DOWN;
        const char *folder = ferry_format(arena, "%s/class/net/%s", sysfs, device->name);
        device->bridge = access(ferry_format(arena, "%s/bridge", folder), F_OK) == 0;
        describe_hardware(arena, device, folder);
    }
    int family = entry->ifa_addr != NULL ? entry->ifa_addr->sa_family : AF_UNSPEC;
    const void *address = NULL;
    if (family == AF_INET) {
        address = &((const struct sockaddr_in *)entry->ifa_addr)->sin_addr;
    } else if (family == AF_INET6) {
        const struct in6_addr *six = &((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
        address = IN6_IS_ADDR_LINKLOCAL(six) ? NULL : six;
    }
    char text[INET6_ADDRSTRLEN];
    if (address != NULL && device->state == FERRY_PORT_UNCONFIGURED &&
        inet_ntop(family, address, text, sizeof(text)) != NULL) {
        device->state = FERRY_PORT_ACTIVE;
        device->address = ferry_strdup(arena, text);
    }
}

void ferry_probe_devices(ferry_inventory_t *inventory, const char *sysfs)
{
    add_cards(inventory, sysfs);
    struct ifaddrs *entries;
    if (getifaddrs(&entries) == 0) {
        for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next) {
            if (strchr(entry->ifa_name, ':') == NULL) { /* an address's label is no device */
                add_interface(inventory, entry, sysfs);
            }
        }
        freeifaddrs(entries);
    }
}

static void query_ports(ferry_inventory_t *inventory, struct ibv_device *card,
                        ferry_names_t *reached)
{
    struct ibv_context *context = ibv_open_device(card);
    if (context == NULL) {
        return;
    }
    struct ibv_device_attr attributes;
    unsigned ports = ibv_query_device(context, &attributes) == 0 ? attributes.phys_port_cnt : 0;
    for (unsigned number = 1; number <= ports; number++) {
        struct ibv_port_attr port;
        if (ibv_query_port(context, (uint8_t)number, &port) == 0) {
            ferry_device_t *device =
                ferry_inventory_device(inventory, ferry_format(&inventory->arena, "%s:%u",
                                                               ibv_get_device_name(card), number));
            device->rdma = true;
            device->state = port_state(port.state);
            device->link_layer = card->transport_type == IBV_TRANSPORT_IWARP  ? "iWARP"
                                 : port.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet"
                                                                              : "InfiniBand";
            ferry_names_add(&inventory->arena, reached, device->name);
        }
    }
    ibv_close_device(context);
}

void ferry_probe_verbs(ferry_inventory_t *inventory)
{
    ferry_names_t reached = {0};
    struct ibv_device **cards = ibv_get_device_list(NULL);
    if (cards != NULL) {
        for (struct ibv_device **card = cards; *card != NULL; card++) {
            query_ports(inventory, *card, &reached);
        }
        ibv_free_device_list(cards);
    }
    ferry_for_each_device (device, inventory) {
        if (device->rdma && device->state == FERRY_PORT_ACTIVE &&
            !ferry_names_contain(&reached, device->name)) {
            device->state = FERRY_PORT_INACCESSIBLE;
        }
    }
}
