/* MPI's predefined reductions, from packed operands into memory of any stride and alignment. */
#ifndef FERRY_DATATYPE_REDUCE_H
#define FERRY_DATATYPE_REDUCE_H

#include "datatype/layout.h"

typedef enum ferry_element {
    FERRY_ELEMENT_OPAQUE, /* can be replaced or read, but not reduced */
    FERRY_ELEMENT_INT8,
    FERRY_ELEMENT_UINT8,
    FERRY_ELEMENT_INT16,
    FERRY_ELEMENT_UINT16,
    FERRY_ELEMENT_INT32,
    FERRY_ELEMENT_UINT32,
    FERRY_ELEMENT_INT64,
    FERRY_ELEMENT_UINT64,
    FERRY_ELEMENT_LOGICAL8,
    FERRY_ELEMENT_LOGICAL32,
    FERRY_ELEMENT_FLOAT,
    FERRY_ELEMENT_DOUBLE,
    FERRY_ELEMENT_LONG_DOUBLE,
    FERRY_ELEMENT_FLOAT_COMPLEX,
    FERRY_ELEMENT_DOUBLE_COMPLEX,
    FERRY_ELEMENT_LONG_DOUBLE_COMPLEX,
    FERRY_ELEMENT_QUAD, /* Fortran's REAL*16 */
    FERRY_ELEMENT_QUAD_COMPLEX,

    /* A value and its index, with no padding between or after them. */
    FERRY_ELEMENT_SHORT_INT,
    FERRY_ELEMENT_INT_INT,
    FERRY_ELEMENT_LONG_INT,
    FERRY_ELEMENT_FLOAT_INT,
    FERRY_ELEMENT_DOUBLE_INT,
    FERRY_ELEMENT_LONG_DOUBLE_INT,
    FERRY_ELEMENT_FLOAT_FLOAT,
    FERRY_ELEMENT_DOUBLE_DOUBLE,
    FERRY_ELEMENTS
} ferry_element_t;

#define FERRY_MAX_ELEMENT 32

typedef enum ferry_op {
    FERRY_OP_SUM,
    FERRY_OP_PROD,
    FERRY_OP_MAX,
    FERRY_OP_MIN,
    FERRY_OP_LAND,
    FERRY_OP_LOR,
    FERRY_OP_LXOR,
    FERRY_OP_BAND,
    FERRY_OP_BOR,
    FERRY_OP_BXOR,
    FERRY_OP_MAXLOC,
    FERRY_OP_MINLOC,
    FERRY_REDUCTIONS,

    /* These need no kernel. */
    FERRY_OP_REPLACE = FERRY_REDUCTIONS,
    FERRY_OP_NONE,
    FERRY_OP_COMPARE_AND_SWAP,
    FERRY_OP_INVALID
} ferry_op_t;

/* Combines `count` packed operands into the elements at to, to + step, and so on. */
typedef void ferry_reducer_t(char *restrict to, ptrdiff_t step, const char *restrict from,
                             size_t count);

/* NULL where MPI does not define the operation. */
typedef ferry_reducer_t *const ferry_reducers_t[FERRY_ELEMENTS][FERRY_REDUCTIONS];

extern FERRY_INTERNAL ferry_reducers_t ferry_portable_reducers;
extern FERRY_INTERNAL ferry_reducers_t ferry_avx2_reducers; /* on x86-64 only */

/* The fastest that this CPU runs. */
static inline ferry_reducer_t *ferry_reducer(ferry_element_t element, ferry_op_t op)
{
#ifdef __x86_64__
    if (FERRY_LIKELY(__builtin_cpu_supports("avx2"))) {
        return ferry_avx2_reducers[element][op];
    }
#endif
    return ferry_portable_reducers[element][op];
}

static inline bool ferry_element_is_pair(ferry_element_t element)
{
    return element >= FERRY_ELEMENT_SHORT_INT;
}

/* Combines `length` packed bytes, a whole number of elements, into the memory ahead of the cursor.
 * The operation is one that has a reducer. */
FERRY_INTERNAL void ferry_cursor_reduce(ferry_cursor_t *cursor, ferry_op_t op,
                                        ferry_element_t element, size_t element_size,
                                        const char *operand, size_t length);

#endif
