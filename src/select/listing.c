/* Reads the output of `ucx_info -d`, as people paste it. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "select/inventory.h"

#define UNFILTERED "; give the output of ucx_info -d unfiltered"

enum {
    MAX_ENTRIES = 1024,
    MAX_NAME_LENGTH = 63
};

typedef struct reader {
    ferry_inventory_t *inventory;
    size_t line_number;
    const char *error;
    /* What tells a listing that was filtered or sorted. */
    bool saw_domain;
    bool saw_status;
    bool saw_device; /* under a transport */
    size_t transport_lines;
    size_t device_lines;
    size_t changes_of_kind; /* between those two */
    bool last_was_device;
    unsigned long number; /* before this line, from uniq -c or cat -n; or 0 */
    unsigned long last_number;
    bool numbers_fall;
    bool has_repeated_name;
    /* The block that is being read. The strings point into the text. */
    const char *domain;
    bool domain_is_rdma;
    const char *transport;
    bool transport_has_hash;
    bool transport_is_bare;
    ferry_resource_t *resource;
} reader_t;

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Removes terminal colours, and turns a web page's no-break spaces back into spaces. */
static void make_plain(char *line)
{
    char *end = line;
    for (const char *next = line; *next != '\0';) {
        if (next[0] == '\033' && next[1] == '[') {
            next += 2 + strspn(next + 2, "0123456789;?");
            next += *next != '\0';
        } else if (strncmp(next, "\xc2\xa0", 2) == 0) {
            *end++ = ' ';
            next += 2;
        } else {
            *end++ = *next++;
        }
    }
    *end = '\0';
}

/* The first word of `value`, or NULL after setting the error. */
static const char *take_name(reader_t *reader, const char *what, char *value)
{
    ferry_arena_t *arena = &reader->inventory->arena;
    size_t length = 0;
    while (value[length] > ' ' && value[length] < 0x7f) {
        length++;
    }
    if (length == 0 || length > MAX_NAME_LENGTH ||
        (value[length] != '\0' && !isspace((unsigned char)value[length]))) {
        reader->error = ferry_format(arena, "line %zu: \"%s\" is not the name of a %s",
                                     reader->line_number, ferry_printable(arena, value), what);
        return NULL;
    }
    value[length] = '\0';
    return value;
}

/* A listing names no drivers, but pml_ferry_devices may. */
static const char *usual_driver(const char *device, const char *transport)
{
    if (starts_with(device, "mlx5_") || strstr(transport, "_mlx5") != NULL) {
        return "mlx5_core";
    }
    return starts_with(device, "mlx4_") ? "mlx4_core" : NULL;
}

static void add_idle_card(reader_t *reader, const char *name, ferry_port_state_t state)
{
    ferry_device_t *device = ferry_inventory_device(reader->inventory, name);
    device->rdma = true;
    device->state = state;
    device->driver = usual_driver(name, "");
}

static void add_resource(reader_t *reader, const char *name)
{
    reader->transport_is_bare = false;
    /* Until 1.9 these were listed as transports. They only set up connections. */
    if (fnmatch("@(cm|rdmacm|sockcm)", reader->transport, FNM_EXTMATCH) == 0) {
        return;
    }
    /* Until 1.6, shared memory was one transport, with posix, sysv and xpmem as its devices. */
    const char *transport = reader->transport;
    if (strcmp(transport, "mm") == 0) {
        const char *kind = strcmp(name, FERRY_NO_DEVICE) != 0 ? name : reader->domain;
        transport = kind != NULL && ferry_transport_find(kind) != NULL ? kind : "posix";
        name = "memory";
    }
    reader->resource = ferry_inventory_resource(reader->inventory, transport, name);
    const ferry_transport_t *known = ferry_transport_find(transport);
    bool rdma = known != NULL ? known->role == FERRY_ROLE_RDMA : reader->domain_is_rdma;
    if (strcmp(name, FERRY_NO_DEVICE) != 0 &&
        (rdma || (known != NULL && known->role == FERRY_ROLE_TCP))) {
        ferry_device_t *device = ferry_inventory_device(reader->inventory, name);
        device->rdma = rdma;
        device->state = FERRY_PORT_ACTIVE; /* UCX lists no others */
        if (device->driver == NULL) {
            device->driver = usual_driver(name, transport);
        }
    } else if (rdma && reader->domain != NULL && reader->domain_is_rdma) {
        add_idle_card(reader, reader->domain, FERRY_PORT_UNOFFERED);
    }
}

