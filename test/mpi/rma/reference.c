#include "reference.h"

#include <complex.h>
#include <string.h>

/* clang-format off */
#define SCALAR(handle, group, representation, bytes) \
    {handle, #handle, group, {representation, bytes}, {SIGNED, 0}}
#define PAIR(handle, representation, bytes, index_representation, index_bytes) \
    {handle, #handle, PAIRS, {representation, bytes}, {index_representation, index_bytes}}
#define OPERATION(handle, groups) {handle, #handle, groups}
/* clang-format on */

const struct basic_type basic_types[] = {
    SCALAR(MPI_SIGNED_CHAR, C_INTEGERS, SIGNED, 1),
    SCALAR(MPI_UNSIGNED_CHAR, C_INTEGERS, UNSIGNED, 1),
    SCALAR(MPI_SHORT, C_INTEGERS, SIGNED, sizeof(short)),
    SCALAR(MPI_UNSIGNED_SHORT, C_INTEGERS, UNSIGNED, sizeof(short)),
    SCALAR(MPI_INT, C_INTEGERS, SIGNED, sizeof(int)),
    SCALAR(MPI_UNSIGNED, C_INTEGERS, UNSIGNED, sizeof(int)),
    SCALAR(MPI_LONG, C_INTEGERS, SIGNED, sizeof(long)),
    SCALAR(MPI_UNSIGNED_LONG, C_INTEGERS, UNSIGNED, sizeof(long)),
    SCALAR(MPI_LONG_LONG, C_INTEGERS, SIGNED, sizeof(long long)),
    SCALAR(MPI_UNSIGNED_LONG_LONG, C_INTEGERS, UNSIGNED, sizeof(long long)),
    SCALAR(MPI_INT8_T, C_INTEGERS, SIGNED, 1),
    SCALAR(MPI_INT16_T, C_INTEGERS, SIGNED, 2),
    SCALAR(MPI_INT32_T, C_INTEGERS, SIGNED, 4),
    SCALAR(MPI_INT64_T, C_INTEGERS, SIGNED, 8),
    SCALAR(MPI_UINT8_T, C_INTEGERS, UNSIGNED, 1),
    SCALAR(MPI_UINT16_T, C_INTEGERS, UNSIGNED, 2),
    SCALAR(MPI_UINT32_T, C_INTEGERS, UNSIGNED, 4),
    SCALAR(MPI_UINT64_T, C_INTEGERS, UNSIGNED, 8),
    SCALAR(MPI_AINT, OTHER_INTEGERS, SIGNED, sizeof(MPI_Aint)),
    SCALAR(MPI_OFFSET, OTHER_INTEGERS, SIGNED, sizeof(MPI_Offset)),
    SCALAR(MPI_COUNT, OTHER_INTEGERS, SIGNED, sizeof(MPI_Count)),
    SCALAR(MPI_FLOAT, FLOATS, REAL, sizeof(float)),
    SCALAR(MPI_DOUBLE, FLOATS, REAL, sizeof(double)),
    SCALAR(MPI_LONG_DOUBLE, FLOATS, REAL, sizeof(long double)),
    SCALAR(MPI_C_BOOL, LOGICALS, TRUTH, sizeof(bool)),
    SCALAR(MPI_CXX_BOOL, LOGICALS, TRUTH, sizeof(bool)),
    SCALAR(MPI_C_FLOAT_COMPLEX, COMPLEXES, COMPLEX, 2 * sizeof(float)),
    SCALAR(MPI_C_DOUBLE_COMPLEX, COMPLEXES, COMPLEX, 2 * sizeof(double)),
    SCALAR(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEXES, COMPLEX, 2 * sizeof(long double)),
    SCALAR(MPI_CXX_FLOAT_COMPLEX, COMPLEXES, COMPLEX, 2 * sizeof(float)),
    SCALAR(MPI_CXX_DOUBLE_COMPLEX, COMPLEXES, COMPLEX, 2 * sizeof(double)),
    SCALAR(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEXES, COMPLEX, 2 * sizeof(long double)),
    SCALAR(MPI_BYTE, BYTES, UNSIGNED, 1),
    SCALAR(MPI_CHAR, NO_ARITHMETIC, UNSIGNED, 1),
    SCALAR(MPI_WCHAR, NO_ARITHMETIC, UNSIGNED, sizeof(wchar_t)),
    PAIR(MPI_SHORT_INT, SIGNED, sizeof(short), SIGNED, sizeof(int)),
    PAIR(MPI_2INT, SIGNED, sizeof(int), SIGNED, sizeof(int)),
    PAIR(MPI_LONG_INT, SIGNED, sizeof(long), SIGNED, sizeof(int)),
    PAIR(MPI_FLOAT_INT, REAL, sizeof(float), SIGNED, sizeof(int)),
    PAIR(MPI_DOUBLE_INT, REAL, sizeof(double), SIGNED, sizeof(int)),
    PAIR(MPI_LONG_DOUBLE_INT, REAL, sizeof(long double), SIGNED, sizeof(int)),
#ifdef MPI_INTEGER4 /* the host was built with Fortran */
    SCALAR(MPI_INTEGER, OTHER_INTEGERS, SIGNED, sizeof(MPI_Fint)),
    SCALAR(MPI_INTEGER1, OTHER_INTEGERS, SIGNED, 1),
    SCALAR(MPI_INTEGER2, OTHER_INTEGERS, SIGNED, 2),
    SCALAR(MPI_INTEGER4, OTHER_INTEGERS, SIGNED, 4),
    SCALAR(MPI_INTEGER8, OTHER_INTEGERS, SIGNED, 8),
    SCALAR(MPI_REAL, FLOATS, REAL, 4),
    SCALAR(MPI_DOUBLE_PRECISION, FLOATS, REAL, 8),
    SCALAR(MPI_REAL4, FLOATS, REAL, 4),
    SCALAR(MPI_REAL8, FLOATS, REAL, 8),
    SCALAR(MPI_LOGICAL, LOGICALS, TRUTH, sizeof(MPI_Fint)),
    SCALAR(MPI_COMPLEX, COMPLEXES, COMPLEX, 8),
    SCALAR(MPI_DOUBLE_COMPLEX, COMPLEXES, COMPLEX, 16),
    SCALAR(MPI_COMPLEX8, COMPLEXES, COMPLEX, 8),
    SCALAR(MPI_COMPLEX16, COMPLEXES, COMPLEX, 16),
    SCALAR(MPI_CHARACTER, NO_ARITHMETIC, UNSIGNED, 1),
    PAIR(MPI_2INTEGER, SIGNED, sizeof(MPI_Fint), SIGNED, sizeof(MPI_Fint)),
    PAIR(MPI_2REAL, REAL, 4, REAL, 4),
    PAIR(MPI_2DOUBLE_PRECISION, REAL, 8, REAL, 8),
#endif
    {.name = NULL}};

#define INTEGERS (C_INTEGERS | OTHER_INTEGERS)

const struct operation predefined_operations[] = {
    OPERATION(MPI_MAX, INTEGERS | FLOATS),
    OPERATION(MPI_MIN, INTEGERS | FLOATS),
    OPERATION(MPI_SUM, INTEGERS | FLOATS | COMPLEXES),
    OPERATION(MPI_PROD, INTEGERS | FLOATS | COMPLEXES),
    OPERATION(MPI_LAND, C_INTEGERS | LOGICALS),
    OPERATION(MPI_LOR, C_INTEGERS | LOGICALS),
    OPERATION(MPI_LXOR, C_INTEGERS | LOGICALS),
    OPERATION(MPI_BAND, INTEGERS | BYTES),
    OPERATION(MPI_BOR, INTEGERS | BYTES),
    OPERATION(MPI_BXOR, INTEGERS | BYTES),
    OPERATION(MPI_MAXLOC, PAIRS),
    OPERATION(MPI_MINLOC, PAIRS),
    OPERATION(MPI_REPLACE, ~0U),
    OPERATION(MPI_NO_OP, ~0U),
    {.name = NULL}};

/* Wide enough for the product of any two integers that reference_draw gives. */
__extension__ typedef __int128 wide_t;

static bool is_floating(struct number number)
{
    return number.representation == REAL || number.representation == COMPLEX;
}

union cell {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float narrow;
    double middle;
    long double wide;
};

static wide_t load_integer(struct number number, const void *place)
{
    union cell cell = {0};
    memcpy(&cell, place, number.bytes);
    size_t bytes = number.bytes;
    wide_t value = bytes == 1 ? cell.u8 : bytes == 2 ? cell.u16 : bytes == 4 ? cell.u32 : cell.u64;
    wide_t range = (wide_t)1 << (8 * bytes);
    return number.representation == SIGNED && value >= range / 2 ? value - range : value;
}

static void store_integer(struct number number, void *place, wide_t value)
{
    union cell cell = {.u64 = (uint64_t)value};
    if (number.bytes == 1) {
        cell.u8 = (uint8_t)value;
    } else if (number.bytes == 2) {
        cell.u16 = (uint16_t)value;
    } else if (number.bytes == 4) {
        cell.u32 = (uint32_t)value;
    }
    memcpy(place, &cell, number.bytes);
}

static long double load_real(size_t bytes, const void *place)
{
    union cell cell = {0};
    memcpy(&cell, place, bytes);
    return bytes == sizeof(float) ? cell.narrow : bytes == sizeof(double) ? cell.middle : cell.wide;
}

static void store_real(size_t bytes, void *place, long double value)
{
    union cell cell = {.wide = value};
    if (bytes == sizeof(float)) {
        cell.narrow = (float)value;
    } else if (bytes == sizeof(double)) {
        cell.middle = (double)value;
    }
    memcpy(place, &cell, bytes);
}

/* Exact for floating types and for the small integers in pairs. */
static long double complex load(struct number number, const char *place)
{
    if (number.representation == COMPLEX) {
        size_t half = number.bytes / 2;
        return load_real(half, place) + load_real(half, place + half) * I;
    }
    return is_floating(number) ? load_real(number.bytes, place)
                               : (long double)load_integer(number, place);
}

static void store(struct number number, char *place, long double complex value)
{
    if (number.representation == COMPLEX) {
        size_t half = number.bytes / 2;
        store_real(half, place, __real__ value);
        store_real(half, place + half, __imag__ value);
    } else if (is_floating(number)) {
        store_real(number.bytes, place, __real__ value);
    } else {
        store_integer(number, place, (wide_t)(__real__ value));
    }
}

/* Both members of a pair are aligned to their sizes. */
static size_t index_offset(const struct basic_type *type)
{
    return type->value.bytes > type->index.bytes ? type->value.bytes : type->index.bytes;
}

size_t reference_extent(const struct basic_type *type)
{
    return type->group == PAIRS ? 2 * index_offset(type) : type->value.bytes;
}

static long double draw_between(uint64_t *random, int least, int most)
{
    return least + (int)test_random_below(random, most - least + 1);
}

/* Signed values never overflow. Unsigned ones use every bit, and wrap as they do in C. */
static wide_t draw_integer(struct number number, uint64_t *random)
{
    if (test_random_below(random, 4) == 0) {
        return 0;
    }
    if (number.representation == SIGNED) {
        wide_t limit = (wide_t)1 << (4 * number.bytes - 1);
        return (wide_t)test_random(random) % (2 * limit) - limit;
    }
    return number.representation == TRUTH ? 1 : test_random(random);
}

void reference_draw(const struct basic_type *type, void *element, uint64_t *random)
{
    if (type->group == PAIRS) {
        store(type->value, element, draw_between(random, -2, 2));
        store(type->index, (char *)element + index_offset(type), draw_between(random, 0, 99));
    } else if (is_floating(type->value)) {
        long double real = draw_between(random, -99, 99) / 4;
        store(type->value, element, real + draw_between(random, -9, 9) * I);
    } else {
        store_integer(type->value, element, draw_integer(type->value, random));
    }
}

static wide_t combine_integers(MPI_Op op, wide_t a, wide_t b)
{
    if (op == MPI_MAX || op == MPI_MIN) {
        return (a > b) == (op == MPI_MAX) ? a : b;
    }
    if (op == MPI_SUM || op == MPI_PROD) {
        return op == MPI_SUM ? (uint64_t)a + (uint64_t)b : (uint64_t)a * (uint64_t)b;
    }
    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR) {
        return op == MPI_LAND ? a && b : op == MPI_LOR ? a || b : !a != !b;
    }
    return op == MPI_BAND ? a & b : op == MPI_BOR ? a | b : a ^ b;
}

static long double complex combine_floats(MPI_Op op, long double complex a, long double complex b)
{
    if (op == MPI_MAX || op == MPI_MIN) {
        return (__real__ a > __real__ b) == (op == MPI_MAX) ? a : b;
    }
    return op == MPI_SUM ? a + b : a * b;
}

static bool pair_wins(const struct basic_type *type, MPI_Op op, const char *mine,
                      const char *theirs)
{
    long double a = __real__ load(type->value, mine);
    long double b = __real__ load(type->value, theirs);
    if (a != b) {
        return (a > b) == (op == MPI_MAXLOC);
    }
    return __real__ load(type->index, mine + index_offset(type)) <
           __real__ load(type->index, theirs + index_offset(type));
}

void reference_apply(const struct basic_type *type, MPI_Op op, const void *operand, void *target)
{
    struct number value = type->value;
    if (op == MPI_NO_OP) {
        return;
    }
    if (op == MPI_REPLACE || type->group == PAIRS) {
        if (op == MPI_REPLACE || pair_wins(type, op, operand, target)) {
            size_t offset = index_offset(type);
            memcpy(target, operand, value.bytes);
            memcpy((char *)target + offset, (const char *)operand + offset, type->index.bytes);
        }
    } else if (is_floating(value)) {
        store(value, target, combine_floats(op, load(value, operand), load(value, target)));
    } else {
        wide_t a = load_integer(value, operand);
        store_integer(value, target, combine_integers(op, a, load_integer(value, target)));
    }
}

bool reference_equal(const struct basic_type *type, const void *left, const void *right)
{
    size_t compared = 0;
    if (is_floating(type->value)) {
        if (load(type->value, left) != load(type->value, right)) {
            return false;
        }
        compared = type->value.bytes;
    }
    return memcmp((const char *)left + compared, (const char *)right + compared,
                  reference_extent(type) - compared) == 0;
}
