/* What this rank waits for, put as a standing for its own reports and for ranks that ask. */
#ifndef FERRY_DIAG_OWN_STANDING_H
#define FERRY_DIAG_OWN_STANDING_H

#include "diag/watch.h"

/* Waits that are not listed. */
#define FERRY_SERIAL_FINALIZING UINT64_MAX
#define FERRY_SERIAL_POLLING (UINT64_MAX - 1)

/* The wait under watch: the oldest. */
typedef struct ferry_watched {
    uint64_t serial;
    uint64_t since_ms;
    uint64_t heard_ms; /* the last of the program's messages, or a long absence from MPI */
    uint64_t quiet_since_ms;
    uint64_t next_round_ms;
    uint64_t pause_ms;
    bool reported[FERRY_OCCASIONS];
    uint64_t denied_ms;
} ferry_watched_t;

/* NULL if none is listed. Gives new waits their serial and time. */
ferry_wait_t *ferry_oldest_wait(void);
void ferry_own_standing(const ferry_watch_host_t *host, const ferry_watched_t *watched,
                        ferry_standing_t *standing);

#endif
