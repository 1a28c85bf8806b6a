#include <ompi_config.h>

#include "ompi/compat/build.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>
#include <opal/class/opal_object.h>
#include <opal/mca/mca.h>

#include "select/notice.h"

void *ferry_host_symbol(const char *name)
{
    void *symbol = dlsym(RTLD_DEFAULT, name);
    void *library = symbol == NULL ? dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library != NULL) {
        symbol = dlsym(library, name);
        dlclose(library);
    }
    return symbol;
}

const char *ferry_host_version(ferry_arena_t *arena)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = ""; /* "Open MPI v4.1.4, package: ..." */
    int length;
    int (*get_version)(char *, int *) = ferry_host_symbol("PMPI_Get_library_version");
    if (get_version != NULL) {
        get_version(text, &length);
    }
    text[strcspn(text, ",")] = '\0';
    return ferry_printable(arena, text + strcspn(text, "0123456789"));
}

const char *ferry_host_library(void)
{
    Dl_info library = {.dli_fname = "libmpi"};
    dladdr(ferry_host_symbol("ompi_mpi_init"), &library);
    return library.dli_fname;
}

const char *ferry_host_selected_pml(void)
{
    const mca_base_component_t *pml = ferry_host_symbol("mca_pml_base_selected_component");
    return pml != NULL ? pml->mca_component_name : "unknown";
}

bool ferry_host_is_first_rank(void)
{
    static const char *const variables[] = {"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < FERRY_COUNT(variables); i++) {
        const char *rank = getenv(variables[i]);
        if (rank != NULL) {
            return strcmp(rank, "0") == 0;
        }
    }
    return true;
}

/* 0 if the host has no such class. opal_class_t itself is the same in every build. */
static size_t running_size(ferry_arena_t *arena, const char *type)
{
    const opal_class_t *class = ferry_host_symbol(ferry_format(arena, "%s_class", type));
    return class != NULL ? class->cls_sizeof : 0;
}

static long growth_of(ferry_arena_t *arena, const ferry_build_t *build, const char *type)
{
    ferry_for_each (class, build->classes, build->class_count) {
        if (strcmp(class->name, type) == 0) {
            return (long)running_size(arena, type) - (long)class->size;
        }
    }
    return 0;
}

/* The host exports no such limit, but ompi_datatype_t adds a name to opal_datatype_t, which has one
 * too. Only a change in both by the same amount is put down to it. */
static long running_max_object_name(ferry_arena_t *arena, const ferry_build_t *build, bool debug)
{
    long opal = growth_of(arena, build, "opal_datatype_t");
    long ompi = growth_of(arena, build, "ompi_datatype_t");
    long growth =
        opal - (debug != build->host.debug ? growth_of(arena, build, "opal_object_t") : 0);
    return build->host.max_object_name + (ompi - opal == growth ? growth : 0);
}

static ferry_host_options_t running_options(ferry_arena_t *arena, const ferry_build_t *build)
{
    const bool *cuda = ferry_host_symbol("opal_built_with_cuda_support");
    /* Without debugging, an object is only its class and its count of references. */
    bool debug = running_size(arena, "opal_object_t") > 2 * sizeof(void *);
    return (ferry_host_options_t){.version = ferry_host_version(arena),
                                  .debug = debug,
                                  .cuda = cuda != NULL && *cuda,
                                  .fault_tolerance =
                                      ferry_host_symbol("ompi_ftmpi_enabled") != NULL,
                                  .max_object_name = running_max_object_name(arena, build, debug)};
}

/* In the words of Open MPI's configure. Two hosts are alike if they read the same. */
static const char *describe(ferry_arena_t *arena, ferry_host_options_t host)
{
    const char *of_series = strtol(host.version, NULL, 10) < 5
                                ? (host.cuda ? "--with-cuda" : "--without-cuda")
                                : (host.fault_tolerance ? "--with-ft" : "--without-ft");
    return ferry_format(arena, "Open MPI v%s (--%s-debug %s --with-max-object-name=%ld)",
                        host.version, host.debug ? "enable" : "disable", of_series,
                        host.max_object_name);
}

/* " Here opal_convertor_t has 280 bytes, not 264." or "" */
static const char *differing_sizes(ferry_arena_t *arena, const ferry_build_t *build)
{
    ferry_names_t differences = {0};
    ferry_for_each (class, build->classes, build->class_count) {
        size_t size = running_size(arena, class->name);
        if (size != class->size) {
            ferry_names_add(
                arena, &differences,
                ferry_format(arena, "%s has %zu bytes, not %zu", class->name, size, class->size));
        }
    }
    return differences.count == 0
               ? ""
               : ferry_format(arena, " Here %s.", ferry_names_join(arena, &differences, "; "));
}

