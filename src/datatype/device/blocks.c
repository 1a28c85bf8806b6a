/* Layouts in device memory. A copy costs microseconds however short it is. */
#include "datatype/device/device.h"

#include "datatype/stride.h"
#include "hints.h"

/* Blocks this close are read with their gaps, if they are too many to be separate allocations. */
#define MAX_DENSE_STRIDE 8192
#define MIN_DENSE_BLOCKS 8
#define DENSE_STAGE_BYTES 65536

static const ferry_gpu_t *join(const ferry_gpu_t *one, const ferry_gpu_t *other)
{
    if (one == other || ferry_device_is_refused(one)) {
        return one;
    }
    return ferry_device_is_refused(other) ? other : &ferry_mixed_memory;
}

const ferry_gpu_t *ferry_device_of_span(uintptr_t first, uintptr_t last)
{
    return join(ferry_device_at((void *)first), ferry_device_at((void *)last));
}

const ferry_gpu_t *ferry_device_of_blocks(const ferry_layout_t *layout)
{
    const ferry_gpu_t *device = NULL;
    ferry_cursor_t cursor = ferry_cursor(layout);
    for (size_t done = 0; done < layout->size;) {
        ferry_run_t run = ferry_cursor_next_run(&cursor, ferry_cursor_adjacent(&cursor));
        const ferry_gpu_t *next = ferry_device_at((void *)run.start);
        device = done == 0 ? next : join(device, next);
        done += run.block;
    }
    return device;
}

static FERRY_NOINLINE void gather_dense(const ferry_gpu_t *device, const ferry_run_t *run,
                                        char *packed)
{
    char stage[DENSE_STAGE_BYTES];
    size_t stride = (size_t)run->stride;
    for (size_t done = 0; done < run->count;) {
        size_t count = FERRY_MIN(run->count - done, sizeof(stage) / stride);
        device->copy(device, stage, (void *)ferry_run_block(run, done),
                     (count - 1) * stride + run->block, false);
        ferry_stride_gather(packed + done * run->block, stage, run->block, run->stride, count);
        done += count;
    }
}

void ferry_device_gather(const ferry_gpu_t *device, ferry_cursor_t *cursor, void *packed,
                         size_t length)
{
    for (char *next = packed, *end = next + length; next < end;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, (size_t)(end - next));
        if (device != &ferry_mixed_memory && run.count >= MIN_DENSE_BLOCKS &&
            run.stride >= (ptrdiff_t)run.block && run.stride <= MAX_DENSE_STRIDE) {
            gather_dense(device, &run, next);
        } else {
            for (size_t i = 0; i < run.count; i++) {
                device->copy(device, next + i * run.block, (void *)ferry_run_block(&run, i),
                             run.block, false);
            }
        }
        next += ferry_run_size(&run);
    }
}

void ferry_device_scatter(const ferry_gpu_t *device, ferry_cursor_t *cursor, const void *packed,
                          size_t length)
{
    for (const char *next = packed, *end = next + length; next < end;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, (size_t)(end - next));
        for (size_t i = 0; i < run.count; i++) {
            device->copy(device, (void *)ferry_run_block(&run, i), next + i * run.block, run.block,
                         true);
        }
        next += ferry_run_size(&run);
    }
}
