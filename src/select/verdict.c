/* From the rulings on resources to whether ferry runs, and at what priority. */
#include <ctype.h>
#include <string.h>

#include "select/trial.h"

enum {
    OLDEST_UCX = FERRY_UCX(1, 11),
    PRIORITY_OF_OB1 = 20
};

/* These lists are ferry's own, so spaces, quotes and case do no harm. */
static ferry_list_t parse_own_list(ferry_arena_t *arena, const char *value, bool fold_case)
{
    ferry_list_t list = {.ucx_version = FERRY_UCX(1, 22)};
    char *text = ferry_format(arena, "%s", value != NULL ? value : "");
    for (char *next = text; fold_case && *next != '\0'; next++) {
        *next = (char)tolower((unsigned char)*next);
    }
    text += strspn(text, " \t\"'");
    list.negated = text[0] == '^';
    list.words = ferry_names_split(arena, text + list.negated);
    list.everything = list.words.count == 0;
    for (size_t i = 0; i < list.words.count; i++) {
        const char *word = list.words.items[i];
        if (strcasecmp(word, "any") == 0 || strcasecmp(word, "all") == 0) {
            return (ferry_list_t){.everything = !list.negated,
                                  .words = ferry_names_split(arena, list.negated ? "" : "any")};
        }
    }
    return list;
}

static void conclude(ferry_trial_t *trial, ferry_outcome_t outcome, int priority,
                     const char *summary)
{
    trial->verdict->outcome = outcome;
    trial->verdict->priority = priority;
    trial->verdict->summary = summary;
}

static void decline(ferry_trial_t *trial, const char *summary)
{
    conclude(trial, FERRY_DECLINES, FERRY_PRIORITY_DECLINED, summary);
}

static bool refuse_old_ucx(ferry_trial_t *trial)
{
    unsigned found = trial->inventory->ucx_version;
    unsigned built_for = trial->inventory->built_for_ucx;
    unsigned needed = built_for > OLDEST_UCX ? built_for : OLDEST_UCX;
    if (found >= needed) {
        return false;
    }
    ferry_arena_t *arena = trial->arena;
    const char *summary = ferry_format(arena, "UCX %u.%u is too old", found / 100, found % 100);
    const char *fix =
        built_for == 0
            ? ferry_format(arena, "Put UCX %u.%u or later first in LD_LIBRARY_PATH", needed / 100,
                           needed % 100)
            : ferry_format(arena, "Put %s, which has UCX %u.%u, first in LD_LIBRARY_PATH%s",
                           FERRY_UCX_LIBDIR, needed / 100, needed % 100,
                           found >= OLDEST_UCX ? ", or build ferry against the older one" : "");
    const char *library = trial->inventory->ucx_library;
    ferry_notify(trial->verdict, FERRY_NOTICE_UCX_TOO_OLD, fix, "%s: %s.%s", summary,
                 found < FERRY_UCX(1, 9) ? "releases before 1.9 deadlock under many small messages"
                 : found < OLDEST_UCX    ? "it lacks calls that came with 1.11"
                                         : "ferry was built for a later one",
                 library == NULL ? ""
                                 : ferry_format(arena,
                                                " It is %s. A process has only the UCX that is "
                                                "loaded first, which may be Open MPI's own.",
                                                ferry_printable(arena, library)));
    trial->verdict->fallback.hopeless = true;
    decline(trial, summary);
    return true;
}

/* "posix/memory, sysv/memory: excluded by ...; self/memory0: ..." */
static const char *reasons_by_group(ferry_trial_t *trial)
{
    const ferry_verdict_t *verdict = trial->verdict;
    ferry_names_t reasons = {0};
    ferry_names_t groups = {0};
    for (size_t i = 0; i < verdict->ruling_count; i++) {
        ferry_names_add(trial->arena, &reasons, verdict->rulings[i].reason);
    }
    for (size_t group = 0; group < reasons.count; group++) {
        ferry_names_t members = {0};
        for (size_t i = 0; i < verdict->ruling_count; i++) {
            const ferry_ruling_t *ruling = &verdict->rulings[i];
            if (strcmp(ruling->reason, reasons.items[group]) == 0) {
                ferry_names_add(
                    trial->arena, &members,
                    ferry_format(trial->arena, "%s/%s", ruling->transport, ruling->device));
            }
        }
        ferry_names_add(trial->arena, &groups,
                        ferry_format(trial->arena, "%s: %s",
                                     ferry_names_prose(trial->arena, &members),
                                     reasons.items[group]));
    }
    return groups.count > 0 ? ferry_names_join(trial->arena, &groups, "; ") : "UCX offers nothing";
}

