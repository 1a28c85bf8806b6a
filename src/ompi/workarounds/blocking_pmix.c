#include "ompi/workarounds/blocking_pmix.h"

#include "ompi/compat/compat.h"

#include <ompi/communicator/communicator.h>
#include <pthread.h>

#include "core/log.h"
#include "ompi/compat/fence.h"
#include "ompi/workarounds/imports.h"
#include "ompi/workarounds/notice.h"

static void report(const char *pmix_call, const char *mpi_call)
{
    ferry_workaround_left_out(
        OPAL_PROC_MY_NAME.vpid == 0,
        "this Open MPI's call of %s cannot be replaced, so no message moves during %s. Have all "
        "messages received before that%s.",
        pmix_call, mpi_call, FERRY_OMPI_5 ? ", or link Open MPI to a shared PMIx" : "");
}

#if FERRY_OMPI_5

static ferry_import_t fence_import;
static ferry_import_t construct_import;
static void (*construct_callback)(void);

typedef struct construct_call {
    const char *name;
    const pmix_proc_t *procs;
    size_t count;
    const pmix_info_t *info;
    size_t info_count;
    pmix_info_t **results;
    size_t *result_count;
    ferry_fence_request_t request;
} construct_call_t;

static void *construct_in_thread(void *argument)
{
    construct_call_t *call = argument;
    ferry_fence_complete(PMIx_Group_construct(call->name, call->procs, call->count, call->info,
                                              call->info_count, call->results, call->result_count),
                         &call->request);
    return NULL;
}

/* A thread makes the call, because the nonblocking form leaves the results and the bookkeeping to
 * its caller. */
static pmix_status_t construct(const char *name, const pmix_proc_t *procs, size_t count,
                               const pmix_info_t *info, size_t info_count, pmix_info_t **results,
                               size_t *result_count) /* NOLINT: PMIx writes it */
{
    construct_callback();
    construct_call_t call = {name, procs, count, info, info_count, results, result_count, {0}};
    pthread_t thread;
    if (pthread_create(&thread, NULL, construct_in_thread, &call) != 0) {
        ferry_out_of_memory("a thread");
    }
    pmix_status_t status = ferry_fence_wait(&call.request);
    pthread_join(thread, NULL);
    return status;
}

void ferry_blocking_pmix_replace(void (*before_construct)(void))
{
    const void *libmpi = (const void *)ompi_comm_free;
    construct_callback = before_construct;
    if (!ferry_import_redirect(&fence_import, libmpi, "PMIx_Fence",
                               (ferry_function_t *)ferry_fence)) {
        report("PMIx_Fence", "MPI_Comm_disconnect");
    }
    if (!ferry_import_redirect(&construct_import, libmpi, "PMIx_Group_construct",
                               (ferry_function_t *)construct)) {
        report("PMIx_Group_construct", "MPI_Comm_create_from_group");
    }
}

void ferry_blocking_pmix_restore(void)
{
    ferry_import_restore(&fence_import);
    ferry_import_restore(&construct_import);
}

#else

static opal_pmix_base_module_fence_fn_t original_fence;

void ferry_blocking_pmix_replace(void (*before_construct)(void))
{
    (void)before_construct;
    if (opal_pmix.fence_nb != NULL) {
        original_fence = opal_pmix.fence;
        opal_pmix.fence = ferry_fence;
    } else {
        report("PMIx_Fence", "MPI_Comm_disconnect");
    }
}

void ferry_blocking_pmix_restore(void)
{
    if (opal_pmix.fence == ferry_fence) {
        opal_pmix.fence = original_fence;
    }
}

#endif
