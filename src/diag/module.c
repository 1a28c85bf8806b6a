#include "diag/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

void *ferry_module_symbol(const char *file, const char *symbol)
{
    Dl_info info = {.dli_fname = ""};
    dladdr((const void *)ferry_module_symbol, &info);
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s%s", (int)(basename(info.dli_fname) - info.dli_fname),
             info.dli_fname, file);
    void *module = dlopen(path, RTLD_NOW);
    return module != NULL ? dlsym(module, symbol) : NULL;
}
