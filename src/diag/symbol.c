#include "diag/symbol.h"

#include <link.h>
#include <stddef.h>

typedef struct search {
    uintptr_t address;
    ferry_symbol_t *symbol;
} search_t;

/* NULL if there is none. glibc has made these absolute, on most processors. */
static const void *dynamic_table(const Elf64_Dyn *entry, uintptr_t base, int64_t tag)
{
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) {
        entry++;
    }
    uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0);
    return entry->d_tag == tag ? (const void *)address
                               : NULL; /* NOLINT(performance-no-int-to-ptr) */
}

/* Only a hash table tells. GNU's has four words, a Bloom filter, the buckets and the chains, and
 * the chain that starts last ends with the last symbol. */
static uint32_t count_symbols(const Elf64_Dyn *dynamic, uintptr_t base)
{
    const uint32_t *hash = dynamic_table(dynamic, base, DT_GNU_HASH);
    if (hash == NULL) {
        hash = dynamic_table(dynamic, base, DT_HASH);
        return hash != NULL ? hash[1] : 0;
    }
    uint32_t bucket_count = hash[0];
    uint32_t first_hashed = hash[1];
    const uint32_t *buckets = hash + 4 + 2 * (size_t)hash[2];
    const uint32_t *chains = buckets + bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++) {
        last = buckets[i] > last ? buckets[i] : last;
    }
    while (last != 0 && !(chains[last - first_hashed] & 1)) {
        last++;
    }
    return last + 1;
}

static const char *function_at(const Elf64_Dyn *dynamic, uintptr_t base, uintptr_t offset)
{
    const Elf64_Sym *symbols = dynamic_table(dynamic, base, DT_SYMTAB);
    const char *names = dynamic_table(dynamic, base, DT_STRTAB);
    uint32_t count = symbols != NULL && names != NULL ? count_symbols(dynamic, base) : 0;
    for (uint32_t i = 0; i < count; i++) {
        if (offset - symbols[i].st_value < symbols[i].st_size &&
            ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF) {
            return names + symbols[i].st_name;
        }
    }
    return "";
}

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    const search_t *search = argument;
    uintptr_t offset = search->address - object->dlpi_addr;
    const Elf64_Dyn *dynamic = NULL;
    bool holds_it = false;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        holds_it |= segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            dynamic = (const Elf64_Dyn *)(object->dlpi_addr + segment->p_vaddr);
        }
    }
    if (holds_it) {
        *search->symbol = (ferry_symbol_t){
            object->dlpi_name,
            dynamic != NULL ? function_at(dynamic, object->dlpi_addr, offset) : "", offset};
    }
    return holds_it;
}

bool ferry_symbol_at(uintptr_t address, ferry_symbol_t *symbol)
{
    return dl_iterate_phdr(search_object, &(search_t){address, symbol}) != 0;
}