/* The settings that narrow the choice, as "A=x and B=y" or by name alone; "" if there are none. */
static const char *narrowing_settings(ferry_trial_t *trial, bool with_values)
{
    const ferry_settings_t *settings = trial->settings;
    ferry_setting_t all[3 + FERRY_DEVICE_TYPES] = {
        {.name = "pml_ferry_tls", .value = trial->own_tls.everything ? NULL : settings->tls},
        {.name = "pml_ferry_devices",
         .value = trial->own_devices.everything ? NULL : settings->devices},
        settings->ucx_tls};
    memcpy(&all[3], settings->ucx_devices, sizeof(settings->ucx_devices));
    ferry_names_t texts = {0};
    for (size_t i = 0; i < FERRY_COUNT(all); i++) {
        if (all[i].value != NULL) {
            ferry_names_add(trial->arena, &texts,
                            with_values ? ferry_setting_text(trial->arena, &all[i]) : all[i].name);
        }
    }
    return ferry_names_join(trial->arena, &texts, " and ");
}

static const char *report_lack(ferry_trial_t *trial, ferry_code_t code, const char *lack)
{
    const char *names = narrowing_settings(trial, false);
    ferry_notify(
        trial->verdict, code,
        *names != '\0'
            ? ferry_format(trial->arena,
                           "Correct or unset %s, so that a working transport "
                           "remains",
                           names)
            : "Check with ucx_info -d that UCX finds its transports and this node's network",
        "%c%s. %s.", toupper((unsigned char)lack[0]), lack + 1, reasons_by_group(trial));
    return ferry_format(trial->arena, "%s%s%s", lack, *names != '\0' ? " under " : "",
                        narrowing_settings(trial, true));
}

static bool decline_if_unusable(ferry_trial_t *trial)
{
    const ferry_settings_t *settings = trial->settings;
    unsigned enough = FERRY_CARRIER_ROLES | (settings->ranks == 1 ? FERRY_ROLE_BIT(SELF) : 0);
    /* A list of devices, or a foreign fabric, lowers the priority but never declines. */
    bool carries = false;
    for (size_t i = 0; i < trial->verdict->ruling_count; i++) {
        const ferry_resource_t *resource = &trial->inventory->resources[i];
        carries |= trial->verdict->rulings[i].use == FERRY_USE_TRAFFIC &&
                   (enough & (1u << ferry_resource_role(resource))) &&
                   ferry_tls_use(&trial->own_tls, resource->transport) == FERRY_USE_TRAFFIC;
    }
    if (!carries) {
        decline(trial, report_lack(trial, FERRY_NOTICE_NO_TRANSPORT, "nothing can carry messages"));
        return true;
    }
    if (trial->inventory->ucx_error != NULL) {
        ferry_notify(trial->verdict, FERRY_NOTICE_UCX_FAILED,
                     "Correct what UCX names; UCX_LOG_LEVEL=diag ucx_info -w -u a says more",
                     "UCX failed to start: %s.", trial->inventory->ucx_error);
        decline(trial,
                ferry_format(trial->arena, "UCX failed to start: %s", trial->inventory->ucx_error));
        return true;
    }
    if (settings->ranks > settings->local_ranks && !(trial->open_roles & FERRY_NETWORK_ROLES)) {
        const char *summary =
            report_lack(trial, FERRY_NOTICE_NO_NETWORK,
                        "the job spans nodes, and nothing reaches the other ones");
        /* Named, it still runs: ranks that talk only within their nodes can finish. */
        if (!settings->named) {
            decline(trial, summary);
            return true;
        }
    }
    return false;
}

static const char *allowed_carriers(ferry_trial_t *trial, unsigned roles)
{
    ferry_names_t transports = {0};
    for (size_t i = 0; i < trial->verdict->ruling_count; i++) {
        const ferry_ruling_t *ruling = &trial->verdict->rulings[i];
        if (ruling->allowed &&
            (roles & (1u << ferry_resource_role(&trial->inventory->resources[i])))) {
            ferry_names_add(trial->arena, &transports, ruling->transport);
        }
    }
    return ferry_names_prose(trial->arena, &transports);
}

static bool yield_to_fabric(ferry_trial_t *trial)
{
    const ferry_device_t *device = ferry_foreign_device(trial);
    if (device == NULL) {
        return false;
    }
    const ferry_fabric_t *fabric = ferry_fabric_of(device);
    const char *summary = ferry_format(trial->arena, "%s is %s, which is left to %s", device->name,
                                       fabric->name, fabric->component);
    ferry_notify(trial->verdict, FERRY_NOTICE_FOREIGN_FABRIC,
                 "Set pml=ferry to use ferry anyway, or pml=^ferry to hear nothing",
                 "ferry yields: %s.", summary);
    conclude(trial, FERRY_YIELDS, FERRY_PRIORITY_YIELDING, summary);
    return true;
}

