/* Whether an mpirun from this shell would use ferry: it must belong to an Open MPI that has a
 * build, find and try pml/ferry, get a verdict that does not decline, and see no higher bid. */
#include "tools/report.h"

#include <string.h>

#include "select/notice.h"

/* What says why ferry declines or loses, most telling first. */
static const ferry_code_t causes[] = {
    FERRY_NOTICE_HOST_MISMATCH,        FERRY_NOTICE_LIBRARY_CONFLICT,
    FERRY_NOTICE_COMPONENT_UNLOADABLE, FERRY_NOTICE_PARAMETER_INVALID,
    FERRY_NOTICE_FAULT_TOLERANCE,      FERRY_NOTICE_UCX_TOO_OLD,
    FERRY_NOTICE_UCX_FAILED,           FERRY_NOTICE_NO_TRANSPORT,
    FERRY_NOTICE_NO_NETWORK,           FERRY_NOTICE_PRIORITY_LOW,
    FERRY_NOTICE_FOREIGN_FABRIC,       FERRY_NOTICE_DEVICES_UNMATCHED,
    FERRY_NOTICE_SELECTION_LOST};

static ferry_notice_t cause_in_verdict(ferry_verdict_t *verdict)
{
    ferry_for_each (cause, causes, FERRY_COUNT(causes)) {
        ferry_for_each_notice (notice, verdict) {
            if (strcmp(notice->code, ferry_code_name(*cause)) == 0) {
                return *notice;
            }
        }
    }
    return (ferry_notice_t){/* pml_ferry_silence hides it */
                            .code = ferry_code_name(FERRY_NOTICE_SELECTION_LOST),
                            .message = ferry_format(ferry_verdict_arena(verdict),
                                                    "ferry yields: %s.", verdict->summary),
                            .fix = "Set pml=ferry"};
}

/* Reads back what ferry_report_notices wrote. The code is NULL if there is no cause among it. */
static ferry_notice_t cause_in_output(ferry_arena_t *arena, const char *output)
{
    static const char fix_label[] = "\n    Fix: ";
    ferry_for_each (cause, causes, FERRY_COUNT(causes)) {
        const char *label = ferry_format(arena, "\n  [%s] ", ferry_code_name(*cause));
        const char *message = strstr(output, label);
        const char *fix = message != NULL ? strstr(message, fix_label) : NULL;
        if (fix != NULL) {
            return (ferry_notice_t){.code = ferry_code_name(*cause),
                                    .message = ferry_before(arena, message + strlen(label), "\n"),
                                    .fix = ferry_before(arena, fix + strlen(fix_label), "\n")};
        }
    }
    return (ferry_notice_t){0};
}

static void try_mpi_init(const ferry_info_t *info, ferry_use_preview_t *use)
{
    ferry_arena_t *arena = ferry_verdict_arena(info->verdict);
    ferry_trial_t trial = ferry_trial_run(arena, info->mpirun->library);
    const char *pml = trial.pml;
    use->selected_pml = pml;
    if (pml != NULL && strcmp(pml, "ferry") == 0) {
        return;
    }
    use->obstacle = cause_in_output(arena, trial.output);
    if (use->obstacle.code != NULL) {
        return;
    }
    if (trial.is_fault_tolerant) { /* for which the host names a PML itself */
        use->obstacle = (ferry_notice_t){
            .code = ferry_code_name(FERRY_NOTICE_FAULT_TOLERANCE),
            .message = "Fault tolerance (ULFM) is turned on, and ferry cannot give it.",
            .fix = "Unset mpi_ft_enable for jobs that do not need it"};
    } else if (info->verdict->outcome == FERRY_YIELDS) {
        use->obstacle = cause_in_verdict(info->verdict);
    } else if (pml != NULL) {
        use->obstacle = (ferry_notice_t){
            .code = ferry_code_name(FERRY_NOTICE_SELECTION_LOST),
            .message =
                ferry_format(arena, "In a trial of MPI_Init, Open MPI selected pml/%s.", pml),
            .fix =
                "Set pml=ferry; a job with --mca pml_base_verbose 10 shows how Open MPI selects"};
    } else {
        use->note =
            "MPI_Init fails in a process without mpirun, so whether another PML would outbid "
            "ferry is unknown. A job with --mca pml ferry settles it.";
    }
}

ferry_use_preview_t ferry_info_foresee_use(const ferry_info_t *info)
{
    const ferry_component_preview_t *osc = &info->host.components[1];
    ferry_use_preview_t use = {.obstacle = info->mpirun->obstacle};
    if (use.obstacle.code != NULL) {
        return use;
    }
    use.build_folder = info->host.components[0].build_folder;
    if (info->host.obstacle.code != NULL) {
        use.obstacle = info->host.obstacle;
    } else if (info->verdict->outcome == FERRY_DECLINES) {
        use.obstacle = cause_in_verdict(info->verdict);
    } else {
        try_mpi_init(info, &use);
    }
    use.uses_ferry = use.obstacle.code == NULL;
    if (use.uses_ferry && use.note == NULL &&
        (!osc->admitted || osc->path == NULL || osc->error != NULL)) {
        use.note = "Windows would not use osc/ferry; see the notices.";
    }
    return use;
}
