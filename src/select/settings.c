/* Finds UCX's variables where UCX finds them. */
#include <ferry/select.h>

#include <ctype.h>
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ucs/type/status.h>

#include "select/inventory.h"
#include "select/settings.h"
#include "select/ucx_lists.h"

enum {
    VARIABLES = 1 + FERRY_DEVICE_TYPES,
    PREFIX_LENGTH = sizeof("MPI_") - 1,
    UCX_LINE_BYTES = 200 /* UCX reads a longer line of ucx.conf as several */
};

/* Each also has a spelling without "MPI_", which ranks lower. */
static const char *const variables[VARIABLES] = {"MPI_UCX_TLS", "MPI_UCX_NET_DEVICES",
                                                 "MPI_UCX_SHM_DEVICES", "MPI_UCX_ACC_DEVICES",
                                                 "MPI_UCX_SELF_DEVICES"};

/* Names that look right and do nothing. */
static const char *const unread_variables[] = {
    "OMPI_UCX_TLS",   "OMPI_UCX_NET_DEVICES", "OMPI_MCA_UCX_TLS", "OMPI_MCA_UCX_NET_DEVICES",
    "UCX_NET_DEVICE", "UCX_DEVICES",          "ucx_tls",          "ucx_net_devices"};

typedef struct owned_settings {
    ferry_settings_t settings;
    ferry_arena_t arena;
    ferry_setting_t plain[VARIABLES];
    ferry_setting_t prefixed[VARIABLES];
} owned_settings_t;

static void assign(owned_settings_t *owned, const char *name, const char *value, const char *file)
{
    for (size_t i = 0; i < VARIABLES && value != NULL; i++) {
        bool prefixed = strcmp(name, variables[i]) == 0;
        if (prefixed || strcmp(name, variables[i] + PREFIX_LENGTH) == 0) {
            *(prefixed ? &owned->prefixed[i] : &owned->plain[i]) =
                (ferry_setting_t){.value = ferry_strdup(&owned->arena, value),
                                  .name = variables[i] + (prefixed ? 0 : PREFIX_LENGTH),
                                  .file = file};
        }
    }
}

static char *without_comment(char *text)
{
    for (char *next = text; *next != '\0'; next++) {
        if (isspace((unsigned char)next[0]) && next[1] == ';') {
            next[1] = '\0';
        }
    }
    return ferry_trim(text);
}

/* The INI dialect of ucx.conf. libucs's own reader is private to it in newer releases. */
static void read_stream(owned_settings_t *owned, FILE *stream, const char *path)
{
    char line[UCX_LINE_BYTES];
    char name[UCX_LINE_BYTES] = "";
    for (bool first = true; fgets(line, sizeof(line), stream) != NULL; first = false) {
        char *start = ferry_trim(first && strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
        char *separator = start + strcspn(start, "=:");
        if (strchr("#;", *start) != NULL) {
            continue;
        }
        if (start > line && name[0] != '\0') {
            assign(owned, name, start, path); /* an indented line replaces the value above it */
        } else if (*start == '[') {
            name[0] = '\0';
        } else if (*separator != '\0') {
            *separator = '\0';
            snprintf(name, sizeof(name), "%s", ferry_trim(start));
            assign(owned, name, without_comment(separator + 1), path);
        }
    }
}

static void read_file(owned_settings_t *owned, const char *folder)
{
    if (folder == NULL) {
        return;
    }
    const char *path = ferry_format(&owned->arena, "%s/ucx.conf", folder);
    FILE *stream = fopen(path, "re");
    if (stream != NULL) {
        read_stream(owned, stream, path);
        fclose(stream);
    }
}

static void read_library_file(owned_settings_t *owned)
{
    Dl_info library;
    if (dladdr(ucs_status_string(UCS_OK), &library) != 0) {
        const char *folder = dirname(ferry_strdup(&owned->arena, library.dli_fname));
        bool in_subfolder = ferry_ucx_version() >= FERRY_UCX(1, 17);
        read_file(owned,
                  ferry_format(&owned->arena, "%s/../etc%s", folder, in_subfolder ? "/ucx" : ""));
    }
}

static ferry_settings_t *resolve_prefixes(owned_settings_t *owned)
{
    for (size_t i = 0; i < VARIABLES; i++) {
        /* UCX parses the plain variable first, and stops there if that fails. */
        ferry_list_t plain = (i == 0 ? ferry_tls_parse : ferry_devices_parse)(
            &owned->arena, owned->plain[i].value, ferry_ucx_version());
        bool overridden =
            owned->prefixed[i].value != NULL && plain.error != FERRY_LIST_ALL_NOT_ALONE;
        *(i == 0 ? &owned->settings.ucx_tls : &owned->settings.ucx_devices[i - 1]) =
            overridden ? owned->prefixed[i] : owned->plain[i];
    }
    return &owned->settings;
}

ferry_settings_t *ferry_settings_read(void)
{
    owned_settings_t *owned = ferry_must(calloc(1, sizeof(*owned)));
    read_file(owned, "/etc/ucx");
    read_library_file(owned);
    read_file(owned, getenv("HOME"));
    read_file(owned, getenv("UCX_CONFIG_DIR"));
    read_file(owned, ".");
    for (size_t i = 0; i < VARIABLES; i++) {
        assign(owned, variables[i], getenv(variables[i]), NULL);
        assign(owned, variables[i] + PREFIX_LENGTH, getenv(variables[i] + PREFIX_LENGTH), NULL);
    }
    for (size_t i = 0; i < FERRY_COUNT(unread_variables); i++) {
        if (getenv(unread_variables[i]) != NULL) {
            owned->settings.unread_variable = unread_variables[i];
        }
    }
    return resolve_prefixes(owned);
}

ferry_settings_t *ferry_settings_from_conf(FILE *stream, const char *path)
{
    owned_settings_t *owned = ferry_must(calloc(1, sizeof(*owned)));
    read_stream(owned, stream, ferry_strdup(&owned->arena, path));
    return resolve_prefixes(owned);
}

void ferry_settings_free(ferry_settings_t *settings)
{
    owned_settings_t *owned = (owned_settings_t *)settings;
    if (owned != NULL) {
        ferry_arena_free(&owned->arena);
        free(owned);
    }
}

const char *ferry_setting_text(ferry_arena_t *arena, const ferry_setting_t *setting)
{
    const char *text =
        ferry_format(arena, "%s=%s", setting->name, ferry_printable(arena, setting->value));
    return setting->file == NULL
               ? text
               : ferry_format(arena, "%s (in %s)", text, ferry_printable(arena, setting->file));
}

const char *ferry_setting_advice(ferry_arena_t *arena, const ferry_setting_t *setting,
                                 const char *value)
{
    if (setting->file != NULL) { /* where quotes would become part of the value */
        return ferry_format(arena, "%s=%s in %s", setting->name, value,
                            ferry_printable(arena, setting->file));
    }
    bool plain = true;
    char *quoted = ferry_arena_calloc(arena, strlen(value), sizeof("'\\''"));
    char *end = quoted;
    for (const char *next = value; *next != '\0'; next++) {
        plain = plain && (isalnum((unsigned char)*next) || strchr("_,:.^-", *next) != NULL);
        end += *next == '\'' ? sprintf(end, "'\\''") : sprintf(end, "%c", *next);
    }
    return ferry_format(arena, plain ? "%s=%s" : "%s='%s'", setting->name, quoted);
}

const char *ferry_setting_fix(ferry_arena_t *arena, const ferry_setting_t *setting,
                              const char *value)
{
    return ferry_format(arena, "Set %s", ferry_setting_advice(arena, setting, value));
}
