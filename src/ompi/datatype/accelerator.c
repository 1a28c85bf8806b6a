#include "ompi/datatype/accelerator.h"

#include <string.h>

#include "core/log.h"
#include "ompi/compat/compat.h"

#if FERRY_OMPI_5

#include <opal/constants.h>
#include <opal/mca/accelerator/base/base.h>

static const char *component_name(void)
{
    return opal_accelerator_base_selected_component.base_version.mca_component_name;
}

static bool holds(const void *address)
{
    int device;
    uint64_t flags;
    return opal_accelerator.check_addr(address, &device, &flags) > 0;
}

static void copy(const ferry_gpu_t *device, void *to, const void *from, size_t length,
                 bool to_device)
{
    (void)device;
    int error = opal_accelerator.mem_copy(
        MCA_ACCELERATOR_NO_DEVICE_ID, MCA_ACCELERATOR_NO_DEVICE_ID, to, from, length,
        to_device ? MCA_ACCELERATOR_TRANSFER_HTOD : MCA_ACCELERATOR_TRANSFER_DTOH);
    if (error != OPAL_SUCCESS) {
        ferry_fatal(
            "Open MPI's accelerator/%s cannot copy %zu bytes from %p to %p (error %d). Check "
            "that the buffer is still allocated and as long as the call says.",
            component_name(), length, from, to, error);
    }
}

const ferry_accelerator_t *ferry_host_accelerator(void)
{
    static ferry_accelerator_t accelerator = {
        .device = {.copy = copy, .ucp_type = UCS_MEMORY_TYPE_HOST}, .holds = holds};
    accelerator.type = strcmp(component_name(), "cuda") == 0   ? UCS_MEMORY_TYPE_CUDA
                       : strcmp(component_name(), "rocm") == 0 ? UCS_MEMORY_TYPE_ROCM
                                                               : UCS_MEMORY_TYPE_UNKNOWN;
    return strcmp(component_name(), "null") == 0 ? NULL : &accelerator;
}

#else

/* Only a host built with --with-cuda has these, or their header. The second aborts if it fails. */
__attribute__((weak, visibility("default"))) bool opal_cuda_check_one_buf(char *address,
                                                                          void *convertor);
__attribute__((weak, visibility("default"))) void *opal_cuda_memcpy_sync(void *to, const void *from,
                                                                         size_t length);
/* Each start needs a stop, even one that failed. The host's rcache components load their library.
 */
__attribute__((weak, visibility("default"))) int mca_common_cuda_stage_one_init(void);
__attribute__((weak, visibility("default"))) void mca_common_cuda_fini(void);

static bool holds(const void *address)
{
    return opal_cuda_check_one_buf((char *)address, NULL);
}

static void copy(const ferry_gpu_t *device, void *to, const void *from, size_t length,
                 bool to_device)
{
    (void)device, (void)to_device;
    opal_cuda_memcpy_sync(to, from, length);
}

/* The support is off until a component starts it, and a job may have no BTL that does. */
const ferry_accelerator_t *ferry_host_accelerator(void)
{
    static const ferry_accelerator_t accelerator = {
        {.copy = copy, .ucp_type = UCS_MEMORY_TYPE_HOST},
        holds,
        UCS_MEMORY_TYPE_CUDA,
        .may_be_off = true,
        .start = mca_common_cuda_stage_one_init,
        .stop = mca_common_cuda_fini};
    return opal_cuda_check_one_buf != NULL && opal_cuda_memcpy_sync != NULL ? &accelerator : NULL;
}

#endif
