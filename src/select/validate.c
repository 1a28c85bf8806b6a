/* Finds what is wrong in the lists of transports and devices, and the value that was meant. */
#include <fnmatch.h>
#include <string.h>

#include "select/eval.h"

enum {
    MAX_WORD_LENGTH = 80
};

typedef struct check {
    ferry_eval_t *eval;
    ferry_arena_t *arena;
    bool of_transports;
    bool can_negate;
    ferry_names_t present;   /* names that would open something here */
    ferry_names_t valid;     /* those, then the other names that are correct */
    ferry_names_t available; /* the present transports and their aliases */
    ferry_names_t problems;
    ferry_names_t absent;
    ferry_names_t meant;
    bool negated;
    bool has_begun;    /* a name has been seen */
    bool negates_next; /* after a "not" or a ! that stands alone */
    bool has_ended;    /* at a comment or another variable */
} check_t;

FERRY_PRINTF(3)
static void add_problem(check_t *check, const char *word, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *problem = ferry_vformat(check->arena, format, arguments);
    va_end(arguments);
    ferry_names_add(
        check->arena, &check->problems,
        ferry_format(check->arena, "\"%s\" %s", ferry_printable(check->arena, word), problem));
}

/* A word of UCX_TLS without its \ and :aux. */
static const char *bare_name(check_t *check, const char *word)
{
    if (!check->of_transports) {
        return word;
    }
    word += word[0] == '\\';
    size_t length = strlen(word);
    size_t suffix = strlen(":aux");
    length -= length > suffix && strcmp(word + length - suffix, ":aux") == 0 ? suffix : 0;
    return ferry_format(check->arena, "%.*s", (int)length, word);
}

static bool is_valid(check_t *check, const char *word)
{
    const char *name = bare_name(check, word);
    if (check->of_transports) {
        return ferry_names_contain(&check->valid, name) &&
               (word[0] != '\\' || ferry_alias_find(name) == NULL);
    }
    for (size_t i = 0; i < check->valid.count; i++) {
        if (ferry_device_word_names(name, check->valid.items[i],
                                    check->eval->inventory->ucx_version)) {
            return true;
        }
    }
    /* Any port of a card whose ports are unknown may exist. */
    const ferry_device_t *card = ferry_device_find(check->eval->inventory, name);
    return card != NULL && card->rdma && strcmp(card->name, name) != 0;
}

static void keep(check_t *check, const char *word)
{
    ferry_names_add(check->arena, &check->meant, word);
}

static void replace(check_t *check, const char *word, const char *problem, const char *meant)
{
    add_problem(check, word, "%s (nearest valid: %s)", problem, meant);
    keep(check, meant);
}

/* "sm.ud" */
static bool repair_separator(check_t *check, const char *word)
{
    ferry_names_t typed =
        ferry_split(check->arena, word, check->of_transports ? ".:/+|-=" : "/+|=");
    ferry_names_t names = {0};
    for (size_t i = 0; i < typed.count; i++) {
        const char *name = ferry_names_nearest(&check->valid, typed.items[i], 0);
        if (name == NULL) {
            return false;
        }
        ferry_names_add(check->arena, &names, name);
    }
    if (names.count == 0) {
        return false;
    }
    add_problem(check, word, "is no name; only commas separate (nearest valid: %s)",
                ferry_names_join(check->arena, &names, ","));
    for (size_t i = 0; i < names.count; i++) {
        keep(check, names.items[i]);
    }
    return true;
}

static bool repair_by_pattern(check_t *check, const char *word, const char *pattern,
                              const char *problem)
{
    ferry_names_t matches = {0};
    /* Names that work are better than ones that merely exist. */
    const ferry_names_t *sources[] = {&check->present, &check->valid};
    for (size_t source = 0; source < FERRY_COUNT(sources) && matches.count == 0; source++) {
        for (size_t i = 0; i < sources[source]->count; i++) {
            if (fnmatch(pattern, sources[source]->items[i], FNM_CASEFOLD) == 0) {
                ferry_names_add(check->arena, &matches, sources[source]->items[i]);
                keep(check, sources[source]->items[i]);
            }
        }
    }
    if (matches.count > 0) {
        add_problem(check, word, "%s (nearest valid: %s)", problem,
                    ferry_names_prose(check->arena, &matches));
    }
    return matches.count > 0;
}

