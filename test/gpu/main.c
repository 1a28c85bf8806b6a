/* Device buffers in sends, receives and one-sided calls. `gpu --find` exits with 0 if there is a
 * GPU.
 */
#include "gpu.h"

#include <string.h>

static const struct test_case cases[] = {TEST_GROUP(messages), TEST_GROUP(windows),
                                         TEST_GROUP(routes), TEST_END};

int main(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--find") == 0) {
        return gpu_open() ? 0 : 1;
    }
    bool threaded = strcmp(first, "threads_share_the_device") == 0;
    return test_main(argc, argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, cases);
}
