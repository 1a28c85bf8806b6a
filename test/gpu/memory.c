#include "gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define HIP_MEMCPY_DEFAULT 4

/* The two interfaces agree this far. CUDA's copy ignores its last argument. */
static struct {
    int (*alloc)(void **address, size_t size);
    int (*free)(void *address);
    int (*copy)(void *to, const void *from, size_t length, int kind);
    int (*synchronize)(void);
} driver;

static bool bind_driver(void *library, const char *const names[4])
{
    driver.alloc = dlsym(library, names[0]);
    driver.free = dlsym(library, names[1]);
    driver.copy = dlsym(library, names[2]);
    driver.synchronize = dlsym(library, names[3]);
    void *trial;
    return driver.alloc(&trial, 1) == 0 && driver.free(trial) == 0;
}

static bool open_cuda(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == NULL) {
        return false;
    }
    int (*init)(unsigned) = dlsym(library, "cuInit");
    int (*retain)(void **, int) = dlsym(library, "cuDevicePrimaryCtxRetain");
    int (*make_current)(void *) = dlsym(library, "cuCtxSetCurrent");
    void *context;
    return init(0) == 0 && retain(&context, 0) == 0 && make_current(context) == 0 &&
           bind_driver(library, (const char *const[]){"cuMemAlloc_v2", "cuMemFree_v2", "cuMemcpy",
                                                      "cuCtxSynchronize"});
}

static bool open_hip(void)
{
    static const char *const names[] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                        "libamdhip64.so.5"};
    void *library = NULL;
    for (size_t i = 0; library == NULL && i < LENGTH(names); i++) {
        library = dlopen(names[i], RTLD_NOW);
    }
    return library != NULL &&
           bind_driver(library, (const char *const[]){"hipMalloc", "hipFree", "hipMemcpy",
                                                      "hipDeviceSynchronize"});
}

bool gpu_open(void)
{
    const char *file = getenv("FERRY_TEST_GPU_FILE");
    return file != NULL && strcmp(file, "/dev/kfd") == 0 ? open_hip() : open_cuda() || open_hip();
}

static void copy(bool on_device, void *to, const void *from, size_t length)
{
    if (on_device) {
        CHECK_EQ(driver.copy(to, from, length, HIP_MEMCPY_DEFAULT), 0);
        CHECK_EQ(driver.synchronize(), 0);
    } else {
        memcpy(to, from, length);
    }
}

void *filled(size_t size, uint64_t seed)
{
    void *bytes = test_alloc(size);
    test_fill(bytes, size, seed);
    return bytes;
}

struct memory memory_new(bool on_device, size_t size, uint64_t seed)
{
    struct memory memory = {filled(size, seed), size, on_device};
    if (on_device) {
        void *bytes = memory.at;
        CHECK(driver.alloc != NULL || gpu_open());
        CHECK_EQ(driver.alloc((void **)&memory.at, size), 0);
        memory_write(memory, bytes);
        free(bytes);
    }
    return memory;
}

void memory_free(struct memory memory)
{
    if (memory.on_device) {
        CHECK_EQ(driver.free(memory.at), 0);
    } else {
        free(memory.at);
    }
}

void memory_write(struct memory memory, const void *from)
{
    copy(memory.on_device, memory.at, from, memory.size);
}

void *memory_read(struct memory memory)
{
    void *bytes = test_alloc(memory.size);
    copy(memory.on_device, bytes, memory.at, memory.size);
    return bytes;
}

void check_memory(struct memory memory, void *expected)
{
    void *actual = memory_read(memory);
    CHECK_BYTES(actual, expected, memory.size);
    free(actual);
    free(expected);
}

size_t shape_index(enum shape shape, size_t element)
{
    return shape == CONTIGUOUS ? element + 1
           : shape == STRIDED  ? 3 * element
                               : 3 * element + element * element % 7 % 3;
}

MPI_Datatype shape_type(enum shape shape, size_t count, MPI_Datatype element)
{
    MPI_Datatype type;
    if (shape == CONTIGUOUS) {
        MPI_Type_create_indexed_block(1, (int)count, (int[]){1}, element, &type);
    } else if (shape == STRIDED) {
        MPI_Type_vector((int)count, 1, 3, element, &type);
    } else {
        int *places = test_alloc(count * sizeof(int));
        for (size_t i = 0; i < count; i++) {
            places[i] = (int)shape_index(shape, i);
        }
        MPI_Type_create_indexed_block((int)count, 1, places, element, &type);
        free(places);
    }
    MPI_Type_commit(&type);
    return type;
}

int next_rank(void)
{
    return (test_rank + 1) % test_size;
}

int previous_rank(void)
{
    return (test_rank + test_size - 1) % test_size;
}
