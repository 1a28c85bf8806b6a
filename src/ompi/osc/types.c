#include "ompi/osc/types.h"

uint8_t ferry_osc_elements[OMPI_DATATYPE_MAX_PREDEFINED];

/* A family's members follow each other in ferry_element_t, `step` apart, doubling in size. */
static void classify(const MPI_Datatype *types, ferry_element_t first, size_t first_size,
                     unsigned step, unsigned members)
{
    for (; *types != NULL; types++) {
        for (unsigned i = 0; i < members; i++) {
            /* A type that the host lacks may have an id just past the last. */
            if ((*types)->super.size == first_size << i &&
                (uint32_t)(*types)->id < sizeof(ferry_osc_elements)) {
                ferry_osc_elements[(*types)->id] = (uint8_t)(first + i * step);
            }
        }
    }
}

static void classify_one(MPI_Datatype type, ferry_element_t element, size_t size)
{
    classify((const MPI_Datatype[]){type, NULL}, element, size, 0, 1);
}

/* The host's other predefined types have the id of one of these. Its own table is no use: it has
 * the wrong sign for MPI_OFFSET. */
void ferry_osc_types_init(void)
{
    static const MPI_Datatype signed_types[] = {MPI_INT8_T,  MPI_INT16_T, MPI_INT32_T, MPI_INT64_T,
                                                MPI_LONG,    MPI_AINT,    MPI_OFFSET,  MPI_COUNT,
                                                MPI_INTEGER, NULL};
    static const MPI_Datatype unsigned_types[] = {MPI_UINT8_T,  MPI_UINT16_T,      MPI_UINT32_T,
                                                  MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_CHARACTER,
                                                  NULL};
    static const MPI_Datatype reals[] = {MPI_FLOAT, MPI_DOUBLE,           MPI_LONG_DOUBLE,
                                         MPI_REAL,  MPI_DOUBLE_PRECISION, NULL};
    static const MPI_Datatype complexes[] = {
        MPI_C_COMPLEX,
        MPI_C_FLOAT_COMPLEX,
        MPI_C_DOUBLE_COMPLEX,
        MPI_C_LONG_DOUBLE_COMPLEX,
        MPI_CXX_FLOAT_COMPLEX,
        MPI_CXX_DOUBLE_COMPLEX,
        MPI_CXX_LONG_DOUBLE_COMPLEX,
        MPI_COMPLEX,
        MPI_DOUBLE_COMPLEX,
#if OMPI_HAVE_FORTRAN_REAL4
        MPI_COMPLEX8,
#endif
#if OMPI_HAVE_FORTRAN_REAL8
        MPI_COMPLEX16,
#endif
        NULL
    };
    classify(signed_types, FERRY_ELEMENT_INT8, 1, 2, 4);
    classify(unsigned_types, FERRY_ELEMENT_UINT8, 1, 2, 4);
    classify(reals, FERRY_ELEMENT_FLOAT, sizeof(float), 1, 3);
    classify(complexes, FERRY_ELEMENT_FLOAT_COMPLEX, 2 * sizeof(float), 1, 3);
    classify_one(MPI_C_BOOL, FERRY_ELEMENT_LOGICAL8, 1);
    classify_one(MPI_CXX_BOOL, FERRY_ELEMENT_LOGICAL8, 1);
    classify_one(MPI_LOGICAL, FERRY_ELEMENT_LOGICAL32, 4);
    classify_one(MPI_SHORT_INT, FERRY_ELEMENT_SHORT_INT, sizeof(short) + sizeof(int));
    classify_one(MPI_2INT, FERRY_ELEMENT_INT_INT, 2 * sizeof(int));
    classify_one(MPI_2INTEGER, FERRY_ELEMENT_INT_INT, 2 * sizeof(int));
    classify_one(MPI_LONG_INT, FERRY_ELEMENT_LONG_INT, sizeof(long) + sizeof(int));
    classify_one(MPI_FLOAT_INT, FERRY_ELEMENT_FLOAT_INT, sizeof(float) + sizeof(int));
    classify_one(MPI_DOUBLE_INT, FERRY_ELEMENT_DOUBLE_INT, sizeof(double) + sizeof(int));
    classify_one(MPI_LONG_DOUBLE_INT, FERRY_ELEMENT_LONG_DOUBLE_INT,
                 sizeof(long double) + sizeof(int));
    classify_one(MPI_2REAL, FERRY_ELEMENT_FLOAT_FLOAT, 2 * sizeof(float));
    classify_one(MPI_2DOUBLE_PRECISION, FERRY_ELEMENT_DOUBLE_DOUBLE, 2 * sizeof(double));
}

int ferry_osc_measure(ferry_layout_t *layout, ferry_span_t *span, const void *address, int count,
                      const ompi_datatype_t *datatype)
{
    const opal_datatype_t *type = &datatype->super;
    ptrdiff_t extent = type->ub - type->lb;
    ptrdiff_t size;
    ptrdiff_t last;
    *layout = (ferry_layout_t){.base = (uintptr_t)address};
    *span = (ferry_span_t){0};
    if (count == 0 || type->size == 0) {
        return MPI_SUCCESS;
    }
    if (__builtin_mul_overflow(type->size, count, &size) ||
        __builtin_mul_overflow(extent, count - 1, &last) ||
        __builtin_add_overflow(type->true_lb, FERRY_MIN(last, 0), &span->low) ||
        __builtin_add_overflow(type->true_ub, FERRY_MAX(last, 0), &span->high)) {
        return MPI_ERR_COUNT;
    }
    layout->size = (size_t)size;
    return MPI_SUCCESS;
}
