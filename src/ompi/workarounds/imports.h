/* Redirecting the calls that one shared library makes to a function of another, by rewriting the
 * slot that the dynamic linker fills. Other callers of the function are not affected. */
#ifndef FERRY_OMPI_WORKAROUNDS_IMPORTS_H
#define FERRY_OMPI_WORKAROUNDS_IMPORTS_H

#include <stdbool.h>

typedef void ferry_function_t(void);

typedef struct ferry_import {
    ferry_function_t **slot; /* NULL unless redirected */
    ferry_function_t *original;
    bool is_read_only;
} ferry_import_t;

/* `inside` is any address in the calling library. False, with nothing changed, unless that has a
 * writable slot for the name which holds what the dynamic linker put there. */
bool ferry_import_redirect(ferry_import_t *import, const void *inside, const char *name,
                           ferry_function_t *replacement);
void ferry_import_restore(ferry_import_t *import);

#endif
