/* Programs that leave MPI, lean on buffering or keep threads. No verdict reads a clock: a rank
 * stays outside MPI until another has signalled through a file. */
#ifndef FERRY_TEST_PROGRESS_GROUPS_H
#define FERRY_TEST_PROGRESS_GROUPS_H

#include "mpi/support/messages.h"

extern const struct test_case absence[];
extern const struct test_case buffering[];
extern const struct test_case polling[];
extern const struct test_case stale[];

/* Each signal is awaited once, and by one rank. Neither call enters MPI. */
void signal_rank(int rank);
void await_signal(void);

/* Enough round trips between ranks 0 and `other` to connect them, and to earn any rings. */
void warm_up(int other);

#endif
