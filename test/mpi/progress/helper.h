/* The helper thread: what moves while ranks stay outside MPI, and how the thread behaves. */
#ifndef FERRY_TEST_PROGRESS_HELPER_H
#define FERRY_TEST_PROGRESS_HELPER_H

#include <sys/types.h>

#include "mpi/progress/groups.h"

extern const struct test_case conduct[];

/* The helper's thread id in that process, or 0 if it has none. */
pid_t helper_of(pid_t process);
/* From now on the kernel refuses that system call, as a container's filter may. */
void refuse_system_call(int number);

#endif
