#include "ompi/compat/series.h"

#include "ompi/select/voice.h"

#include <unistd.h>

#include "ompi/common/directory.h"
#include "ompi/select/record.h"

enum {
    /* Never waited out unless the run-time fails to end the job. */
    SECONDS_FOR_THE_SPEAKER = 10
};

unsigned ferry_voice_by_rank(void)
{
    return OPAL_PROC_MY_NAME.vpid == 0            ? FERRY_SCOPE_ALL
           : opal_process_info.my_local_rank == 0 ? FERRY_SCOPE_NODE
                                                  : 0;
}

static unsigned scopes_shared_with(ferry_name_t name)
{
    const ferry_record_t *own = ferry_record_own();
    ferry_record_t *record = ferry_record_fetch(name);
    unsigned scopes = 0;
    if (record != NULL) {
        scopes |= record->job_notices == own->job_notices ? FERRY_SCOPE_JOB : 0;
        scopes |= record->local_notices == own->local_notices ? FERRY_SCOPE_NODE : 0;
    }
    free(record);
    return scopes;
}

unsigned ferry_voice_by_difference(void)
{
    const ferry_record_t *own = ferry_record_own();
    ferry_name_t self = ferry_host_name(OPAL_PROC_MY_NAME);
    unsigned scopes = (own->job_notices != 0 ? FERRY_SCOPE_JOB : 0) |
                      (own->local_notices != 0 ? FERRY_SCOPE_NODE : 0);
    scopes &= ~ferry_voice_by_rank();
    if (scopes & FERRY_SCOPE_JOB) {
        scopes &= ~(scopes_shared_with((ferry_name_t){self.job, 0}) & FERRY_SCOPE_JOB);
    }
    size_t count = 0;
    ompi_proc_t **known = scopes != 0 ? ompi_proc_get_allocated(&count) : NULL;
    for (size_t i = 0; i < count && scopes != 0; i++) {
        ferry_name_t name = ferry_host_name(known[i]->super.proc_name);
        if (name.rank < self.rank && OPAL_PROC_ON_LOCAL_NODE(known[i]->super.proc_flags)) {
            scopes &= ~scopes_shared_with(name);
        }
    }
    free(known);
    return scopes;
}

void ferry_voice_speak(ferry_verdict_t *verdict, const char *headline, unsigned scopes)
{
    const char *text = ferry_report_notices(verdict, scopes, false);
    if (*text != '\0') {
        fprintf(stderr, "ferry: %s: %s\n%s",
                ferry_directory_label(ferry_host_name(OPAL_PROC_MY_NAME)).text, headline, text);
    }
}

void ferry_voice_yield(void)
{
    for (unsigned left = SECONDS_FOR_THE_SPEAKER; left > 0;) {
        left = sleep(left);
    }
}

void ferry_voice_end_job(bool yielding)
{
    if (yielding) {
        ferry_voice_yield();
    }
    ompi_rte_abort(1, NULL);
    abort();
}
