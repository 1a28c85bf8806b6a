/* Compiled into both the command and ferry-info.so. */
#include "tools/ferry_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD_SECONDS = 30,
    MAX_CHILD_OUTPUT = 1 << 18
};

/* Not a pipe, which a daemon that the child starts would keep open. */
char *ferry_info_run_child(ferry_arena_t *arena, void (*work)(const char *argument, int output),
                           const char *argument)
{
    char *text = ferry_arena_calloc(arena, MAX_CHILD_OUTPUT + 1, 1);
    int output = memfd_create("ferry-info", MFD_CLOEXEC);
    if (output < 0) {
        return text;
    }
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        alarm(CHILD_SECONDS);
        work(argument, output);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0) {
        waitpid(child, NULL, 0);
    }
    if (pread(output, text, MAX_CHILD_OUTPUT, 0) < 0) {
        text[0] = '\0';
    }
    close(output);
    return text;
}

void ferry_info_error(const char *subject, const char *problem)
{
    ferry_arena_t arena = {0};
    fprintf(stderr, "ferry-info: %s: %s\n", ferry_printable(&arena, subject), problem);
    ferry_arena_free(&arena);
}

void ferry_info_print_use(const ferry_mpirun_t *mpirun, const ferry_use_preview_t *use)
{
    printf("An mpirun from this shell would %suse ferry", use->uses_ferry ? "" : "not ");
    if (mpirun->version != NULL) {
        printf(" (%s, Open MPI %s)", mpirun->path, mpirun->version);
    }
    puts(".");
    if (!use->uses_ferry) {
        printf("  Why: %s (%s)\n  What to do: %s\n", use->obstacle.message, use->obstacle.code,
               use->obstacle.fix);
    }
    if (use->note != NULL) {
        printf("  Note: %s\n", use->note);
    }
}
