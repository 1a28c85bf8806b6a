#include "ompi/datatype/datatype.h"

#include "core/log.h"
#include "datatype/device/staging.h"

typedef struct ferry_device_datatype {
    ompi_datatype_t super;
    ferry_device_convertor_t convertor;
} ferry_device_datatype_t;

static void destruct(ferry_device_datatype_t *datatype)
{
    ferry_layout_free(&datatype->convertor.super.layout);
}

static OBJ_CLASS_INSTANCE(ferry_device_datatype_t, ompi_datatype_t, NULL, destruct);

ompi_datatype_t *ferry_device_datatype_new(const ferry_gpu_t *device, const void *address,
                                           size_t count, const ompi_datatype_t *datatype)
{
    ferry_device_datatype_t *whole = OBJ_NEW(ferry_device_datatype_t);
    if (whole == NULL) {
        return NULL;
    }
    ferry_layout_t *layout = &whole->convertor.super.layout;
    *layout = (ferry_layout_t){.base = (uintptr_t)address};
    if (!ferry_host_lay_out(layout, count, datatype)) {
        OBJ_RELEASE(whole);
        return NULL;
    }
    whole->convertor.device = device;
    opal_datatype_t *type = &whole->super.super;
    type->flags = OPAL_DATATYPE_FLAG_COMMITTED;
    type->size = layout->size;
    type->true_lb = 0;
    return &whole->super;
}

bool ferry_is_device_datatype(const ompi_datatype_t *datatype)
{
    /* Another thread may be changing the class (layout.c). */
    return __atomic_load_n(&datatype->super.super.obj_class, __ATOMIC_RELAXED) ==
           OBJ_CLASS(ferry_device_datatype_t);
}

void ferry_host_describe_gapped(ferry_buffer_t *buffer, ferry_convertor_t *convertor,
                                const void *address, size_t count, const ompi_datatype_t *datatype)
{
    if (FERRY_UNLIKELY(ferry_is_device_datatype(datatype))) {
        ferry_buffer_init_device(buffer, &((ferry_device_datatype_t *)datatype)->convertor);
        return;
    }
    convertor->layout.base = (uintptr_t)address;
    if (!ferry_host_lay_out(&convertor->layout, count, datatype)) {
        ferry_out_of_memory("the blocks of a datatype");
    }
    ferry_buffer_init_generic(buffer, convertor);
}
