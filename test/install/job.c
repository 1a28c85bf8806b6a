/* The job of "make installcheck". Rank 0 names the PML, and says whether the data arrived. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <mpi.h>

enum {
    LONGEST = 1 << 18
};

/* The start of every MCA component, the same in each series. */
struct component {
    int mca_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[64];
};

static int out[LONGEST];
static int in[LONGEST];

static bool came_from(int rank, int count)
{
    for (int i = 0; i < count; i++) {
        if (in[i] != rank + i) {
            return false;
        }
    }
    memset(in, 0, sizeof(in));
    return true;
}

static bool messages_arrive(int next, int previous)
{
    bool intact = true;
    for (int count = 1; count <= LONGEST; count *= 8) {
        MPI_Sendrecv(out, count, MPI_INT, next, 0, in, count, MPI_INT, previous, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        intact = came_from(previous, count) && intact;
    }
    return intact;
}

static bool puts_arrive(int next, int previous)
{
    MPI_Win window;
    MPI_Win_create(in, sizeof(in), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, LONGEST, MPI_INT, next, 0, LONGEST, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return came_from(previous, LONGEST);
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size;
    int previous = (rank + size - 1) % size;
    for (int i = 0; i < LONGEST; i++) {
        out[i] = rank + i;
    }

    const struct component *pml = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    const char *name = pml != NULL ? pml->name : "unknown";
    int intact = messages_arrive(next, previous);
    if (strcmp(name, "ferry") == 0) {
        intact = puts_arrive(next, previous) && intact;
    }
    MPI_Allreduce(MPI_IN_PLACE, &intact, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d ranks ran on pml/%s, and their data was %s\n", size, name,
               intact ? "intact" : "WRONG");
    }
    MPI_Finalize();
    return !intact;
}
