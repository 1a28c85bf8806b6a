#include "ompi/common/mca.h"

#include <string.h>
#include <unistd.h>

#include <opal/util/keyval_parse.h>

#include "ompi/common/mca_list.h"
#include "ompi/workarounds/show_help.h"

#define VARIABLE_PREFIX "OMPI_MCA_"
#define PROJECT_PREFIX "ompi_"

typedef struct settings {
    ferry_setting_t *items;
    size_t count;
} settings_t;

/* The host keeps its own copy to itself. Like the host, ferry reads the files once. */
static struct {
    bool have_been_read;
    settings_t overrides; /* which beat the environment */
    settings_t others;
    ferry_arena_t arena;
    settings_t *filling;
    const char *path;
} files;

const char *ferry_mca_string(const char *name)
{
    const char **value = NULL;
    int index;
    if (mca_base_var_find_by_name(name, &index) != OPAL_SUCCESS ||
        mca_base_var_get_value(index, &value, NULL, NULL) != OPAL_SUCCESS || value == NULL ||
        *value == NULL) {
        return "";
    }
    return *value;
}

bool ferry_mca_admits(const char *framework, const char *component)
{
    return ferry_mca_list_admits(framework, ferry_mca_string(framework), component);
}

bool ferry_mca_names_ferry(const char *framework)
{
    return ferry_mca_list_names_ferry(framework, ferry_mca_string(framework));
}

static ferry_setting_t *find(const settings_t *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++) {
        if (strcmp(settings->items[i].name, name) == 0) {
            return &settings->items[i];
        }
    }
    return NULL;
}

/* The last one counts. */
static void assign(ferry_arena_t *arena, settings_t *settings, ferry_setting_t setting)
{
    if (strncmp(setting.name, PROJECT_PREFIX, strlen(PROJECT_PREFIX)) == 0) {
        setting.name += strlen(PROJECT_PREFIX);
    }
    ferry_setting_t *place = find(settings, setting.name);
    if (place == NULL) {
        settings->items =
            ferry_arena_grow(arena, settings->items, settings->count, sizeof(setting));
        place = &settings->items[settings->count++];
    }
    *place = setting;
}

static void on_line(const char *name, const char *value)
{
    assign(&files.arena, files.filling,
           (ferry_setting_t){.name = ferry_strdup(&files.arena, name),
                             .value = ferry_strdup(&files.arena, value != NULL ? value : ""),
                             .file = files.path});
}

/* Of the files that a parameter lists, the first wins. */
static void read_files(const char *parameter, settings_t *settings)
{
    ferry_names_t paths = ferry_split(&files.arena, ferry_mca_string(parameter), ",");
    files.filling = settings;
    while (paths.count > 0) {
        files.path = paths.items[--paths.count];
        opal_util_keyval_parse(files.path, on_line);
    }
}

static void assign_all(ferry_arena_t *arena, settings_t *settings, const settings_t *more)
{
    for (size_t i = 0; i < more->count; i++) {
        assign(arena, settings, more->items[i]);
    }
}

static void assign_environment(ferry_arena_t *arena, settings_t *settings, const char *prefix)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals != NULL && strncmp(*entry, prefix, strlen(prefix)) == 0) {
            const char *name = ferry_before(arena, *entry + strlen(VARIABLE_PREFIX), "=");
            assign(arena, settings, (ferry_setting_t){.name = name, .value = equals + 1});
        }
    }
}

ferry_setting_t *ferry_mca_settings(ferry_arena_t *arena, size_t *count)
{
    if (!files.have_been_read && strcmp(ferry_mca_string("mca_base_param_files"), "none") != 0) {
        read_files("mca_base_param_files", &files.others);
        read_files("mca_base_envar_file_prefix", &files.others); /* mpirun --tune */
        read_files("mca_base_override_param_file", &files.overrides);
    }
    files.have_been_read = true;
    settings_t settings = {0};
    assign_all(arena, &settings, &files.others);
    assign_environment(arena, &settings, VARIABLE_PREFIX);
    assign_environment(arena, &settings, VARIABLE_PREFIX PROJECT_PREFIX);
    assign_all(arena, &settings, &files.overrides);
    *count = settings.count;
    return settings.items;
}

static ferry_misread_t read_choice(ferry_arena_t *arena, const char *text,
                                   mca_base_var_enum_t *choices)
{
    int value;
    if (*text != '\0' && choices->value_from_string(choices, text, &value) == OPAL_SUCCESS) {
        return (ferry_misread_t){0};
    }
    ferry_names_t names = {0};
    for (int i = 0; i < choices->enum_value_count; i++) {
        ferry_names_add(arena, &names, choices->enum_values[i].string);
    }
    return (ferry_misread_t){.wanted =
                                 ferry_format(arena, "one of %s", ferry_names_prose(arena, &names)),
                             .meant = ferry_names_nearest(&names, text, 2)};
}

ferry_misread_t ferry_mca_read(ferry_arena_t *arena, const char *text, mca_base_var_type_t type,
                               mca_base_var_enum_t *choices)
{
    switch (type) {
    case MCA_BASE_VAR_TYPE_BOOL:
        return ferry_read_boolean(arena, text);
    case MCA_BASE_VAR_TYPE_INT:
        return choices != NULL ? read_choice(arena, text, choices)
                               : ferry_read_number(arena, text, FERRY_NUMBER_INT);
    case MCA_BASE_VAR_TYPE_UNSIGNED_INT:
        return ferry_read_number(arena, text, FERRY_NUMBER_UNSIGNED);
    case MCA_BASE_VAR_TYPE_SIZE_T:
        return ferry_read_number(arena, text, FERRY_NUMBER_SIZE);
    default:
        return (ferry_misread_t){0};
    }
}

static size_t size_of(mca_base_var_type_t type)
{
    return type == MCA_BASE_VAR_TYPE_BOOL     ? sizeof(bool)
           : type == MCA_BASE_VAR_TYPE_SIZE_T ? sizeof(size_t)
                                              : sizeof(int);
}

bool ferry_mca_register(const char *framework, const char *name, mca_base_var_type_t type,
                        mca_base_var_enum_t *choices, void *storage, mca_base_var_info_lvl_t level,
                        const char *help)
{
    ferry_arena_t arena = {0};
    settings_t settings;
    settings.items = ferry_mca_settings(&arena, &settings.count);
    const ferry_setting_t *setting =
        find(&settings, ferry_format(&arena, "%s_ferry_%s", framework, name));
    bool misread =
        setting != NULL && ferry_mca_read(&arena, setting->value, type, choices).wanted != NULL;
    ferry_arena_free(&arena);

    size_t default_value = 0;
    opal_show_help_fn_t show_help = NULL;
    if (misread) {
        memcpy(&default_value, storage, size_of(type));
        show_help = ferry_show_help_mute();
    }
    /* The flag has the host forget the variable when it unloads the component. */
    int index =
        mca_base_var_register("ompi", framework, "ferry", name, help, type, choices, 0,
                              MCA_BASE_VAR_FLAG_DWG, level, MCA_BASE_VAR_SCOPE_READONLY, storage);
    if (misread) {
        ferry_show_help_unmute(show_help);
        memcpy(storage, &default_value, size_of(type));
        return false;
    }
    mca_base_var_source_t source;
    return mca_base_var_get_value(index, NULL, &source, NULL) == OPAL_SUCCESS &&
           source != MCA_BASE_VAR_SOURCE_DEFAULT;
}
