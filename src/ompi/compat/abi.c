/* Every release from 3.0 to 5.0 calls its library libmpi.so.40, so the loader lets any in. */
#include <ompi_config.h>

#include "ompi/compat/abi.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/group/group.h>
#include <ompi/message/message.h>
#include <ompi/request/request.h>
#include <ompi/win/win.h>
#include <opal/class/opal_free_list.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/mca/base/mca_base_var.h>
#include <opal/util/proc.h>

#include "select/notice.h"
#include "select/report.h"

#ifndef OPAL_ENABLE_FT_MPI
#define OPAL_ENABLE_FT_MPI 0
#endif

/* A structure's size does not show fields that move within it, so these are compared too. */
typedef struct build {
    const char *version;
    bool debug;
    bool cuda;            /* moves fields in 4.1 only */
    bool fault_tolerance; /* from 5.0 */
    long max_object_name;
} build_t;

#define CLASS(type) #type, sizeof(type)

/* Not ompi_proc_t: it ends in a slot for each of the host's components, which ferry never reads. */
static const struct {
    const char *name;
    size_t size;
} classes[] = {
    {CLASS(opal_object_t)},        {CLASS(opal_list_t)},         {CLASS(opal_free_list_t)},
    {CLASS(opal_pointer_array_t)}, {CLASS(opal_proc_t)},         {CLASS(opal_datatype_t)},
    {CLASS(opal_convertor_t)},     {CLASS(mca_base_var_t)},      {CLASS(ompi_datatype_t)},
    {CLASS(ompi_group_t)},         {CLASS(ompi_communicator_t)}, {CLASS(ompi_request_t)},
    {CLASS(ompi_message_t)},       {CLASS(ompi_win_t)}};

/* 0 if the host has no such class. opal_class_t itself is the same in every build. */
static size_t running_size(ferry_arena_t *arena, const char *type)
{
    const opal_class_t *class = dlsym(RTLD_DEFAULT, ferry_format(arena, "%s_class", type));
    return class != NULL ? class->cls_sizeof : 0;
}

static build_t compiled_build(ferry_arena_t *arena)
{
    return (build_t){.version =
                         ferry_format(arena, "%d.%d.%d%s", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                      OMPI_RELEASE_VERSION, OMPI_GREEK_VERSION),
                     .debug = OPAL_ENABLE_DEBUG,
                     .cuda = OPAL_CUDA_SUPPORT,
                     .fault_tolerance = OPAL_ENABLE_FT_MPI,
                     .max_object_name = OPAL_MAX_OBJECT_NAME};
}

/* The host exports no such limit, but ompi_datatype_t adds a name to opal_datatype_t, which has one
 * too. Only a change in both by the same amount is put down to it. */
static long running_max_object_name(ferry_arena_t *arena, bool debug)
{
    long object = (long)running_size(arena, "opal_object_t") - (long)sizeof(opal_object_t);
    long opal = (long)running_size(arena, "opal_datatype_t") - (long)sizeof(opal_datatype_t);
    long ompi = (long)running_size(arena, "ompi_datatype_t") - (long)sizeof(ompi_datatype_t);
    long growth = opal - (debug != OPAL_ENABLE_DEBUG ? object : 0);
    return OPAL_MAX_OBJECT_NAME + (ompi - opal == growth ? growth : 0);
}

static build_t running_build(ferry_arena_t *arena)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = ""; /* "Open MPI v4.1.4, package: ..." */
    int length;
    PMPI_Get_library_version(text, &length);
    text[strcspn(text, ",")] = '\0';
    const bool *cuda = dlsym(RTLD_DEFAULT, "opal_built_with_cuda_support");
    /* Without debugging, an object is only its class and its count of references. */
    bool debug = running_size(arena, "opal_object_t") > 2 * sizeof(void *);
    return (build_t){.version = ferry_printable(arena, text + strcspn(text, "0123456789")),
                     .debug = debug,
                     .cuda = cuda != NULL && *cuda,
                     .fault_tolerance = dlsym(RTLD_DEFAULT, "ompi_ftmpi_enabled") != NULL,
                     .max_object_name = running_max_object_name(arena, debug)};
}

/* In the words of Open MPI's configure. Two builds fit if they read the same. */
static const char *describe(ferry_arena_t *arena, build_t build)
{
    const char *of_series = strtol(build.version, NULL, 10) < 5
                                ? (build.cuda ? "--with-cuda" : "--without-cuda")
                                : (build.fault_tolerance ? "--with-ft" : "--without-ft");
    return ferry_format(arena, "Open MPI v%s (--%s-debug %s --with-max-object-name=%ld)",
                        build.version, build.debug ? "enable" : "disable", of_series,
                        build.max_object_name);
}

/* " Here opal_convertor_t has 280 bytes, not 264." or "" */
static const char *differing_sizes(ferry_arena_t *arena)
{
    ferry_names_t differences = {0};
    for (size_t i = 0; i < FERRY_COUNT(classes); i++) {
        size_t size = running_size(arena, classes[i].name);
        if (size != classes[i].size) {
            ferry_names_add(arena, &differences,
                            ferry_format(arena, "%s has %zu bytes, not %zu", classes[i].name, size,
                                         classes[i].size));
        }
    }
    return differences.count == 0
               ? ""
               : ferry_format(arena, " Here %s.", ferry_names_join(arena, &differences, "; "));
}

static const char *running_library(ferry_arena_t *arena)
{
    Dl_info library = {.dli_fname = "libmpi"};
    dladdr(dlsym(RTLD_DEFAULT, "ompi_mpi_init"), &library);
    return ferry_printable(arena, library.dli_fname);
}

void ferry_abi_check(ferry_verdict_t *verdict)
{
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    const char *compiled = describe(arena, compiled_build(arena));
    const char *running = describe(arena, running_build(arena));
    const char *sizes = differing_sizes(arena);
    if (strcmp(compiled, running) == 0 && *sizes == '\0') {
        return;
    }
    ferry_verdict_decline(
        verdict, ferry_format(arena, "it was built for %s, and this is %s", compiled, running));
    ferry_notify(verdict, FERRY_NOTICE_HOST_MISMATCH,
                 "Rebuild ferry for this Open MPI (./configure --with-ompi=ITS_PREFIX, then make "
                 "install), or take ferry off this one's component path",
                 "The ABI differs: %s, in %s.%s", verdict->summary, running_library(arena), sizes);
}

bool ferry_abi_matches(void)
{
    ferry_verdict_t *verdict = ferry_verdict_new(NULL);
    ferry_abi_check(verdict);
    bool matches = verdict->notice_count == 0;
    ferry_verdict_free(verdict);
    return matches;
}

void ferry_abi_report(const char *headline)
{
    ferry_verdict_t *verdict = ferry_verdict_new(NULL);
    ferry_abi_check(verdict);
    fprintf(stderr, "ferry: %s\n%s", headline,
            ferry_report_notices(verdict, FERRY_SCOPE_ALL, false));
    ferry_verdict_free(verdict);
}

bool ferry_abi_is_first_rank(void)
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
