#include "ompi/workarounds/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct search {
    uintptr_t inside;
    const char *name;
    uintptr_t function;
    ferry_import_t *import;
} search_t;

static uintptr_t page_of(uintptr_t address)
{
    return address - address % (uintptr_t)getpagesize();
}

/* The segment of this type that holds the address, or with 0 the first of the type. */
static const Elf64_Phdr *find_segment(const struct dl_phdr_info *library, uint32_t type,
                                      uintptr_t address)
{
    for (unsigned i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        if (segment->p_type == type &&
            (address == 0 || address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)) {
            return segment;
        }
    }
    return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *library, int64_t tag)
{
    const Elf64_Phdr *segment = find_segment(library, PT_DYNAMIC, 0);
    const Elf64_Dyn *entry = (const Elf64_Dyn *)(library->dlpi_addr + segment->p_vaddr);
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) {
        entry++;
    }
    return entry->d_un.d_val;
}

/* glibc has made these absolute, on most processors. */
static const void *dynamic_table(const struct dl_phdr_info *library, int64_t tag)
{
    uintptr_t address = dynamic_value(library, tag);
    return (const void *)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

/* 0 if that table of relocations has none for the name. */
static uintptr_t find_slot(const struct dl_phdr_info *library, int64_t table_tag, int64_t size_tag,
                           const char *name)
{
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_table(library, table_tag);
    size_t count = dynamic_value(library, size_tag) / sizeof(*relocations);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, name) == 0) {
            return library->dlpi_addr + relocations[i].r_offset;
        }
    }
    return 0;
}

/* A slot that is bound lazily points back into its own library until the first call. */
static bool is_untouched(const struct dl_phdr_info *library, uintptr_t slot, uintptr_t function)
{
    const Elf64_Phdr *segment = find_segment(library, PT_LOAD, slot);
    if (segment == NULL || !(segment->p_flags & PF_W)) {
        return false;
    }
    uintptr_t target = *(const uintptr_t *)slot;
    return target != 0 && (target == function || find_segment(library, PT_LOAD, target) != NULL);
}

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    const search_t *search = argument;
    if (find_segment(library, PT_LOAD, search->inside) == NULL) {
        return 0;
    }
    bool has_plt = dynamic_value(library, DT_PLTREL) == DT_RELA;
    uintptr_t slot = has_plt ? find_slot(library, DT_JMPREL, DT_PLTRELSZ, search->name) : 0;
    if (slot == 0) { /* built with -fno-plt */
        slot = find_slot(library, DT_RELA, DT_RELASZ, search->name);
    }
    if (slot == 0 || !is_untouched(library, slot, search->function)) {
        return 1;
    }
    /* The linker protects only the whole pages of that segment. */
    uintptr_t last_of_page = page_of(slot) + (uintptr_t)getpagesize() - 1;
    search->import->is_read_only = find_segment(library, PT_GNU_RELRO, last_of_page) != NULL;
    search->import->slot = (ferry_function_t **)slot;
    return 1;
}

static bool store(const ferry_import_t *import, ferry_function_t *function)
{
    void *page = (void *)page_of((uintptr_t)import->slot);
    if (import->is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    *import->slot = function;
    if (import->is_read_only) {
        mprotect(page, 1, PROT_READ);
    }
    return true;
}

bool ferry_import_redirect(ferry_import_t *import, const void *inside, const char *name,
                           ferry_function_t *replacement)
{
    *import = (ferry_import_t){0};
    search_t search = {(uintptr_t)inside, name, (uintptr_t)dlsym(RTLD_DEFAULT, name), import};
    dl_iterate_phdr(search_library, &search);
    if (import->slot != NULL) {
        import->original = *import->slot;
        import->slot = store(import, replacement) ? import->slot : NULL;
    }
    return import->slot != NULL;
}

void ferry_import_restore(ferry_import_t *import)
{
    if (import->slot != NULL) {
        store(import, import->original);
        import->slot = NULL;
    }
}
