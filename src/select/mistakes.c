/* Finds what is wrong in the lists of transports and devices, and the value that was meant. */
#include <fnmatch.h>
#include <string.h>

#include "select/trial.h"

enum {
    LONGEST_WORD = 80
};

typedef struct review {
    ferry_trial_t *trial;
    ferry_arena_t *arena;
    bool of_transports;
    ferry_names_t present; /* names that would open something here */
    ferry_names_t valid;   /* those, then the other names that are no mistake */
    ferry_names_t problems;
    ferry_names_t absent;
    ferry_names_t meant;
    bool negated;
    bool has_begun;    /* a name has been seen */
    bool negates_next; /* after a "not" or a ! that stands alone */
    bool has_ended;    /* at a comment or another variable */
} review_t;

static void complain(review_t *review, const char *word, const char *problem)
{
    ferry_names_add(
        review->arena, &review->problems,
        ferry_format(review->arena, "\"%s\" %s", ferry_printable(review->arena, word), problem));
}

/* A word of UCX_TLS without its \ and :aux. */
static const char *bare_name(review_t *review, const char *word)
{
    if (!review->of_transports) {
        return word;
    }
    word += word[0] == '\\';
    size_t length = strlen(word);
    size_t suffix = strlen(":aux");
    length -= length > suffix && strcmp(word + length - suffix, ":aux") == 0 ? suffix : 0;
    return ferry_format(review->arena, "%.*s", (int)length, word);
}

static bool is_valid(review_t *review, const char *word)
{
    const char *name = bare_name(review, word);
    if (review->of_transports) {
        return ferry_names_contain(&review->valid, name) &&
               (word[0] != '\\' || ferry_alias_find(name) == NULL);
    }
    for (size_t i = 0; i < review->valid.count; i++) {
        if (ferry_device_word_names(name, review->valid.items[i],
                                    review->trial->inventory->ucx_version)) {
            return true;
        }
    }
    /* Any port of a card whose ports are unknown may exist. */
    const ferry_device_t *card = ferry_device_find(review->trial->inventory, name);
    return card != NULL && card->rdma && strcmp(card->name, name) != 0;
}

static void keep(review_t *review, const char *word)
{
    ferry_names_add(review->arena, &review->meant, word);
}

static void replace(review_t *review, const char *word, const char *problem, const char *meant)
{
    complain(review, word, ferry_format(review->arena, "%s (nearest valid: %s)", problem, meant));
    keep(review, meant);
}

/* "sm.ud" */
static bool repair_separator(review_t *review, const char *word)
{
    const char *separators = review->of_transports ? ".:/+|-=" : "/+|=";
    ferry_names_t pieces = {0};
    char *rest;
    for (char *piece = strtok_r(ferry_format(review->arena, "%s", word), separators, &rest);
         piece != NULL; piece = strtok_r(NULL, separators, &rest)) {
        const char *name = ferry_names_nearest(&review->valid, piece, 0);
        if (name == NULL) {
            return false;
        }
        ferry_names_add(review->arena, &pieces, name);
    }
    if (pieces.count == 0) {
        return false;
    }
    complain(review, word,
             ferry_format(review->arena, "is no name; only commas separate (nearest valid: %s)",
                          ferry_names_join(review->arena, &pieces, ",")));
    for (size_t i = 0; i < pieces.count; i++) {
        keep(review, pieces.items[i]);
    }
    return true;
}

static bool repair_by_pattern(review_t *review, const char *word, const char *pattern,
                              const char *problem)
{
    ferry_names_t matches = {0};
    /* Names that work are better than ones that merely exist. */
    const ferry_names_t *sources[] = {&review->present, &review->valid};
    for (size_t source = 0; source < FERRY_COUNT(sources) && matches.count == 0; source++) {
        for (size_t i = 0; i < sources[source]->count; i++) {
            if (fnmatch(pattern, sources[source]->items[i], FNM_CASEFOLD) == 0) {
                ferry_names_add(review->arena, &matches, sources[source]->items[i]);
                keep(review, sources[source]->items[i]);
            }
        }
    }
    if (matches.count > 0) {
        complain(review, word,
                 ferry_format(review->arena, "%s (nearest valid: %s)", problem,
                              ferry_names_prose(review->arena, &matches)));
    }
    return matches.count > 0;
}

