/* Recognising device memory that neither UCX nor Open MPI serves, by asking the vendor's driver.
 *
 * A program may load its driver long after MPI_Init, and may bring its own copy, so ferry loads and
 * starts none: it looks again whenever the process has loaded another library. */
#include "datatype/device/state.h"

#include <dlfcn.h>
#include <link.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "core/log.h"

typedef struct driver {
    const char *name;
    const char *ucx_name;
    const char *ucx_component;
    ucs_memory_type_t type;
    const char *device_file;
    const char *library;
    const char *symbols[2]; /* the second may be NULL */
    bool (*holds)(void *const *functions, const void *address);
} driver_t;

/* The CPU may touch managed memory. Before cuInit, the call fails. */
static bool cuda_holds(void *const *functions, const void *address)
{
    enum {
        MEMORY_TYPE = 2,
        IS_MANAGED = 8,
        TYPE_DEVICE = 2
    };
    int (*get_attributes)(unsigned, int *, void **, unsigned long long) = functions[0];
    unsigned type = 0;
    unsigned managed = 0;
    return get_attributes(2, (int[]){MEMORY_TYPE, IS_MANAGED}, (void *[]){&type, &managed},
                          (uintptr_t)address) == 0 &&
           type == TYPE_DEVICE && !managed;
}

/* Through the runtime below HIP: HIP's own query would start the GPU, and leave an error for the
 * program's next hipGetLastError. */
static bool rocm_holds(void *const *functions, const void *address)
{
    enum {
        POINTER_UNKNOWN = 0,
        POINTER_LOCKED = 2,
        AGENT_DEVICE = 17,
        DEVICE_GPU = 1
    };
    int (*pointer_info)(const void *, void *, void *, void *, void *) = functions[0];
    int (*agent_info)(uint64_t, int, void *) = functions[1];
    struct {
        uint32_t size;
        int type;
        uint64_t unused[4];
        uint64_t owner;
    } info = {.size = sizeof(info)};
    int device;
    return pointer_info(address, &info, NULL, NULL, NULL) == 0 && info.type != POINTER_UNKNOWN &&
           info.type != POINTER_LOCKED && agent_info(info.owner, AGENT_DEVICE, &device) == 0 &&
           device == DEVICE_GPU;
}

static const driver_t drivers[FERRY_DRIVERS] = {
    {.name = "CUDA",
     .ucx_name = "cuda",
     .ucx_component = "cuda_cpy",
     .type = UCS_MEMORY_TYPE_CUDA,
     .device_file = "/dev/nvidiactl",
     .library = "libcuda.so.1",
     .symbols = {"cuPointerGetAttributes"},
     .holds = cuda_holds},
    {.name = "ROCm",
     .ucx_name = "rocm",
     .ucx_component = "rocm_cpy",
     .type = UCS_MEMORY_TYPE_ROCM,
     .device_file = "/dev/kfd",
     .library = "libhsa-runtime64.so.1",
     .symbols = {"hsa_amd_pointer_info", "hsa_agent_get_info"},
     .holds = rocm_holds}};

/* Under WSL, every vendor's GPU is the last of these. */
static bool is_present(const driver_t *driver)
{
    return access(driver->device_file, F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

uint64_t ferry_drivers_find_gpus(void)
{
    uint64_t found = 0;
    for (size_t i = 0; i < FERRY_DRIVERS; i++) {
        found |= is_present(&drivers[i]) ? FERRY_TYPE_BIT(drivers[i].type) : 0;
    }
    return found;
}

void ferry_drivers_open(ferry_devices_t *devices, uint64_t served)
{
    pthread_mutex_init(&devices->drivers.lock, NULL);
    for (size_t i = 0; i < FERRY_DRIVERS; i++) {
        devices->drivers.bindings[i].is_asked =
            !(served & FERRY_TYPE_BIT(drivers[i].type)) && is_present(&drivers[i]);
    }
}

void ferry_drivers_close(ferry_devices_t *devices)
{
    pthread_mutex_destroy(&devices->drivers.lock);
}

static int count_loads(struct dl_phdr_info *first, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = first->dlpi_adds;
    return 1;
}

/* The handle is never closed, so that the functions last. */
static void bind_if_loaded(const driver_t *driver, ferry_driver_binding_t *binding)
{
    void *library = binding->is_loaded ? NULL : dlopen(driver->library, RTLD_LAZY | RTLD_NOLOAD);
    bool complete = library != NULL;
    for (size_t i = 0; complete && i < 2 && driver->symbols[i] != NULL; i++) {
        binding->functions[i] = dlsym(library, driver->symbols[i]);
        complete = binding->functions[i] != NULL;
    }
    if (complete) {
        binding->is_loaded = true;
    }
}

static void bind_new_libraries(ferry_devices_t *devices)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != devices->drivers.loads_seen) {
        pthread_mutex_lock(&devices->drivers.lock);
        for (size_t i = 0; i < FERRY_DRIVERS; i++) {
            bind_if_loaded(&drivers[i], &devices->drivers.bindings[i]);
        }
        devices->drivers.loads_seen = loads;
        pthread_mutex_unlock(&devices->drivers.lock);
    }
}

static void log_refusal(ferry_devices_t *devices, const driver_t *driver, const void *address)
{
    if (atomic_exchange(&devices->drivers.refusal_logged, true)) {
        return;
    }
    if (ferry_ucx_has_component(driver->ucx_component)) {
        ferry_log("%p is %s device memory, but UCX has not opened %s_copy, and Open MPI has no %s "
                  "support of its own.\n  Transports here: %s\n  Add %s to UCX_TLS, or unset "
                  "UCX_TLS.",
                  address, driver->name, driver->ucx_name, driver->name, devices->worker->resources,
                  driver->ucx_name);
    } else {
        ferry_log("%p is %s device memory, but neither UCX %s nor Open MPI has %s support.\n"
                  "  Use a UCX built with --with-%s (`ucx_info -d` then lists %s_copy), or pass "
                  "MPI a copy in host memory.",
                  address, driver->name, ucp_get_version_string(), driver->name, driver->ucx_name,
                  driver->ucx_name);
    }
}

const ferry_gpu_t *ferry_drivers_device_at(ferry_devices_t *devices, const void *address)
{
    static const ferry_gpu_t refused = {.ucp_type = UCS_MEMORY_TYPE_HOST};
    for (size_t i = 0; i < FERRY_DRIVERS; i++) {
        const ferry_driver_binding_t *binding = &devices->drivers.bindings[i];
        if (binding->is_asked && !binding->is_loaded) {
            bind_new_libraries(devices);
        }
        if (binding->is_asked && binding->is_loaded &&
            drivers[i].holds(binding->functions, address)) {
            log_refusal(devices, &drivers[i], address);
            return &refused;
        }
    }
    return NULL;
}
