#include "tools/output.h"

#include <stdio.h>

#include "select/report.h"

static void print_component(const ferry_component_preview_t *component)
{
    printf("%s/ferry: ", component->framework);
    if (component->path == NULL) {
        puts("not on this Open MPI's component path");
    } else {
        printf("%s %s%s\n", component->error == NULL ? "loads from" : "fails to load from",
               component->path, component->admitted ? "" : ", but is excluded");
    }
}

void ferry_print_text(const ferry_findings_t *findings, bool colour)
{
    ferry_verdict_t *verdict = findings->verdict;
    ferry_report_tables(stdout, findings->inventory, findings->settings, verdict, colour);
    putchar('\n');
    for (size_t i = 0; i < FERRY_COUNT(findings->host.components); i++) {
        print_component(&findings->host.components[i]);
    }
    if (verdict->notice_count > 0) {
        printf("\nNotices:\n%s", ferry_report_notices(verdict, FERRY_SCOPE_ALL, colour));
    }
    if (verdict->outcome == FERRY_DECLINES) {
        printf("\nferry would decline: %s.\n", verdict->summary);
    } else {
        printf("\nferry would %s at priority %d: %s.\n",
               verdict->outcome == FERRY_RUNS ? "run" : "yield", verdict->priority,
               verdict->summary);
    }
}
