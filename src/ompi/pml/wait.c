/* MPI_Wait and its kin never call the PML, so ferry stands in front of the host's versions. It
 * waits in its own tighter loop, where a stall report can see what for, and then lets the host
 * deal with statuses and errors. */
#include "ompi/pml/pml.h"

#include "ompi/common/progress.h"
#include "ompi/pml/diag.h"

#define REQUESTS_PER_TURN 64

typedef struct request_wait {
    ferry_wait_t wait;
    ompi_request_t *const *requests;
    size_t count;
    bool any;
} request_wait_t;

static ompi_request_fns_t host_functions;

static void describe(const ferry_wait_t *wait, ferry_wait_desc_t *desc)
{
    const request_wait_t *waiting = (const request_wait_t *)wait;
    ferry_pml_describe_requests(desc, waiting->requests, waiting->count, waiting->any);
}

static bool is_pending(const ompi_request_t *request)
{
    return !ferry_host_is_complete(request) && request->req_state != OMPI_REQUEST_INACTIVE;
}

static FERRY_ALWAYS_INLINE void await_one(ompi_request_t *request, const char *call)
{
    request_wait_t waiting;
    waiting.wait.call = call;
    waiting.wait.describe = describe;
    waiting.requests = &request;
    waiting.count = 1;
    waiting.any = false;
    unsigned turns = 0;
    while (!ferry_host_is_complete(request)) {
        ferry_host_watched_turn(&waiting.wait, &turns, !ferry_pml_owns(request));
    }
    ferry_host_end_turns(&waiting.wait, turns);
}

int ferry_pml_wait_and_free(ompi_request_t *handle, const char *call, ompi_status_public_t *status)
{
    await_one(handle, call);
    if (ferry_pml_free_if_plain(handle, status)) {
        return OMPI_SUCCESS;
    }
    if (status != MPI_STATUS_IGNORE) {
        OMPI_COPY_STATUS(status, handle->req_status, false);
    }
    int error = handle->req_status.MPI_ERROR;
    ferry_pml_request_free(&handle);
    return error;
}

static int wait_one(ompi_request_t **handle, ompi_status_public_t *status)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    if (*handle == &ompi_request_empty && status == MPI_STATUS_IGNORE) {
        *handle = MPI_REQUEST_NULL;
        return OMPI_SUCCESS;
    }
    await_one(*handle, "MPI_Wait");
    if (ferry_pml_free_if_plain(*handle, status)) {
        *handle = MPI_REQUEST_NULL;
        return OMPI_SUCCESS;
    }
    return host_functions.req_wait(handle, status);
}

/* For a request that is not pending. */
static bool has_failed(const ompi_request_t *request)
{
    return request->req_status.MPI_ERROR != MPI_SUCCESS &&
           request->req_state != OMPI_REQUEST_INACTIVE;
}

static bool any_has_failed(size_t count, ompi_request_t *const *requests)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_pending(requests[i]) && has_failed(requests[i])) {
            return true;
        }
    }
    return false;
}

/* What the host's MPI_Waitall does after an error, which it cannot do with threads: in 4.1 it then
 * waits for ever for a signal that nobody sends. */
static int give_up_on_pending(size_t count, ompi_request_t **handles,
                              ompi_status_public_t *statuses)
{
    for (size_t i = 0; i < count; i++) {
        ompi_status_public_t *status =
            statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i];
        int error =
            is_pending(handles[i]) ? MPI_ERR_PENDING : host_functions.req_wait(&handles[i], status);
        if (status != MPI_STATUS_IGNORE) {
            status->MPI_ERROR = error;
        }
    }
    return MPI_ERR_IN_STATUS;
}

/* No request is pending. The host's MPI_Testall overlooks the error of a persistent one. */
static int retire_all(size_t count, ompi_request_t **handles, ompi_status_public_t *statuses,
                      bool some_failed)
{
    int all_complete;
    int error = host_functions.req_test_all(count, handles, &all_complete, statuses);
    return some_failed ? MPI_ERR_IN_STATUS : error;
}

/* Frees a complete request of which nobody wants more than that it is gone. */
static bool retire_quietly(ompi_request_t **handle)
{
    return ferry_pml_owns(*handle) && !(*handle)->req_persistent &&
           (*handle)->req_status.MPI_ERROR == MPI_SUCCESS &&
           ferry_pml_request_free(handle) == OMPI_SUCCESS;
}

/* From `first` on. Returns the index of the first request that is left. */
static size_t free_plain(size_t first, size_t count, ompi_request_t **handles)
{
    for (size_t i = first; i < count; i++) {
        if (handles[i] != &ompi_request_empty && handles[i] != MPI_REQUEST_NULL &&
            !ferry_pml_free_if_plain(handles[i], MPI_STATUS_IGNORE)) {
            return i;
        }
        handles[i] = MPI_REQUEST_NULL;
    }
    return count;
}

