#include "select/report.h"

#include <string.h>

#include "select/notice.h"
#include "select/settings.h"

#define BOLD (colour ? "\033[1m" : "")
#define GREEN (colour ? "\033[32m" : "")
#define YELLOW (colour ? "\033[33m" : "")
#define PLAIN (colour ? "\033[0m" : "")

static int widest(int width, const char *text)
{
    return FERRY_MAX(width, (int)strlen(text));
}

static const char *or_dash(const char *text)
{
    return text != NULL ? text : "-";
}

static void print_resources(FILE *stream, const ferry_verdict_t *verdict, bool colour)
{
    int transport_width = widest(0, "Transport");
    int device_width = widest(0, "Device");
    ferry_for_each_decision (decision, verdict) {
        transport_width = widest(transport_width, decision->transport);
        device_width = widest(device_width, decision->device);
    }
    fprintf(stream, "\n%s%-*s  %-*s  Allowed  Reason%s\n", BOLD, transport_width, "Transport",
            device_width, "Device", PLAIN);
    ferry_for_each_decision (decision, verdict) {
        fprintf(stream, "%-*s  %-*s  %s%-7s%s  %s\n", transport_width, decision->transport,
                device_width, decision->device, decision->allowed ? GREEN : YELLOW,
                decision->allowed ? "yes" : "no", PLAIN, decision->reason);
    }
}

static void print_devices(FILE *stream, ferry_arena_t *arena, const ferry_inventory_t *inventory,
                          bool colour)
{
    int width = widest(0, "Device");
    ferry_for_each_device (device, inventory) {
        width = widest(width, device->name);
    }
    fprintf(stream, "\n%s%-*s  %-12s  %-15s  %-10s  %-9s  Distance%s\n", BOLD, width, "Device",
            "State", "Link or address", "Driver", "PCI id", PLAIN);
    ferry_for_each_device (device, inventory) {
        fprintf(stream, "%-*s  %-12s  %-15s  %-10s  %-9s  %s\n", width, device->name,
                ferry_port_state_name(device->state),
                or_dash(device->rdma ? device->link_layer : device->address),
                or_dash(device->driver), or_dash(ferry_device_pci_id(arena, device)),
                or_dash(device->distance));
    }
}

static const char *amount(ferry_arena_t *arena, uint64_t bytes)
{
    return bytes == FERRY_UNLIMITED ? "unlimited" : ferry_size_text(arena, bytes);
}

static void print_limits(FILE *stream, ferry_arena_t *arena, const ferry_limits_t *limits)
{
    fprintf(stream, "\nLocked memory:       %s%s\n", amount(arena, limits->memlock),
            limits->memlock_exempt ? " (this process is exempt)" : "");
    fprintf(stream, "Shared memory:       %s available in %s\n", amount(arena, limits->shm_free),
            ferry_printable(arena, limits->shm_folder));
    fprintf(stream, "Cross-memory attach: %s\n",
            limits->cma_forbidden != NULL ? limits->cma_forbidden : "permitted");
}

static void print_setting(FILE *stream, ferry_arena_t *arena, const char *lead,
                          const ferry_setting_t *setting)
{
    if (setting->value != NULL) {
        fprintf(stream, "%s %s\n", lead, ferry_setting_text(arena, setting));
    }
}

static void print_fallback(FILE *stream, ferry_arena_t *arena, const char *name, const char *value,
                           const char *kind)
{
    if (value != NULL && *value == '\0') {
        fprintf(stream, "Fallback: every %s is left out\n", kind);
    } else {
        print_setting(stream, arena, "Fallback:", &(ferry_setting_t){.name = name, .value = value});
    }
}

/* A listing's working devices are all among its resources. */
static bool has_idle_device(const ferry_inventory_t *inventory)
{
    ferry_for_each_device (device, inventory) {
        if (!ferry_device_may_work(device)) {
            return true;
        }
    }
    return false;
}

void ferry_report_tables(FILE *stream, const ferry_inventory_t *inventory,
                         const ferry_settings_t *settings, const ferry_verdict_t *verdict,
                         bool colour)
{
    ferry_arena_t arena = {0};
    fprintf(stream, "%s UCX %u.%u", inventory->live ? "Running" : "Settings are read as by",
            inventory->ucx_version / 100, inventory->ucx_version % 100);
    if (inventory->ucx_library != NULL) {
        fprintf(stream, " from %s", ferry_printable(&arena, inventory->ucx_library));
    }
    fputc('\n', stream);
    print_setting(stream, &arena, "Setting:", &settings->ucx_tls);
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        print_setting(stream, &arena, "Setting:", &settings->ucx_devices[type]);
    }
    print_fallback(stream, &arena, "UCX_TLS", verdict->fallback.tls, "transport");
    print_fallback(stream, &arena, "UCX_NET_DEVICES", verdict->fallback.net_devices,
                   "network device");
    print_resources(stream, verdict, colour);
    if (inventory->limits.shm_folder != NULL || has_idle_device(inventory)) {
        print_devices(stream, &arena, inventory, colour);
    }
    if (inventory->limits.shm_folder != NULL) {
        print_limits(stream, &arena, &inventory->limits);
    }
    ferry_arena_free(&arena);
}

const char *ferry_report_notices(ferry_verdict_t *verdict, unsigned scopes, bool colour)
{
    const char *text = "";
    ferry_for_each_notice (notice, verdict) {
        if (scopes & (notice->local ? FERRY_SCOPE_NODE : FERRY_SCOPE_JOB)) {
            text = ferry_format(ferry_verdict_arena(verdict), "%s  %s[%s]%s %s\n    %sFix:%s %s\n",
                                text, YELLOW, notice->code, PLAIN, notice->message, BOLD, PLAIN,
                                notice->fix);
        }
    }
    return text;
}
