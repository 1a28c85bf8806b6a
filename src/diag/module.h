/* Modules lie beside libferry, and keep the libraries that only a report needs out of other ranks.
 */
#ifndef FERRY_DIAG_MODULE_H
#define FERRY_DIAG_MODULE_H

/* The module stays loaded. If it returns NULL, dlerror says why. */
void *ferry_module_symbol(const char *file, const char *symbol);

#endif
