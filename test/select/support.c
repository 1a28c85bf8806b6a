#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef SAMPLES
#define SAMPLES "test/select/data"
#endif

ferry_inventory_t *machine;
ferry_settings_t settings;
ferry_verdict_t *verdict;
static ferry_arena_t arena;

int forget_machine(void **state)
{
    (void)state;
    ferry_verdict_free(verdict);
    ferry_inventory_free(machine);
    ferry_arena_free(&arena);
    verdict = NULL;
    machine = NULL;
    settings = (ferry_settings_t){0};
    return 0;
}

void make_machine(const char *resources)
{
    forget_machine(NULL);
    machine = ferry_inventory_new();
    machine->ucx_version = FERRY_UCX(1, 13);
    ferry_names_t words = ferry_names_split(&arena, resources);
    for (size_t i = 0; i < words.count; i++) {
        char *name = ferry_format(&arena, "%s", words.items[i]);
        const char *transport = strsep(&name, "/");
        if (ferry_inventory_resource(machine, transport, name)->type == FERRY_DEVICE_NETWORK) {
            ferry_device_t *device = ferry_inventory_device(machine, name);
            device->rdma = strcmp(transport, "tcp") != 0;
            device->state = FERRY_PORT_ACTIVE;
        }
    }
}

void parse_machine(const char *listing)
{
    forget_machine(NULL);
    char *error = NULL;
    machine = ferry_inventory_parse(listing, strlen(listing), &error);
    assert_string_equal(error != NULL ? error : "", "");
}

char *read_sample(const char *name)
{
    FILE *stream = fopen(ferry_format(&arena, "%s/%s", SAMPLES, name), "r");
    assert_non_null(stream);
    char *text = NULL;
    size_t size = 0;
    assert_true(getdelim(&text, &size, '\0', stream) > 0);
    fclose(stream);
    return text;
}

ferry_device_t *add_card(const char *name, ferry_port_state_t state)
{
    ferry_device_t *device = ferry_inventory_device(machine, name);
    device->rdma = true;
    device->state = state;
    return device;
}

void set_tls(const char *value)
{
    settings.ucx_tls = (ferry_setting_t){.name = "UCX_TLS", .value = value};
}

void set_net_devices(const char *value)
{
    settings.ucx_devices[FERRY_DEVICE_NETWORK] =
        (ferry_setting_t){.name = "UCX_NET_DEVICES", .value = value};
}

void judge(void)
{
    ferry_verdict_free(verdict);
    verdict = ferry_judge(machine, &settings);
    assert_int_equal(verdict->decision_count, machine->resource_count);
    for (size_t i = 0; i < verdict->decision_count; i++) {
        assert_true(strlen(verdict->decisions[i].reason) > strlen("(null)"));
    }
}

static const char *name_of(const ferry_decision_t *decision)
{
    return ferry_format(&arena, "%s/%s", decision->transport, decision->device);
}

const ferry_decision_t *decision_on(const char *resource)
{
    for (size_t i = 0; i < verdict->decision_count; i++) {
        if (strcmp(name_of(&verdict->decisions[i]), resource) == 0) {
            return &verdict->decisions[i];
        }
    }
    fail_msg("no decision on %s", resource);
    abort();
}

const char *allowed(void)
{
    const char *text = "";
    for (size_t i = 0; i < verdict->decision_count; i++) {
        if (verdict->decisions[i].allowed) {
            text = ferry_format(&arena, "%s%s ", text, name_of(&verdict->decisions[i]));
        }
    }
    return text;
}

const char *codes(void)
{
    const char *text = "";
    for (size_t i = 0; i < verdict->notice_count; i++) {
        text = ferry_format(&arena, "%s%s%s", text, i > 0 ? " " : "", verdict->notices[i].code);
    }
    return text;
}

const ferry_notice_t *notice(const char *code)
{
    for (size_t i = 0; i < verdict->notice_count; i++) {
        if (strcmp(verdict->notices[i].code, code) == 0) {
            return &verdict->notices[i];
        }
    }
    fail_msg("no %s among the notices \"%s\"", code, codes());
    abort();
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text == NULL || strstr(text, part) == NULL) {
        fail_msg("%s:%d: \"%s\" lacks \"%s\"", file, line, text != NULL ? text : "NULL", part);
    }
}
