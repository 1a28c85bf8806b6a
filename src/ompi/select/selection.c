/* The host chooses a PML on each rank by itself, then exchanges what the ranks have published,
 * then calls the winner's pml_enable. ferry steps into that call whoever won: it is the first
 * moment at which a rank can see whether the others chose alike. */
#include "ompi/compat/series.h"

#include "ompi/select/selection.h"

#include <ompi/mca/mtl/base/base.h>
#include <ompi/mca/pml/base/base.h>
#include <opal/mca/btl/base/base.h>

#include "link/say.h"
#include "ompi/common/directory.h"
#include "ompi/common/mca.h"
#include "ompi/compat/abi.h"
#include "ompi/pml/params.h"
#include "ompi/pml/pml.h"
#include "ompi/select/parameters.h"
#include "ompi/select/peers.h"
#include "ompi/select/record.h"
#include "ompi/select/routes.h"
#include "ompi/select/voice.h"
#include "ompi/workarounds/selected_pml.h"
#include "select/notice.h"
#include "select/probe.h"
#include "select/report.h"

/* From pmlm_init to pml_enable. */
static ferry_inventory_t *inventory;
static ferry_verdict_t *verdict;
static const char *headline;
static unsigned spoken;

static void speak(unsigned scopes)
{
    ferry_voice_speak(verdict, headline, scopes & ~spoken);
    spoken |= scopes;
}

/* Told to use ferry, the host has loaded no other PML, so the job cannot go on. */
static _Noreturn void refuse_host(void)
{
    if (!ferry_abi_is_first_rank()) {
        ferry_voice_yield(); /* it returns only if rank 0 has the right Open MPI */
    }
    ferry_abi_report("pml=ferry was asked for and cannot run, so the job ends.");
    ferry_voice_end_job(false);
}

bool ferry_selection_enter(void)
{
    bool named = ferry_mca_names_ferry("pml");
    bool competes = !named && ferry_mca_admits("pml", "ferry");
    if (!ferry_abi_matches()) {
        if (named) {
            refuse_host();
        }
        if (competes && ferry_abi_is_first_rank()) {
            ferry_abi_report("pml/ferry and osc/ferry decline, and the job runs without them.");
        }
        return false;
    }
    /* Unless one is named, the host tries only the PMLs on its own list. */
    if (competes) {
        opal_pointer_array_add(&mca_pml_base_pml, ferry_must(strdup("ferry")));
    }
    return true;
}

