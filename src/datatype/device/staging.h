/* The convertor of device memory. It stages through host memory, so that many fragments share one
 * copy to or from the device. */
#ifndef FERRY_DATATYPE_DEVICE_STAGING_H
#define FERRY_DATATYPE_DEVICE_STAGING_H

#include "datatype/buffer.h"
#include "datatype/device/device.h"

typedef struct ferry_device_convertor {
    ferry_convertor_t super;
    const ferry_gpu_t *device;
    char *stage;
    size_t unread_start; /* what packing has fetched and not yet handed out */
    size_t unread_end;
    size_t unwritten; /* what unpacking has gathered for the device */
} ferry_device_convertor_t;

/* The caller has set the convertor's device and layout. Releasing the buffer writes what is still
 * staged, and leaves the layout for the next use. */
FERRY_INTERNAL void ferry_buffer_init_device(ferry_buffer_t *buffer,
                                             ferry_device_convertor_t *convertor);

#endif
