/* The command loop: see bench.h. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "bench.h"

static const kernel_t *find_kernel(const char *name)
{
    const kernel_t *lists[] = {
        transfer_kernels, match_kernels,       pattern_kernels, collective_kernels,  burst_kernels,
        heap_kernels,     thread_kernels,      window_kernels,  window_life_kernels, lock_kernels,
        bare_ucp_kernels, bare_attach_kernels, overlap_kernels};
    for (size_t i = 0; i < sizeof(lists) / sizeof(*lists); i++) {
        for (const kernel_t *kernel = lists[i]; kernel->name != NULL; kernel++) {
            if (strcmp(kernel->name, name) != 0) {
                continue;
            }
            if (!kernel->any_size && team_size != 2) {
                die("%s needs 2 ranks, not %d", name, team_size);
            }
            return kernel;
        }
    }
    die("there is no kernel \"%s\"", name);
}

/* The kernel's name is empty at the end of the input. */
static command_t read_command(void)
{
    command_t command = {.kernel = ""};
    char line[256];
    if (fgets(line, sizeof(line), stdin) == NULL) {
        return command;
    }
    char buffers[16] = "";
    int fields = sscanf(line, "%47s %zu %d %15s %d %lf", command.kernel, &command.bytes,
                        &command.depth, buffers, &command.samples, &command.seconds);
    command.written = strcmp(buffers, "written") == 0;
    if (fields != 6 || command.bytes > INT_MAX || command.depth < 1 || command.depth > MAX_DEPTH ||
        !(command.written || strcmp(buffers, "untouched") == 0) || command.samples < 1 ||
        !(command.seconds >= 0)) {
        die("expected KERNEL BYTES DEPTH untouched|written SAMPLES SECONDS, with under 2 GiB and "
            "a depth of 1 to %d, but read: %s",
            MAX_DEPTH, line);
    }
    return command;
}

static void obey(const command_t *command)
{
    if (strcmp(command->kernel, "scale") == 0) {
        answer("figures", scale_figures(command));
    } else {
        answer("samples", take_samples(find_kernel(command->kernel), command));
    }
}

static void announce(bool with_rings)
{
    json_object *components = describe_components();
    if (with_rings) {
        json_object_object_add(components, "rings", json_object_new_int(rings_in_team()));
    }
    answer("components", components);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"thread-multiple", no_argument, NULL, 't'},
                                            {"idle-neighbours", no_argument, NULL, 'i'},
                                            {"sizes", required_argument, NULL, 's'},
                                            {NULL, 0, NULL, 0}};
    int wanted = MPI_THREAD_SINGLE;
    int idle = 0;
    const char *sizes = NULL;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 't') {
            wanted = MPI_THREAD_MULTIPLE;
        } else if (option == 'i') {
            idle = 2;
        } else if (option == 's') {
            sizes = optarg;
        } else {
            fputs("usage: mpi-bench [--thread-multiple] [--idle-neighbours] [--sizes HISTOGRAM] "
                  "<COMMANDS\n",
                  stderr);
            return 2;
        }
    }

    int provided = 0;
    double start = now();
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    scale_note_init(now() - start);
    if (provided < wanted) {
        die("MPI_THREAD_MULTIPLE is not provided");
    }
    if (!team_start(idle)) {
        return MPI_Finalize();
    }
    if (team_size < 2) {
        die("it takes at least 2 ranks");
    }
    if (sizes != NULL) {
        load_message_sizes(sizes);
    }
    line_start();
    announce(idle != 0);

    for (;;) {
        command_t command = team_rank == 0 ? read_command() : (command_t){.kernel = ""};
        team_sleep();
        team_broadcast(&command, sizeof(command));
        if (command.kernel[0] == '\0') {
            break;
        }
        obey(&command);
    }
    team_finish();
    MPI_Finalize();
    return 0;
}
