/* Completes all requests of a thread, in each of the ways that MPI has. */
#include "programs/interpreter/interpreter.h"

#include <stdlib.h>

static void wait_for_any(struct transfer_list *pending, MPI_Status *statuses)
{
    for (int left = pending->count; left > 0; left--) {
        int index;
        MPI_Status status;
        MPI_Waitany(pending->count, pending->requests, &index, &status);
        CHECK(index != MPI_UNDEFINED);
        statuses[index] = status;
    }
}

static void wait_for_some(struct transfer_list *pending, MPI_Status *statuses)
{
    int *indices = test_alloc(pending->count * sizeof(*indices));
    MPI_Status *some = test_alloc(pending->count * sizeof(*some));
    int done;
    for (int left = pending->count; left > 0; left -= done) {
        MPI_Waitsome(pending->count, pending->requests, &done, indices, some);
        CHECK_GE(done, 1);
        for (int i = 0; i < done; i++) {
            statuses[indices[i]] = some[i];
        }
    }
    free(some);
    free(indices);
}

static void complete(enum call call, struct transfer_list *pending, MPI_Status *statuses)
{
    if (call == WAITALL) {
        MPI_Waitall(pending->count, pending->requests, statuses);
    } else if (call == WAITANY) {
        wait_for_any(pending, statuses);
    } else if (call == WAITSOME) {
        wait_for_some(pending, statuses);
    } else if (call == TESTALL) {
        for (int done = 0; !done;) {
            MPI_Testall(pending->count, pending->requests, &done, statuses);
        }
    } else {
        for (int i = pending->count - 1, done; i >= 0; i -= done != 0) {
            MPI_Test(&pending->requests[i], &done, &statuses[i]);
        }
    }
}

void run_completion(struct process *process, struct transfer_list *pending,
                    const struct action *action)
{
    MPI_Status *statuses = test_alloc(pending->count * sizeof(*statuses));
    complete(action->call, pending, statuses);
    for (int i = 0; i < pending->count; i++) {
        struct transfer transfer = pending->transfers[i];
        enum call call = transfer.action->call;
        if (call == SEND_INIT || call == RECV_INIT) {
            MPI_Request_free(&pending->requests[i]);
        }
        if (call < SENDRECV) {
            free(transfer.buffer);
        } else if (call < BARRIER) {
            finish_receive(process, transfer, &statuses[i]);
        } else {
            finish_collective(process, transfer);
        }
    }
    pending->count = 0;
    free(statuses);
}