static bool openib_is_active(void)
{
    mca_btl_base_selected_module_t *btl;
    OPAL_LIST_FOREACH(btl, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
    {
        if (strcmp(btl->btl_component->btl_version.mca_component_name, "openib") == 0) {
            return true;
        }
    }
    return false;
}

static ucs_status_t start_ucx(ucp_config_t *config, ucp_context_h *context, void *threaded)
{
    const char *failed_step;
    ucs_status_t status = ferry_pml_open(*(bool *)threaded, config, &failed_step);
    if (status == UCS_OK) {
        *context = ferry_link.context;
    } else {
        ferry_ucx_errors_suggest(failed_step, status);
    }
    return status;
}

static void show_tables(const ferry_settings_t *settings)
{
    char *text;
    size_t length;
    FILE *stream = ferry_must(open_memstream(&text, &length));
    ferry_report_tables(stream, inventory, settings, verdict, false);
    fclose(stream);
    fprintf(stderr, "ferry: %s: priority %d: %s.\n%s",
            ferry_directory_label(ferry_host_name(OPAL_PROC_MY_NAME)).text, verdict->priority,
            verdict->summary, text);
    free(text);
}

static bool is_verbose(void)
{
    return ferry_pml_params.verbose > (OPAL_PROC_MY_NAME.vpid == 0 ? 0 : 1);
}

static void reach_verdict(const ferry_settings_t *settings, bool threaded)
{
    if (!ferry_params_complete()) {
        verdict = ferry_verdict_new(settings->silence); /* ferry_params_review says why */
        return;
    }
    if (ferry_series_wants_fault_tolerance()) {
        verdict = ferry_verdict_new(NULL);
        verdict->summary = "it cannot give the fault tolerance that was asked for";
        ferry_notify(verdict, FERRY_NOTICE_FAULT_TOLERANCE,
                     "Set pml=ob1 for this job, or run it without --with-ft and mpi_ft_enable",
                     "Fault tolerance (ULFM) was asked for, and ferry cannot give it: it neither "
                     "revokes communicators nor outlives a failed rank.");
        return;
    }
    inventory = ferry_probe_and_start(settings, is_verbose(), start_ucx, &threaded);
    verdict = ferry_judge(inventory, settings);
    if (is_verbose()) {
        show_tables(settings);
    }
}

/* Left to the host, every rank would claim that no PML could be opened, and the first to do so
 * would end the job before the reason was out. */
static _Noreturn void refuse_job(void)
{
    headline = "pml=ferry was asked for and cannot run, so the job ends.";
    speak(ferry_voice_by_rank());
    ferry_series_exchange(opal_pmix_collect_all_data);
    ferry_peers_require_agreement(verdict, FERRY_SCOPE_ALL & ~spoken);
    ferry_voice_end_job(OPAL_PROC_MY_NAME.vpid != 0 ||
                        (opal_pmix_collect_all_data && ferry_peers_any_differs()));
}

static void forget_verdict(void)
{
    ferry_verdict_free(verdict);
    ferry_inventory_free(inventory);
    verdict = NULL;
    inventory = NULL;
}

static void settle(void)
{
    if (verdict != NULL) {
        bool uses_ferry = ferry_record_own()->uses_ferry;
        ferry_peers_require_agreement(verdict, FERRY_SCOPE_ALL & ~spoken);
        if (uses_ferry && OPAL_PROC_MY_NAME.vpid == 0) {
            ferry_peers_compare_addresses(verdict);
        }
        if (uses_ferry && verdict->outcome == FERRY_YIELDS) { /* to nobody, as it turned out */
            ferry_verdict_retract(verdict, FERRY_NOTICE_PRIORITY_LOW);
            ferry_verdict_retract(verdict, FERRY_NOTICE_DEVICES_UNMATCHED);
            ferry_verdict_retract(verdict, FERRY_NOTICE_FOREIGN_FABRIC);
        }
        speak(ferry_voice_by_rank() | ferry_voice_by_difference());
        forget_verdict();
        if (uses_ferry) {
            ferry_routes_compare();
        } else {
            ferry_record_forget();
        }
        if (uses_ferry && is_verbose()) {
            ferry_say("selected, with %s", ferry_link.resources);
        }
    }
}

static int settle_and_enable(bool enabled)
{
    settle();
    return ferry_pml_module.pml_enable(enabled);
}

mca_pml_base_module_t *ferry_selection_decide(bool threaded, int *priority)
{
    ferry_settings_t *settings = ferry_settings_read();
    ferry_selection_read_parameters(settings);
    settings->openib = openib_is_active();
    settings->ranks = ompi_process_info.num_procs;
    settings->local_ranks = opal_process_info.num_local_peers + 1;
    reach_verdict(settings, threaded);
    ferry_params_review(verdict);
    bool named = settings->named;
    ferry_settings_free(settings);

    if (verdict->outcome == FERRY_DECLINES) {
        ferry_pml_close();
        if (named) {
            ferry_record_publish(inventory, verdict, verdict->summary, true);
            refuse_job();
        }
        return NULL;
    }
    ferry_record_publish(inventory, verdict, NULL, false);
    headline = "the job runs on ferry, but note:";
    *priority = verdict->priority;
    static mca_pml_base_module_t module; /* the host copies the winner's */
    module = ferry_pml_module;
    ferry_series_complete_module(&module);
    ferry_pml_watch_devices(&module);
    module.pml_enable = settle_and_enable;
    return &module;
}

/* The host does not keep the winner's priority, but each PML has it as a parameter. */
static const char *winners_priority(ferry_arena_t *arena, const char *winner, int *value)
{
    const char *name = ferry_format(arena, "pml_%s_priority", winner);
    if (strcmp(winner, "cm") == 0 && ompi_mtl_base_selected_component != NULL) {
        name = ferry_format(arena, "mtl_%s_priority",
                            ompi_mtl_base_selected_component->mtl_version.mca_component_name);
    }
    const int *storage = NULL;
    int index;
    if (mca_base_var_find_by_name(name, &index) != OPAL_SUCCESS ||
        mca_base_var_get_value(index, &storage, NULL, NULL) != OPAL_SUCCESS || storage == NULL) {
        return "a higher priority";
    }
    *value = *storage;
    return ferry_format(arena, "priority %d", *value);
}

/* Sets the headline, and returns the excuse for this rank's record. */
static const char *explain_loss(const char *winner)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    ferry_verdict_retract(verdict, FERRY_NOTICE_OPENIB_ACTIVE);
    if (verdict->outcome == FERRY_DECLINES) {
        headline = ferry_format(arena, "declines, and the job runs on pml/%s.", winner);
        return verdict->summary;
    }
    int theirs = FERRY_PRIORITY_RDMA;
    const char *score = ferry_format(arena, "pml/%s won with %s against ferry's %d", winner,
                                     winners_priority(arena, winner, &theirs), verdict->priority);
    headline = ferry_format(arena, "%s.", score);
    if (verdict->outcome == FERRY_RUNS) { /* a verdict that yields has its own notice */
        headline = ferry_format(arena, "the job runs on pml/%s.", winner);
        ferry_notify(verdict, FERRY_NOTICE_SELECTION_LOST,
                     ferry_format(arena,
                                  "Set pml=ferry or pml_ferry_priority=%d to use ferry, or "
                                  "pml=%s to hear nothing",
                                  theirs + 1, winner),
                     "%s: %s.", score, verdict->summary);
    }
    return ferry_format(arena, "%s: %s", score, verdict->summary);
}

void ferry_selection_leave(void)
{
    const char *winner = mca_pml_base_selected_component.pmlm_version.mca_component_name;
    if (verdict == NULL || winner[0] == '\0' || strcmp(winner, "ferry") == 0) {
        forget_verdict();
        ferry_record_forget();
        return;
    }
    ferry_record_publish(inventory, verdict, explain_loss(winner), false);
    speak(ferry_voice_by_rank());
    if (!ferry_selected_pml_hook(settle)) {
        forget_verdict();
        ferry_record_forget();
    }
}