static bool repair_port(review_t *review, const char *word)
{
    static const char problem[] = "has no port number";
    const char *card = ferry_format(review->arena, "%.*s", (int)strcspn(word, ":"), word);
    if (strlen(word) > strlen(card) + 1) {
        return false;
    }
    if (repair_by_pattern(review, word, ferry_format(review->arena, "%s:*", card), problem)) {
        return true;
    }
    const char *first_port = ferry_format(review->arena, "%s:1", card);
    if (is_valid(review, first_port)) {
        replace(review, word, problem, first_port);
        return true;
    }
    return false;
}

/* What Open MPI's other components, and people, call the transports. */
static const char *translate(const char *name)
{
    static const char *const synonyms[][2] = {
        {"vader", "sm"},      {"shmem", "sm"},    {"openib", "ib"}, {"verbs", "ib"},
        {"infiniband", "ib"}, {"roce", "ib"},     {"rdma", "ib"},   {"mlx5", "ib"},
        {"sockets", "tcp"},   {"ethernet", "tcp"}};
    for (size_t i = 0; i < FERRY_COUNT(synonyms); i++) {
        if (strcasecmp(name, synonyms[i][0]) == 0) {
            return synonyms[i][1];
        }
    }
    return NULL;
}

static void repair_name(review_t *review, const char *word)
{
    const char *name = bare_name(review, word);
    const char *suffix = strstr(word, name) + strlen(name);
    const char *same = ferry_names_nearest(&review->valid, name, 0);
    if (same != NULL) {
        replace(review, word,
                strcmp(same, name) == 0 ? "is an alias, which \\ turns off"
                                        : "is in the wrong case",
                ferry_format(review->arena, "%s%s", same, suffix));
        return;
    }
    if (strpbrk(word, "*?[") != NULL &&
        repair_by_pattern(review, word, word, "is a pattern, which is not expanded")) {
        return;
    }
    if (repair_separator(review, word) || (!review->of_transports && repair_port(review, word))) {
        return;
    }
    if (!review->of_transports) {
        ferry_names_add(review->arena, &review->absent, word);
        keep(review, word);
        return;
    }
    const char *near = translate(name);
    if (near == NULL) {
        near = ferry_names_nearest(&review->valid, name, strlen(name) > 4 ? 2 : 1);
    }
    if (near != NULL) {
        replace(review, word, "is not a transport",
                ferry_format(review->arena, "%s%s", near, suffix));
    } else {
        complain(review, word,
                 ferry_format(review->arena, "is not a transport (this machine has %s)",
                              ferry_names_prose(review->arena, &review->present)));
    }
}

