/* The body of a set of reduction kernels. A file defines FERRY_REDUCERS as the name of its table,
 * and FERRY_KERNEL_TARGET as the attribute that selects its instructions, then includes this. */
#ifndef FERRY_DATATYPE_REDUCE_KERNELS_H
#define FERRY_DATATYPE_REDUCE_KERNELS_H

#include <stdint.h>

#include "datatype/reduce.h"

#ifdef FERRY_REDUCERS

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */

#define SCALAR(name, type) typedef type __attribute__((aligned(1), may_alias)) name##_t;
#define PAIR(name, value_type, index_type)                                                         \
    typedef struct __attribute__((packed, may_alias)) {                                            \
        value_type value;                                                                          \
        index_type index;                                                                          \
    } name##_t;

/* On x86, long double has 80 bits in its 16 bytes, and REAL*16 has 128. */
#ifdef __x86_64__
typedef __float128 ferry_quad_t;
typedef float _Complex __attribute__((mode(TC))) ferry_quad_complex_t;
#else
typedef long double ferry_quad_t;
typedef long double _Complex ferry_quad_complex_t;
#endif

/* An inner loop of fixed length becomes vector instructions at -O2. */
#define GROUP_BYTES 128
/* A loop over single elements is so short that its speed depends on where the linker puts it. */
#define STRIDED_GROUP 4

