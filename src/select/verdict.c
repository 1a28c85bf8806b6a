/* From the decisions on resources to whether ferry runs, and at what priority. */
#include <ctype.h>
#include <string.h>

#include "select/eval.h"

enum {
    OLDEST_UCX = FERRY_UCX(1, 11),
    PRIORITY_OF_OB1 = 20
};

/* These lists are ferry's own, so spaces, quotes and case do no harm. */
static ferry_list_t parse_own_list(ferry_arena_t *arena, const char *value, bool fold_case)
{
    ferry_list_t list = {.ucx_version = FERRY_UCX(1, 22)};
    char *text = ferry_strdup(arena, value != NULL ? value : "");
    for (char *next = text; fold_case && *next != '\0'; next++) {
        *next = (char)tolower((unsigned char)*next);
    }
    text += strspn(text, " \t\"'");
    list.negated = text[0] == '^';
    list.words = ferry_names_split(arena, text + list.negated);
    list.everything = list.words.count == 0;
    for (size_t i = 0; i < list.words.count; i++) {
        if (ferry_matches(list.words.items[i], "@(any|all)")) {
            return (ferry_list_t){.everything = !list.negated,
                                  .words = ferry_names_split(arena, list.negated ? "" : "any")};
        }
    }
    return list;
}

static void set_outcome(ferry_eval_t *eval, ferry_outcome_t outcome, int priority,
                        const char *summary)
{
    eval->verdict->outcome = outcome;
    eval->verdict->priority = priority;
    eval->verdict->summary = summary;
}

static bool refuse_old_ucx(ferry_eval_t *eval)
{
    unsigned found = eval->inventory->ucx_version;
    unsigned built_for = eval->inventory->built_for_ucx;
    unsigned needed = built_for > OLDEST_UCX ? built_for : OLDEST_UCX;
    if (found >= needed) {
        return false;
    }
    ferry_arena_t *arena = eval->arena;
    const char *summary = ferry_format(arena, "UCX %u.%u is too old", found / 100, found % 100);
    const char *fix =
        built_for == 0
            ? ferry_format(arena, "Put UCX %u.%u or later first in LD_LIBRARY_PATH", needed / 100,
                           needed % 100)
            : ferry_format(arena, "Put %s, which has UCX %u.%u, first in LD_LIBRARY_PATH%s",
                           FERRY_UCX_LIBDIR, needed / 100, needed % 100,
                           found >= OLDEST_UCX ? ", or build ferry against the older one" : "");
    const char *library = eval->inventory->ucx_library;
    ferry_notify(eval->verdict, FERRY_NOTICE_UCX_TOO_OLD, fix, "%s: %s.%s", summary,
                 found < FERRY_UCX(1, 9) ? "releases before 1.9 deadlock under many small messages"
                 : found < OLDEST_UCX    ? "it lacks calls that came with 1.11"
                                         : "ferry was built for a later one",
                 library == NULL ? ""
                                 : ferry_format(arena,
                                                " It is %s. A process has only the UCX that is "
                                                "loaded first, which may be Open MPI's own.",
                                                ferry_printable(arena, library)));
    eval->verdict->fallback.hopeless = true;
    ferry_verdict_decline(eval->verdict, summary);
    return true;
}

/* "posix/memory, sysv/memory: excluded by ...; self/memory0: ..." */
static const char *reasons_by_group(ferry_eval_t *eval)
{
    const ferry_verdict_t *verdict = eval->verdict;
    ferry_names_t reasons = {0};
    ferry_names_t groups = {0};
    ferry_for_each_decision (decision, verdict) {
        ferry_names_add(eval->arena, &reasons, decision->reason);
    }
    for (size_t group = 0; group < reasons.count; group++) {
        ferry_names_t members = {0};
        ferry_for_each_decision (decision, verdict) {
            if (strcmp(decision->reason, reasons.items[group]) == 0) {
                ferry_names_add(
                    eval->arena, &members,
                    ferry_format(eval->arena, "%s/%s", decision->transport, decision->device));
            }
        }
        ferry_names_add(eval->arena, &groups,
                        ferry_format(eval->arena, "%s: %s",
                                     ferry_names_prose(eval->arena, &members),
                                     reasons.items[group]));
    }
    return groups.count > 0 ? ferry_names_join(eval->arena, &groups, "; ") : "UCX offers nothing";
}