static bool is_one_of(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(word, words[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* What came along when a whole line was pasted as the value: "export UCX_TLS=rc,sm # fast". */
static const char *without_assignment(review_t *review, const char *word)
{
    static const char *const commands[] = {"export", "setenv", "env", "-x", "-mca", "--mca"};
    if (word[0] == '#') {
        complain(review, word, "starts no comment here");
        review->has_ended = true;
        return "";
    }
    const char *name = ferry_format(review->arena, "%.*s", (int)strcspn(word, "="), word);
    const char *value = word + strlen(name) + (word[strlen(name)] == '=');
    bool is_own = fnmatch(review->of_transports ? "*_TLS" : "*_DEVICES", name, FNM_CASEFOLD) == 0;
    if (is_own || name[0] == '\0') {
        complain(review, word, is_own ? "repeats the variable's name" : "has a stray =");
        return value + strspn(value, "=");
    }
    if (is_one_of(word, commands, FERRY_COUNT(commands))) {
        complain(review, word, "is part of a command");
        return "";
    }
    if (strcmp(name, word) != 0 && fnmatch("*[A-Z]_[A-Z]*", name, 0) == 0) {
        complain(review, word, "is another variable, which must be set by itself");
        review->has_ended = true;
        return "";
    }
    return word;
}

static const char *without_brackets(review_t *review, const char *word)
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
    complain(review, word, "has a bracket, which UCX takes as part of the name");
    return ferry_format(review->arena, "%.*s", (int)length, start);
}

/* The name in "^tcp", "!tcp", "no-tcp" and their like; "" for a mark alone; otherwise NULL. */
static const char *negated_name(review_t *review, const char *word)
{
    static const char *const words[] = {"no", "not", "non", "except", "exclude", "without"};
    static const char marks[] = "^!~-";
    size_t length = strlen(word);
    if (strspn(word, marks) > 0) {
        return word + strspn(word, marks);
    }
    if (length > 0 && word[length - 1] == '^') {
        return ferry_format(review->arena, "%.*s", (int)length - 1, word);
    }
    for (size_t i = 0; i < FERRY_COUNT(words) && !is_valid(review, word); i++) {
        if (strncasecmp(word, words[i], strlen(words[i])) == 0) {
            const char *rest = word + strlen(words[i]);
            rest += strspn(rest, "-_:");
            if (*rest == '\0' || ferry_names_nearest(&review->valid, rest, 0) != NULL) {
                return rest;
            }
        }
    }
    return NULL;
}

static void complain_of_negation(review_t *review, const char *word)
{
    if (!review->of_transports &&
        !ferry_devices_can_negate(review->trial->inventory->ucx_version)) {
        complain(review, word,
                 word[0] == '^' ? "starts with ^, which device lists take only from UCX 1.21"
                                : "leaves nothing out; device lists take ^ for that from UCX 1.21");
    } else {
        complain(review, word,
                 strchr(word, '^') != NULL
                     ? "has a ^, which counts only as the list's very first character"
                     : "leaves nothing out; only a ^ before the whole list does");
    }
}

/* Returns the name, or "" if the list that was meant does not have it. */
static const char *without_negation(review_t *review, const char *word)
{
    const char *name = negated_name(review, word);
    if (name != NULL) {
        complain_of_negation(review, word);
        review->negates_next = true;
        word = without_brackets(review, name);
    }
    if (word[0] == '\0' || !review->negates_next) {
        return word;
    }
    review->negates_next = false;
    if (review->meant.count == 1 && ferry_names_contain(&review->meant, "all")) {
        review->meant.count = 0; /* "all,^tcp" */
    } else if (review->has_begun && !review->negated) {
        return ""; /* what a list does not name is left out anyway */
    }
    review->negated = true;
    return word;
}

static void review_clean_word(review_t *review, const char *word)
{
    if (strlen(word) <= LONGEST_WORD && !is_valid(review, word)) {
        word = without_negation(review, without_brackets(review, without_assignment(review, word)));
    } else if (review->negates_next) {
        word = without_negation(review, word);
    }
    if (word[0] == '\0') {
        return;
    }
    review->has_begun = true;
    if (strcasecmp(word, "all") == 0 || strcasecmp(word, "any") == 0) {
        if (strcmp(word, "all") != 0) {
            complain(review, word, "is no name (nearest valid: all)");
        }
        keep(review, "all");
    } else if (strlen(word) > LONGEST_WORD) {
        complain(review, word, "is too long for a name");
    } else if (is_valid(review, word)) {
        keep(review, word);
    } else {
        repair_name(review, word);
    }
}

static void review_list(review_t *review, const ferry_list_t *list)
{
    review->negated = list->negated;
    for (size_t i = 0; i < list->words.count && !review->has_ended; i++) {
        const char *word = list->words.items[i];
        ferry_names_t pieces = ferry_names_split(review->arena, word);
        if (pieces.count != 1 || strcmp(pieces.items[0], word) != 0) {
            complain(review, word,
                     strchr(word, ';') != NULL || pieces.count > 1
                         ? "is read as one name, since only commas separate"
                         : "has stray spaces or quotes, which UCX takes as part of the name");
        }
        for (size_t j = 0; j < pieces.count && !review->has_ended &&
                           review->meant.count < 2 * FERRY_MOST_DEVICE_WORDS;
             j++) {
            review_clean_word(review, pieces.items[j]);
        }
    }
    if (list->words.count == 0) {
        ferry_names_add(review->arena, &review->problems,
                        "the list is empty, so it allows nothing");
    } else if (list->fault == FERRY_LIST_TOO_LONG) {
        ferry_names_add(review->arena, &review->problems, "UCX aborts on more than 64 devices");
    } else if (list->fault == FERRY_LIST_ALL_NOT_ALONE ||
               (!list->everything && ferry_names_contain(&list->words, "all"))) {
        complain(review, "all", "must stand alone");
    }
}

static const char *meant_value(review_t *review, const char *everything)
{
    ferry_names_t words = review->meant;
    bool negated = review->negated;
    if (negated && !review->of_transports &&
        !ferry_devices_can_negate(review->trial->inventory->ucx_version)) {
        words = (ferry_names_t){0};
        negated = false;
        for (size_t i = 0; i < review->present.count; i++) {
            if (!ferry_names_contain(&review->meant, review->present.items[i])) {
                ferry_names_add(review->arena, &words, review->present.items[i]);
            }
        }
    }
    bool only_self = !negated && words.count == 1 && ferry_names_contain(&words, "self");
    if (words.count == 0 || only_self || words.count > FERRY_MOST_DEVICE_WORDS ||
        ferry_names_contain(&words, "all")) {
        return everything;
    }
    return ferry_format(review->arena, "%s%s", negated ? "^" : "",
                        ferry_names_join(review->arena, &words, ","));
}

static void report_problems(review_t *review, ferry_code_t code, const ferry_setting_t *setting,
                            const char *value)
{
    if (review->problems.count > 0) {
        ferry_notify(review->trial->verdict, code,
                     ferry_format(review->arena, "Set %s",
                                  ferry_setting_advice(review->arena, setting, value)),
                     "%s: %s.", ferry_setting_text(review->arena, setting),
                     ferry_names_join(review->arena, &review->problems, "; "));
    }
}

static review_t start_transport_review(ferry_trial_t *trial)
{
    review_t review = {.trial = trial, .arena = trial->arena, .of_transports = true};
    for (size_t i = 0; i < trial->inventory->resource_count; i++) {
        ferry_names_add(review.arena, &review.present, trial->inventory->resources[i].transport);
        ferry_names_add(review.arena, &review.valid, trial->inventory->resources[i].transport);
    }
    for (const ferry_alias_t *alias = ferry_aliases; alias->name != NULL; alias++) {
        for (size_t i = 0; i < review.present.count; i++) {
            if (ferry_alias_use(alias, review.present.items[i]) == FERRY_USE_TRAFFIC) {
                ferry_names_add(review.arena, &review.valid, alias->name);
            }
        }
    }
    return review;
}

static void add_all_transports(review_t *review)
{
    for (const ferry_alias_t *alias = ferry_aliases; alias->name != NULL; alias++) {
        ferry_names_add(review->arena, &review->valid, alias->name);
    }
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        ferry_names_add(review->arena, &review->valid, known->name);
    }
}

/* Takes the names that open nothing here out of what was meant, and says so. */
static void report_absent_transports(review_t *review, const ferry_names_t *available)
{
    const ferry_setting_t *setting = &review->trial->settings->ucx_tls;
    ferry_arena_t *arena = review->arena;
    ferry_names_t remaining = {0};
    for (size_t i = 0; i < review->meant.count; i++) {
        const char *name = bare_name(review, review->meant.items[i]);
        bool has_own_notice = strcmp(name, "posix") == 0 && ferry_shm_is_small(review->trial);
        bool exists =
            ferry_names_contain(available, name) || strcmp(name, "all") == 0 || has_own_notice;
        ferry_names_add(arena, exists ? &remaining : &review->absent, review->meant.items[i]);
    }
    if (review->absent.count == 0) {
        return;
    }
    review->meant = remaining;
    ferry_notify(review->trial->verdict, FERRY_NOTICE_TRANSPORT_ABSENT,
                 ferry_format(arena, "Bring up the hardware that it needs, or set %s",
                              ferry_setting_advice(arena, setting, meant_value(review, "all"))),
                 "%s asks for %s, which UCX does not offer here. It offers %s.",
                 ferry_setting_text(arena, setting), ferry_names_prose(arena, &review->absent),
                 ferry_names_prose(arena, &review->present));
}

static void review_ucx_tls(ferry_trial_t *trial)
{
    review_t review = start_transport_review(trial);
    ferry_names_t available = review.valid; /* later additions lie beyond its count */
    add_all_transports(&review);
    review_list(&review, &trial->ucx_tls);
    const char *meant = meant_value(&review, "all");
    report_problems(&review, FERRY_NOTICE_TRANSPORT_MISTYPED, &trial->settings->ucx_tls, meant);
    trial->meant_tls = review.problems.count > 0 ? meant : NULL;
    if (!review.negated) {
        report_absent_transports(&review, &available);
    }
}

static void review_own_tls(ferry_trial_t *trial)
{
    review_t review = start_transport_review(trial);
    add_all_transports(&review);
    review_list(&review, &trial->own_tls);
    ferry_setting_t setting = {.name = "pml_ferry_tls", .value = trial->settings->tls};
    report_problems(&review, FERRY_NOTICE_TRANSPORT_MISTYPED, &setting,
                    meant_value(&review, "any"));
}

static void report_absent_devices(review_t *review, const ferry_setting_t *setting)
{
    ferry_arena_t *arena = review->arena;
    ferry_names_t asked = review->meant;
    review->meant = (ferry_names_t){0};
    for (size_t i = 0; i < asked.count; i++) {
        const char *word = asked.items[i];
        if (ferry_names_contain(&review->absent, word)) {
            /* Loopback is near to any short name, and reaches no other node. */
            word = ferry_names_nearest(&review->present, word, strlen(word) / 2);
            word = word != NULL && strcmp(word, "lo") == 0 ? NULL : word;
        }
        if (word != NULL) {
            keep(review, word);
        }
    }
    ferry_notify(review->trial->verdict, FERRY_NOTICE_DEVICE_ABSENT,
                 ferry_format(arena, "Set %s",
                              ferry_setting_advice(arena, setting, meant_value(review, "all"))),
                 "%s names %s, which this machine does not have. It has %s.",
                 ferry_setting_text(arena, setting), ferry_names_prose(arena, &review->absent),
                 ferry_names_prose(arena, &review->present));
}

static void review_devices(ferry_trial_t *trial, ferry_device_type_t type)
{
    const ferry_inventory_t *inventory = trial->inventory;
    const ferry_setting_t *setting = &trial->settings->ucx_devices[type];
    review_t review = {.trial = trial, .arena = trial->arena};
    for (size_t i = 0; i < inventory->resource_count; i++) {
        if (inventory->resources[i].type == type &&
            strcmp(inventory->resources[i].device, FERRY_NO_DEVICE) != 0) {
            ferry_names_add(review.arena, &review.present, inventory->resources[i].device);
            ferry_names_add(review.arena, &review.valid, inventory->resources[i].device);
        }
    }
    for (size_t i = 0; i < inventory->device_count && type == FERRY_DEVICE_NETWORK; i++) {
        const ferry_device_t *device = &inventory->devices[i];
        if (!device->rdma || strchr(device->name, ':') != NULL) {
            ferry_names_add(review.arena, &review.valid, device->name);
        }
    }
    review_list(&review, &trial->ucx_devices[type]);
    const char *meant = meant_value(&review, "all");
    report_problems(&review, FERRY_NOTICE_DEVICE_MISTYPED, setting, meant);
    if (type == FERRY_DEVICE_NETWORK && review.problems.count > 0) {
        trial->meant_net_devices = meant;
    }
    if (review.absent.count > 0 && !review.negated) {
        report_absent_devices(&review, setting);
    }
}

void ferry_find_mistakes(ferry_trial_t *trial)
{
    const ferry_settings_t *settings = trial->settings;
    if (settings->ucx_tls.value != NULL) {
        review_ucx_tls(trial);
    }
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        if (settings->ucx_devices[type].value != NULL) {
            review_devices(trial, type);
        }
    }
    if (!trial->own_tls.everything) {
        review_own_tls(trial);
    }
    if (settings->unread_variable != NULL) {
        bool of_tls = strcasestr(settings->unread_variable, "TLS") != NULL;
        ferry_notify(trial->verdict, FERRY_NOTICE_VARIABLE_UNREAD,
                     of_tls ? "Rename it to UCX_TLS" : "Rename it to UCX_NET_DEVICES",
                     "%s is set, but UCX does not read a variable of that name.",
                     settings->unread_variable);
    }
}