static bool repair_port(check_t *check, const char *word)
{
    static const char problem[] = "has no port number";
    const char *card = ferry_before(check->arena, word, ":");
    if (strlen(word) > strlen(card) + 1) {
        return false;
    }
    if (repair_by_pattern(check, word, ferry_format(check->arena, "%s:*", card), problem)) {
        return true;
    }
    const char *first_port = ferry_format(check->arena, "%s:1", card);
    if (is_valid(check, first_port)) {
        replace(check, word, problem, first_port);
        return true;
    }
    return false;
}

/* What Open MPI's other components, and people, call the transports. */
static const char *translate(const char *name)
{
    return ferry_matches(name, "@(vader|shmem)")                              ? "sm"
           : ferry_matches(name, "@(openib|verbs|infiniband|roce|rdma|mlx5)") ? "ib"
           : ferry_matches(name, "@(sockets|ethernet)")                       ? "tcp"
                                                                              : NULL;
}

static void repair_name(check_t *check, const char *word)
{
    const char *name = bare_name(check, word);
    const char *suffix = strstr(word, name) + strlen(name);
    const char *same = ferry_names_nearest(&check->valid, name, 0);
    if (same != NULL) {
        replace(check, word,
                strcmp(same, name) == 0 ? "is an alias, which \\ turns off"
                                        : "is in the wrong case",
                ferry_format(check->arena, "%s%s", same, suffix));
        return;
    }
    if (strpbrk(word, "*?[") != NULL &&
        repair_by_pattern(check, word, word, "is a pattern, which is not expanded")) {
        return;
    }
    if (repair_separator(check, word) || (!check->of_transports && repair_port(check, word))) {
        return;
    }
    if (!check->of_transports) {
        ferry_names_add(check->arena, &check->absent, word);
        keep(check, word);
        return;
    }
    const char *near = translate(name);
    if (near == NULL) {
        near = ferry_names_nearest(&check->valid, name, strlen(name) > 4 ? 2 : 1);
    }
    if (near != NULL) {
        replace(check, word, "is not a transport",
                ferry_format(check->arena, "%s%s", near, suffix));
    } else {
        add_problem(check, word, "is not a transport (this machine has %s)",
                    ferry_names_prose(check->arena, &check->present));
    }
}

/* What came along when a whole line was pasted as the value: "export UCX_TLS=rc,sm # fast". */
static const char *without_assignment(check_t *check, const char *word)
{
    if (word[0] == '#') {
        add_problem(check, word, "starts no comment here");
        check->has_ended = true;
        return "";
    }
    const char *name = ferry_before(check->arena, word, "=");
    const char *value = word + strlen(name) + (word[strlen(name)] == '=');
    bool is_own = ferry_matches(name, check->of_transports ? "*_TLS" : "*_DEVICES");
    if (is_own || name[0] == '\0') {
        add_problem(check, word, is_own ? "repeats the variable's name" : "has a stray =");
        return value + strspn(value, "=");
    }
    if (ferry_matches(word, "@(export|setenv|env|-x|-mca|--mca)")) {
        add_problem(check, word, "is part of a command");
        return "";
    }
    if (strcmp(name, word) != 0 && fnmatch("*[A-Z]_[A-Z]*", name, 0) == 0) {
        add_problem(check, word, "is another variable, which must be set by itself");
        check->has_ended = true;
        return "";
    }
    return word;
}

static const char *without_brackets(check_t *check, const char *word)
{
    const char *start = word + strspn(word, "[({<");
    size_t length = strlen(start);
    /* eth[0-3] is a range. */
    while (length > 0 && strchr("])}>", start[length - 1]) != NULL && strchr(start, '[') == NULL) {
        length--;
    }
    if (length == strlen(word)) {
        return word;
    }
    add_problem(check, word, "has a bracket, which UCX takes as part of the name");
    return ferry_format(check->arena, "%.*s", (int)length, start);
}

