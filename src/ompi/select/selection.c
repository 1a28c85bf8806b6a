/* The host selects a PML on each rank by itself, then runs the modex, then calls the winner's
 * pml_enable. That is the first moment at which a rank can see whether the others chose alike, so
 * ferry_selection_enable runs there whichever PML has won. */
#include "ompi/compat/compat.h"

#include "ompi/select/selection.h"

#include <ompi/mca/mtl/base/base.h>
#include <ompi/mca/pml/base/base.h>
#include <opal/mca/btl/base/base.h>

#include "ompi/common/mca.h"
#include "ompi/common/modex.h"
#include "ompi/compat/abi.h"
#include "ompi/select/notices.h"
#include "ompi/select/parameters.h"
#include "ompi/select/peers.h"
#include "ompi/workarounds/selected_pml.h"
#include "select/notice.h"

#include <unistd.h>

#define FATAL_HEADLINE "pml=ferry was asked for and cannot run, so the job ends."

/* From pmlm_init to pml_enable. */
static ferry_inventory_t *inventory;
static ferry_verdict_t *verdict;
static const char *headline;
static unsigned printed_scopes;

static void print_notices(unsigned scopes)
{
    ferry_notices_print(verdict, headline, scopes & ~printed_scopes);
    printed_scopes |= scopes;
}

static void free_verdict(void)
{
    ferry_verdict_free(verdict);
    ferry_inventory_free(inventory);
    verdict = NULL;
    inventory = NULL;
}

bool ferry_selection_open(void)
{
    bool named = ferry_mca_names_ferry("pml");
    bool competes = !named && ferry_mca_admits("pml", "ferry");
    if (ferry_abi_matches()) {
        if (competes) { /* unless one is named, the host tries only the PMLs on its own list */
            opal_pointer_array_add(&mca_pml_base_pml, ferry_must(strdup("ferry")));
        }
        return true;
    }
    if (named) { /* so the host has loaded no other PML */
        if (!ferry_abi_is_first_rank()) {
            ferry_notices_await_abort(); /* it returns only if rank 0 has the right Open MPI */
        }
        ferry_abi_report(FATAL_HEADLINE);
        ferry_notices_abort(false);
    }
    if (competes && ferry_abi_is_first_rank()) {
        ferry_abi_report("pml/ferry and osc/ferry decline, and the job runs without them.");
    }
    return false;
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

static void show_tables(const ferry_settings_t *settings)
{
    char *text;
    size_t length;
    FILE *stream = ferry_must(open_memstream(&text, &length));
    ferry_report_tables(stream, inventory, settings, verdict, false);
    fclose(stream);
    dprintf(STDERR_FILENO, "ferry: %s: priority %d: %s.\n%s",
            ferry_modex_label(ferry_own_name()).text, verdict->priority, verdict->summary, text);
    free(text);
}

static void reach_verdict(const ferry_selection_pml_t *pml, const ferry_settings_t *settings)
{
    if (!pml->params_are_valid) {
        verdict = ferry_verdict_new(settings->silence);
    } else if (ferry_compat_ft_enabled()) {
        verdict = ferry_verdict_new(NULL);
        ferry_verdict_decline(verdict, "it cannot give the fault tolerance that was asked for");
        ferry_notify(verdict, FERRY_NOTICE_FAULT_TOLERANCE,
                     "Set pml=ob1 for this job, or run it without --with-ft and mpi_ft_enable",
                     "Fault tolerance (ULFM) was asked for, and ferry cannot give it: it neither "
                     "revokes communicators nor outlives a failed rank.");
    } else {
        inventory = ferry_probe_and_start(settings, pml->verbose, pml->open, pml->open_argument);
        verdict = ferry_judge(inventory, settings);
        if (pml->verbose) {
            show_tables(settings);
        }
    }
    pml->review_params(verdict);
}

/* Left to the host, every rank would claim that no PML could be opened, and the first to do so
 * would end the job before the reason was out. */
static _Noreturn void abort_job(void)
{
    ferry_record_publish(inventory, verdict, verdict->summary, true);
    headline = FATAL_HEADLINE;
    print_notices(ferry_notices_before_modex());
    ferry_modex_exchange(opal_pmix_collect_all_data);
    ferry_peers_check_pml(verdict, ~printed_scopes);
    ferry_notices_abort(OPAL_PROC_MY_NAME.vpid != 0 ||
                        (opal_pmix_collect_all_data && ferry_peers_any_differs()));
}

bool ferry_selection_init(const ferry_selection_pml_t *pml, int *priority)
{
    ferry_settings_t *settings = ferry_settings_read();
    ferry_selection_read_parameters(settings);
    settings->openib = openib_is_active();
    settings->ranks = ompi_process_info.num_procs;
    settings->local_ranks = opal_process_info.num_local_peers + 1;
    reach_verdict(pml, settings);
    bool named = settings->named;
    ferry_settings_free(settings);

    if (verdict->outcome == FERRY_DECLINES) {
        pml->close();
        if (named) {
            abort_job();
        }
        return false;
    }
    ferry_record_publish(inventory, verdict, NULL, false);
    headline = "the job runs on ferry, but note:";
    *priority = verdict->priority;
    return true;
}

void ferry_selection_enable(void)
{
    if (verdict == NULL) {
        return;
    }
    bool uses_ferry = ferry_record_get(ferry_own_name(), NULL).uses_ferry;
    ferry_peers_check_pml(verdict, ~printed_scopes);
    if (uses_ferry && OPAL_PROC_MY_NAME.vpid == 0) {
        ferry_peers_check_addresses(verdict);
    }
    if (uses_ferry && verdict->outcome == FERRY_YIELDS) { /* but no other PML could run */
        ferry_verdict_retract(verdict, FERRY_NOTICE_PRIORITY_LOW);
        ferry_verdict_retract(verdict, FERRY_NOTICE_DEVICES_UNMATCHED);
        ferry_verdict_retract(verdict, FERRY_NOTICE_FOREIGN_FABRIC);
    }
    print_notices(ferry_notices_after_modex(ferry_verdict_arena(verdict)));
    if (uses_ferry) {
        verdict->notice_count = 0; /* some rank has printed each; only this one knows the next */
        ferry_peers_check_transports(verdict);
        ferry_notices_print(verdict, headline, FERRY_SCOPE_ALL);
    } else {
        ferry_record_cleanup();
    }
    free_verdict();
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

/* Sets the headline, and returns the reason for this rank's record. */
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
                                  "pml=%s to silence this notice",
                                  theirs + 1, winner),
                     "%s: %s.", score, verdict->summary);
    }
    return ferry_format(arena, "%s: %s", score, verdict->summary);
}

void ferry_selection_close(void)
{
    const char *winner = mca_pml_base_selected_component.pmlm_version.mca_component_name;
    if (verdict != NULL && winner[0] != '\0' && strcmp(winner, "ferry") != 0) {
        ferry_record_publish(inventory, verdict, explain_loss(winner), false);
        print_notices(ferry_notices_before_modex());
        if (ferry_selected_pml_hook(ferry_selection_enable)) {
            return;
        }
    }
    free_verdict();
    ferry_record_cleanup();
}
