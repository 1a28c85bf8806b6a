#include "mpi/progress/groups.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void name_signal(char *name, size_t size, int rank)
{
    snprintf(name, size, "signal-for-%d", rank);
}

void signal_rank(int rank)
{
    char name[32];
    name_signal(name, sizeof(name), rank);
    int file;
    while ((file = open(name, O_CREAT | O_EXCL | O_WRONLY, 0600)) < 0) {
        usleep(200);
    }
    CHECK_EQ(close(file), 0);
}

void await_signal(void)
{
    char name[32];
    name_signal(name, sizeof(name), test_rank);
    while (unlink(name) != 0) {
        usleep(200);
    }
}

void warm_up(int other)
{
    char data[1000] = "";
    int peer = test_rank == 0 ? other : 0;
    for (int i = 0; i < 100 && (test_rank == 0 || test_rank == other); i++) {
        MPI_Sendrecv_replace(data, sizeof(data), MPI_BYTE, peer, 0, peer, 0, WORLD,
                             MPI_STATUS_IGNORE);
    }
}
