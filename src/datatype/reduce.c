#define FERRY_REDUCERS ferry_portable_reducers
#define FERRY_KERNEL_TARGET
#include "datatype/reduce_kernels.h"

ferry_reducers_t *ferry_reducers = &ferry_portable_reducers;

void ferry_reducers_choose(void)
{
#ifdef __x86_64__
    extern ferry_reducers_t ferry_avx2_reducers;
    if (__builtin_cpu_supports("avx2")) {
        ferry_reducers = &ferry_avx2_reducers;
    }
#endif
}
