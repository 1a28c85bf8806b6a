/* Time-bounded samples of a kernel, each between two readings of the cache-line latency. */
#include "bench.h"

#define LEAST_WARM_UP 16

/* Seconds that rank 0 took, on every rank, so that all decide alike what comes next. */
static double timed(const kernel_t *kernel, const command_t *command, long iterations,
                    long *operations)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    *operations = kernel->run(command, iterations);
    double took = now() - start;
    MPI_Bcast(&took, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return took;
}

static long iterations_for(double seconds, long iterations, double took)
{
    return (long)((double)iterations * seconds / took) + 1;
}

/* Also the warm-up. Among many ranks, connections are still being made in the first iterations. */
static long calibrate(const kernel_t *kernel, const command_t *command)
{
    long operations = 0;
    for (long iterations = 1;; iterations *= 3) {
        double took = timed(kernel, command, iterations, &operations);
        if (operations == 0) {
            return 0;
        }
        if (took >= command->seconds / 3 && (team_size <= 2 || iterations > LEAST_WARM_UP)) {
            return iterations_for(command->seconds, iterations, took);
        }
    }
}

json_object *take_samples(const kernel_t *kernel, const command_t *command)
{
    if (kernel->prepare != NULL) {
        kernel->prepare(command);
    }
    long iterations = calibrate(kernel, command);
    json_object *samples = json_object_new_array();
    double before = line_latency();
    double time_left = 3 * command->samples * command->seconds;
    for (int taken = 0; iterations > 0 && taken < command->samples && time_left > 0; taken++) {
        long operations = 0;
        double took = timed(kernel, command, iterations, &operations);
        double after = line_latency();

        json_object *sample = json_object_new_object();
        json_object_object_add(sample, "seconds", json_object_new_double(took / operations));
        json_object_object_add(sample, "line_before", json_object_new_double(before));
        json_object_object_add(sample, "line_after", json_object_new_double(after));
        json_object_array_add(samples, sample);

        before = after;
        time_left -= took;
        iterations = iterations_for(command->seconds, iterations, took);
    }
    if (kernel->finish != NULL) {
        kernel->finish();
    }
    return samples;
}
