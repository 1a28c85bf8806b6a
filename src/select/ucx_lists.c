#include "select/ucx_lists.h"

#include <stdlib.h>
#include <string.h>

#include "select/transports.h"

enum {
    MAX_WORDS = 128, /* UCX drops the rest */
    /* From this release on, naming a transport twice gives it the wider use, and only "x,x:aux"
     * takes a wire-up transport away entirely. */
    WIREUP_IS_KEPT_SINCE = FERRY_UCX(1, 15),
    IB_NAMES_WIREUP_SINCE = FERRY_UCX(1, 19), /* so that "^ib" takes UD away again */
    DEVICE_NEGATION_SINCE = FERRY_UCX(1, 21),
    DEVICE_RANGES_SINCE = FERRY_UCX(1, 22),
    WHOLE_CARDS_SINCE = FERRY_UCX(1, 22)
};

/* Adds the names that "mlx5_[0-3]:1" stands for, and returns how many; 0 if it is no range. */
static size_t add_range(ferry_arena_t *arena, ferry_names_t *words, const char *word)
{
    const char *open = strchr(word, '[');
    if (open == NULL || strspn(open + 1, "0123456789") == 0) {
        return 0;
    }
    char *end;
    unsigned long first = strtoul(open + 1, &end, 10);
    if (*end != '-' || strspn(end + 1, "0123456789") == 0) {
        return 0;
    }
    unsigned long last = strtoul(end + 1, &end, 10);
    size_t count = 0;
    for (; *end == ']' && first <= last && count <= last - first && count < MAX_WORDS; count++) {
        ferry_names_add(
            arena, words,
            ferry_format(arena, "%.*s%lu%s", (int)(open - word), word, first + count, end + 1));
    }
    return count;
}

/* Returns the number of words, repeats included. */
static size_t split(ferry_arena_t *arena, const char *value, bool ranges, ferry_names_t *words)
{
    size_t count = 0;
    char *rest;
    for (char *word = strtok_r(ferry_strdup(arena, value), ",", &rest);
         word != NULL && count < MAX_WORDS; word = strtok_r(NULL, ",", &rest)) {
        size_t added = ranges ? add_range(arena, words, word) : 0;
        if (added == 0) {
            ferry_names_add(arena, words, word);
            added = 1;
        }
        count += added;
    }
    return count;
}

static size_t parse_negatable(ferry_arena_t *arena, const char *value, bool ranges,
                              ferry_list_t *list)
{
    list->negated = value[0] == '^';
    size_t count = split(arena, value + list->negated, ranges, &list->words);
    /* From 1.22, UCX_TLS has an empty first word after a leading comma. */
    bool first_is_empty =
        !ranges && list->ucx_version >= FERRY_UCX(1, 22) && value[list->negated] == ',';
    if (count > 0 && !first_is_empty && strcmp(list->words.items[0], "all") == 0) {
        list->everything = true;
        list->negated = false;
        list->error = count == 1 ? FERRY_LIST_OK : FERRY_LIST_ALL_NOT_ALONE;
    }
    return count;
}

ferry_list_t ferry_tls_parse(ferry_arena_t *arena, const char *value, unsigned ucx_version)
{
    ferry_list_t list = {.everything = value == NULL, .ucx_version = ucx_version};
    if (value != NULL && parse_negatable(arena, value, false, &list) == 0) {
        list.error = FERRY_LIST_EMPTY;
    }
    return list;
}

bool ferry_devices_can_negate(unsigned ucx_version)
{
    return ucx_version >= DEVICE_NEGATION_SINCE;
}

ferry_list_t ferry_devices_parse(ferry_arena_t *arena, const char *value, unsigned ucx_version)
{
    ferry_list_t list = {.everything = value == NULL, .ucx_version = ucx_version};
    if (value == NULL) {
        return list;
    }
    size_t count;
    if (ferry_devices_can_negate(ucx_version)) {
        count = parse_negatable(arena, value, ucx_version >= DEVICE_RANGES_SINCE, &list);
    } else {
        count = split(arena, value, false, &list.words);
        list.everything = ferry_names_contain(&list.words, "all");
    }
    if (count > FERRY_MAX_DEVICE_WORDS) {
        list.error = FERRY_LIST_TOO_LONG;
    }
    return list;
}

bool ferry_device_word_names(const char *word, const char *device, unsigned ucx_version)
{
    size_t length = strlen(word);
    return strncmp(word, device, length) == 0 &&
           (device[length] == '\0' || (device[length] == ':' && ucx_version >= WHOLE_CARDS_SINCE));
}

bool ferry_devices_include(const ferry_list_t *list, const char *device)
{
    bool named = false;
    for (size_t i = 0; i < list->words.count; i++) {
        named |= ferry_device_word_names(list->words.items[i], device, list->ucx_version);
    }
    return list->everything || named != list->negated;
}

enum {
    FOR_TRAFFIC = 1 << FERRY_USE_TRAFFIC,
    FOR_WIREUP = 1 << FERRY_USE_WIREUP
};

