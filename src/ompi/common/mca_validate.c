/* Notices about MCA parameters that were meant for ferry and have not taken effect. */
#include "ompi/common/mca.h"

#include <stdlib.h>
#include <string.h>

#include "select/notice.h"
#include "select/settings.h"

#define LIST_COMMAND "ompi_info --param pml ferry --param osc ferry --level 9"

enum {
    MAX_TYPOS = 2 /* edits that can hide "ferry" in a name, and yet not reach another component's */
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const mca_base_var_t *variable_named(const char *name)
{
    const mca_base_var_t *variable;
    int index;
    return mca_base_var_find_by_name(name, &index) == OPAL_SUCCESS &&
                   mca_base_var_get(index, &variable) == OPAL_SUCCESS
               ? variable
               : NULL;
}

static ferry_names_t own_names(ferry_arena_t *arena)
{
    ferry_names_t names = {0};
    for (int i = 0; i < mca_base_var_get_count(); i++) {
        const mca_base_var_t *variable;
        if (mca_base_var_get(i, &variable) == OPAL_SUCCESS &&
            !(variable->mbv_flags & MCA_BASE_VAR_FLAG_INTERNAL) &&
            (starts_with(variable->mbv_full_name, "pml_ferry_") ||
             starts_with(variable->mbv_full_name, "osc_ferry_"))) {
            ferry_names_add(arena, &names, variable->mbv_full_name);
        }
    }
    return names;
}

static const char *value_in_use(ferry_verdict_t *verdict, const mca_base_var_t *variable)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    const mca_base_var_storage_t *storage = variable->mbv_storage;
    mca_base_var_enum_t *choices = variable->mbv_enumerator;
    if (strcmp(variable->mbv_full_name, "pml_ferry_priority") == 0 &&
        verdict->outcome != FERRY_DECLINES) {
        return ferry_format(arena, "%d", verdict->priority); /* it depends on the machine */
    }
    switch (variable->mbv_type) {
    case MCA_BASE_VAR_TYPE_BOOL:
        return storage->boolval ? "true" : "false";
    case MCA_BASE_VAR_TYPE_SIZE_T:
        return ferry_bytes_text(arena, storage->sizetval);
    case MCA_BASE_VAR_TYPE_UNSIGNED_INT:
        return ferry_format(arena, "%u", storage->uintval);
    default:
        for (int i = 0; choices != NULL && i < choices->enum_value_count; i++) {
            if (choices->enum_values[i].value == storage->intval) {
                return choices->enum_values[i].string;
            }
        }
        return ferry_format(arena, "%d", storage->intval);
    }
}

static void validate_value(ferry_verdict_t *verdict, const ferry_setting_t *setting,
                           const mca_base_var_t *variable)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_misread_t misread =
        ferry_mca_read(arena, setting->value, variable->mbv_type, variable->mbv_enumerator);
    if (misread.wanted != NULL) {
        ferry_notify(
            verdict, FERRY_NOTICE_PARAMETER_REPLACED,
            misread.meant != NULL ? ferry_setting_fix(arena, setting, misread.meant)
                                  : ferry_format(arena, "Correct or unset %s", setting->name),
            "%s is not %s. The default, %s, is used in its place.",
            ferry_setting_text(arena, setting), misread.wanted, value_in_use(verdict, variable));
    }
}

/* What follows "ferry", as in pml_ferry_ring or ferry-ring. */
static const char *own_part(const char *name)
{
    const char *component = strcasestr(name, "ferry");
    const char *rest = component != NULL ? component + strlen("ferry") : name;
    return rest + strspn(rest, "_-.");
}

