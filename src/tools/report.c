/* ferry-info.so: the verdict that a job would reach. */
#include "tools/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "select/report.h"

static ferry_inventory_t *read_listing(const char *path)
{
    bool piped = strcmp(path, "-") == 0;
    const char *name = piped ? "standard input" : path;
    FILE *stream = piped ? stdin : fopen(path, "re");
    if (stream == NULL) {
        ferry_info_error(name, strerror(errno));
        return NULL;
    }
    /* One byte past the limit is enough to refuse an endless stream. */
    char *text = ferry_must(malloc(FERRY_LISTING_MAX_BYTES + 1));
    size_t length = fread(text, 1, FERRY_LISTING_MAX_BYTES + 1, stream);
    ferry_inventory_t *inventory = NULL;
    char *error = NULL;
    if (ferror(stream)) {
        ferry_info_error(name, strerror(errno));
    } else if ((inventory = ferry_inventory_parse(text, length, &error)) == NULL) {
        ferry_info_error(name, error);
    }
    free(error);
    free(text);
    fclose(stream);
    return inventory;
}

/* UCX logs to standard output, where it would break the JSON. */
static ferry_inventory_t *probe_quietly(const ferry_settings_t *settings)
{
    fflush(stdout);
    int output = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    ferry_inventory_t *inventory = ferry_inventory_probe(settings);
    fflush(stdout);
    dup2(output, STDOUT_FILENO);
    close(output);
    return inventory;
}

static bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (no_colour == NULL || *no_colour == '\0') &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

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

static void print_text(const ferry_info_t *info, bool colour)
{
    ferry_verdict_t *verdict = info->verdict;
    if (info->inventory->live) {
        ferry_info_print_use(info->mpirun, &info->use);
        putchar('\n');
    }
    ferry_report_tables(stdout, info->inventory, info->settings, verdict, colour);
    putchar('\n');
    for (size_t i = 0; i < FERRY_COUNT(info->host.components); i++) {
        print_component(&info->host.components[i]);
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
    if (info->inventory->live && verdict->outcome == FERRY_RUNS && !info->use.uses_ferry) {
        puts("But mpirun would not use it: see the first lines.");
    }
}

static int report(const ferry_info_options_t *options, const ferry_mpirun_t *mpirun,
                  const ferry_settings_t *settings)
{
    ferry_inventory_t *inventory =
        options->listing != NULL ? read_listing(options->listing) : probe_quietly(settings);
    if (inventory == NULL) {
        return FERRY_EXIT_BAD_INPUT;
    }
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);
    /* The installation here says nothing about the cluster that a listing came from. */
    ferry_info_t info = {.settings = settings,
                         .inventory = inventory,
                         .verdict = verdict,
                         .host = ferry_preview_components(verdict, inventory->live),
                         .mpirun = mpirun};
    bool runs = verdict->outcome == FERRY_RUNS;
    if (inventory->live) {
        info.use = ferry_info_foresee_use(&info);
        runs = options->strict ? info.use.uses_ferry : runs;
    }
    if (options->json) {
        ferry_info_print_json(&info);
    } else {
        print_text(&info, wants_colour());
    }
    ferry_verdict_free(verdict);
    ferry_inventory_free(inventory);
    return runs ? FERRY_EXIT_WOULD_RUN : FERRY_EXIT_WOULD_NOT_RUN;
}

int ferry_info_report_v1(const ferry_info_options_t *options, const ferry_mpirun_t *mpirun)
{
    ferry_settings_t *settings = ferry_settings_read();
    int status = FERRY_EXIT_BAD_INPUT;
    if (ferry_preview_open(settings)) {
        status = report(options, mpirun, settings);
        ferry_preview_close();
    } else {
        ferry_info_error("Open MPI", "cannot read its parameters; see whether ompi_info works");
    }
    ferry_settings_free(settings);
    return status;
}
