#include "ompi/select/record.h"

#include <ucs/algorithm/crc.h>

#include "select/notice.h"
#include "select/probe.h"

/* The number changes with the record's layout. */
#define RECORD_KEY "pml.ferry.verdict.2"

enum {
    HEADER_SIZE = offsetof(ferry_record_t, aborts) + 1,
    MAX_REASON_LENGTH = 400 /* every rank receives every record */
};

_Static_assert(HEADER_SIZE == 22, "the layout in record.h");

static char *own_entry;

static uint32_t digest_of(const ferry_verdict_t *verdict, bool local)
{
    uint32_t digest = 0;
    ferry_for_each_notice (notice, verdict) {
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
                                 bool for_local_peers)
{
    const char *text = "";
    ferry_for_each_resource (resource, inventory) {
        const ferry_device_t *device = ferry_device_find(inventory, resource->device);
        ferry_role_t role = ferry_resource_role(resource);
        if (resource->opened != FERRY_USE_TRAFFIC) {
            continue;
        }
        if (role == FERRY_ROLE_RDMA || role == FERRY_ROLE_NETWORK ||
            (role == FERRY_ROLE_SHARED_MEMORY && for_local_peers)) {
            return "";
        }
        if (role == FERRY_ROLE_TCP && device != NULL && device->address != NULL &&
            strcmp(device->name, "lo") != 0) {
            text = ferry_format(arena, "%s%s=%s,", text, device->name, device->address);
        }
    }
    return text;
}

void ferry_record_publish(const ferry_inventory_t *inventory, const ferry_verdict_t *verdict,
                          const char *reason, bool aborts)
{
    ferry_arena_t arena = {0};
    ferry_record_t record = {.job_notices = digest_of(verdict, false),
                             .node_notices = digest_of(verdict, true),
                             .network_stack = network_stack(&arena),
                             .uses_ferry = reason == NULL,
                             .aborts = aborts};
    ferry_for_each_decision (decision, verdict) {
        if (record.uses_ferry && decision->use == FERRY_USE_TRAFFIC) {
            record.transports |= ferry_transport_set_of(decision->transport);
        }
    }
    reason = ferry_format(&arena, "%.*s", MAX_REASON_LENGTH, record.uses_ferry ? "" : reason);
    for (int local = 1; local >= 0; local--) {
        const char *addresses = record.uses_ferry ? tcp_addresses(&arena, inventory, local) : "";
        size_t size = HEADER_SIZE + strlen(reason) + 1 + strlen(addresses) + 1;
        free(own_entry);
        own_entry = ferry_must(malloc(size));
        stpcpy(stpcpy(mempcpy(own_entry, &record, HEADER_SIZE), reason) + 1, addresses);
        /* If this fails, peers report a missing record. */
        ferry_modex_send(local, RECORD_KEY, own_entry, size);
    }
    ferry_arena_free(&arena);
}

static const char *copy_string(ferry_arena_t *arena, const char *text)
{
    return arena != NULL && *text != '\0' ? ferry_strdup(arena, text) : "";
}

ferry_record_t ferry_record_get(ferry_name_t name, ferry_arena_t *arena)
{
    bool is_own = ferry_same_name(name, ferry_own_name());
    size_t size;
    char *entry = is_own ? own_entry : ferry_modex_recv(name, RECORD_KEY, &size);
    ferry_record_t record = {.reason = "", .addresses = "", .exists = entry != NULL};
    if (record.exists) {
        memcpy(&record, entry, HEADER_SIZE);
        const char *reason = entry + HEADER_SIZE;
        record.reason = copy_string(arena, reason);
        record.addresses = copy_string(arena, reason + strlen(reason) + 1);
    }
    if (!is_own) {
        free(entry);
    }
    return record;
}

void ferry_record_cleanup(void)
{
    free(own_entry);
    own_entry = NULL;
}

/* The host always has an ompi_proc_t for each process of the node. */
uint32_t *ferry_local_ranks(ferry_arena_t *arena, size_t *count)
{
    size_t proc_count = 0;
    ompi_proc_t **procs = ompi_proc_get_allocated(&proc_count);
    uint32_t *ranks = ferry_arena_calloc(arena, proc_count, sizeof(*ranks));
    *count = 0;
    for (size_t i = 0; i < proc_count; i++) {
        const opal_proc_t *proc = &procs[i]->super;
        if (proc->proc_name.jobid == OPAL_PROC_MY_NAME.jobid &&
            OPAL_PROC_ON_LOCAL_NODE(proc->proc_flags)) {
            ranks[(*count)++] = proc->proc_name.vpid;
        }
    }
    free(procs);
    return ranks;
}
