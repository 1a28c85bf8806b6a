/*
 * programs list RELIANCE THREADS COUNT RANKS
 * programs run  RELIANCE THREADS COUNT SECONDS, under mpirun and in an empty folder
 *
 * COUNT programs, whose seeds start at FERRY_TEST_SEED. A run prints each seed as it gets to it,
 * writes the files results.RANK, and gives up on a program that has taken SECONDS.
 */
#include "programs/program.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static sem_t program_ended;

static _Noreturn void refuse(void)
{
    fputs(
        "Usage: programs list RELIANCE THREADS COUNT RANKS\n"
        "       programs run RELIANCE THREADS COUNT SECONDS\n"
        "RELIANCE is standard, eager, shm or cma. THREADS is single or multiple. There are 3 to 8 "
        "ranks.\n",
        stderr);
    exit(2);
}

static int index_of(const char *word, const char *const *words)
{
    for (int i = 0; words[i] != NULL; i++) {
        if (strcmp(word, words[i]) == 0) {
            return i;
        }
    }
    refuse();
}

static long positive_number(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (number < 1 || *end != '\0') {
        refuse();
    }
    return number;
}

static void *watch_for_a_hang(void *argument)
{
    const long *seconds = argument;
    for (;;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += *seconds;
        if (sem_timedwait(&program_ended, &deadline) != 0 && errno == ETIMEDOUT) {
            print_positions(stdout);
            sleep(1); /* for the other ranks to say where they are */
            _Exit(EXIT_FAILURE);
        }
    }
}

static void run_programs(struct program *program, long count)
{
    char name[32];
    snprintf(name, sizeof(name), "results.%d", test_rank);
    FILE *results = fopen(name, "w");
    CHECK(results != NULL);
    for (long i = 0; i < count; i++, program->seed++) {
        generate_program(program);
        /* Between two barriers, so that the last seed printed is that of a program that fails. */
        MPI_Barrier(MPI_COMM_WORLD);
        sem_post(&program_ended);
        if (test_rank == 0) {
            printf("seed %llu\n", (unsigned long long)program->seed);
            fflush(stdout);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        run_program(program, results);
        free_program(program);
    }
    CHECK_EQ(fclose(results), 0);
}

static void list_programs(struct program *program, long count)
{
    for (long i = 0; i < count; i++, program->seed++) {
        generate_program(program);
        print_program(stdout, program);
        free_program(program);
    }
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        refuse();
    }
    bool runs = index_of(argv[1], (const char *const[]){"list", "run", NULL});
    struct program program = {
        .seed = test_seed(),
        .reliance =
            index_of(argv[2], (const char *const[]){"standard", "eager", "shm", "cma", NULL}),
        .threaded = index_of(argv[3], (const char *const[]){"single", "multiple", NULL}),
    };
    long count = positive_number(argv[4]);
    static long ranks_or_seconds;
    ranks_or_seconds = positive_number(argv[5]);
    if (runs) {
        test_init(&argc, &argv, program.threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED);
    }
    program.ranks = runs ? test_size : ranks_or_seconds;
    if (program.ranks < MIN_RANKS || program.ranks > MAX_RANKS) {
        refuse();
    }
    if (!runs) {
        list_programs(&program, count);
        return EXIT_SUCCESS;
    }
    pthread_t watcher;
    sem_init(&program_ended, 0, 0);
    CHECK_EQ(pthread_create(&watcher, NULL, watch_for_a_hang, &ranks_or_seconds), 0);
    run_programs(&program, count);
    test_check_mixed();
    return MPI_Finalize();
}
