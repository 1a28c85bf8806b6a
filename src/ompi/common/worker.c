/* In libferry, so that both components find the same one. */
#include "ompi/common/worker.h"

ferry_worker_t ferry_ompi_worker;