/* The name in "^tcp", "!tcp", "no-tcp" and their like; "" for a mark alone; otherwise NULL. */
static const char *negated_name(check_t *check, const char *word)
{
    static const char *const words[] = {"no", "not", "non", "except", "exclude", "without"};
    static const char marks[] = "^!~-";
    size_t length = strlen(word);
    if (strspn(word, marks) > 0) {
        return word + strspn(word, marks);
    }
    if (length > 0 && word[length - 1] == '^') {
        return ferry_format(check->arena, "%.*s", (int)length - 1, word);
    }
    for (size_t i = 0; i < FERRY_COUNT(words) && !is_valid(check, word); i++) {
        if (strncasecmp(word, words[i], strlen(words[i])) == 0) {
            const char *rest = word + strlen(words[i]);
            rest += strspn(rest, "-_:");
            if (*rest == '\0' || ferry_names_nearest(&check->valid, rest, 0) != NULL) {
                return rest;
            }
        }
    }
    return NULL;
}

static void add_negation_problem(check_t *check, const char *word)
{
    if (!check->can_negate) {
        add_problem(check, word,
                    word[0] == '^'
                        ? "starts with ^, which device lists take only from UCX 1.21"
                        : "leaves nothing out; device lists take ^ for that from UCX 1.21");
    } else {
        add_problem(check, word,
                    strchr(word, '^') != NULL
                        ? "has a ^, which counts only as the list's very first character"
                        : "leaves nothing out; only a ^ before the whole list does");
    }
}

/* Returns the name, or "" if the list that was meant does not have it. */
static const char *without_negation(check_t *check, const char *word)
{
    const char *name = negated_name(check, word);
    if (name != NULL) {
        add_negation_problem(check, word);
        check->negates_next = true;
        word = without_brackets(check, name);
    }
    if (word[0] == '\0' || !check->negates_next) {
        return word;
    }
    check->negates_next = false;
    if (check->meant.count == 1 && ferry_names_contain(&check->meant, "all")) {
        check->meant.count = 0; /* "all,^tcp" */
    } else if (check->has_begun && !check->negated) {
        return ""; /* what a list does not name is left out anyway */
    }
    check->negated = true;
    return word;
}

static void validate_word(check_t *check, const char *word)
{
    if (strlen(word) <= MAX_WORD_LENGTH && !is_valid(check, word)) {
        word = without_negation(check, without_brackets(check, without_assignment(check, word)));
    } else if (check->negates_next) {
        word = without_negation(check, word);
    }
    if (word[0] == '\0') {
        return;
    }
    check->has_begun = true;
    if (ferry_matches(word, "@(all|any)")) {
        if (strcmp(word, "all") != 0) {
            add_problem(check, word, "is no name (nearest valid: all)");
        }
        keep(check, "all");
    } else if (strlen(word) > MAX_WORD_LENGTH) {
        add_problem(check, word, "is too long for a name");
    } else if (is_valid(check, word)) {
        keep(check, word);
    } else {
        repair_name(check, word);
    }
}

static void validate_list(check_t *check, const ferry_list_t *list)
{
    check->negated = list->negated;
    check->can_negate = check->of_transports || ferry_devices_can_negate(list->ucx_version);
    for (size_t i = 0; i < list->words.count && !check->has_ended; i++) {
        const char *word = list->words.items[i];
        ferry_names_t names = ferry_names_split(check->arena, word);
        if (names.count != 1 || strcmp(names.items[0], word) != 0) {
            add_problem(check, word,
                        strchr(word, ';') != NULL || names.count > 1
                            ? "is read as one name, since only commas separate"
                            : "has stray spaces or quotes, which UCX takes as part of the name");
        }
        for (size_t j = 0; j < names.count && !check->has_ended &&
                           check->meant.count < 2 * FERRY_MAX_DEVICE_WORDS;
             j++) {
            validate_word(check, names.items[j]);
        }
    }
    if (list->words.count == 0) {
        ferry_names_add(check->arena, &check->problems, "the list is empty, so it allows nothing");
    } else if (list->error == FERRY_LIST_TOO_LONG) {
        ferry_names_add(check->arena, &check->problems, "UCX aborts on more than 64 devices");
    } else if (list->error == FERRY_LIST_ALL_NOT_ALONE ||
               (!list->everything && ferry_names_contain(&list->words, "all"))) {
        add_problem(check, "all", "must stand alone");
    }
}

