/* A framework's list of components, such as "^ucx" for pml, read as the host reads it. */
#ifndef FERRY_OMPI_COMMON_MCA_LIST_H
#define FERRY_OMPI_COMMON_MCA_LIST_H

#include <string.h>

#include "select/text.h"

static inline bool ferry_mca_list_admits(const char *framework, const char *list,
                                         const char *component)
{
    ferry_arena_t arena = {0};
    size_t carets = strspn(list, "^");
    ferry_names_t names = ferry_names_split(&arena, list + carets);
    if (carets == 0 && names.count > 1 && strcmp(framework, "pml") == 0) {
        names.count = 1; /* the host tries only the first PML named */
    }
    bool admitted = names.count == 0 || ferry_names_contain(&names, component) == (carets == 0);
    ferry_arena_free(&arena);
    return admitted;
}

static inline bool ferry_mca_list_names_ferry(const char *framework, const char *list)
{
    return list[0] != '\0' && list[0] != '^' && ferry_mca_list_admits(framework, list, "ferry");
}

#endif
