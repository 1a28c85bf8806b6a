/* Derived types over arrays of doubles, with the place of each element worked out by MPI_Pack. */
#ifndef FERRY_TEST_RMA_LAYOUT_H
#define FERRY_TEST_RMA_LAYOUT_H

#include "harness/harness.h"

enum shape {
    PLAIN,
    DISPLACED,
    BEFORE_THE_BASE,
    EVERY_SECOND,
    BLOCKS_OF_THREE,
    BACKWARDS,
    RESIZED,
    IRREGULAR,
    SUBARRAY,
    NESTED,
    SHAPES
};

extern const char *const shape_names[SHAPES];

/* Every shape fits in this many doubles, and is addressed from double LAYOUT_BASE. */
#define LAYOUT_SPAN(elements) (4 * (size_t)(elements) + 32)
#define LAYOUT_BASE 8

struct layout {
    MPI_Datatype type;
    int count;
    size_t *places; /* of the elements in the order of the type map, from the span's start */
};

/* The elements must be a multiple of 12. */
struct layout layout_make(enum shape shape, int elements);
void layout_free(struct layout *layout);

#endif