static const char *meant_value(check_t *check, const char *everything)
{
    ferry_names_t words = check->meant;
    bool negated = check->negated;
    if (negated && !check->can_negate) {
        words = (ferry_names_t){0};
        negated = false;
        for (size_t i = 0; i < check->present.count; i++) {
            if (!ferry_names_contain(&check->meant, check->present.items[i])) {
                ferry_names_add(check->arena, &words, check->present.items[i]);
            }
        }
    }
    bool only_self = !negated && words.count == 1 && ferry_names_contain(&words, "self");
    if (words.count == 0 || only_self || words.count > FERRY_MAX_DEVICE_WORDS ||
        ferry_names_contain(&words, "all")) {
        return everything;
    }
    return ferry_format(check->arena, "%s%s", negated ? "^" : "",
                        ferry_names_join(check->arena, &words, ","));
}

/* Returns the value that was meant, or NULL if the list has no problem. */
static const char *notify_problems(check_t *check, const ferry_setting_t *setting,
                                   const char *everything)
{
    if (check->problems.count == 0) {
        return NULL;
    }
    const char *meant = meant_value(check, everything);
    ferry_notify(check->eval->verdict,
                 check->of_transports ? FERRY_NOTICE_TRANSPORT_MISTYPED
                                      : FERRY_NOTICE_DEVICE_MISTYPED,
                 ferry_setting_fix(check->arena, setting, meant), "%s: %s.",
                 ferry_setting_text(check->arena, setting),
                 ferry_names_join(check->arena, &check->problems, "; "));
    return meant;
}

static check_t validate_transports(ferry_eval_t *eval, const ferry_list_t *list)
{
    check_t check = {.eval = eval, .arena = eval->arena, .of_transports = true};
    ferry_for_each_resource (resource, eval->inventory) {
        ferry_names_add(check.arena, &check.present, resource->transport);
        ferry_names_add(check.arena, &check.valid, resource->transport);
    }
    for (const ferry_alias_t *alias = ferry_aliases; alias->name != NULL; alias++) {
        for (size_t i = 0; i < check.present.count; i++) {
            if (ferry_alias_use(alias, check.present.items[i]) == FERRY_USE_TRAFFIC) {
                ferry_names_add(check.arena, &check.valid, alias->name);
            }
        }
    }
    check.available = check.valid; /* later additions lie beyond its count */
    for (const ferry_alias_t *alias = ferry_aliases; alias->name != NULL; alias++) {
        ferry_names_add(check.arena, &check.valid, alias->name);
    }
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        ferry_names_add(check.arena, &check.valid, known->name);
    }
    validate_list(&check, list);
    return check;
}

/* Takes the names that open nothing here out of what was meant, and adds a notice. */
static void notify_absent_transports(check_t *check)
{
    const ferry_setting_t *setting = &check->eval->settings->ucx_tls;
    ferry_arena_t *arena = check->arena;
    ferry_names_t remaining = {0};
    for (size_t i = 0; i < check->meant.count; i++) {
        const char *name = bare_name(check, check->meant.items[i]);
        bool has_own_notice = strcmp(name, "posix") == 0 && ferry_shm_is_small(check->eval);
        bool exists = ferry_names_contain(&check->available, name) || strcmp(name, "all") == 0 ||
                      has_own_notice;
        ferry_names_add(arena, exists ? &remaining : &check->absent, check->meant.items[i]);
    }
    if (check->absent.count == 0) {
        return;
    }
    check->meant = remaining;
    ferry_notify(check->eval->verdict, FERRY_NOTICE_TRANSPORT_ABSENT,
                 ferry_format(arena, "Bring up the hardware that it needs, or set %s",
                              ferry_setting_advice(arena, setting, meant_value(check, "all"))),
                 "%s asks for %s, which UCX does not offer here. It offers %s.",
                 ferry_setting_text(arena, setting), ferry_names_prose(arena, &check->absent),
                 ferry_names_prose(arena, &check->present));
}

