/* Global Arrays as chemistry codes use it: tasks drawn from a shared counter, each of which reads
 * one patch of a matrix and adds it into another. */
#include <ga.h>
#include <macdecls.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ORDER = 120,
    PATCH = 25,
    STEP = 19, /* less than PATCH, so that patches overlap */
    PER_SIDE = (ORDER - PATCH) / STEP + 1,
    TASKS = PER_SIDE * PER_SIDE
};

static double matrix[ORDER][ORDER];
static int first[2] = {0, 0};
static int last[2] = {ORDER - 1, ORDER - 1};
static int row_length = ORDER;

static void expect(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "FAILED on rank %d: %s\n", GA_Nodeid(), what);
        exit(EXIT_FAILURE);
    }
}

static double entry(int row, int column)
{
    return row * ORDER + column + 1;
}

static int patches_over(int index)
{
    int count = 0;
    for (int start = 0; start + PATCH <= ORDER; start += STEP) {
        count += start <= index && index < start + PATCH;
    }
    return count;
}

static void fill(int source)
{
    for (int i = 0; i < ORDER * ORDER; i++) {
        matrix[i / ORDER][i % ORDER] = entry(i / ORDER, i % ORDER);
    }
    if (GA_Nodeid() == GA_Nnodes() - 1) {
        NGA_Put(source, first, last, matrix, &row_length);
    }
    GA_Sync();
}

static void run_tasks(int source, int sum)
{
    int counter = NGA_Create(C_LONG, 1, (int[]){1}, "counter", NULL);
    GA_Zero(counter);
    long done = 0;
    for (long task; (task = NGA_Read_inc(counter, first, 1)) < TASKS; done++) {
        int low[2] = {task / PER_SIDE * STEP, task % PER_SIDE * STEP};
        int high[2] = {low[0] + PATCH - 1, low[1] + PATCH - 1};
        double patch[PATCH][PATCH];
        NGA_Get(source, low, high, patch, &(int){PATCH});
        NGA_Acc(sum, low, high, patch, &(int){PATCH}, &(double){2});
    }
    GA_Sync();
    GA_Lgop(&done, 1, "+");
    expect(done == TASKS, "every task ran once");
    GA_Destroy(counter);
}

static void check_sum(int sum)
{
    NGA_Get(sum, first, last, matrix, &row_length);
    for (int i = 0; i < ORDER * ORDER; i++) {
        int row = i / ORDER;
        int column = i % ORDER;
        double expected = 2 * entry(row, column) * patches_over(row) * patches_over(column);
        expect(matrix[row][column] == expected, "the sum of the patches");
    }
    GA_Sync();
}

static void check_gather_of_transpose(int source, int transposed)
{
    int places[ORDER][2];
    int *subscripts[ORDER];
    double values[ORDER];
    for (int i = 0; i < ORDER; i++) {
        places[i][0] = i;
        places[i][1] = (7 * i + GA_Nodeid()) % ORDER;
        subscripts[i] = places[i];
    }
    GA_Transpose(source, transposed);
    NGA_Gather(transposed, values, subscripts, ORDER);
    for (int i = 0; i < ORDER; i++) {
        expect(values[i] == entry(places[i][1], places[i][0]), "the transpose");
    }
    GA_Sync();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    GA_Initialize();
    expect(MA_init(C_DBL, 100000, 100000), "MA_init");
    int source = NGA_Create(C_DBL, 2, (int[]){ORDER, ORDER}, "source", NULL);
    int sum = GA_Duplicate(source, "sum");
    GA_Zero(sum);
    fill(source);
    run_tasks(source, sum);
    check_sum(sum);
    check_gather_of_transpose(source, sum);
    if (GA_Nodeid() == 0) {
        printf("%d ranks shared %d tasks\n", GA_Nnodes(), TASKS);
    }
    GA_Destroy(sum);
    GA_Destroy(source);
    GA_Terminate();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
