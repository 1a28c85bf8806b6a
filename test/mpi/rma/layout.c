#include "layout.h"

#include <stdlib.h>

const char *const shape_names[SHAPES] = {
    "plain",     "displaced", "before the base", "every second", "blocks of three",
    "backwards", "resized",   "irregular",       "subarray",     "nested"};

static MPI_Datatype displaced(int count, MPI_Datatype inner, MPI_Aint doubles)
{
    MPI_Datatype type;
    MPI_Aint bytes = doubles * (MPI_Aint)sizeof(double);
    MPI_Type_create_hindexed(1, &count, &bytes, inner, &type);
    return type;
}

/* Blocks of one or two elements, with uneven gaps, out of order. */
static MPI_Datatype irregular(int elements)
{
    uint64_t random = test_seed();
    int *lengths = test_alloc(elements * sizeof(int));
    int *starts = test_alloc(elements * sizeof(int));
    int blocks = 0;
    for (int left = elements, next = 0; left > 0; blocks++) {
        int length = left > 1 && test_random_below(&random, 4) == 0 ? 2 : 1;
        size_t slot = test_random_below(&random, blocks + 1);
        lengths[blocks] = lengths[slot];
        starts[blocks] = starts[slot];
        lengths[slot] = length;
        starts[slot] = next;
        next += length + 1 + (int)test_random_below(&random, 2);
        left -= length;
    }
    MPI_Datatype type;
    MPI_Type_indexed(blocks, lengths, starts, MPI_DOUBLE, &type);
    free(lengths);
    free(starts);
    return type;
}

static MPI_Datatype derived(enum shape shape, int elements, int *count)
{
    MPI_Datatype inner = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    switch (shape) {
    case DISPLACED:
        return displaced(elements, MPI_DOUBLE, 5);
    case BEFORE_THE_BASE:
        *count = 2;
        return displaced(elements / 2, MPI_DOUBLE, -3);
    case EVERY_SECOND:
        MPI_Type_vector(elements, 1, 2, MPI_DOUBLE, &type);
        break;
    case BLOCKS_OF_THREE:
        *count = 2;
        MPI_Type_vector(elements / 6, 3, 5, MPI_DOUBLE, &type);
        break;
    case BACKWARDS:
        MPI_Type_vector(elements / 2, 2, -3, MPI_DOUBLE, &inner);
        type = displaced(1, inner, 3 * elements / 2);
        break;
    case RESIZED:
        *count = elements;
        MPI_Type_create_resized(MPI_DOUBLE, -8, 3 * sizeof(double), &type);
        break;
    case SUBARRAY:
        MPI_Type_create_subarray(3, (int[]){elements / 6, 4, 5}, (int[]){elements / 6, 2, 3},
                                 (int[]){0, 1, 2}, MPI_ORDER_C, MPI_DOUBLE, &type);
        break;
    case NESTED:
        MPI_Type_create_struct(3, (int[]){1, 0, 3}, (MPI_Aint[]){48, 0, 8},
                               (MPI_Datatype[]){MPI_DOUBLE, MPI_DOUBLE, MPI_DOUBLE}, &inner);
        MPI_Type_create_hvector(elements / 12, 3, 200, inner, &type);
        break;
    default:
        return irregular(elements);
    }
    if (inner != MPI_DATATYPE_NULL) {
        MPI_Type_free(&inner);
    }
    return type;
}

struct layout layout_make(enum shape shape, int elements)
{
    struct layout layout = {MPI_DOUBLE, elements, test_alloc(elements * sizeof(size_t))};
    if (shape != PLAIN) {
        layout.count = 1;
        layout.type = derived(shape, elements, &layout.count);
        MPI_Type_commit(&layout.type);
    }
    double *numbered = test_alloc(LAYOUT_SPAN(elements) * sizeof(double));
    double *packed = test_alloc(elements * sizeof(double));
    for (size_t i = 0; i < LAYOUT_SPAN(elements); i++) {
        numbered[i] = (double)i;
    }
    int bytes = 0;
    MPI_Pack(numbered + LAYOUT_BASE, layout.count, layout.type, packed, elements * sizeof(double),
             &bytes, MPI_COMM_SELF);
    CHECK_EQ(bytes, elements * sizeof(double));
    for (int i = 0; i < elements; i++) {
        layout.places[i] = (size_t)packed[i];
    }
    free(numbered);
    free(packed);
    return layout;
}

void layout_free(struct layout *layout)
{
    if (layout->type != MPI_DOUBLE) {
        MPI_Type_free(&layout->type);
    }
    free(layout->places);
}