static int wait_all(size_t count, ompi_request_t **handles, ompi_status_public_t *statuses)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    request_wait_t waiting = {{.call = "MPI_Waitall", .describe = describe}, handles, count, false};
    unsigned turns = 0;
    size_t unchecked_turns = 0;
    bool failed = false;
    bool passed_a_failure = false;
    bool all_retired = statuses == MPI_STATUSES_IGNORE;
    for (size_t next = 0; next < count && !failed;) {
        if (all_retired && (next = free_plain(next, count, handles)) == count) {
            break;
        }
        if (!is_pending(handles[next])) {
            all_retired = all_retired && retire_quietly(&handles[next]);
            passed_a_failure |= !all_retired && has_failed(handles[next]);
            next++;
        } else if (unchecked_turns == count + FERRY_TURNS_BEFORE_LISTING) {
            /* An error ends the wait: the other requests may depend on its being handled. */
            unchecked_turns = 0;
            failed = any_has_failed(count, handles);
        } else {
            unchecked_turns++;
            ferry_host_watched_turn(&waiting.wait, &turns, !ferry_pml_owns(handles[next]));
        }
    }
    ferry_host_end_turns(&waiting.wait, turns);
    if (failed) {
        return give_up_on_pending(count, handles, statuses);
    }
    return all_retired ? OMPI_SUCCESS : retire_all(count, handles, statuses, passed_a_failure);
}

static int test_all(size_t count, ompi_request_t **handles, int *completed,
                    ompi_status_public_t *statuses)
{
    bool some_failed = false;
    bool has_polled = false;
    for (size_t i = 0; i < count; i++) {
        if (!has_polled && is_pending(handles[i])) {
            has_polled = true;
            opal_progress();
        }
        if (is_pending(handles[i])) {
            *completed = false;
            return OMPI_SUCCESS;
        }
        some_failed |= has_failed(handles[i]);
    }
    *completed = true;
    return retire_all(count, handles, statuses, some_failed);
}

/* False if none is active. */
static bool all_active_are_pending(size_t count, ompi_request_t *const *requests)
{
    bool any_pending = false;
    for (size_t i = 0; i < count; i++) {
        if (is_pending(requests[i])) {
            any_pending = true;
        } else if (requests[i]->req_state != OMPI_REQUEST_INACTIVE) {
            return false;
        }
    }
    return any_pending;
}

/* The host's MPI_Testany overlooks it too. A request that it has freed is now the null one. */
static int test_any(size_t count, ompi_request_t **handles, int *index, int *completed,
                    ompi_status_public_t *status)
{
    if (all_active_are_pending(count, handles)) {
        opal_progress();
        if (all_active_are_pending(count, handles)) {
            *index = MPI_UNDEFINED;
            *completed = false;
            return OMPI_SUCCESS;
        }
    }
    int error = host_functions.req_test_any(count, handles, index, completed, status);
    return error == OMPI_SUCCESS && *index != MPI_UNDEFINED ? handles[*index]->req_status.MPI_ERROR
                                                            : error;
}

/* Afterwards the host's version returns at once. */
static void await_any(const char *call, size_t count, ompi_request_t **handles)
{
    request_wait_t waiting = {{.call = call, .describe = describe}, handles, count, true};
    unsigned turns = 0;
    while (all_active_are_pending(count, handles)) {
        /* Looking at a long list must not take the place of polling. */
        for (size_t turn = 0; turn <= count / REQUESTS_PER_TURN; turn++) {
            ferry_host_watched_turn(&waiting.wait, &turns, true);
        }
    }
    ferry_host_end_turns(&waiting.wait, turns);
}

static int wait_any(size_t count, ompi_request_t **handles, int *index,
                    ompi_status_public_t *status)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    await_any("MPI_Waitany", count, handles);
    return host_functions.req_wait_any(count, handles, index, status);
}

static int wait_some(size_t count, ompi_request_t **handles, int *completed, int *indices,
                     ompi_status_public_t *statuses)
{
    FERRY_NOTE_CALLER(&ferry_ompi_worker);
    await_any("MPI_Waitsome", count, handles);
    return host_functions.req_wait_some(count, handles, completed, indices, statuses);
}

void ferry_pml_take_over_waits(void)
{
    host_functions = ompi_request_functions;
    ompi_request_functions.req_wait = wait_one;
    ompi_request_functions.req_wait_all = wait_all;
    ompi_request_functions.req_wait_any = wait_any;
    ompi_request_functions.req_wait_some = wait_some;
    ompi_request_functions.req_test_all = test_all;
    ompi_request_functions.req_test_any = test_any;
}

void ferry_pml_hand_back_waits(void)
{
    if (ompi_request_functions.req_wait == wait_one) {
        ompi_request_functions = host_functions;
    }
}
