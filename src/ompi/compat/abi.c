#include "ompi/compat/abi.h"

#include "ompi/compat/build.h"
#include "select/notice.h"
#include "select/report.h"

#include <unistd.h>

bool ferry_abi_matches(void)
{
    return ferry_build_fits(&ferry_build_v1);
}

void ferry_abi_check(ferry_verdict_t *verdict)
{
    if (ferry_abi_matches()) {
        return;
    }
    const ferry_build_t *build = &ferry_build_v1;
    const char *summary;
    ferry_notice_t notice = ferry_build_mismatch(ferry_verdict_arena(verdict), &build, 1, &summary);
    ferry_verdict_decline(verdict, summary);
    ferry_notify(verdict, FERRY_NOTICE_HOST_MISMATCH, notice.fix, "%s", notice.message);
}

void ferry_abi_report(const char *headline)
{
    ferry_verdict_t *verdict = ferry_verdict_new(NULL);
    ferry_abi_check(verdict);
    dprintf(STDERR_FILENO, "ferry: %s\n%s", headline,
            ferry_report_notices(verdict, FERRY_SCOPE_ALL, false));
    ferry_verdict_free(verdict);
}

bool ferry_abi_is_first_rank(void)
{
    return ferry_host_is_first_rank();
}