bool ferry_build_fits(const ferry_build_t *build)
{
    ferry_arena_t arena = {0};
    bool fits = strcmp(describe(&arena, build->host),
                       describe(&arena, running_options(&arena, build))) == 0 &&
                *differing_sizes(&arena, build) == '\0';
    ferry_arena_free(&arena);
    return fits;
}

static bool has_file(ferry_arena_t *arena, const char *folder, const char *name)
{
    return access(ferry_format(arena, "%s/%s", folder, name), F_OK) == 0;
}

/* The nearest folder above libmpi that has bin/ompi_info, or NULL. Debian keeps its headers in the
 * folder openmpi beside libmpi. */
static const char *running_prefix(ferry_arena_t *arena, bool *has_headers)
{
    char *folder = ferry_real_path(arena, ferry_host_library());
    *has_headers = false;
    for (char *slash; (slash = strrchr(folder, '/')) != NULL;) {
        *slash = '\0';
        *has_headers = *has_headers || has_file(arena, folder, "include/openmpi/ompi_config.h") ||
                       has_file(arena, folder, "openmpi/include/openmpi/ompi_config.h");
        if (has_file(arena, folder, "bin/ompi_info")) {
            return folder;
        }
    }
    return NULL;
}

bool ferry_build_has_host_prefix(const ferry_build_t *build)
{
    ferry_arena_t arena = {0};
    bool has_headers;
    const char *prefix = running_prefix(&arena, &has_headers);
    bool same = prefix != NULL && strcmp(prefix, build->host_prefix) == 0;
    ferry_arena_free(&arena);
    return same;
}

static const char *shell_word(ferry_arena_t *arena, const char *text)
{
    if (ferry_matches(text, "+([A-Za-z0-9_=/.,:+@%-])")) {
        return text;
    }
    const char *word = "";
    for (; *text != '\0'; text++) {
        word = ferry_format(arena, *text == '\'' ? "%s'\\%c'" : "%s%c", word, *text);
    }
    return ferry_format(arena, "'%s'", word);
}

const char *ferry_build_commands(ferry_arena_t *arena, const ferry_build_t *build)
{
    bool has_headers;
    const char *prefix = running_prefix(arena, &has_headers);
    const char *version = ferry_host_version(arena);
    /* 5.0 leaves some headers out of every installation. */
    const char *source =
        has_headers && strtol(version, NULL, 10) < 5
            ? ""
            : ferry_format(arena, " --with-ompi-source=openmpi-%s.tar.bz2", version);
    return ferry_format(
        arena, "./configure%s%s --with-ompi=%s%s && make install", build->options_for_any_host,
        ferry_build_has_host_prefix(build) ? build->options_for_this_host : "",
        prefix != NULL ? shell_word(arena, ferry_printable(arena, prefix)) : "ITS_PREFIX", source);
}

ferry_notice_t ferry_build_mismatch(ferry_arena_t *arena, const ferry_build_t *const *builds,
                                    size_t count, const char **summary)
{
    ferry_names_t hosts = {0};
    for (size_t i = 0; i < count; i++) {
        ferry_names_add(arena, &hosts, describe(arena, builds[i]->host));
    }
    *summary = ferry_format(arena, "it was built for %s, and this is %s",
                            ferry_names_join(arena, &hosts, " and for "),
                            describe(arena, running_options(arena, builds[0])));
    const char *fix =
        ferry_matches(ferry_host_version(arena), "@(4.1|5.0).*")
            ? ferry_format(arena,
                           "Rebuild ferry for this Open MPI, or take ferry off its component path. "
                           "In ferry's source, run: %s",
                           ferry_build_commands(arena, builds[0]))
            : "Use Open MPI 4.1 or 5.0, the only series that ferry can be built for, or take ferry "
              "off this one's component path";
    return (ferry_notice_t){.code = ferry_code_name(FERRY_NOTICE_HOST_MISMATCH),
                            .message =
                                ferry_format(arena, "The ABI differs: %s, in %s.%s", *summary,
                                             ferry_printable(arena, ferry_host_library()),
                                             differing_sizes(arena, builds[0])),
                            .fix = fix};
}
