#include "ompi/select/record.h"

#include "ompi/select/notices.h"

#include <unistd.h>

#include "ompi/common/modex.h"

enum {
    ABORT_TIMEOUT_SECONDS = 10 /* expires only if the run-time fails to end the job */
};

unsigned ferry_notices_before_modex(void)
{
    return OPAL_PROC_MY_NAME.vpid == 0            ? FERRY_SCOPE_ALL
           : opal_process_info.my_local_rank == 0 ? FERRY_SCOPE_NODE
                                                  : 0;
}

static unsigned differing_scopes(ferry_record_t a, ferry_record_t b)
{
    return (a.job_notices != b.job_notices ? FERRY_SCOPE_JOB : 0) |
           (a.node_notices != b.node_notices ? FERRY_SCOPE_NODE : 0);
}

unsigned ferry_notices_after_modex(ferry_arena_t *arena)
{
    ferry_record_t own = ferry_record_get(ferry_own_name(), NULL);
    unsigned scopes = differing_scopes(own, (ferry_record_t){0}) & ~ferry_notices_before_modex();
    if (scopes & FERRY_SCOPE_JOB) {
        scopes &=
            differing_scopes(own, ferry_record_get(ferry_name_of_rank(0), NULL)) | FERRY_SCOPE_NODE;
    }
    size_t count;
    const uint32_t *ranks = ferry_local_ranks(arena, &count);
    for (size_t i = 0; i < count && scopes != 0; i++) {
        if (ranks[i] < OPAL_PROC_MY_NAME.vpid) {
            scopes &= differing_scopes(own, ferry_record_get(ferry_name_of_rank(ranks[i]), NULL));
        }
    }
    return scopes | ferry_notices_before_modex();
}

void ferry_notices_print(ferry_verdict_t *verdict, const char *headline, unsigned scopes)
{
    const char *text = ferry_report_notices(verdict, scopes, false);
    if (*text != '\0') {
        dprintf(STDERR_FILENO, "ferry: %s: %s\n%s", ferry_modex_label(ferry_own_name()).text,
                headline, text);
    }
}

void ferry_notices_await_abort(void)
{
    for (unsigned left = ABORT_TIMEOUT_SECONDS; left > 0;) {
        left = sleep(left);
    }
}

void ferry_notices_abort(bool await)
{
    if (await) {
        ferry_notices_await_abort();
    }
    ompi_rte_abort(1, NULL);
    abort();
}
