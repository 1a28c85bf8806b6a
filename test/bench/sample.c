/* Time-bounded samples of a kernel, each between two readings of the cache-line latency. */
#include "bench.h"

#define LEAST_WARM_UP 16
/* Components set up their fastest path to a peer only after some messages. */
#define FIRST_BARRIERS 64
/* A warm-up that takes as long as this many samples is enough. */
#define LONG_WARM_UP 10

typedef struct {
    double took;    /* by rank 0, on every rank, so that all decide alike what comes next */
    double counted; /* on rank 0 */
    long operations;
} timing_t;

static double parts;

void sample_part(double seconds)
{
    parts += seconds;
}

static timing_t timed(const kernel_t *kernel, const command_t *command, long iterations)
{
    timing_t timing;
    parts = 0;
    MPI_Barrier(team_comm);
    double start = now();
    timing.operations = kernel->run(command, iterations);
    timing.took = now() - start;
    timing.counted = parts > 0 ? parts : timing.took;
    MPI_Bcast(&timing.took, 1, MPI_DOUBLE, 0, team_comm);
    return timing;
}

static long iterations_for(double seconds, long iterations, double took)
{
    return (long)((double)iterations * seconds / took) + 1;
}

/* Also the warm-up. Among many ranks, connections are still being made in the first iterations. */
static long calibrate(const kernel_t *kernel, const command_t *command)
{
    timing_t first = timed(kernel, command, 1);
    if (first.operations == 0) {
        return 0;
    }
    double slow = LONG_WARM_UP * command->seconds;
    if (team_size <= 2 && first.took >= slow) {
        return 1;
    }
    for (long iterations = 1;; iterations *= 3) {
        double took = timed(kernel, command, iterations).took;
        bool warm = team_size <= 2 || iterations > LEAST_WARM_UP || took >= slow;
        if (took >= command->seconds / 3 && warm) {
            return iterations_for(command->seconds, iterations, took);
        }
    }
}

static void warm_up_job(void)
{
    static int barriers;
    for (; barriers < FIRST_BARRIERS; barriers++) {
        MPI_Barrier(team_comm);
    }
}

json_object *take_samples(const kernel_t *kernel, const command_t *command)
{
    bool once = command->seconds == 0;
    if (!once) {
        warm_up_job();
    }
    if (kernel->prepare != NULL) {
        kernel->prepare(command);
    }
    long iterations = once ? 1 : calibrate(kernel, command);
    json_object *samples = json_object_new_array();
    double before = line_latency();
    double time_left = 3 * command->samples * command->seconds;
    for (int taken = 0; iterations > 0 && taken < command->samples && time_left >= 0; taken++) {
        timing_t timing = timed(kernel, command, iterations);
        double after = line_latency();

        json_object *sample = json_object_new_object();
        json_object_object_add(sample, "seconds",
                               json_object_new_double(timing.counted / timing.operations));
        json_object_object_add(sample, "line_before", json_object_new_double(before));
        json_object_object_add(sample, "line_after", json_object_new_double(after));
        json_object_array_add(samples, sample);

        before = after;
        time_left -= timing.took;
        iterations = iterations_for(command->seconds, iterations, timing.took);
    }
    if (kernel->finish != NULL) {
        kernel->finish();
    }
    return samples;
}
