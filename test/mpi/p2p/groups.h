/* The groups of cases in the p2p program, each in the file of its name. */
#ifndef FERRY_TEST_P2P_GROUPS_H
#define FERRY_TEST_P2P_GROUPS_H

#include "mpi/support/layouts.h"
#include "mpi/support/messages.h"

extern const struct test_case modes[];
extern const struct test_case requests[];
extern const struct test_case cancels[];
extern const struct test_case probes[];
extern const struct test_case truncation[];
extern const struct test_case ordering[];
extern const struct test_case datatypes[];
extern const struct test_case communicators[];
extern const struct test_case huge[];
extern const struct test_case lanes[];

#endif
