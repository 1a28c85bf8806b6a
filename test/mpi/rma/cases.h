/* The cases of the program "rma", by subject. Each list ends with TEST_END. */
#ifndef FERRY_TEST_RMA_CASES_H
#define FERRY_TEST_RMA_CASES_H

#include "harness/harness.h"

extern const struct test_case creation[];
extern const struct test_case transfers[];
extern const struct test_case operations[];
extern const struct test_case datatypes[];
extern const struct test_case active_target[];
extern const struct test_case locks[];
extern const struct test_case atomicity[];
extern const struct test_case dynamic[];
extern const struct test_case liveness[];
extern const struct test_case random_epochs[];

#endif
