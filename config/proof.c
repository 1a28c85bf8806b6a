/* Compares Open MPI's headers with its libraries, without starting MPI. prove-headers builds it. */
#include <ompi_config.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/osc/osc.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/proc/proc.h>
#include <ompi/request/request.h>
#include <ompi/win/win.h>
#if __has_include("includes.h")
#include "includes.h"
#endif

/* So few would mean that the symbols were not read, and that nothing was proved. */
enum {
    FEWEST_CLASSES = 20,
    MOST_SHOWN = 6,
    MOST_ENDPOINT_SLOTS = 16
};

typedef struct tally {
    int classes;
    int variables;
    int differences;
} tally_t;

static void compare(tally_t *tally, const char *what, size_t host, size_t headers)
{
    if (host != headers && ++tally->differences <= MOST_SHOWN) {
        printf("%s is %zu in the libraries, and %zu by the headers\n", what, host, headers);
    }
}

static void compare_text(tally_t *tally, const char *what, const char *host, const char *headers)
{
    if (strcmp(host, headers) != 0 && ++tally->differences <= MOST_SHOWN) {
        printf("%s is not %s in the libraries\n", what, headers);
    }
}

/* ompi_proc_t has a pointer for each kind of component that the host's configure found. */
static size_t endpoint_slots(void)
{
    size_t without = sizeof(ompi_proc_t) - OMPI_PROC_ENDPOINT_TAG_MAX * sizeof(void *);
    size_t slots = (ompi_proc_t_class.cls_sizeof - without) / sizeof(void *);
    return slots >= 1 && slots <= MOST_ENDPOINT_SLOTS ? slots : OMPI_PROC_ENDPOINT_TAG_MAX;
}

static void compare_sizes(tally_t *tally)
{
    size_t more_slots = (endpoint_slots() - OMPI_PROC_ENDPOINT_TAG_MAX) * sizeof(void *);
#define CLASS(type)                                                                                \
    tally->classes++;                                                                              \
    compare(tally, "the size of " #type, type##_class.cls_sizeof,                                  \
            sizeof(type) + (&type##_class == &ompi_proc_t_class ? more_slots : 0));
#define VARIABLE(name, size)                                                                       \
    tally->variables++;                                                                            \
    compare(tally, "the size of " #name, size, sizeof(name));
#if __has_include("rows.h")
#include "rows.h"
#else
    CLASS(ompi_proc_t)
#endif
}

/* Sizes do not show a field that has moved. These have their values before MPI starts. */
static void compare_contents(tally_t *tally)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",")] = '\0';
    compare_text(tally, "the version", version, "Open MPI v" OMPI_VERSION);

    const ompi_datatype_t *type = MPI_DOUBLE;
    compare(tally, "MPI_DOUBLE's size", type->super.size, sizeof(double));
    compare(tally, "MPI_DOUBLE's upper bound", (size_t)type->super.ub, sizeof(double));
    compare_text(tally, "MPI_DOUBLE's name", type->name, "MPI_DOUBLE");
    compare_text(tally, "the name of opal_datatype_int4", opal_datatype_int4.name, "OPAL_INT4");
#ifdef FERRY_PMIX_FROM_SOURCE
    pmix_info_t info = {0};
    PMIx_Info_load(&info, "ferry", &(uint32_t){7}, PMIX_UINT32);
    compare_text(tally, "the key of a pmix_info_t", info.key, "ferry");
    compare(tally, "the type of a pmix_info_t", info.value.type, PMIX_UINT32);
    compare(tally, "the value of a pmix_info_t", info.value.data.uint32, 7);
#endif
}

/* The argument names a file for the number of endpoint slots. */
int main(int argc, char **argv)
{
    tally_t tally = {0};
    compare_sizes(&tally);
    compare_contents(&tally);
    if (tally.differences > MOST_SHOWN) {
        printf("and %d more differ\n", tally.differences - MOST_SHOWN);
    }
    if (tally.classes < FEWEST_CLASSES) {
        printf("the libraries export only %d of their classes\n", tally.classes);
    }
    if (tally.differences > 0 || tally.classes < FEWEST_CLASSES || argc != 2) {
        return EXIT_FAILURE;
    }
    FILE *slots = fopen(argv[1], "w");
    if (slots == NULL) {
        perror(argv[1]);
        return EXIT_FAILURE;
    }
    fprintf(slots, "%zu\n", endpoint_slots());
    printf("%d classes and %d variables agree\n", tally.classes, tally.variables);
    return fclose(slots) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