/* If it is no typo, the framework may be wrong or missing, or the name cut short. */
static const char *nearest_name(ferry_arena_t *arena, const ferry_names_t *names, const char *name)
{
    const char *nearest = ferry_names_nearest(names, name, MAX_TYPOS);
    const char *part = own_part(name);
    ferry_names_t parts = {0};
    for (size_t i = 0; i < names->count; i++) {
        ferry_names_add(arena, &parts, own_part(names->items[i]));
    }
    const char *near_part = ferry_names_nearest(&parts, part, strlen(part) / 3);
    for (size_t i = 0; i < parts.count && near_part == NULL && *part != '\0'; i++) {
        near_part = strcasestr(parts.items[i], part) != NULL ? parts.items[i] : NULL;
    }
    for (size_t i = 0; i < names->count && nearest == NULL && near_part != NULL; i++) {
        nearest = strcmp(own_part(names->items[i]), near_part) == 0 ? names->items[i] : NULL;
    }
    return nearest;
}

static bool is_meant_for_ferry(const ferry_names_t *names, const char *name)
{
    /* The launcher's note of where a value came from. */
    if (starts_with(name, "SOURCE_")) {
        return false;
    }
    if (starts_with(name, "osc_ferry_")) { /* unless the host has not loaded that component */
        return ferry_names_contain(names, "osc_ferry_priority");
    }
    return strcasestr(name, "ferry") != NULL || ferry_names_nearest(names, name, MAX_TYPOS) != NULL;
}

static void validate_name(ferry_verdict_t *verdict, const ferry_setting_t *setting,
                          const ferry_names_t *names)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    const char *nearest = nearest_name(arena, names, setting->name);
    ferry_setting_t shown = *setting;
    shown.name = ferry_printable(arena, setting->name);
    ferry_notify(verdict, FERRY_NOTICE_PARAMETER_UNKNOWN,
                 nearest != NULL ? ferry_format(arena, "Rename it to %s", nearest)
                                 : "Unset it; " LIST_COMMAND " lists the parameters",
                 "%s has no effect, because ferry has no parameter of that name%s.",
                 ferry_setting_text(arena, &shown),
                 nearest != NULL ? ferry_format(arena, " (nearest valid: %s)", nearest) : "");
}

static void validate_silenced_codes(ferry_verdict_t *verdict, const ferry_setting_t *setting)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_names_t codes = {0};
    for (ferry_code_t code = 0; code < FERRY_NOTICE_CODES; code++) {
        ferry_names_add(arena, &codes, ferry_code_name(code));
    }
    ferry_names_t words = ferry_names_split(arena, setting->value);
    for (size_t i = 0; i < words.count; i++) {
        if (!ferry_names_contain(&codes, words.items[i])) {
            const char *nearest = ferry_names_nearest(&codes, words.items[i], MAX_TYPOS + 1);
            ferry_notify(verdict, FERRY_NOTICE_PARAMETER_UNKNOWN,
                         nearest != NULL ? ferry_format(arena, "Change it to %s", nearest)
                                         : "Name the code that a notice has in brackets",
                         "%s: \"%s\" is no notice code, so it hides nothing.",
                         ferry_setting_text(arena, setting),
                         ferry_printable(arena, words.items[i]));
        }
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const ferry_setting_t *)a)->name, ((const ferry_setting_t *)b)->name);
}

void ferry_mca_validate(ferry_verdict_t *verdict)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_names_t names = own_names(arena);
    size_t count;
    ferry_setting_t *settings = ferry_mca_settings(arena, &count);
    /* Ranks whose notices come in another order would each print them. */
    if (count > 0) {
        qsort(settings, count, sizeof(*settings), by_name);
    }
    ferry_for_each (setting, settings, count) {
        const mca_base_var_t *variable = variable_named(setting->name);
        if (variable == NULL && is_meant_for_ferry(&names, setting->name)) {
            validate_name(verdict, setting, &names);
        } else if (strcmp(setting->name, "pml_ferry_silence") == 0) {
            validate_silenced_codes(verdict, setting);
        } else if (variable != NULL && ferry_names_contain(&names, setting->name)) {
            validate_value(verdict, setting, variable);
        }
    }
}
