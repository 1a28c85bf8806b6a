#include "ompi/compat/series.h"

#include "ompi/select/record.h"

#include <ucs/algorithm/crc.h>

#include "select/probe.h"

/* The number changes with the record's layout. */
#define RECORD_KEY "pml.ferry.verdict.2"

enum {
    LONGEST_EXCUSE = 400 /* every rank receives every record */
};

static ferry_record_t *own;

static uint32_t digest_of(const ferry_verdict_t *verdict, bool local)
{
    uint32_t digest = 0;
    for (size_t i = 0; i < verdict->notice_count; i++) {
        const ferry_notice_t *notice = &verdict->notices[i];
        /* Not the message: for one and the same fault, ranks may quote different amounts of free
         * space, or list their interfaces in a different order. */
        if (notice->local == local) {
            digest = ucs_crc32(digest, notice->code, strlen(notice->code));
            digest = ucs_crc32(digest, notice->fix, strlen(notice->fix)) | 1;
        }
    }
    return digest;
}

static uint32_t network_stack(ferry_arena_t *arena)
{
    const char *boot = ferry_read_line(arena, "/proc/sys/kernel/random", "boot_id");
    boot = boot != NULL ? boot : opal_process_info.nodename;
    return ucs_crc32((uint32_t)ferry_namespace_id("/proc/self/ns/net"), boot, strlen(boot));
}

static const char *tcp_addresses(ferry_arena_t *arena, const ferry_inventory_t *inventory,
                                 bool for_neighbours)
{
    const char *text = "";
    for (size_t i = 0; i < inventory->resource_count; i++) {
        const ferry_resource_t *resource = &inventory->resources[i];
        const ferry_device_t *device = ferry_device_find(inventory, resource->device);
        ferry_role_t role = ferry_resource_role(resource);
        if (resource->opened != FERRY_USE_TRAFFIC) {
            continue;
        }
        if (role == FERRY_ROLE_RDMA || role == FERRY_ROLE_NETWORK ||
            (role == FERRY_ROLE_SHARED_MEMORY && for_neighbours)) {
            return "";
        }
        if (role == FERRY_ROLE_TCP && device != NULL && device->address != NULL &&
            strcmp(device->name, "lo") != 0) {
            text = ferry_format(arena, "%s%s=%s,", text, device->name, device->address);
        }
    }
    return text;
}

static ferry_transport_set_t open_transports(const ferry_verdict_t *verdict)
{
    ferry_transport_set_t set = 0;
    for (size_t i = 0; i < verdict->decision_count; i++) {
        const ferry_decision_t *decision = &verdict->decisions[i];
        set |= decision->use == FERRY_USE_TRAFFIC ? ferry_transport_set_of(decision->transport) : 0;
    }
    return set;
}

void ferry_record_publish(const ferry_inventory_t *inventory, const ferry_verdict_t *verdict,
                          const char *excuse, bool stops)
{
    ferry_arena_t arena = {0};
    ferry_record_t head = {.transports = excuse == NULL ? open_transports(verdict) : 0,
                           .job_notices = digest_of(verdict, false),
                           .local_notices = digest_of(verdict, true),
                           .network_stack = network_stack(&arena),
                           .uses_ferry = excuse == NULL,
                           .stops = stops};
    const char *why = ferry_format(&arena, "%.*s", LONGEST_EXCUSE, excuse != NULL ? excuse : "");
    for (int for_neighbours = 1; for_neighbours >= 0; for_neighbours--) {
        const char *addresses =
            excuse != NULL ? "" : tcp_addresses(&arena, inventory, for_neighbours);
        size_t size = sizeof(head) + strlen(why) + strlen(addresses) + 2;
        free(own);
        own = ferry_must(calloc(1, size));
        *own = head;
        memcpy(stpcpy(own->text, why) + 1, addresses, strlen(addresses) + 1);
        /* If this fails, peers report a missing record. */
        ferry_series_publish(for_neighbours, RECORD_KEY, own, size);
    }
    ferry_arena_free(&arena);
}

const ferry_record_t *ferry_record_own(void)
{
    return own;
}

void ferry_record_forget(void)
{
    free(own);
    own = NULL;
}

ferry_record_t *ferry_record_fetch(ferry_name_t name)
{
    size_t size;
    return ferry_series_fetch(name, RECORD_KEY, &size);
}

const char *ferry_record_addresses(const ferry_record_t *record)
{
    return record->text + strlen(record->text) + 1;
}
