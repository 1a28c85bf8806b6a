/* Seeded random traffic that mixes modes, wildcards, datatypes and communicators. */
#ifndef FERRY_TEST_TRAFFIC_H
#define FERRY_TEST_TRAFFIC_H

#include "harness/harness.h"

/*
 * Makes room for the buffered sends of this many concurrent calls of random_traffic, and reads the
 * thresholds while there is one thread. detach_send_buffer undoes it.
 */
void prepare_random_traffic(int callers);

/* Collective over comm, with the same seed on all its ranks. */
void random_traffic(MPI_Comm comm, uint64_t seed, int rounds);

#endif
