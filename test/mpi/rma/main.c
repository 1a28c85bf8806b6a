/* All one-sided cases of correct, single-threaded programs, so that one job can run them.
 * They need two ranks or more. */
#include "cases.h"

static const struct test_case cases[] = {TEST_GROUP(creation),
                                         TEST_GROUP(transfers),
                                         TEST_GROUP(operations),
                                         TEST_GROUP(datatypes),
                                         TEST_GROUP(active_target),
                                         TEST_GROUP(locks),
                                         TEST_GROUP(atomicity),
                                         TEST_GROUP(dynamic),
                                         TEST_GROUP(liveness),
                                         TEST_GROUP(random_epochs),
                                         TEST_END};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
