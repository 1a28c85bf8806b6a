/* The sizes at which UCP changes its protocol for active messages. It tells them only in print. */
#ifndef FERRY_SELECT_UCP_LIMITS_H
#define FERRY_SELECT_UCP_LIMITS_H

#include <stdbool.h>
#include <stddef.h>

#include "export.h"

/* Of one endpoint. A size is that of header and payload together, and SIZE_MAX means never. */
typedef struct ferry_ucp_protocols {
    char transport[64]; /* of the lane that carries active messages */
    char device[64];
    bool needs_wireup; /* some lane connects by a handshake, before anything is sent */
    size_t max_short;
    size_t max_single;     /* what one fragment holds; 0 where UCP does not tell, as before 1.16 */
    size_t rndv_threshold; /* of a send that need not complete fast */
    /* From here UCP's older protocols send zero-copy even what is asked to complete fast. */
    size_t forced_zcopy_threshold;
} ferry_ucp_protocols_t;

/* From what ucp_ep_print_info wrote, which it takes apart. */
FERRY_INTERNAL ferry_ucp_protocols_t ferry_ucp_protocols_read(char *printout);

/* UCX_RNDV_THRESH or its like, named without the prefix, from what ucp_config_print wrote. False
 * if it is "auto" for that kind of peer. */
FERRY_INTERNAL bool ferry_ucp_threshold_read(const char *printout, const char *name, bool is_local,
                                             size_t *size);

#endif
