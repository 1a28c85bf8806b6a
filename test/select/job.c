/* Every rank exchanges small and large messages with every other, and rank 0 prints which PML
 * carried them. Unlike the harness, this runs on any PML. With "threads", four threads do it.
 * With "ucx", rank 0 also prints where each library of UCX came from. With "window", each
 * rank also puts into the next one's window. "libraries" does that, and lists all that is loaded.
 */
#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 4,
    ROUNDS = 20, /* enough for ferry to grant rings */
    LARGEST = 1 << 18
};

static int rank;
static int size;

static void fail(const char *what)
{
    fprintf(stderr, "rank %d: %s\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static void *exchange(void *argument)
{
    int tag = *(int *)argument;
    int *out = malloc(sizeof(int) * 2 * LARGEST);
    int *in = out + LARGEST;
    for (int step = 0; step < ROUNDS * size; step++) {
        int count = step / size % 10 == 0 ? LARGEST : 1 + step;
        int to = (rank + step) % size;
        int from = (rank + size - step % size) % size;
        for (int i = 0; i < count; i++) {
            out[i] = i + step + 1000 * rank + 77 * tag;
        }
        MPI_Sendrecv(out, count, MPI_INT, to, tag, in, count, MPI_INT, from, tag, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) {
            if (in[i] != i + step + 1000 * from + 77 * tag) {
                fail("wrong data");
            }
        }
    }
    free(out);
    return NULL;
}

static void put_into_next(void)
{
    int *own;
    MPI_Win window;
    MPI_Win_allocate(sizeof(*own), sizeof(*own), MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    *own = -1;
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    if (*own != (rank + size - 1) % size) {
        fail("wrong data in the window");
    }
    MPI_Win_free(&window);
}

static int print_library(struct dl_phdr_info *library, size_t length, void *pattern)
{
    (void)length;
    if (fnmatch(pattern, library->dlpi_name, 0) == 0) {
        printf("uses %s\n", library->dlpi_name);
    }
    return 0;
}

int main(int argc, char **argv)
{
    int threads = argc > 1 && strcmp(argv[1], "threads") == 0 ? THREADS : 0;
    int provided;
    MPI_Init_thread(&argc, &argv, threads > 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (threads > 0 && provided != MPI_THREAD_MULTIPLE) {
        fail("no MPI_THREAD_MULTIPLE");
    }
    pthread_t others[THREADS];
    int tags[THREADS] = {0, 1, 2, 3};
    for (int i = 1; i < threads; i++) {
        pthread_create(&others[i], NULL, exchange, &tags[i]);
    }
    exchange(&tags[0]);
    for (int i = 1; i < threads; i++) {
        pthread_join(others[i], NULL);
    }
    bool lists_libraries = argc > 1 && strcmp(argv[1], "libraries") == 0;
    if (lists_libraries || (argc > 1 && strcmp(argv[1], "window") == 0)) {
        put_into_next();
    }

    /* The winner's name, at its place in the host's mca_base_component_t. */
    const char *component = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    if (component == NULL) {
        fail("cannot tell the PML");
    } else if (rank == 0) {
        printf("done on pml/%s\n", component + 9 * sizeof(int) + 16 + 32);
    }
    if (rank == 0 && argc > 1 && strcmp(argv[1], "ucx") == 0) {
        dl_iterate_phdr(print_library, "*/libuc[mpst].so*");
    } else if (rank == 0 && lists_libraries) {
        dl_iterate_phdr(print_library, "/*");
    }
    return MPI_Finalize();
}
