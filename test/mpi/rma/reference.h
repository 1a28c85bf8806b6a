/* MPI's predefined types and operations (MPI 3.1, 5.9.2 and 5.9.4), computed without MPI. */
#ifndef FERRY_TEST_RMA_REFERENCE_H
#define FERRY_TEST_RMA_REFERENCE_H

#include "harness/harness.h"

enum representation {
    SIGNED,
    UNSIGNED,
    TRUTH,
    REAL,
    COMPLEX
};

/* The standard's groups of types. */
enum {
    C_INTEGERS = 1,
    OTHER_INTEGERS = 2, /* Fortran's, and the multi-language types */
    FLOATS = 4,
    LOGICALS = 8,
    COMPLEXES = 16,
    BYTES = 32,
    PAIRS = 64,
    NO_ARITHMETIC = 128
};

struct number {
    enum representation representation;
    size_t bytes; /* 0 if absent */
};

struct basic_type {
    MPI_Datatype handle;
    const char *name;
    unsigned group;
    struct number value;
    struct number index; /* of a pair */
};

struct operation {
    MPI_Op handle;
    const char *name;
    unsigned groups;
};

/* Both end with a NULL name. */
extern const struct basic_type basic_types[];
extern const struct operation predefined_operations[];

size_t reference_extent(const struct basic_type *type);

/* Writes one element, and not its padding. Any operation on two such elements is exact. */
void reference_draw(const struct basic_type *type, void *element, uint64_t *random);

void reference_apply(const struct basic_type *type, MPI_Op op, const void *operand, void *target);

/* Compares numbers by value and a pair's padding byte by byte. */
bool reference_equal(const struct basic_type *type, const void *left, const void *right);

#endif