/* A transport with no "Device:" line still gets a resource. */
static void add_missing_device(reader_t *reader)
{
    if (reader->transport != NULL && reader->transport_is_bare) {
        add_resource(reader, FERRY_NO_DEVICE);
    }
}

static void end_transport(reader_t *reader)
{
    add_missing_device(reader);
    reader->transport = NULL;
    reader->resource = NULL;
}

/* For a domain that has no Component line. The others are named after their transports. */
static bool looks_like_card(const char *domain)
{
    return domain[0] != '\0' && isdigit((unsigned char)domain[strlen(domain) - 1]);
}

static void start_domain(reader_t *reader, char *value)
{
    end_transport(reader);
    reader->saw_domain = true;
    bool old_style = starts_with(value, "ib/");
    reader->domain = take_name(reader, "memory domain", value + (old_style ? strlen("ib/") : 0));
    reader->domain_is_rdma = old_style;
}

/* What old releases called the transports. */
static const char *current_name(const char *transport)
{
    static const char *const renamed[][2] = {
        {"rc", "rc_verbs"}, {"ud", "ud_verbs"}, {"dc", "dc_mlx5"}};
    for (size_t i = 0; transport != NULL && i < FERRY_COUNT(renamed); i++) {
        if (strcmp(transport, renamed[i][0]) == 0) {
            return renamed[i][1];
        }
    }
    return transport;
}

/* A line such as "< failed to open interface >". */
static void read_status(reader_t *reader, char *status)
{
    static const char failed_domain[] = "failed to open memory domain ";
    reader->saw_status |= starts_with(status, "no supported") || starts_with(status, "failed to");
    if (starts_with(status, "no supported devices")) {
        add_missing_device(reader);
        if (reader->transport == NULL && reader->domain != NULL &&
            (reader->domain_is_rdma || looks_like_card(reader->domain))) {
            add_idle_card(reader, reader->domain, FERRY_PORT_UNOFFERED);
        }
    } else if (ferry_matches(status, "failed to @(open|query) interface*")) {
        add_missing_device(reader);
        if (reader->resource != NULL) {
            reader->resource->failure = "UCX failed to open its interface";
        }
    } else if (starts_with(status, failed_domain)) {
        status[strcspn(status, ">")] = '\0';
        start_domain(reader, status + strlen(failed_domain));
        if (reader->domain != NULL && looks_like_card(reader->domain)) {
            add_idle_card(reader, reader->domain, FERRY_PORT_INACCESSIBLE);
        }
    }
}

static void read_attribute(ferry_resource_t *resource, const char *label, const char *value)
{
    static const struct {
        const char *prefix;
        unsigned capability;
    } operations[] = {{"am_", FERRY_CAP_SEND_MESSAGES},
                      {"get_zcopy", FERRY_CAP_READ_REMOTE},
                      {"put_zcopy", FERRY_CAP_WRITE_REMOTE},
                      {"atomic_", FERRY_CAP_DO_ATOMICS},
                      {"get_", 0},
                      {"put_", 0},
                      {"connection", 0}};
    for (size_t i = 0; i < FERRY_COUNT(operations); i++) {
        if (starts_with(label, operations[i].prefix)) {
            resource->capabilities |= FERRY_CAP_KNOWN | operations[i].capability;
        }
    }
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        if (strcmp(label, "Type") == 0 && starts_with(value, ferry_device_type_name(type))) {
            resource->type = type;
        }
    }
    if (strcmp(label, "bandwidth") == 0) { /* "A/ppn + B MB/sec" or "B MB/sec" */
        const char *plus = strchr(value, '+');
        double total = strtod(value, NULL) + (plus != NULL ? strtod(plus + 1, NULL) : 0);
        resource->megabytes_per_second = total > 0 && total < 1e12 ? total : 0;
    }
}

static void count_name_line(reader_t *reader, bool is_device)
{
    bool is_first = reader->transport_lines + reader->device_lines == 0;
    reader->changes_of_kind += !is_first && is_device != reader->last_was_device;
    reader->last_was_device = is_device;
    reader->device_lines += is_device;
    reader->transport_lines += !is_device;
    reader->has_repeated_name |= reader->number > 1;
}

