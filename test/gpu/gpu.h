/* Buffers in host or device memory, from CUDA's driver or from HIP, real or pretended. */
#ifndef FERRY_TEST_GPU_H
#define FERRY_TEST_GPU_H

#include "harness/harness.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct memory {
    char *at;
    size_t size;
    bool on_device;
};

/* How `count` elements are spread over room for three times as many. */
enum shape {
    CONTIGUOUS,
    STRIDED,
    IRREGULAR,
    SHAPES
};

/* Loads a driver, as late as a program can, and selects its first GPU for this thread. */
bool gpu_open(void);

/* With test_fill's bytes for the seed. */
struct memory memory_new(bool on_device, size_t size, uint64_t seed);
void memory_free(struct memory memory);
void memory_write(struct memory memory, const void *from);
/* Both are host copies, for free(). */
void *memory_read(struct memory memory);
void *filled(size_t size, uint64_t seed);
/* Frees `expected`. */
void check_memory(struct memory memory, void *expected);

size_t shape_index(enum shape shape, size_t element);
/* One of it is all the elements. It is to be freed. */
MPI_Datatype shape_type(enum shape shape, size_t count, MPI_Datatype element);

int next_rank(void);
int previous_rank(void);

extern const struct test_case messages[];
extern const struct test_case windows[];
extern const struct test_case routes[];

#endif
