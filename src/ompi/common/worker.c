/* In libferry, so that both components find the same one. */
#include "ompi/common/worker.h"

#include "ompi/common/metered.h"

ferry_worker_t ferry_ompi_worker;
ferry_profile_t ferry_ompi_profile;