static void read_device(reader_t *reader, char *value)
{
    const char *name = take_name(reader, "device", value);
    if (name == NULL) {
        return;
    }
    /* Within a node there is nothing to choose, so a lost name loses nothing. */
    const ferry_transport_t *known = ferry_transport_find(reader->transport);
    bool needs_none = known != NULL && (known->type == FERRY_DEVICE_INTRA_NODE ||
                                        known->type == FERRY_DEVICE_LOOPBACK);
    reader->saw_device = true;
    add_resource(reader, needs_none && strcmp(name, FERRY_NO_DEVICE) == 0 ? "memory" : name);
}

static void read_field(reader_t *reader, const char *label, char *value, bool has_hash)
{
    if (strcasecmp(label, "Memory domain") == 0) {
        start_domain(reader, value);
    } else if (strcasecmp(label, "Component") == 0) {
        reader->domain_is_rdma = strcmp(value, "ib") == 0;
    } else if (strcasecmp(label, "Connection manager") == 0) {
        end_transport(reader);
        reader->domain = NULL;
    } else if (strcmp(label, "Transport") == 0 && (has_hash || strchr(value, ' ') == NULL)) {
        end_transport(reader);
        count_name_line(reader, false);
        reader->transport = current_name(take_name(reader, "transport", value));
        reader->transport_has_hash = has_hash;
        reader->transport_is_bare = true;
    } else if (reader->transport == NULL) {
        if (strcmp(label, "Device") == 0) {
            count_name_line(reader, true);
        }
    } else if (strcmp(label, "Device") == 0 && (has_hash == reader->transport_has_hash ||
                                                (has_hash && reader->transport_is_bare))) {
        count_name_line(reader, true);
        reader->transport_has_hash = has_hash; /* a paste often loses its very first # */
        read_device(reader, value);
    } else if (has_hash == reader->transport_has_hash && reader->resource != NULL) {
        /* Any other line is another program's output. */
        read_attribute(reader->resource, label, value);
    }
}

/* The first line of `ucx_info -v`, which is often pasted too. */
static void read_version(reader_t *reader, const char *content)
{
    static const char *const labels[] = {"Library version: ", "UCT version=", "Version "};
    for (size_t i = 0; i < FERRY_COUNT(labels); i++) {
        if (starts_with(content, labels[i]) && starts_with(content + strlen(labels[i]), "1.")) {
            unsigned long minor = strtoul(content + strlen(labels[i]) + strlen("1."), NULL, 10);
            reader->inventory->ucx_version = FERRY_UCX(1, minor < 99 ? minor : 99);
        }
    }
}

/* UCX logs "... max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)". */
static void read_memlock(reader_t *reader, const char *line)
{
    const char *advice = strstr(line, "(ulimit -l)");
    const char *current = advice != NULL ? strstr(advice, "(current: ") : NULL;
    if (current != NULL) {
        char *unit;
        unsigned long kibibytes = strtoul(current + strlen("(current: "), &unit, 10);
        if (starts_with(unit, " kbytes")) {
            reader->inventory->limits.memlock_known = true;
            reader->inventory->limits.memlock = (uint64_t)kibibytes << 10;
        }
    }
}

/* Returns the rest of the line. Line numbers rise, and counts of like lines do not. */
static char *read_number(reader_t *reader, char *line)
{
    char *start = line + strspn(line, "> \t");
    char *end = start + strspn(start, "0123456789");
    reader->number = end > start && isspace((unsigned char)*end) ? strtoul(start, NULL, 10) : 0;
    char *rest = reader->number > 0 ? end + strspn(end, " \t") : start;
    if (reader->number > 0 &&
        (strstr(rest, "Transport:") != NULL || strstr(rest, "Device:") != NULL)) {
        reader->numbers_fall |= reader->number <= reader->last_number;
        reader->last_number = reader->number;
    }
    return rest;
}

