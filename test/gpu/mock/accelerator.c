/* Open MPI's support for the pretended GPU: a component for 5.0, and for 4.1 a library to preload,
 * with the functions that a build --with-cuda has. */
#include <ompi_config.h>

#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if OMPI_MAJOR_VERSION >= 5

#include <opal/constants.h>
#include <opal/mca/accelerator/accelerator.h>

static int check_addr(const void *address, int *device, uint64_t *flags)
{
    *device = 0;
    *flags = 0;
    return mock_find(address, NULL, NULL);
}

static int mem_copy(int to_device, int from_device, void *to, const void *from, size_t size,
                    opal_accelerator_transfer_type_t type)
{
    (void)to_device, (void)from_device;
    if ((type == MCA_ACCELERATOR_TRANSFER_HTOD && !mock_find(to, NULL, NULL)) ||
        (type == MCA_ACCELERATOR_TRANSFER_DTOH && !mock_find(from, NULL, NULL))) {
        return OPAL_ERR_BAD_PARAM;
    }
    mock_counts.host_copies++;
    mock_copy(to, from, size);
    return OPAL_SUCCESS;
}

static int host_register(int device, void *address, size_t size)
{
    (void)device, (void)address, (void)size;
    return OPAL_SUCCESS;
}

static int host_unregister(int device, void *address)
{
    return host_register(device, address, 0);
}

static opal_accelerator_base_module_t *init(void)
{
    static opal_accelerator_base_module_t module = {.check_addr = check_addr,
                                                    .mem_copy = mem_copy,
                                                    .mem_move = mem_copy,
                                                    .host_register = host_register,
                                                    .host_unregister = host_unregister};
    return &module;
}

static void finalize(opal_accelerator_base_module_t *module)
{
    (void)module;
}

MOCK_API opal_accelerator_base_component_t mca_accelerator_mock_component = {
    .base_version = {OPAL_ACCELERATOR_BASE_VERSION_1_0_0, .mca_component_name = "mock"},
    .accelerator_init = init,
    .accelerator_finalize = finalize};

#else

MOCK_API bool opal_cuda_check_one_buf(char *address, void *convertor);
MOCK_API void *opal_cuda_memcpy_sync(void *to, const void *from, size_t length);
MOCK_API int mca_common_cuda_stage_one_init(void);
MOCK_API void mca_common_cuda_fini(void);

static int users;

int mca_common_cuda_stage_one_init(void)
{
    /* The real one warns that it finds no driver. */
    if (access("/dev/nvidiactl", F_OK) != 0) {
        fputs("FAILED: mock GPU: CUDA support was started without its GPU\n", stderr);
    }
    users++;
    return 0;
}

void mca_common_cuda_fini(void)
{
    users--;
}

bool opal_cuda_check_one_buf(char *address, void *convertor)
{
    (void)convertor;
    return users > 0 && mock_find(address, NULL, NULL);
}

void *opal_cuda_memcpy_sync(void *to, const void *from, size_t length)
{
    mock_counts.host_copies++;
    mock_copy(to, from, length);
    return to;
}

#endif
