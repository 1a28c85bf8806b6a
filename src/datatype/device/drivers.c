/* Recognising device memory that no route serves, by asking the vendor's driver.
 *
 * A program may load its driver long after MPI_Init, and may bring its own copy, so ferry loads and
 * starts none: it looks again whenever the process has loaded another library. */
#include "datatype/device/routes.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/log.h"
#include "core/worker.h"
#include "transport/ucp/ucp.h"

typedef struct driver {
    const char *name;
    const char *ucx_name;
    const char *ucx_component;
    ucs_memory_type_t type;
    const char *device_file;
    const char *library;
    const char *symbols[2]; /* the second may be NULL */
    bool (*holds)(const struct driver *driver, const void *address);

    void *functions[2];
    atomic_bool loaded;
    bool watched;
} driver_t;

/* The CPU may touch managed memory. Before cuInit, the call fails. */
static bool cuda_holds(const driver_t *driver, const void *address)
{
    enum {
        MEMORY_TYPE = 2,
        IS_MANAGED = 8,
        TYPE_DEVICE = 2
    };
    int (*get_attributes)(unsigned, int *, void **, unsigned long long) = driver->functions[0];
    unsigned type = 0;
    unsigned managed = 0;
    return get_attributes(2, (int[]){MEMORY_TYPE, IS_MANAGED}, (void *[]){&type, &managed},
                          (uintptr_t)address) == 0 &&
           type == TYPE_DEVICE && !managed;
}

/* Through the runtime below HIP: HIP's own query would start the GPU, and leave an error for the
 * program's next hipGetLastError. */
static bool rocm_holds(const driver_t *driver, const void *address)
{
    enum {
        POINTER_UNKNOWN = 0,
        POINTER_LOCKED = 2,
        AGENT_DEVICE = 17,
        DEVICE_GPU = 1
    };
    int (*pointer_info)(const void *, void *, void *, void *, void *) = driver->functions[0];
    int (*agent_info)(uint64_t, int, void *) = driver->functions[1];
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

static driver_t drivers[] = {{.name = "CUDA",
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
#define DRIVERS_END (drivers + sizeof(drivers) / sizeof(drivers[0]))

/* Under WSL, every vendor's GPU is the last of these. */
static bool is_present(const driver_t *driver)
{
    return access(driver->device_file, F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

bool ferry_machine_has_gpu(void)
{
    bool found = ferry_ucx_opened_gpu();
    for (const driver_t *driver = drivers; driver < DRIVERS_END; driver++) {
        found |= is_present(driver);
    }
    return found;
}

void ferry_drivers_open(uint64_t served)
{
    for (driver_t *driver = drivers; driver < DRIVERS_END; driver++) {
        driver->watched = !(served & FERRY_TYPE_BIT(driver->type)) && is_present(driver);
    }
}

static int count_loads(struct dl_phdr_info *first, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = first->dlpi_adds;
    return 1;
}

/* The handle is never closed, so that the functions last. */
static void bind_if_loaded(driver_t *driver)
{
    void *library = driver->loaded ? NULL : dlopen(driver->library, RTLD_LAZY | RTLD_NOLOAD);
    bool complete = library != NULL;
    for (size_t i = 0; complete && i < 2 && driver->symbols[i] != NULL; i++) {
        driver->functions[i] = dlsym(library, driver->symbols[i]);
        complete = driver->functions[i] != NULL;
    }
    if (complete) {
        driver->loaded = true;
    }
}

static void notice_new_libraries(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_ullong loads_seen;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != loads_seen) {
        pthread_mutex_lock(&lock);
        for (driver_t *driver = drivers; driver < DRIVERS_END; driver++) {
            bind_if_loaded(driver);
        }
        loads_seen = loads;
        pthread_mutex_unlock(&lock);
    }
}

static void explain(const driver_t *driver, const void *address)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&said)) {
        return;
    }
    if (ferry_ucx_has_component(driver->ucx_component)) {
        ferry_log("%p is %s device memory, but UCX has not opened %s_copy, and Open MPI has no %s "
                  "support of its own.\n  Transports here: %s\n  Add %s to UCX_TLS, or unset "
                  "UCX_TLS.",
                  address, driver->name, driver->ucx_name, driver->name,
                  ferry_ompi_worker.resources, driver->ucx_name);
    } else {
        ferry_log("%p is %s device memory, but neither UCX %s nor Open MPI has %s support.\n"
                  "  Use a UCX built with --with-%s (`ucx_info -d` then lists %s_copy), or pass "
                  "MPI a copy in host memory.",
                  address, driver->name, ucp_get_version_string(), driver->name, driver->ucx_name,
                  driver->ucx_name);
    }
}

const ferry_gpu_t *ferry_drivers_device_at(const void *address)
{
    static const ferry_gpu_t refused = {NULL, UCS_MEMORY_TYPE_HOST};
    for (const driver_t *driver = drivers; driver < DRIVERS_END; driver++) {
        if (driver->watched && !driver->loaded) {
            notice_new_libraries();
        }
        if (driver->watched && driver->loaded && driver->holds(driver, address)) {
            explain(driver, address);
            return &refused;
        }
    }
    return NULL;
}
