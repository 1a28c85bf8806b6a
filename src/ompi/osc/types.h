/* From the host's datatypes and operations to layouts and updates. */
#ifndef FERRY_OMPI_OSC_TYPES_H
#define FERRY_OMPI_OSC_TYPES_H

#include "ompi/datatype/layout.h"
#include "rma/access.h"

/* ferry_element_t, by the id of a predefined datatype. */
extern __attribute__((visibility("hidden")))
uint8_t ferry_osc_elements[OMPI_DATATYPE_MAX_PREDEFINED];

void ferry_osc_types_init(void);

/* Sets only the layout's base and size. MPI_ERR_COUNT if the bytes or addresses overflow. */
int ferry_osc_measure(ferry_layout_t *layout, ferry_span_t *span, const void *address, int count,
                      const ompi_datatype_t *datatype);

/* One of C's or Fortran's own types: it has no gaps, and starts at its address. */
static inline bool ferry_osc_is_basic(const ompi_datatype_t *datatype)
{
    return (datatype->super.flags & OPAL_DATATYPE_FLAG_PREDEFINED) != 0;
}

static inline bool ferry_osc_can_compare(const ompi_datatype_t *datatype)
{
    return ompi_datatype_is_predefined(datatype) && ferry_host_is_contiguous(2, datatype) &&
           datatype->super.size <= FERRY_MAX_ELEMENT;
}

/* By address, because the host installs no usable header for the object. */
static inline ferry_op_t ferry_osc_op(MPI_Op op)
{
    static const MPI_Op ops[] = {[FERRY_OP_SUM] = MPI_SUM,         [FERRY_OP_PROD] = MPI_PROD,
                                 [FERRY_OP_MAX] = MPI_MAX,         [FERRY_OP_MIN] = MPI_MIN,
                                 [FERRY_OP_LAND] = MPI_LAND,       [FERRY_OP_LOR] = MPI_LOR,
                                 [FERRY_OP_LXOR] = MPI_LXOR,       [FERRY_OP_BAND] = MPI_BAND,
                                 [FERRY_OP_BOR] = MPI_BOR,         [FERRY_OP_BXOR] = MPI_BXOR,
                                 [FERRY_OP_MAXLOC] = MPI_MAXLOC,   [FERRY_OP_MINLOC] = MPI_MINLOC,
                                 [FERRY_OP_REPLACE] = MPI_REPLACE, [FERRY_OP_NONE] = MPI_NO_OP};
    if (FERRY_LIKELY(op == MPI_SUM)) {
        return FERRY_OP_SUM;
    }
    for (int index = FERRY_OP_NONE; index >= 0; index--) {
        if (ops[index] == op) {
            return (ferry_op_t)index;
        }
    }
    return FERRY_OP_INVALID;
}

static inline ferry_element_t ferry_osc_element(const ompi_datatype_t *predefined)
{
    return (uint32_t)predefined->id < sizeof(ferry_osc_elements)
               ? ferry_osc_elements[predefined->id]
               : FERRY_ELEMENT_OPAQUE;
}

/* The host takes REAL*16 for long double, and gives the two one id. */
static inline ferry_element_t ferry_osc_any_element(const ompi_datatype_t *predefined)
{
#if OMPI_HAVE_FORTRAN_REAL16
    if (FERRY_UNLIKELY(predefined == MPI_REAL16 || predefined == MPI_COMPLEX32)) {
        return predefined == MPI_REAL16 ? FERRY_ELEMENT_QUAD : FERRY_ELEMENT_QUAD_COMPLEX;
    }
#endif
    return ferry_osc_element(predefined);
}

static inline ferry_update_t ferry_osc_update(ferry_op_t op, const ompi_datatype_t *predefined)
{
    return (ferry_update_t){.op = op,
                            .element = ferry_osc_any_element(predefined),
                            .grain = (uint8_t)predefined->super.size,
                            .atomic = true};
}

static inline bool ferry_osc_update_is_defined(ferry_update_t update)
{
    return update.op < FERRY_REDUCTIONS ? ferry_reducer(update.element, update.op) != NULL
                                        : update.op != FERRY_OP_INVALID;
}

#endif
