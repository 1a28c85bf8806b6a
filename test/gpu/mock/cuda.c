/* libcuda.so.1 for the pretended GPU: what the tests, ferry, Open MPI and UCX's cuda_copy call.
 * Every copy is done at once. A CUdeviceptr is passed as a pointer is. */
#include "machine.h"

#include <stdio.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    NOT_SUPPORTED = 801
};
enum {
    CONTEXT = 1,
    MEMORY_TYPE = 2,
    BUFFER_ID = 7,
    TYPE_DEVICE = 2
};

static char context;

MOCK_API int cuMemAlloc_v2(void **address, size_t size)
{
    *address = mock_alloc(size);
    return SUCCESS;
}

MOCK_API int cuMemFree_v2(void *address)
{
    mock_free(address);
    return SUCCESS;
}

MOCK_API int cuMemcpy(void *to, const void *from, size_t length)
{
    mock_copy(to, from, length);
    return SUCCESS;
}

MOCK_API int cuMemcpyAsync(void *to, const void *from, size_t length)
{
    return cuMemcpy(to, from, length);
}

MOCK_API int cuMemGetAddressRange_v2(void **base, size_t *size, const void *address)
{
    return mock_find(address, base, size) ? SUCCESS : INVALID_VALUE;
}

MOCK_API int cuPointerGetAttribute(void *value, int attribute, const void *address)
{
    bool found = mock_find(address, NULL, NULL);
    mock_counts.questions++;
    if (attribute == CONTEXT || attribute == BUFFER_ID) {
        *(void **)value = found ? &context : NULL;
    } else {
        *(unsigned *)value = found && attribute == MEMORY_TYPE ? TYPE_DEVICE : 0;
    }
    return found ? SUCCESS : INVALID_VALUE;
}

MOCK_API int cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                    const void *address)
{
    for (unsigned i = 0; i < count; i++) {
        cuPointerGetAttribute(values[i], attributes[i], address);
    }
    return SUCCESS;
}

MOCK_API int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    (void)device;
    *flags = 0;
    *active = 1;
    return SUCCESS;
}

MOCK_API int cuCtxGetId(const void *which, unsigned long long *id)
{
    (void)which;
    *id = 1;
    return SUCCESS;
}

MOCK_API int cuDeviceGetName(char *name, int size)
{
    snprintf(name, (size_t)size, "mock");
    return SUCCESS;
}

MOCK_API int cuGetErrorString(int error, const char **text)
{
    (void)error;
    *text = "refused by the mock";
    return SUCCESS;
}

MOCK_API int cuDeviceGetUuid_v2(char *id)
{
    memset(id, 1, 16);
    return SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): an argument is a type */
#define ANSWERS(name, type, value)                                                                 \
    MOCK_API int name(type *answer)                                                                \
    {                                                                                              \
        if (answer != NULL) {                                                                      \
            *answer = value;                                                                       \
        }                                                                                          \
        return SUCCESS;                                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define RETURNS(name, result)                                                                      \
    MOCK_API int name(void)                                                                        \
    {                                                                                              \
        return result;                                                                             \
    }

ANSWERS(cuCtxGetCurrent, void *, &context)
ANSWERS(cuCtxGetDevice, int, 0)
ANSWERS(cuCtxPopCurrent_v2, void *, &context)
ANSWERS(cuDeviceGet, int, 0)
ANSWERS(cuDeviceGetAttribute, int, 0)
ANSWERS(cuDeviceGetCount, int, 1)
ANSWERS(cuDevicePrimaryCtxRetain, void *, &context)
ANSWERS(cuDeviceTotalMem_v2, size_t, (size_t)1 << 34)
ANSWERS(cuEventCreate, void *, &context)
ANSWERS(cuStreamCreate, void *, &context)
RETURNS(cuCtxPushCurrent_v2, SUCCESS)
RETURNS(cuCtxSetCurrent, SUCCESS)
RETURNS(cuCtxSynchronize, SUCCESS)
RETURNS(cuDevicePrimaryCtxRelease_v2, SUCCESS)
RETURNS(cuEventDestroy_v2, SUCCESS)
RETURNS(cuEventQuery, SUCCESS)
RETURNS(cuEventRecord, SUCCESS)
RETURNS(cuInit, SUCCESS)
RETURNS(cuMemHostRegister_v2, SUCCESS)
RETURNS(cuMemHostUnregister, SUCCESS)
RETURNS(cuPointerSetAttribute, SUCCESS)
RETURNS(cuStreamDestroy_v2, SUCCESS)
RETURNS(cuStreamSynchronize, SUCCESS)

/* UCX and Open MPI link to these, and do without them. */
RETURNS(cuDeviceCanAccessPeer, NOT_SUPPORTED)
RETURNS(cuEventSynchronize, NOT_SUPPORTED)
RETURNS(cuGetProcAddress_v2, NOT_SUPPORTED)
RETURNS(cuIpcCloseMemHandle, NOT_SUPPORTED)
RETURNS(cuIpcGetEventHandle, NOT_SUPPORTED)
RETURNS(cuIpcGetMemHandle, NOT_SUPPORTED)
RETURNS(cuIpcOpenEventHandle, NOT_SUPPORTED)
RETURNS(cuIpcOpenMemHandle, NOT_SUPPORTED)
RETURNS(cuIpcOpenMemHandle_v2, NOT_SUPPORTED)
RETURNS(cuMemAddressFree, NOT_SUPPORTED)
RETURNS(cuMemAddressReserve, NOT_SUPPORTED)
RETURNS(cuMemAllocManaged, NOT_SUPPORTED)
RETURNS(cuMemCreate, NOT_SUPPORTED)
RETURNS(cuMemExportToShareableHandle, NOT_SUPPORTED)
RETURNS(cuMemGetAllocationGranularity, NOT_SUPPORTED)
RETURNS(cuMemGetAllocationPropertiesFromHandle, NOT_SUPPORTED)
RETURNS(cuMemImportFromShareableHandle, NOT_SUPPORTED)
RETURNS(cuMemMap, NOT_SUPPORTED)
RETURNS(cuMemPoolDestroy, NOT_SUPPORTED)
RETURNS(cuMemPoolExportPointer, NOT_SUPPORTED)
RETURNS(cuMemPoolExportToShareableHandle, NOT_SUPPORTED)
RETURNS(cuMemPoolImportFromShareableHandle, NOT_SUPPORTED)
RETURNS(cuMemPoolImportPointer, NOT_SUPPORTED)
RETURNS(cuMemPoolSetAccess, NOT_SUPPORTED)
RETURNS(cuMemRangeGetAttribute, NOT_SUPPORTED)
RETURNS(cuMemRelease, NOT_SUPPORTED)
RETURNS(cuMemRetainAllocationHandle, NOT_SUPPORTED)
RETURNS(cuMemSetAccess, NOT_SUPPORTED)
RETURNS(cuMemUnmap, NOT_SUPPORTED)
RETURNS(cuMemcpyDtoDAsync_v2, NOT_SUPPORTED)
RETURNS(cuMemcpyHtoD_v2, NOT_SUPPORTED)
RETURNS(cuStreamAddCallback, NOT_SUPPORTED)
RETURNS(cuStreamWaitEvent, NOT_SUPPORTED)
RETURNS(nvmlErrorString, NOT_SUPPORTED)