static void notify_absent_devices(check_t *check, const ferry_setting_t *setting)
{
    ferry_arena_t *arena = check->arena;
    ferry_names_t asked = check->meant;
    check->meant = (ferry_names_t){0};
    for (size_t i = 0; i < asked.count; i++) {
        const char *word = asked.items[i];
        if (ferry_names_contain(&check->absent, word)) {
            /* Loopback is near to any short name, and reaches no other node. */
            word = ferry_names_nearest(&check->present, word, strlen(word) / 2);
            word = word != NULL && strcmp(word, "lo") == 0 ? NULL : word;
        }
        if (word != NULL) {
            keep(check, word);
        }
    }
    ferry_notify(check->eval->verdict, FERRY_NOTICE_DEVICE_ABSENT,
                 ferry_setting_fix(arena, setting, meant_value(check, "all")),
                 "%s names %s, which this machine does not have. It has %s.",
                 ferry_setting_text(arena, setting), ferry_names_prose(arena, &check->absent),
                 ferry_names_prose(arena, &check->present));
}

static void validate_devices(ferry_eval_t *eval, ferry_device_type_t type)
{
    const ferry_inventory_t *inventory = eval->inventory;
    const ferry_setting_t *setting = &eval->settings->ucx_devices[type];
    check_t check = {.eval = eval, .arena = eval->arena};
    ferry_for_each_resource (resource, inventory) {
        if (resource->type == type && strcmp(resource->device, FERRY_NO_DEVICE) != 0) {
            ferry_names_add(check.arena, &check.present, resource->device);
            ferry_names_add(check.arena, &check.valid, resource->device);
        }
    }
    for (size_t i = 0; i < inventory->device_count && type == FERRY_DEVICE_NETWORK; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        if (!device->rdma || strchr(device->name, ':') != NULL) {
            ferry_names_add(check.arena, &check.valid, device->name);
        }
    }
    validate_list(&check, &eval->ucx_devices[type]);
    const char *meant = notify_problems(&check, setting, "all");
    if (type == FERRY_DEVICE_NETWORK) {
        eval->meant_net_devices = meant;
    }
    if (check.absent.count > 0 && !check.negated) {
        notify_absent_devices(&check, setting);
    }
}

void ferry_validate_settings(ferry_eval_t *eval)
{
    const ferry_settings_t *settings = eval->settings;
    if (settings->ucx_tls.value != NULL) {
        check_t check = validate_transports(eval, &eval->ucx_tls);
        eval->meant_tls = notify_problems(&check, &settings->ucx_tls, "all");
        if (!check.negated) {
            notify_absent_transports(&check);
        }
    }
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        if (settings->ucx_devices[type].value != NULL) {
            validate_devices(eval, type);
        }
    }
    if (!eval->own_tls.everything) {
        check_t check = validate_transports(eval, &eval->own_tls);
        ferry_setting_t setting = {.name = "pml_ferry_tls", .value = settings->tls};
        notify_problems(&check, &setting, "any");
    }
    if (settings->unread_variable != NULL) {
        bool of_tls = strcasestr(settings->unread_variable, "TLS") != NULL;
        ferry_notify(eval->verdict, FERRY_NOTICE_VARIABLE_UNREAD,
                     of_tls ? "Rename it to UCX_TLS" : "Rename it to UCX_NET_DEVICES",
                     "%s is set, but UCX does not read a variable of that name.",
                     settings->unread_variable);
    }
}