static void read_line(reader_t *reader, char *line)
{
    make_plain(line);
    read_memlock(reader, line);
    line = read_number(reader, line);
    /* Mail, mpirun and pdsh put prefixes before the '#'. Markdown swallows it. */
    char *hash = strchr(line, '#');
    char *content = ferry_trim(hash != NULL ? hash + strspn(hash, "#") : line);
    char *colon = strchr(content, ':');
    if (hash != NULL) {
        read_version(reader, content);
    }
    if (*content == '<' || *content == '(') {
        read_status(reader, ferry_trim(content + 1));
    } else if (colon != NULL) {
        *colon = '\0';
        read_field(reader, ferry_trim(content), ferry_trim(colon + 1), hash != NULL);
    }
    if (reader->inventory->resource_count > MAX_ENTRIES ||
        reader->inventory->device_count > MAX_ENTRIES) {
        reader->error =
            ferry_format(&reader->inventory->arena,
                         "it lists more than %d resources, which is the limit", MAX_ENTRIES);
    }
}

/* Why the lines that were read do not say what the machine has, or NULL. */
static const char *find_filtering(const reader_t *reader)
{
    if (reader->transport_lines == 0) {
        return reader->saw_domain && reader->saw_status ? NULL
               : reader->saw_domain || (reader->device_lines > 1)
                   ? "it has no \"Transport:\" lines" UNFILTERED
                   : "it has no \"Memory domain:\" or \"Transport:\" line, so it is not the output "
                     "of ucx_info -d";
    }
    if (reader->device_lines == 0) {
        return reader->saw_status
                   ? NULL
                   : "it has \"Transport:\" lines but no \"Device:\" lines" UNFILTERED;
    }
    bool is_sorted =
        reader->changes_of_kind == 1 &&
        (!reader->saw_device || (reader->transport_lines > 2 && reader->device_lines > 1));
    if (is_sorted || (reader->numbers_fall && reader->has_repeated_name)) {
        return "its lines have been sorted or counted (sort, uniq -c), so they no longer say which "
               "device belongs to which transport" UNFILTERED;
    }
    return NULL;
}

/* Several components open a card, and one that has no use for it does not make it idle. */
static void reconcile_cards(ferry_inventory_t *inventory)
{
    size_t kept = 0;
    for (size_t i = 0; i < inventory->device_count; i++) {
        ferry_device_t device = inventory->devices[i];
        bool has_resource = false;
        ferry_for_each_resource (resource, inventory) {
            if (ferry_device_covers(&device, resource->device)) {
                const ferry_transport_t *known = ferry_transport_find(resource->transport);
                has_resource |= ferry_resource_role(resource) == FERRY_ROLE_RDMA;
                device.opens_rc |= known != NULL && (known->traits & FERRY_TRAIT_RELIABLE) &&
                                   (resource->capabilities & FERRY_CAP_KNOWN);
            }
        }
        if (ferry_device_may_work(&device) || !has_resource) {
            inventory->devices[kept++] = device;
        }
    }
    inventory->device_count = kept;
}

static void read_lines(reader_t *reader, char *text)
{
    text += starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    while (*text != '\0' && reader->error == NULL) {
        char *line = text;
        char *end = line + strcspn(line, "\r\n");
        text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        reader->line_number++;
        read_line(reader, line);
    }
    end_transport(reader);
    if (reader->error == NULL) {
        reader->error = find_filtering(reader);
        reconcile_cards(reader->inventory);
    }
}

ferry_inventory_t *ferry_inventory_parse(const char *text, size_t length, char **error)
{
    reader_t reader = {.inventory = ferry_inventory_new()};
    ferry_arena_t *arena = &reader.inventory->arena;
    if (length > FERRY_LISTING_MAX_BYTES) {
        reader.error = ferry_format(arena, "it is larger than %s, the limit for a listing",
                                    ferry_size_text(arena, FERRY_LISTING_MAX_BYTES));
    } else if (length == 0) {
        reader.error = "it is empty, so it is not the output of ucx_info -d";
    } else if (memchr(text, '\0', length) != NULL) {
        reader.error = "it has NUL bytes, so it is not the output of ucx_info -d as plain text; "
                       "if it is UTF-16, convert it with iconv -f UTF-16 -t UTF-8";
    } else {
        char *copy = ferry_must(strndup(text, length));
        read_lines(&reader, copy);
        free(copy);
    }
    if (reader.error == NULL) {
        return reader.inventory;
    }
    *error = ferry_must(strdup(reader.error));
    ferry_inventory_free(reader.inventory);
    return NULL;
}
