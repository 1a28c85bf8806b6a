/* Chooses the steps of a program, and collects their actions. */
#include "programs/generator/generator.h"

#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 40,
    STEPS_BESIDE_THREADS = 6
};

/* Where a kind of step may stand. Each place allows those before it too. */
enum place {
    IN_ANY_THREAD,
    IN_THE_MAIN_THREAD,
    WITH_NO_OTHER_THREAD
};

static void add_completion_step(struct generator *generator);
static void add_threads_step(struct generator *generator);

static const struct {
    void (*add)(struct generator *generator);
    int weight;
    enum place place;
} kinds[] = {
    {add_pair_step, 8, IN_ANY_THREAD},        {add_ready_step, 1, IN_ANY_THREAD},
    {add_reversed_step, 2, IN_ANY_THREAD},    {add_shift_step, 4, IN_ANY_THREAD},
    {add_fan_in_step, 2, IN_ANY_THREAD},      {add_flood_step, 1, IN_ANY_THREAD},
    {add_collective_step, 6, IN_ANY_THREAD},  {add_completion_step, 3, IN_ANY_THREAD},
    {add_compute_step, 2, IN_ANY_THREAD},     {add_comm_step, 3, IN_THE_MAIN_THREAD},
    {add_epoch_step, 6, IN_THE_MAIN_THREAD},  {add_lock_queue_step, 1, IN_THE_MAIN_THREAD},
    {add_file_step, 3, WITH_NO_OTHER_THREAD}, {add_threads_step, 2, WITH_NO_OTHER_THREAD},
};

void add(struct generator *generator, int rank, struct action action)
{
    struct program *program = generator->program;
    int world_rank = generator->comms[action.comm].world_ranks[rank];
    struct action_list *list = &program->lists[world_rank][generator->thread];
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 64;
        struct action *larger = realloc(list->actions, list->capacity * sizeof(action));
        CHECK(larger != NULL);
        list->actions = larger;
    }
    action.step = program->steps;
    action.repeats = action.repeats > 0 ? action.repeats : 1;
    list->actions[list->count++] = action;
    if (action.call == BSEND || action.call == IBSEND) {
        program->buffered_bytes[world_rank] += action.repeats * (action.bytes + MPI_BSEND_OVERHEAD);
    }
}

void add_to_all(struct generator *generator, struct action action)
{
    for (int rank = 0; rank < generator->comms[action.comm].size; rank++) {
        add(generator, rank, action);
    }
}

void add_barrier(struct generator *generator, int comm)
{
    add_to_all(generator, (struct action){.call = BARRIER, .comm = comm});
}

void add_completion(struct generator *generator, int comm)
{
    for (int rank = 0; rank < generator->comms[comm].size; rank++) {
        enum call call = draw_call(generator, WAITALL, TEST);
        add(generator, rank, (struct action){.call = call, .comm = comm});
    }
}

static void add_completion_step(struct generator *generator)
{
    add_completion(generator, draw_comm(generator));
}

static void add_steps(struct generator *generator, int count, enum place place)
{
    while (count > 0) {
        int kind = draw_below(generator, sizeof(kinds) / sizeof(kinds[0]));
        if (kinds[kind].place <= place && draw_below(generator, 8) < kinds[kind].weight) {
            kinds[kind].add(generator);
            generator->program->steps++;
            count--;
        }
    }
}

/* Every rank starts threads, each with a communicator of its own, and works on beside them. */
static void add_threads_step(struct generator *generator)
{
    int comms[MAX_THREADS];
    int threads = 1;
    for (; generator->program->threaded && threads < MAX_THREADS; threads++) {
        comms[threads] = add_comm(generator, COMM_DUP, 0);
        if (comms[threads] < 0) {
            break;
        }
        generator->comms[comms[threads]].thread = threads;
    }
    for (int thread = 1; thread < threads; thread++) {
        add_to_all(generator, (struct action){.call = START_THREAD, .thread = thread});
        generator->program->steps++;
        generator->thread = thread;
        add_steps(generator, STEPS_BESIDE_THREADS, IN_ANY_THREAD);
        add_completion(generator, comms[thread]);
        add_to_all(generator, (struct action){.call = END_THREAD, .thread = thread});
        generator->thread = 0;
    }
    add_steps(generator, STEPS_BESIDE_THREADS, IN_THE_MAIN_THREAD);
    for (int thread = 1; thread < threads; thread++) {
        add_to_all(generator, (struct action){.call = JOIN_THREAD, .thread = thread});
        add_comm_free(generator, comms[thread]);
    }
}

void generate_program(struct program *program)
{
    program->steps = 0;
    memset(program->buffered_bytes, 0, sizeof(program->buffered_bytes));
    memset(program->lists, 0, sizeof(program->lists));

    struct generator generator = {.program = program, .random = program->seed};
    int shape = program->ranks << 8 | (int)program->reliance << 1 | program->threaded;
    generator.random = test_random(&generator.random) + shape;
    generator.comms[0].size = program->ranks;
    for (int rank = 0; rank < program->ranks; rank++) {
        generator.comms[0].world_ranks[rank] = rank;
    }

    add_steps(&generator, STEPS, WITH_NO_OTHER_THREAD);
    add_completion(&generator, 0);
    for (int window = 0; window < MAX_WINDOWS; window++) {
        if (generator.windows[window].exists) {
            add_window_free(&generator, window);
        }
    }
    for (int comm = 1; comm < MAX_COMMS; comm++) {
        add_comm_free(&generator, comm);
    }
    program->steps++;
}

void free_program(struct program *program)
{
    for (int rank = 0; rank < program->ranks; rank++) {
        for (int thread = 0; thread < MAX_THREADS; thread++) {
            free(program->lists[rank][thread].actions);
        }
    }
}