static bool yield_to_device_list(ferry_trial_t *trial)
{
    const ferry_list_t *own = &trial->own_devices;
    bool matched =
        own->everything || (own->negated && (trial->allowed_roles & FERRY_CARRIER_ROLES));
    ferry_names_t open = {0};
    for (size_t i = 0; i < trial->verdict->ruling_count && !matched; i++) {
        const ferry_ruling_t *ruling = &trial->verdict->rulings[i];
        matched =
            ruling->allowed && !own->negated && ferry_own_devices_match(trial, ruling->device);
        if (ruling->use == FERRY_USE_TRAFFIC) {
            ferry_names_add(trial->arena, &open, ruling->device);
        }
    }
    if (matched) {
        return false;
    }
    const char *summary = ferry_format(trial->arena, "pml_ferry_devices=%s admits no device in use",
                                       ferry_printable(trial->arena, trial->settings->devices));
    if (!trial->settings->named) {
        ferry_notify(trial->verdict, FERRY_NOTICE_DEVICES_UNMATCHED,
                     "Name one of them or its driver, or unset pml_ferry_devices",
                     "ferry yields: %s. UCX opens %s.", summary,
                     ferry_names_prose(trial->arena, &open));
    }
    conclude(trial, trial->settings->named ? FERRY_RUNS : FERRY_YIELDS, FERRY_PRIORITY_YIELDING,
             summary);
    return true;
}

static void apply_chosen_priority(ferry_trial_t *trial)
{
    int priority = trial->settings->priority;
    if (priority > PRIORITY_OF_OB1 || trial->settings->named) {
        ferry_verdict_retract(trial->verdict, FERRY_NOTICE_FOREIGN_FABRIC);
        ferry_verdict_retract(trial->verdict, FERRY_NOTICE_DEVICES_UNMATCHED);
        /* The host never selects a negative priority, not even by name. */
        conclude(trial, FERRY_RUNS, priority > 0 ? priority : 0,
                 ferry_format(trial->arena, "pml_ferry_priority=%d; it has %s", priority,
                              allowed_carriers(trial, FERRY_CARRIER_ROLES)));
        return;
    }
    const char *summary = ferry_format(
        trial->arena, "pml_ferry_priority=%d is not above pml/ob1's %d", priority, PRIORITY_OF_OB1);
    ferry_notify(trial->verdict, FERRY_NOTICE_PRIORITY_LOW,
                 "Unset pml_ferry_priority, or set pml=ferry", "ferry yields: %s.", summary);
    conclude(trial, FERRY_YIELDS, priority, summary);
}

static void decide(ferry_trial_t *trial)
{
    if (decline_if_unusable(trial)) {
        return;
    }
    if (trial->allowed_roles & FERRY_ROLE_BIT(RDMA)) {
        conclude(trial, FERRY_RUNS, FERRY_PRIORITY_RDMA,
                 ferry_format(trial->arena, "it has RDMA (%s)",
                              allowed_carriers(trial, FERRY_ROLE_BIT(RDMA))));
    } else if (!yield_to_fabric(trial) && !yield_to_device_list(trial)) {
        conclude(trial, FERRY_RUNS, FERRY_PRIORITY_BASIC,
                 ferry_format(trial->arena, "it has %s, and no RDMA",
                              allowed_carriers(trial, FERRY_CARRIER_ROLES | FERRY_ROLE_BIT(SELF))));
    }
    if (trial->settings->priority_set) {
        apply_chosen_priority(trial);
    }
}

ferry_verdict_t *ferry_judge(const ferry_inventory_t *inventory, const ferry_settings_t *settings)
{
    ferry_verdict_t *verdict = ferry_verdict_new(settings->silence);
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_trial_t trial = {
        .inventory = inventory,
        .settings = settings,
        .verdict = verdict,
        .arena = arena,
        .ucx_tls = ferry_tls_parse(arena, settings->ucx_tls.value, inventory->ucx_version),
        .own_tls = parse_own_list(arena, settings->tls, true),
        .own_devices = parse_own_list(arena, settings->devices, false)};
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        trial.ucx_devices[type] =
            ferry_devices_parse(arena, settings->ucx_devices[type].value, inventory->ucx_version);
    }

    bool too_old = refuse_old_ucx(&trial);
    if (too_old && inventory->resource_count == 0) {
        return verdict; /* such a library was not asked what it has */
    }
    ferry_find_mistakes(&trial);
    ferry_plan_fallback(&trial);
    ferry_rule_on_resources(&trial);
    ferry_examine_network(&trial);
    if (!too_old) {
        decide(&trial);
    }
    if (verdict->outcome != FERRY_RUNS) {
        ferry_verdict_retract(verdict, FERRY_NOTICE_OPENIB_ACTIVE); /* pml/ob1 may need it */
    }
    return verdict;
}