/* The uses for which the list names `name`: plainly or, if `escaped`, after a backslash. */
static unsigned named_uses(const ferry_list_t *list, const char *name, bool escaped)
{
    unsigned uses = 0;
    for (size_t i = 0; i < list->words.count; i++) {
        const char *word = list->words.items[i];
        uses |= !escaped || word[0] == '\\' ? 1u << ferry_word_use(word + escaped, name) : 0;
    }
    return uses & (FOR_TRAFFIC | FOR_WIREUP);
}

static ferry_use_t widest(unsigned uses)
{
    return uses & FOR_TRAFFIC ? FERRY_USE_TRAFFIC : uses != 0 ? FERRY_USE_WIREUP : FERRY_USE_NONE;
}

static ferry_use_t use_by_first_match(const ferry_list_t *list, const char *transport)
{
    unsigned escaped = named_uses(list, transport, true);
    ferry_use_t named = widest(escaped != 0 ? escaped : named_uses(list, transport, false));
    for (const ferry_alias_t *alias = ferry_aliases; named == FERRY_USE_NONE && alias->name != NULL;
         alias++) {
        named = FERRY_MIN(ferry_alias_use(alias, transport),
                          widest(named_uses(list, alias->name, false)));
    }
    if (list->negated) {
        return named == FERRY_USE_NONE ? FERRY_USE_TRAFFIC : FERRY_USE_NONE;
    }
    return named;
}

static ferry_use_t use_by_all_matches(const ferry_list_t *list, const char *transport)
{
    unsigned uses = named_uses(list, transport, false) | named_uses(list, transport, true);
    bool implied = false;
    bool serves_wireup = false;
    for (const ferry_alias_t *alias = ferry_aliases; alias->name != NULL; alias++) {
        ferry_use_t as_member = ferry_alias_use(alias, transport);
        if (as_member == FERRY_USE_TRAFFIC) {
            uses |= named_uses(list, alias->name, false);
        } else if (as_member == FERRY_USE_WIREUP) {
            serves_wireup = true;
            implied |= (named_uses(list, alias->name, false) & FOR_TRAFFIC) != 0;
        }
    }
    if (list->ucx_version >= IB_NAMES_WIREUP_SINCE && serves_wireup &&
        (named_uses(list, "ib", false) & FOR_TRAFFIC) &&
        ferry_alias_use(ferry_alias_find("ib"), transport) != FERRY_USE_NONE) {
        uses |= FOR_WIREUP;
    }
    if (((uses & FOR_TRAFFIC) != 0) != list->negated) {
        return FERRY_USE_TRAFFIC;
    }
    bool with_aux = uses & FOR_WIREUP;
    bool wireup = list->negated ? serves_wireup && !with_aux : with_aux || implied;
    return wireup ? FERRY_USE_WIREUP : FERRY_USE_NONE;
}

ferry_use_t ferry_tls_use(const ferry_list_t *list, const char *transport)
{
    if (list->everything) {
        return FERRY_USE_TRAFFIC;
    }
    return list->ucx_version >= WIREUP_IS_KEPT_SINCE ? use_by_all_matches(list, transport)
                                                     : use_by_first_match(list, transport);
}

static void keep_transport(ferry_arena_t *arena, const ferry_list_t *list, const char *transport,
                           const ferry_names_t *unwanted, ferry_names_t *words)
{
    ferry_use_t use = ferry_tls_use(list, transport);
    if (use != FERRY_USE_NONE && !ferry_names_contain(unwanted, transport)) {
        const char *suffix = use == FERRY_USE_WIREUP ? ":aux" : "";
        ferry_names_add(arena, words, ferry_format(arena, "%s%s", transport, suffix));
    }
}

const char *ferry_tls_without(ferry_arena_t *arena, const ferry_list_t *list,
                              const ferry_names_t *unwanted)
{
    ferry_names_t words = {0};
    if (list->everything || list->negated) {
        for (size_t i = 0; i < unwanted->count; i++) {
            ferry_names_add(arena, &words, unwanted->items[i]);
            ferry_names_add(arena, &words, ferry_format(arena, "%s:aux", unwanted->items[i]));
        }
        for (size_t i = 0; list->negated && i < list->words.count; i++) {
            ferry_names_add(arena, &words, list->words.items[i]);
        }
        return ferry_format(arena, "^%s", ferry_names_join(arena, &words, ","));
    }
    /* An alias cannot lose one member, so spell every transport out. */
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        keep_transport(arena, list, known->name, unwanted, &words);
    }
    for (size_t i = 0; i < list->words.count; i++) {
        const char *name = list->words.items[i] + (list->words.items[i][0] == '\\');
        name = ferry_before(arena, name, ":");
        if (ferry_alias_find(name) == NULL && strcmp(name, "all") != 0 && name[0] != '^' &&
            name[0] != '\\') {
            keep_transport(arena, list, name, unwanted, &words);
        }
    }
    return ferry_names_join(arena, &words, ",");
}
