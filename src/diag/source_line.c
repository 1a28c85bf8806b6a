#include "diag/source_line.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>

/* Not dwfl_module_getsrc, which needs the index that clang leaves out. */
static bool find_line(Dwfl_Module *module, Dwarf_Addr address, ferry_label_t *label)
{
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias)) != NULL;) {
        Dwarf_Line *line =
            dwarf_haspc(unit, address - bias) > 0 ? dwarf_getsrc_die(unit, address - bias) : NULL;
        const char *file = line != NULL ? dwarf_linesrc(line, NULL, NULL) : NULL;
        int number;
        if (file != NULL && dwarf_lineno(line, &number) == 0 && number > 0) {
            snprintf(label->text, sizeof(label->text), "%.110s:%d", basename(file), number);
            return true;
        }
    }
    return false;
}

/* To be freed; NULL if it is no name of C++. */
static char *demangle(const char *symbol)
{
    void *library = strncmp(symbol, "_Z", 2) == 0 ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    char *(*cxa_demangle)(const char *, char *, size_t *, int *) =
        library != NULL ? dlsym(library, "__cxa_demangle") : NULL;
    return cxa_demangle != NULL ? cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
}

static void find_function(Dwfl_Module *module, Dwarf_Addr address, ferry_label_t *label)
{
    GElf_Off offset;
    GElf_Sym entry;
    const char *symbol = dwfl_module_addrinfo(module, address, &offset, &entry, NULL, NULL, NULL);
    if (symbol != NULL && offset < entry.st_size) {
        char *name = demangle(symbol);
        snprintf(label->text, sizeof(label->text), "%.100s+0x%" PRIx64,
                 name != NULL ? name : symbol, (uint64_t)offset);
        free(name);
    }
}

void ferry_source_line(const char *path, uint64_t offset, ferry_label_t *label)
{
    /* The standard search would end at those servers, and a report must not wait for them. */
    Dwfl_Callbacks callbacks = {.find_debuginfo = getenv("DEBUGINFOD_URLS") != NULL
                                                      ? dwfl_build_id_find_debuginfo
                                                      : dwfl_standard_find_debuginfo};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module =
        session != NULL ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL;
    if (module != NULL && dwfl_report_end(session, NULL, NULL) == 0 &&
        !find_line(module, offset, label)) {
        find_function(module, offset, label);
    }
    dwfl_end(session);
}
