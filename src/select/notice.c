#include "select/notice.h"

#include <stdlib.h>
#include <string.h>

#define ENTRY(code, name, kind) {name, kind},
static const struct {
    const char *name;
    enum {
        JOB,
        NODE,
        FATAL
    } kind;
} codes[] = {FERRY_FOR_EACH_NOTICE_CODE(ENTRY)};

typedef struct owned_verdict {
    ferry_verdict_t verdict;
    ferry_arena_t arena;
    ferry_names_t silenced;
} owned_verdict_t;

const char *ferry_code_name(ferry_code_t code)
{
    return codes[code].name;
}

ferry_verdict_t *ferry_verdict_new(const char *silence)
{
    owned_verdict_t *owned = ferry_must(calloc(1, sizeof(*owned)));
    owned->verdict.priority = FERRY_PRIORITY_DECLINED;
    owned->silenced = ferry_names_split(&owned->arena, silence != NULL ? silence : "");
    return &owned->verdict;
}

ferry_arena_t *ferry_verdict_arena(ferry_verdict_t *verdict)
{
    return &((owned_verdict_t *)verdict)->arena;
}

void ferry_verdict_free(ferry_verdict_t *verdict)
{
    if (verdict != NULL) {
        ferry_arena_free(ferry_verdict_arena(verdict));
        free(verdict);
    }
}

void ferry_verdict_decline(ferry_verdict_t *verdict, const char *summary)
{
    verdict->outcome = FERRY_DECLINES;
    verdict->priority = FERRY_PRIORITY_DECLINED;
    verdict->summary = summary;
}

void ferry_notify(ferry_verdict_t *verdict, ferry_code_t code, const char *fix, const char *message,
                  ...)
{
    owned_verdict_t *owned = (owned_verdict_t *)verdict;
    if (codes[code].kind != FATAL && ferry_names_contain(&owned->silenced, codes[code].name)) {
        return;
    }
    verdict->notices = ferry_arena_grow(&owned->arena, verdict->notices, verdict->notice_count,
                                        sizeof(ferry_notice_t));
    va_list arguments;
    va_start(arguments, message);
    verdict->notices[verdict->notice_count++] =
        (ferry_notice_t){.code = codes[code].name,
                         .message = ferry_vformat(&owned->arena, message, arguments),
                         .fix = ferry_strdup(&owned->arena, fix),
                         .local = codes[code].kind == NODE};
    va_end(arguments);
}

void ferry_verdict_retract(ferry_verdict_t *verdict, ferry_code_t code)
{
    size_t kept = 0;
    for (size_t i = 0; i < verdict->notice_count; i++) {
        if (verdict->notices[i].code != codes[code].name) {
            verdict->notices[kept++] = verdict->notices[i];
        }
    }
    verdict->notice_count = kept;
}