/* The settings that narrow the choice, as "A=x and B=y" or by name alone; "" if there are none. */
static const char *narrowing_settings(ferry_eval_t *eval, bool with_values)
{
    const ferry_settings_t *settings = eval->settings;
    ferry_setting_t all[3 + FERRY_DEVICE_TYPES] = {
        {.name = "pml_ferry_tls", .value = eval->own_tls.everything ? NULL : settings->tls},
        {.name = "pml_ferry_devices",
         .value = eval->own_devices.everything ? NULL : settings->devices},
        settings->ucx_tls};
    memcpy(&all[3], settings->ucx_devices, sizeof(settings->ucx_devices));
    ferry_names_t texts = {0};
    for (size_t i = 0; i < FERRY_COUNT(all); i++) {
        if (all[i].value != NULL) {
            ferry_names_add(eval->arena, &texts,
                            with_values ? ferry_setting_text(eval->arena, &all[i]) : all[i].name);
        }
    }
    return ferry_names_join(eval->arena, &texts, " and ");
}

static const char *notify_missing(ferry_eval_t *eval, ferry_code_t code, const char *what)
{
    const char *names = narrowing_settings(eval, false);
    ferry_notify(
        eval->verdict, code,
        *names != '\0'
            ? ferry_format(eval->arena, "Correct or unset %s, so that a working transport remains",
                           names)
            : "Check with ucx_info -d that UCX finds its transports and this node's network",
        "%c%s. %s.", toupper((unsigned char)what[0]), what + 1, reasons_by_group(eval));
    return ferry_format(eval->arena, "%s%s%s", what, *names != '\0' ? " under " : "",
                        narrowing_settings(eval, true));
}

static bool decline_if_unusable(ferry_eval_t *eval)
{
    const ferry_settings_t *settings = eval->settings;
    unsigned enough = FERRY_CARRIER_ROLES | (settings->ranks == 1 ? FERRY_ROLE_BIT(SELF) : 0);
    /* A list of devices, or a foreign fabric, lowers the priority but never declines. */
    if (!(eval->usable_roles & enough)) {
        ferry_verdict_decline(eval->verdict, notify_missing(eval, FERRY_NOTICE_NO_TRANSPORT,
                                                            "nothing can carry messages"));
        return true;
    }
    if (eval->inventory->ucx_error != NULL) {
        ferry_verdict_decline(eval->verdict, ferry_format(eval->arena, "UCX failed to start: %s",
                                                          eval->inventory->ucx_error));
        ferry_notify(eval->verdict, FERRY_NOTICE_UCX_FAILED,
                     "Correct what UCX names; UCX_LOG_LEVEL=diag ucx_info -w -u a says more", "%s.",
                     eval->verdict->summary);
        return true;
    }
    if (settings->ranks > settings->local_ranks && !(eval->open_roles & FERRY_NETWORK_ROLES)) {
        const char *summary =
            notify_missing(eval, FERRY_NOTICE_NO_NETWORK,
                           "the job spans nodes, and nothing reaches the other ones");
        /* Named, it still runs: ranks that talk only within their nodes can finish. */
        if (!settings->named) {
            ferry_verdict_decline(eval->verdict, summary);
            return true;
        }
    }
    return false;
}

static const char *allowed_carriers(ferry_eval_t *eval, unsigned roles)
{
    ferry_names_t transports = {0};
    for (size_t i = 0; i < eval->verdict->decision_count; i++) {
        const ferry_decision_t *decision = &eval->verdict->decisions[i];
        if (decision->allowed &&
            (roles & (1u << ferry_resource_role(&eval->inventory->resources[i])))) {
            ferry_names_add(eval->arena, &transports, decision->transport);
        }
    }
    return ferry_names_prose(eval->arena, &transports);
}

static bool yield_to_fabric(ferry_eval_t *eval)
{
    const ferry_device_t *device = ferry_foreign_device(eval);
    if (device == NULL) {
        return false;
    }
    const ferry_fabric_t *fabric = ferry_fabric_of(device);
    const char *summary = ferry_format(eval->arena, "%s is %s, which is left to %s", device->name,
                                       fabric->name, fabric->component);
    ferry_notify(eval->verdict, FERRY_NOTICE_FOREIGN_FABRIC,
                 "Set pml=ferry to use ferry anyway, or pml=^ferry to silence this notice",
                 "ferry yields: %s.", summary);
    set_outcome(eval, FERRY_YIELDS, FERRY_PRIORITY_YIELDING, summary);
    return true;
}