#define KERNEL(name, op)                                                                           \
    static FERRY_KERNEL_TARGET void name##_##op(char *restrict to, ptrdiff_t step,                 \
                                                const char *restrict from, size_t count)           \
    {                                                                                              \
        const size_t group = GROUP_BYTES / sizeof(name##_t);                                       \
        const name##_t *operand = (const name##_t *)from;                                          \
        for (; count >= group && step == sizeof(name##_t); count -= group) {                       \
            _Pragma("GCC unroll 4") for (size_t i = 0; i < group; i++)                             \
            {                                                                                      \
                op(((name##_t *)to)[i], operand[i]);                                               \
            }                                                                                      \
            to += group * sizeof(name##_t);                                                        \
            operand += group;                                                                      \
        }                                                                                          \
        for (; count >= STRIDED_GROUP; count -= STRIDED_GROUP) {                                   \
            _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < STRIDED_GROUP; i++)                  \
            {                                                                                      \
                op((*(name##_t *)(to + i * step)), operand[i]);                                    \
            }                                                                                      \
            to += STRIDED_GROUP * step;                                                            \
            operand += STRIDED_GROUP;                                                              \
        }                                                                                          \
        for (size_t i = 0; i < count; i++) {                                                       \
            op((*(name##_t *)(to + (ptrdiff_t)i * step)), operand[i]);                             \
        }                                                                                          \
    }

#define SUM(a, b) a += b
#define PROD(a, b) a *= b
#define WRAPPING_PROD(a, b) a = 1U * a * b /* two uint16_t would multiply as int, and overflow */
#define MAXIMUM(a, b) a = a > b ? a : b
#define MINIMUM(a, b) a = a < b ? a : b
#define LAND(a, b) a = (a != 0) & (b != 0)
#define LOR(a, b) a = (a != 0) | (b != 0)
#define LXOR(a, b) a = (a != 0) ^ (b != 0)
#define BAND(a, b) a &= b
#define BOR(a, b) a |= b
#define BXOR(a, b) a ^= b
#define MAXLOC(a, b) a = b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a
#define MINLOC(a, b) a = b.value < a.value || (b.value == a.value && b.index < a.index) ? b : a

/* clang-format off */

/* Signed integers share the unsigned kernels, which wrap, except where order matters. */
#define INTEGER_KERNELS(bits) \
    SCALAR(i##bits, int##bits##_t) SCALAR(u##bits, uint##bits##_t) \
    KERNEL(i##bits, MAXIMUM) KERNEL(i##bits, MINIMUM) \
    KERNEL(u##bits, MAXIMUM) KERNEL(u##bits, MINIMUM) \
    KERNEL(u##bits, SUM) KERNEL(u##bits, WRAPPING_PROD) \
    KERNEL(u##bits, LAND) KERNEL(u##bits, LOR) KERNEL(u##bits, LXOR) \
    KERNEL(u##bits, BAND) KERNEL(u##bits, BOR) KERNEL(u##bits, BXOR)
#define COMPLEX_KERNELS(name, type) SCALAR(name, type) KERNEL(name, SUM) KERNEL(name, PROD)
#define REAL_KERNELS(name, type) \
    COMPLEX_KERNELS(name, type) KERNEL(name, MAXIMUM) KERNEL(name, MINIMUM)
#define PAIR_KERNELS(name, value_type, index_type) \
    PAIR(name, value_type, index_type) KERNEL(name, MAXLOC) KERNEL(name, MINLOC)

#define ORDER(name) [FERRY_OP_MAX] = name##_MAXIMUM, [FERRY_OP_MIN] = name##_MINIMUM
#define ARITHMETIC(name) [FERRY_OP_SUM] = name##_SUM, [FERRY_OP_PROD] = name##_PROD
#define LOGIC(name) \
    [FERRY_OP_LAND] = name##_LAND, [FERRY_OP_LOR] = name##_LOR, [FERRY_OP_LXOR] = name##_LXOR
#define INTEGER(name) \
    [FERRY_OP_SUM] = name##_SUM, [FERRY_OP_PROD] = name##_WRAPPING_PROD, LOGIC(name), \
    [FERRY_OP_BAND] = name##_BAND, [FERRY_OP_BOR] = name##_BOR, [FERRY_OP_BXOR] = name##_BXOR
#define LOCATION(name) [FERRY_OP_MAXLOC] = name##_MAXLOC, [FERRY_OP_MINLOC] = name##_MINLOC

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
REAL_KERNELS(real4, float)
REAL_KERNELS(real8, double)
REAL_KERNELS(real16, long double)
COMPLEX_KERNELS(complex8, float _Complex)
COMPLEX_KERNELS(complex16, double _Complex)
COMPLEX_KERNELS(complex32, long double _Complex)
REAL_KERNELS(quad_real, ferry_quad_t)
COMPLEX_KERNELS(quad_complex, ferry_quad_complex_t)
PAIR_KERNELS(short_int, short, int)
PAIR_KERNELS(int_int, int, int)
PAIR_KERNELS(long_int, long, int)
PAIR_KERNELS(float_int, float, int)
PAIR_KERNELS(double_int, double, int)
PAIR_KERNELS(long_double_int, long double, int)
PAIR_KERNELS(float_float, float, float)
PAIR_KERNELS(double_double, double, double)

ferry_reducers_t FERRY_REDUCERS = {
    [FERRY_ELEMENT_INT8] = {INTEGER(u8), ORDER(i8)},
    [FERRY_ELEMENT_UINT8] = {INTEGER(u8), ORDER(u8)},
    [FERRY_ELEMENT_INT16] = {INTEGER(u16), ORDER(i16)},
    [FERRY_ELEMENT_UINT16] = {INTEGER(u16), ORDER(u16)},
    [FERRY_ELEMENT_INT32] = {INTEGER(u32), ORDER(i32)},
    [FERRY_ELEMENT_UINT32] = {INTEGER(u32), ORDER(u32)},
    [FERRY_ELEMENT_INT64] = {INTEGER(u64), ORDER(i64)},
    [FERRY_ELEMENT_UINT64] = {INTEGER(u64), ORDER(u64)},
    [FERRY_ELEMENT_LOGICAL8] = {LOGIC(u8)},
    [FERRY_ELEMENT_LOGICAL32] = {LOGIC(u32)},
    [FERRY_ELEMENT_FLOAT] = {ARITHMETIC(real4), ORDER(real4)},
    [FERRY_ELEMENT_DOUBLE] = {ARITHMETIC(real8), ORDER(real8)},
    [FERRY_ELEMENT_LONG_DOUBLE] = {ARITHMETIC(real16), ORDER(real16)},
    [FERRY_ELEMENT_FLOAT_COMPLEX] = {ARITHMETIC(complex8)},
    [FERRY_ELEMENT_DOUBLE_COMPLEX] = {ARITHMETIC(complex16)},
    [FERRY_ELEMENT_LONG_DOUBLE_COMPLEX] = {ARITHMETIC(complex32)},
    [FERRY_ELEMENT_QUAD] = {ARITHMETIC(quad_real), ORDER(quad_real)},
    [FERRY_ELEMENT_QUAD_COMPLEX] = {ARITHMETIC(quad_complex)},
    [FERRY_ELEMENT_SHORT_INT] = {LOCATION(short_int)},
    [FERRY_ELEMENT_INT_INT] = {LOCATION(int_int)},
    [FERRY_ELEMENT_LONG_INT] = {LOCATION(long_int)},
    [FERRY_ELEMENT_FLOAT_INT] = {LOCATION(float_int)},
    [FERRY_ELEMENT_DOUBLE_INT] = {LOCATION(double_int)},
    [FERRY_ELEMENT_LONG_DOUBLE_INT] = {LOCATION(long_double_int)},
    [FERRY_ELEMENT_FLOAT_FLOAT] = {LOCATION(float_float)},
    [FERRY_ELEMENT_DOUBLE_DOUBLE] = {LOCATION(double_double)},
};

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
#endif
