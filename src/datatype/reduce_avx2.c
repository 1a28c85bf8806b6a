#ifdef __x86_64__
#define FERRY_REDUCERS ferry_avx2_reducers
#define FERRY_KERNEL_TARGET __attribute__((target("avx2")))
#endif
#include "datatype/reduce_kernels.h"
