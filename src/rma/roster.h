/* What the ranks of a new window tell each other, and the memory that they set up from it. */
#ifndef FERRY_RMA_ROSTER_H
#define FERRY_RMA_ROSTER_H

#include "rma/window.h"

typedef struct ferry_member {
    uint64_t size;
    uint64_t address; /* of a created window */
    uint32_t unit;
    uint32_t window_id;
    int32_t node; /* equal among ranks that may share memory */
    uint8_t padded;
    uint8_t mode;          /* ferry_mode_t */
    uint8_t nic_locks;     /* ferry_nic_locks_t */
    uint8_t nic_abilities; /* FERRY_NIC_* */
    uint8_t on_device;
    uint8_t refused; /* device memory that nothing can reach */
    uint8_t unused[6];
} ferry_member_t;

/* Collective, outside the link's lock. Sets the window's base and control words, and those of the
 * targets that can be reached directly. Any failure has been explained, and is everyone's. */
int ferry_memory_set_up(ferry_window_t *window, const ferry_member_t *members);
void ferry_memory_release(ferry_window_t *window, bool keep_mapped);

/* Collective: an error if any rank passes one. */
int ferry_agree(ferry_window_t *window, int error);

#endif
