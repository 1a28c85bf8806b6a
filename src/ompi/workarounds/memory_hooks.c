#include "ompi/workarounds/memory_hooks.h"

#include <ompi_config.h>

#include <opal/mca/memory/base/base.h>
#include <opal/memoryhooks/memory.h>
#include <ucm/api/ucm.h>

static bool framework_open;
static bool forwarding;

static void forward(void *address, size_t length, void *context, bool from_allocator)
{
    (void)context, (void)from_allocator;
    ucm_vm_munmap(address, length);
}

void ferry_memory_hooks_open(void)
{
    int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;
    framework_open = mca_base_framework_open(&opal_memory_base_framework, 0) == OPAL_SUCCESS;
    forwarding = framework_open && (opal_mem_hooks_support_level() & needed) == needed &&
                 opal_mem_hooks_register_release(forward, NULL) == OPAL_SUCCESS;
    if (forwarding) {
        ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
    }
}

void ferry_memory_hooks_close(void)
{
    if (forwarding) {
        opal_mem_hooks_unregister_release(forward);
        ucm_unset_external_event(UCM_EVENT_VM_UNMAPPED);
    }
    if (framework_open) {
        mca_base_framework_close(&opal_memory_base_framework);
    }
    forwarding = false;
    framework_open = false;
}
