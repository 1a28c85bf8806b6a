/* HIP and the runtime below it, in one library, for the pretended GPU. */
#include "machine.h"

#include <stdint.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    CPU_AGENT = 10,
    GPU_AGENT = 11
};

struct pointer_info {
    uint32_t size;
    int type;
    void *agent_base;
    void *host_base;
    size_t bytes;
    void *user_data;
    uint64_t owner;
};

MOCK_API int hipMalloc(void **address, size_t size)
{
    *address = mock_alloc(size);
    return 0;
}

MOCK_API int hipFree(void *address)
{
    mock_free(address);
    return 0;
}

MOCK_API int hipMemcpy(void *to, const void *from, size_t length)
{
    mock_copy(to, from, length);
    return 0;
}

MOCK_API int hipDeviceSynchronize(void)
{
    return 0;
}

/* Host memory looks as if it came from hipHostMalloc, which differs only in its owner. */
MOCK_API int hsa_amd_pointer_info(const void *address, struct pointer_info *info)
{
    info->type = 1;
    info->owner = mock_find(address, NULL, NULL) ? GPU_AGENT : CPU_AGENT;
    return 0;
}

MOCK_API int hsa_agent_get_info(uint64_t agent, int attribute, int *value)
{
    *value = agent == GPU_AGENT;
    return attribute == 17 ? 0 : 1;
}
