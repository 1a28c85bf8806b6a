/* Cuts a range of packed bytes into runs of whole blocks for the kernels, and its ragged ends. */
#include "datatype/stride.h"

#include <stdint.h>
#include <string.h>

#include "datatype/stride_kernel.h"

#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED void gather_blocks(char *packed, const char *blocks, size_t size, ptrdiff_t step,
                               size_t count)
{
#if FERRY_HAVE_AVX2
    if (__builtin_cpu_supports("avx2")) {
        ferry_gather_avx2(packed, blocks, size, step, count);
        return;
    }
#endif
    ferry_gather_portable(packed, blocks, size, step, count);
}

SPECIALISED void copy_bytes(bool pack, char *memory, char *packed, size_t length)
{
    memcpy(pack ? packed : memory, pack ? memory : packed, length);
}

SPECIALISED void copy_run(bool pack, const ferry_stride_t *stride, char *blocks, char *packed,
                          size_t count)
{
    if (stride->block_stride == (ptrdiff_t)stride->block_size) {
        copy_bytes(pack, blocks, packed, count * stride->block_size);
    } else if (pack) {
        gather_blocks(packed, blocks, stride->block_size, stride->block_stride, count);
    } else {
        ferry_scatter_portable(blocks, packed, stride->block_size, stride->block_stride, count);
    }
}

/* A 64-bit division takes up to 90 cycles on older cores, and most calls need none. */
SPECIALISED size_t divide(size_t value, size_t divisor)
{
    if (value < divisor) {
        return 0;
    }
    return (divisor & (divisor - 1)) == 0 ? value >> __builtin_ctzl(divisor) : value / divisor;
}

SPECIALISED char *block_address(const ferry_stride_t *stride, char *base, size_t row, size_t block)
{
    return base + ((ptrdiff_t)row * stride->row_stride + (ptrdiff_t)block * stride->block_stride);
}

SPECIALISED void copy_range(bool pack, ferry_stride_t stride, char *base, size_t offset,
                            char *packed, size_t length)
{
    if (length == 0) {
        return;
    }
    if (stride.row_blocks == 1) {
        stride.block_stride = stride.row_stride;
        stride.row_blocks = SIZE_MAX;
    }
    size_t size = stride.block_size;
    size_t first = divide(offset, size);
    size_t skipped = offset - first * size;
    size_t row = divide(first, stride.row_blocks);
    size_t block = first - row * stride.row_blocks;

    if (skipped != 0) {
        size_t head = size - skipped < length ? size - skipped : length;
        copy_bytes(pack, block_address(&stride, base, row, block) + skipped, packed, head);
        packed += head;
        length -= head;
        block++;
    }
    size_t whole = divide(length, size);
    size_t tail = length - whole * size;
    for (;;) {
        if (block == stride.row_blocks) {
            row++;
            block = 0;
        }
        if (whole == 0) {
            break;
        }
        size_t run = stride.row_blocks - block < whole ? stride.row_blocks - block : whole;
        copy_run(pack, &stride, block_address(&stride, base, row, block), packed, run);
        packed += run * size;
        block += run;
        whole -= run;
    }
    if (tail != 0) {
        copy_bytes(pack, block_address(&stride, base, row, block), packed, tail);
    }
}

void ferry_stride_pack(const ferry_stride_t *stride, const void *base, size_t offset, void *packed,
                       size_t length)
{
    copy_range(true, *stride, (char *)base, offset, packed, length);
}

void ferry_stride_unpack(const ferry_stride_t *stride, void *base, size_t offset,
                         const void *packed, size_t length)
{
    copy_range(false, *stride, base, offset, (char *)packed, length);
}
