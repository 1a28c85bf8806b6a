/* The cases of the program "rma", by subject. Each list ends with TEST_END. */
#ifndef FERRY_TEST_RMA_CASES_H
#define FERRY_TEST_RMA_CASES_H

#include "harness/harness.h"

extern const struct test_case creation_cases[];
extern const struct test_case transfer_cases[];
extern const struct test_case operation_cases[];
extern const struct test_case datatype_cases[];
extern const struct test_case active_target_cases[];
extern const struct test_case lock_cases[];
extern const struct test_case atomicity_cases[];
extern const struct test_case dynamic_cases[];
extern const struct test_case liveness_cases[];
extern const struct test_case random_cases[];

#endif
