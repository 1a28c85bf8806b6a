/* Layouts in device memory. A copy costs microseconds however short it is. */
#include "datatype/device/state.h"

#include "datatype/stride.h"

/* Blocks this close are read with their gaps, if they are too many to be separate allocations. */
#define MAX_DENSE_STRIDE 8192
#define MIN_DENSE_BLOCKS 8
#define DENSE_STAGE_BYTES 65536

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
    if (device == NULL) {
        ferry_cursor_gather(cursor, packed, length);
        return;
    }
    for (char *next = packed, *end = next + length; next < end;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, (size_t)(end - next));
        if (device != &device->devices->mixed && run.count >= MIN_DENSE_BLOCKS &&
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
    if (device == NULL) {
        ferry_cursor_scatter(cursor, packed, length);
        return;
    }
    for (const char *next = packed, *end = next + length; next < end;) {
        ferry_run_t run = ferry_cursor_next_run(cursor, (size_t)(end - next));
        for (size_t i = 0; i < run.count; i++) {
            device->copy(device, (void *)ferry_run_block(&run, i), next + i * run.block, run.block,
                         true);
        }
        next += ferry_run_size(&run);
    }
}
