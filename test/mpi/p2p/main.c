/* Point-to-point semantics, for any number of ranks on any path. */
#include "mpi/p2p/groups.h"
#include "mpi/support/traffic.h"

static void seeded_random_traffic(void)
{
    prepare_random_traffic(1);
    random_traffic(WORLD, test_seed(), test_scaled(120 / test_size + 1));
    detach_send_buffer();
}

static const struct test_case cases[] = {
    TEST_GROUP(modes),
    TEST_GROUP(requests),
    TEST_GROUP(cancels),
    TEST_GROUP(probes),
    TEST_GROUP(truncation),
    TEST_GROUP(ordering),
    TEST_GROUP(datatypes),
    TEST_GROUP(communicators),
    TEST_CASE(seeded_random_traffic),
    TEST_GROUP(huge),
    /* Last, because it also judges the lanes that everything before it took. */
    TEST_GROUP(lanes),
    TEST_END,
};

int main(int argc, char **argv)
{
    return test_main(argc, argv, MPI_THREAD_SINGLE, cases);
}
