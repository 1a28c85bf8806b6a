/* Runs the threads of one rank through their actions, and has those that are no MPI calls. */
#include "programs/interpreter/interpreter.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct thread {
    struct process *process;
    pthread_t id;
    int next_action;
    struct transfer_list pending;
    const struct action *_Atomic current;
};

static struct thread threads[MAX_THREADS];

static void run_file_action(const struct program *program, const struct action *action)
{
    char name[64];
    snprintf(name, sizeof(name), "signal.%llu.%d", (unsigned long long)program->seed, action->file);
    if (action->call == CREATE_FILE) {
        FILE *file = fopen(name, "wx");
        CHECK(file != NULL);
        fclose(file);
        return;
    }
    while (unlink(name) != 0) {
        usleep(200);
    }
}

static void *run_thread(void *argument);

static void run_action(struct thread *thread, const struct action *action)
{
    struct process *process = thread->process;
    enum call call = action->call;
    if (call < SENDRECV) {
        run_send(process, &thread->pending, action);
    } else if (call <= IMPROBE) {
        run_receive(process, &thread->pending, action);
    } else if (call <= TEST) {
        run_completion(process, &thread->pending, action);
    } else if (call <= IALLTOALL) {
        run_collective(process, &thread->pending, action);
    } else if (call <= COMM_FREE) {
        run_comm_call(process, action);
    } else if (call < WIN_FREE) {
        run_window_creation(process, action);
    } else if (call == WIN_FREE) {
        run_window_free(process, action);
    } else if (call <= WIN_SYNC) {
        run_synchronization(process, action);
    } else if (call <= COMPARE_AND_SWAP) {
        run_access(process, action);
    } else if (call == COMPUTE) {
        usleep(action->microseconds);
    } else if (call <= AWAIT_FILE) {
        run_file_action(process->program, action);
    } else if (call == START_THREAD) {
        struct thread *other = &threads[action->thread];
        CHECK_EQ(pthread_create(&other->id, NULL, run_thread, other), 0);
    } else {
        CHECK_EQ(pthread_join(threads[action->thread].id, NULL), 0);
    }
}

/* A thread that is started again goes on where it ended. */
static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    const struct action_list *list = &thread->process->program->lists[test_rank][thread - threads];
    while (thread->next_action < list->count) {
        const struct action *action = &list->actions[thread->next_action++];
        if (action->call == END_THREAD) {
            break;
        }
        thread->current = action;
        test_context("step %d", action->step);
        run_action(thread, action);
    }
    thread->current = NULL;
    free_transfer_list(&thread->pending);
    return NULL;
}

void run_program(const struct program *program, FILE *results)
{
    struct process process = {.program = program, .comms = {MPI_COMM_WORLD}};
    process.digests = test_alloc(program->steps * sizeof(*process.digests));
    MPI_Datatype word;
    MPI_Type_contiguous(WORD, MPI_BYTE, &word);
    MPI_Type_create_resized(word, 0, 2 * WORD, &process.strided_word);
    MPI_Type_commit(&process.strided_word);
    MPI_Type_free(&word);
    /* Enough for all buffered sends at once, and for the host's allocator to align them. */
    int buffer_bytes = 2 * program->buffered_bytes[test_rank] + 4096;
    void *buffer = test_alloc(buffer_bytes);
    MPI_Buffer_attach(buffer, buffer_bytes);

    for (int i = 0; i < MAX_THREADS; i++) {
        threads[i].process = &process;
        threads[i].next_action = 0;
    }
    run_thread(&threads[0]);
    for (int i = 0; i < MAX_THREADS; i++) {
        CHECK_EQ(threads[i].next_action, program->lists[test_rank][i].count);
        threads[i].process = NULL;
    }

    MPI_Buffer_detach(&buffer, &buffer_bytes);
    free(buffer);
    MPI_Type_free(&process.strided_word);
    for (int step = 0; step < program->steps; step++) {
        if (process.digests[step] != 0) {
            fprintf(results, "seed %llu step %d rank %d: %016llx\n",
                    (unsigned long long)program->seed, step, test_rank,
                    (unsigned long long)process.digests[step]);
        }
    }
    free(process.digests);
}

void print_positions(FILE *stream)
{
    for (int i = 0; i < MAX_THREADS; i++) {
        const struct action *action = threads[i].current;
        if (action != NULL) {
            fprintf(stream, "stuck: rank %d thread %d ", test_rank, i);
            print_action(stream, action);
        } else if (i == 0) {
            fprintf(stream, "stuck: rank %d after its last step\n", test_rank);
        }
    }
    fflush(stream);
}
