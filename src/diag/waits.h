/* The watch's side of diag/wait.h. */
#ifndef FERRY_DIAG_WAITS_H
#define FERRY_DIAG_WAITS_H

#include "diag/standing.h"
#include "diag/wait.h"

struct ferry_needs {
    ferry_standing_t *standing;
    ferry_need_t *open; /* NULL if there was no room for it */
};

/* Oldest first. A wait's serial and since_ms are 0 until the watch has seen it. */
extern ucs_list_link_t ferry_waits;

#endif
