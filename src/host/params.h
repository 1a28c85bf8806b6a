/* The MCA parameters of pml/ferry, but for those of selection. docs/parameters.md lists them. */
#ifndef FERRY_HOST_PARAMS_H
#define FERRY_HOST_PARAMS_H

#include "watch/watch.h"

typedef struct ferry_pml_params {
    int verbose;
    bool summary;
    bool gpu;
    ferry_watch_settings_t watch;
} ferry_pml_params_t;

extern ferry_pml_params_t ferry_pml_params;

void ferry_params_register(void);
/* Completes the settings. For a bad value it returns a message that names it; otherwise NULL. */
const char *ferry_params_check(void);

#endif
