#include "ompi/pml/summary.h"

#include <errno.h>
#include <ompi/mca/hook/base/base.h>
#include <unistd.h>

#include "ompi/common/metered.h"
#include "ompi/pml/params.h"
#include "summary/file.h"

static ferry_worker_t *const worker = &ferry_ompi_worker;
static ferry_profile_t *const profile = &ferry_ompi_profile;

/* At rank 0 */
static ferry_job_t job;
static const char *path; /* NULL for no file */

static bool wants_file(void)
{
    return ferry_pml_params.summary_file != NULL && ferry_pml_params.summary_file[0] != '\0';
}

static bool is_wanted(void)
{
    return ferry_pml_params.summary || wants_file();
}

static void on_initialized(int argc, char **argv, int requested, int *provided)
{
    (void)argc, (void)argv, (void)requested, (void)provided;
    ferry_profile_start(profile);
}

static ompi_hook_base_component_t hooks = {.hookm_mpi_init_bottom = on_initialized};

static void take_record(const void *record)
{
    ferry_job_add(&job, record);
}

/* The program may change its folder, and a spawned job inherits its parent's settings. */
static const char *choose_path(const char *given)
{
    char folder[PATH_MAX];
    if (given[0] != '/' && getcwd(folder, sizeof(folder)) != NULL) {
        given = ferry_format(&job.arena, "%s/%s", folder, given);
    }
    const char *suffix = strrchr(given, '.');
    return getenv("OMPI_PARENT_PORT") == NULL
               ? ferry_strdup(&job.arena, given)
               : ferry_format(&job.arena, "%.*s.%u%s", (int)(suffix - given), given,
                              worker->name.job, suffix);
}

/* True if there was one. */
static bool report_fault(const char *fault, const char *sequel)
{
    if (fault != NULL) {
        ferry_log("pml_ferry_summary_file: cannot write %s: %s. %s",
                  ferry_printable(&job.arena, path), ferry_printable(&job.arena, fault), sequel);
    }
    return fault != NULL;
}

void ferry_pml_summary_prepare(mca_pml_base_module_t *module)
{
    if (is_wanted()) {
        ferry_pml_meter_module(module);
    }
}

void ferry_pml_summary_open(void)
{
    if (!is_wanted()) {
        return;
    }
    ferry_profile_open(profile, worker);
    ferry_pml_meter_waits();
    ompi_hook_base_register_callbacks(&hooks);
    if (worker->name.rank != 0) {
        return;
    }
    ferry_job_init(&job, program_invocation_short_name, worker->job_size);
    worker->diag->summary.take_record = take_record;
    if (wants_file()) {
        path = choose_path(ferry_pml_params.summary_file);
        report_fault(ferry_summary_file_check(path),
                     "The job goes on. Unless this is put right before its end, it prints the "
                     "summary instead.");
    }
}

void ferry_pml_summary_stop(void)
{
    if (profile->worker != NULL) {
        ferry_profile_stop(profile);
    }
}

void ferry_pml_summary_send(void)
{
    ferry_rank_record_t *record = profile->worker != NULL ? ferry_profile_record(profile) : NULL;
    ferry_summary_send(worker->diag, record, record != NULL ? ferry_record_size(record) : 0);
    free(record);
}

void ferry_pml_summary_print(void)
{
    ferry_summary_print(worker->diag);
    if (job.reported == 0) {
        return;
    }
    ferry_job_conclude(&job);
    bool has_failed =
        path != NULL && report_fault(ferry_summary_file_write(&job, path), "The summary follows.");
    if (ferry_pml_params.summary || has_failed) {
        ferry_log("%s", ferry_job_text(&job));
    }
}

void ferry_pml_summary_close(void)
{
    if (profile->worker != NULL) {
        ompi_hook_base_deregister_callbacks(&hooks);
        ferry_pml_unmeter_waits();
        ferry_profile_close(profile);
        worker->diag->summary.take_record = NULL;
        ferry_arena_free(&job.arena);
        job = (ferry_job_t){0};
        path = NULL;
    }
}
