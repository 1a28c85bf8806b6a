/* What a node says of itself. It travels as a header and then triples of strings:
 *
 *     "0" to "2" (a fact's kind), name, value        or        a notice's code, message, fix */
#include "tools/check/check.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ompi/check/host.h"
#include "select/probe.h"

/* The launcher gives each rank other MCA parameters of its own. */
#define COMPARED_PARAMETERS "@(pml|osc|coll|btl|mtl|opal_common_ucx|mpi_leave_pinned)?(_*)"

typedef struct header {
    uint64_t memlock;
    uint32_t has_rdma;
    uint32_t has_osc;
} header_t;

typedef struct writer {
    ferry_arena_t *arena;
    FILE *stream;
} writer_t;

static void add_triple(const writer_t *writer, const char *first, const char *second,
                       const char *third)
{
    fprintf(writer->stream, "%s%c%s%c%s%c", first, 0, second, 0, third, 0);
}

static void add_fact(const writer_t *writer, ferry_fact_kind_t kind, const char *name,
                     const char *value)
{
    if (value != NULL) {
        add_triple(writer, ferry_format(writer->arena, "%d", kind),
                   ferry_printable(writer->arena, name), ferry_printable(writer->arena, value));
    }
}

static void add_versions(const writer_t *writer)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    add_fact(writer, FERRY_FACT_VERSION, "ferry", PACKAGE_VERSION);
    add_fact(writer, FERRY_FACT_VERSION, "Open MPI", ferry_host_version(writer->arena));
    add_fact(writer, FERRY_FACT_VERSION, "UCX",
             ferry_format(writer->arena, "%u.%u.%u", major, minor, release));
}

static void add_if_from_file(const writer_t *writer, const ferry_setting_t *setting)
{
    if (setting->file != NULL) {
        add_fact(writer, FERRY_FACT_SETTING, setting->name, setting->value);
    }
}

static void add_settings(const writer_t *writer, const ferry_settings_t *settings)
{
    add_if_from_file(writer, &settings->ucx_tls);
    ferry_for_each (setting, settings->ucx_devices, FERRY_DEVICE_TYPES) {
        add_if_from_file(writer, setting);
    }
    for (char **variable = environ; *variable != NULL; variable++) {
        if (ferry_matches(*variable, "?(MPI_)UCX_*=*")) {
            add_fact(writer, FERRY_FACT_SETTING, ferry_before(writer->arena, *variable, "="),
                     strchr(*variable, '=') + 1);
        }
    }
    size_t count;
    const ferry_setting_t *parameters = ferry_check_mca_settings(writer->arena, &count);
    ferry_for_each (parameter, parameters, count) {
        if (ferry_matches(parameter->name, COMPARED_PARAMETERS)) {
            add_fact(writer, FERRY_FACT_SETTING, parameter->name, parameter->value);
        }
    }
}

/* Nodes list their devices in different orders, so the name settles a tie. */
static const ferry_resource_t *fastest_network(const ferry_inventory_t *inventory)
{
    const ferry_resource_t *best = NULL;
    ferry_for_each_resource (resource, inventory) {
        if (resource->opened == FERRY_USE_TRAFFIC && resource->type == FERRY_DEVICE_NETWORK &&
            strcmp(resource->device, "lo") != 0 &&
            (best == NULL || resource->megabytes_per_second > best->megabytes_per_second ||
             (resource->megabytes_per_second == best->megabytes_per_second &&
              strcmp(resource->device, best->device) < 0))) {
            best = resource;
        }
    }
    return best;
}

/* A port at half its rate is within the margin of the measurements, but shows here. */
static void add_port(const writer_t *writer, const ferry_resource_t *resource)
{
    ferry_arena_t *arena = writer->arena;
    const char *port = strchr(resource->device, ':');
    if (ferry_resource_role(resource) == FERRY_ROLE_TCP) {
        const char *folder = ferry_format(arena, "/sys/class/net/%s", resource->device);
        add_fact(writer, FERRY_FACT_DEVICE, "The interface's speed in Mbit/s",
                 ferry_read_line(arena, folder, "speed"));
        add_fact(writer, FERRY_FACT_DEVICE, "The interface's MTU",
                 ferry_read_line(arena, folder, "mtu"));
    } else if (port != NULL) {
        const char *folder = ferry_format(arena, "/sys/class/infiniband/%s/ports/%s",
                                          ferry_before(arena, resource->device, ":"), port + 1);
        add_fact(writer, FERRY_FACT_DEVICE, "The RDMA port's rate",
                 ferry_read_line(arena, folder, "rate"));
    }
}

/* The settings name no number of ranks, so the verdict is for a full node, and for any user. */
void *ferry_facts_pack(ferry_arena_t *arena, size_t *size)
{
    ferry_settings_t *settings = ferry_settings_read();
    ferry_check_read_parameters(settings);
    ferry_inventory_t *inventory = ferry_inventory_probe(settings);
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);

    char *data;
    writer_t writer = {arena, ferry_must(open_memstream(&data, size))};
    header_t header = {inventory->limits.memlock, ferry_check_has_rdma(), ferry_check_has_osc()};
    fwrite(&header, sizeof(header), 1, writer.stream);
    add_versions(&writer);
    add_settings(&writer, settings);
    const ferry_resource_t *network = fastest_network(inventory);
    if (network != NULL) {
        add_port(&writer, network);
    }
    ferry_for_each_notice (notice, verdict) {
        add_triple(&writer, notice->code, notice->message, notice->fix);
    }
    fclose(writer.stream);

    void *copy = memcpy(ferry_arena_calloc(arena, *size, 1), ferry_must(data), *size);
    free(data);
    ferry_verdict_free(verdict);
    ferry_inventory_free(inventory);
    ferry_settings_free(settings);
    return copy;
}

bool ferry_facts_unpack(ferry_arena_t *arena, const char *data, size_t size, ferry_node_t *node)
{
    header_t header;
    if (size <= sizeof(header) || data[size - 1] != '\0') {
        return false;
    }
    memcpy(&header, data, sizeof(header));
    node->memlock = header.memlock;
    node->has_rdma = header.has_rdma;
    node->has_osc = header.has_osc;
    for (const char *next = data + sizeof(header); next < data + size;) {
        const char *words[3];
        for (size_t i = 0; i < FERRY_COUNT(words); i++) {
            if (next == data + size) {
                return false;
            }
            words[i] = next;
            next += strlen(next) + 1;
        }
        unsigned kind = (unsigned)(words[0][0] - '0');
        if (kind <= FERRY_FACT_DEVICE) {
            node->facts =
                ferry_arena_grow(arena, node->facts, node->fact_count, sizeof(ferry_fact_t));
            node->facts[node->fact_count++] = (ferry_fact_t){kind, words[1], words[2]};
        } else {
            node->notices =
                ferry_arena_grow(arena, node->notices, node->notice_count, sizeof(ferry_notice_t));
            node->notices[node->notice_count++] =
                (ferry_notice_t){.code = words[0], .message = words[1], .fix = words[2]};
        }
    }
    return true;
}