static bool yield_to_device_list(ferry_eval_t *eval)
{
    const ferry_list_t *own = &eval->own_devices;
    bool matched = own->everything || (own->negated && (eval->allowed_roles & FERRY_CARRIER_ROLES));
    ferry_names_t open = {0};
    for (size_t i = 0; i < eval->verdict->decision_count && !matched; i++) {
        const ferry_decision_t *decision = &eval->verdict->decisions[i];
        matched =
            decision->allowed && !own->negated && ferry_own_devices_match(eval, decision->device);
        if (decision->use == FERRY_USE_TRAFFIC) {
            ferry_names_add(eval->arena, &open, decision->device);
        }
    }
    if (matched) {
        return false;
    }
    const char *summary = ferry_format(eval->arena, "pml_ferry_devices=%s admits no device in use",
                                       ferry_printable(eval->arena, eval->settings->devices));
    if (!eval->settings->named) {
        ferry_notify(eval->verdict, FERRY_NOTICE_DEVICES_UNMATCHED,
                     "Name one of them or its driver, or unset pml_ferry_devices",
                     "ferry yields: %s. UCX opens %s.", summary,
                     ferry_names_prose(eval->arena, &open));
    }
    set_outcome(eval, eval->settings->named ? FERRY_RUNS : FERRY_YIELDS, FERRY_PRIORITY_YIELDING,
                summary);
    return true;
}

static void apply_chosen_priority(ferry_eval_t *eval)
{
    int priority = eval->settings->priority;
    if (priority > PRIORITY_OF_OB1 || eval->settings->named) {
        ferry_verdict_retract(eval->verdict, FERRY_NOTICE_FOREIGN_FABRIC);
        ferry_verdict_retract(eval->verdict, FERRY_NOTICE_DEVICES_UNMATCHED);
        /* The host never selects a negative priority, not even by name. */
        set_outcome(eval, FERRY_RUNS, priority > 0 ? priority : 0,
                    ferry_format(eval->arena, "pml_ferry_priority=%d; it has %s", priority,
                                 allowed_carriers(eval, FERRY_CARRIER_ROLES)));
        return;
    }
    const char *summary = ferry_format(
        eval->arena, "pml_ferry_priority=%d is not above pml/ob1's %d", priority, PRIORITY_OF_OB1);
    ferry_notify(eval->verdict, FERRY_NOTICE_PRIORITY_LOW,
                 "Unset pml_ferry_priority, or set pml=ferry", "ferry yields: %s.", summary);
    set_outcome(eval, FERRY_YIELDS, priority, summary);
}

static void decide(ferry_eval_t *eval)
{
    if (decline_if_unusable(eval)) {
        return;
    }
    if (eval->allowed_roles & FERRY_ROLE_BIT(RDMA)) {
        set_outcome(eval, FERRY_RUNS, FERRY_PRIORITY_RDMA,
                    ferry_format(eval->arena, "it has RDMA (%s)",
                                 allowed_carriers(eval, FERRY_ROLE_BIT(RDMA))));
    } else if (!yield_to_fabric(eval) && !yield_to_device_list(eval)) {
        set_outcome(
            eval, FERRY_RUNS, FERRY_PRIORITY_BASIC,
            ferry_format(eval->arena, "it has %s, and no RDMA",
                         allowed_carriers(eval, FERRY_CARRIER_ROLES | FERRY_ROLE_BIT(SELF))));
    }
    if (eval->settings->priority_set) {
        apply_chosen_priority(eval);
    }
}

ferry_verdict_t *ferry_judge(const ferry_inventory_t *inventory, const ferry_settings_t *settings)
{
    ferry_verdict_t *verdict = ferry_verdict_new(settings->silence);
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_eval_t eval = {
        .inventory = inventory,
        .settings = settings,
        .verdict = verdict,
        .arena = arena,
        .ucx_tls = ferry_tls_parse(arena, settings->ucx_tls.value, inventory->ucx_version),
        .own_tls = parse_own_list(arena, settings->tls, true),
        .own_devices = parse_own_list(arena, settings->devices, false)};
    for (ferry_device_type_t type = 0; type < FERRY_DEVICE_TYPES; type++) {
        eval.ucx_devices[type] =
            ferry_devices_parse(arena, settings->ucx_devices[type].value, inventory->ucx_version);
    }

    bool too_old = refuse_old_ucx(&eval);
    if (too_old && inventory->resource_count == 0) {
        return verdict; /* such a library was not asked what it has */
    }
    ferry_validate_settings(&eval);
    ferry_plan_fallback(&eval);
    ferry_decide_on_resources(&eval);
    ferry_check_network(&eval);
    if (!too_old) {
        decide(&eval);
    }
    if (verdict->outcome != FERRY_RUNS) {
        ferry_verdict_retract(verdict, FERRY_NOTICE_OPENIB_ACTIVE); /* pml/ob1 may need it */
    }
    return verdict;
}
