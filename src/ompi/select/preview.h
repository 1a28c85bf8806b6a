/* For ferry-info: what Open MPI would do with ferry, learnt without starting a job. */
#ifndef FERRY_OMPI_SELECT_PREVIEW_H
#define FERRY_OMPI_SELECT_PREVIEW_H

#include <ferry/select.h>

typedef struct ferry_component_preview {
    const char *framework;
    const char *path;         /* NULL if the host would not find it */
    const char *error;        /* why it would not load */
    const char *build_folder; /* that of the build which its loader chose */
    bool admitted;            /* by the framework's list of components */
} ferry_component_preview_t;

typedef struct ferry_preview {
    ferry_component_preview_t components[2];
    ferry_notice_t
        obstacle; /* what keeps pml/ferry from being tried; its code is NULL if nothing */
} ferry_preview_t;

/* Reads the MCA parameters, from the environment and the host's files, into the settings. */
bool ferry_preview_open(ferry_settings_t *settings);
/* Adds the notices that a job would print about the components' parameters and, if asked, about
 * whatever would keep the host from using them. The strings last as long as the verdict. */
ferry_preview_t ferry_preview_components(ferry_verdict_t *verdict, bool check_installation);
void ferry_preview_close(void);

#endif
