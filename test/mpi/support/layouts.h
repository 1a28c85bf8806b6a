/*
 * Datatypes of many shapes, and buffers that can say whether exactly the right bytes changed.
 * The reference is the host's MPI_Pack and MPI_Unpack of a whole buffer, which involves no PML.
 */
#ifndef FERRY_TEST_LAYOUTS_H
#define FERRY_TEST_LAYOUTS_H

#include "harness/harness.h"

struct layout {
    const char *name;
    MPI_Datatype type;
    /* Layouts of the same element have matching type signatures. */
    MPI_Datatype element;
    size_t bytes;
};

struct layouts {
    size_t count;
    /* The first ones are made of MPI_BYTE. */
    size_t of_bytes;
    struct layout all[40];
};

void layouts_create(struct layouts *layouts);
void layouts_free(struct layouts *layouts);

/* The fewest items of a layout that hold this many bytes. */
int layout_count(const struct layout *layout, size_t bytes);

/* Room for count items at origin. Its gaps, and guards at both ends, hold a background pattern. */
struct typed_buffer {
    void *origin;
    int count;
    MPI_Datatype type;
    size_t capacity;
    char *memory;
    size_t span;
};

struct typed_buffer typed_empty(MPI_Datatype type, int count);
struct typed_buffer typed_filled(MPI_Datatype type, int count, uint64_t seed);
void typed_free(struct typed_buffer *buffer);

/* The first bytes in type order are test_fill's for the seed, and nothing else has changed. */
#define CHECK_TYPED(buffer, bytes, seed) check_typed(__FILE__, __LINE__, &(buffer), bytes, seed)
void check_typed(const char *file, int line, const struct typed_buffer *buffer, size_t bytes,
                 uint64_t seed);

#endif
