/* The module's entries for put, get and the accumulate calls. */
#include "ompi/osc/module.h"

#include "ompi/common/worker.h"
#include "ompi/osc/request.h"
#include "ompi/osc/types.h"
#include "rma/shm/direct.h"

typedef struct side {
    const void *address;
    int count;
    ompi_datatype_t *datatype; /* NULL if the call has no such buffer */
} side_t;

typedef struct call {
    const char *name;
    ompi_win_t *win;
    int rank;
    ptrdiff_t displacement;
    side_t remote;
    side_t operand;
    side_t result;
    ferry_op_t op;
    bool atomic;
    ompi_request_t **request; /* or NULL */
} call_t;

static int measure(const call_t *call, const side_t *side, ferry_layout_t *layout,
                   ferry_span_t *span)
{
    const ferry_window_t *window = ferry_osc_window(call->win);
    /* The host has not checked the result's. */
    if (side->count < 0) {
        return ferry_window_error(window, MPI_ERR_COUNT, "%s: a count is negative.", call->name);
    }
    if (side->datatype == MPI_DATATYPE_NULL || !ompi_datatype_is_committed(side->datatype)) {
        return ferry_window_error(window, MPI_ERR_TYPE, "%s: a datatype is null or not committed.",
                                  call->name);
    }
    int error = ferry_osc_measure(layout, span, side->address, side->count, side->datatype);
    return error == MPI_SUCCESS
               ? error
               : ferry_window_error(window, error,
                                    "%s: %d of a datatype of %zu bytes are too many.", call->name,
                                    side->count, side->datatype->super.size);
}

static int choose_update(const call_t *call, ferry_update_t *update)
{
    if (!call->atomic) {
        *update = call->op == FERRY_OP_REPLACE ? FERRY_PUT : FERRY_GET;
        return MPI_SUCCESS;
    }
    /* A mixture of predefined types has no elements to keep whole. */
    ompi_datatype_t *predefined =
        ompi_datatype_get_single_predefined_type_from_args(call->remote.datatype);
    *update = predefined == NULL || predefined->super.size == 0
                  ? (ferry_update_t){.op = call->op, .grain = 1, .atomic = true}
                  : ferry_osc_update(call->op, predefined);
    if (!ferry_osc_update_is_defined(*update)) {
        return ferry_window_error(ferry_osc_window(call->win), MPI_ERR_OP,
                                  "%s: the operation is not predefined, or not defined on %s.",
                                  call->name,
                                  predefined == NULL ? "mixed types" : predefined->name);
    }
    return MPI_SUCCESS;
}

/* As with a send and a receive, the destination may be the larger. */
static int choose_length(const call_t *call, ferry_operation_t *operation)
{
    const ferry_window_t *window = ferry_osc_window(call->win);
    size_t remote = operation->remote.size;
    size_t operand = call->op == FERRY_OP_COMPARE_AND_SWAP ? remote : operation->operand.size;
    operation->length = operation->fetches ? remote : operand;
    if (operand > remote || (operation->fetches && remote > operation->result.size)) {
        return ferry_window_error(window, MPI_ERR_TRUNCATE, "%s: %zu bytes do not fit into %zu.",
                                  call->name, operand > remote ? operand : remote,
                                  operand > remote ? remote : operation->result.size);
    }
    if ((call->op != FERRY_OP_NONE && operand < operation->length) ||
        operation->length % operation->update.grain != 0) {
        return ferry_window_error(window, MPI_ERR_TYPE,
                                  "%s: the origin's %zu bytes do not match the target's %zu.",
                                  call->name, operand, remote);
    }
    return MPI_SUCCESS;
}

static int prepare(const call_t *call, ferry_operation_t *operation, ferry_span_t *span)
{
    ferry_span_t unused;
    int error = measure(call, &call->remote, &operation->remote, span);
    if (error == MPI_SUCCESS && call->op != FERRY_OP_NONE) {
        error = measure(call, &call->operand, &operation->operand, &unused);
    }
    if (error == MPI_SUCCESS && operation->fetches) {
        error = measure(call, &call->result, &operation->result, &unused);
    }
    error = error != MPI_SUCCESS ? error : choose_update(call, &operation->update);
    return error != MPI_SUCCESS ? error : choose_length(call, operation);
}

static bool lay_out_side(const side_t *side, ferry_layout_t *layout)
{
    return layout->size == 0 || ferry_host_lay_out(layout, (size_t)side->count, side->datatype);
}

static int lay_out(const call_t *call, ferry_operation_t *operation)
{
    if (lay_out_side(&call->remote, &operation->remote) &&
        lay_out_side(&call->operand, &operation->operand) &&
        lay_out_side(&call->result, &operation->result)) {
        return MPI_SUCCESS;
    }
    return ferry_window_error(
        ferry_osc_window(call->win), MPI_ERR_NO_MEM,
        "%s: there is no memory to list the blocks of a datatype. Move the data "
        "in several calls.",
        call->name);
}

static const ferry_gpu_t *device_of(const side_t *side, const ferry_layout_t *layout)
{
    return layout->size == 0
               ? NULL
               : ferry_host_device_of(side->address, (size_t)side->count, side->datatype);
}

static FERRY_NOINLINE int perform(const call_t *call)
{
    ferry_operation_t operation = {.call = call->name, .fetches = call->result.datatype != NULL};
    ferry_osc_request_t *request = call->request == NULL ? NULL : ferry_osc_request_new(call->win);
    operation.callback = request == NULL ? NULL : &request->callback;
    ferry_span_t span = {0};
    ferry_window_t *window = ferry_osc_window(call->win);
    int error = prepare(call, &operation, &span);
    if (error == MPI_SUCCESS) {
        error = ferry_access_check(window, call->rank, call->displacement, span, &operation);
    }
    if (error == MPI_SUCCESS && operation.length > 0) {
        error = lay_out(call, &operation);
    }
    if (error == MPI_SUCCESS && operation.length > 0) {
        if (ferry_devices_present(&ferry_ompi_worker)) {
            operation.operand_device = device_of(&call->operand, &operation.operand);
            operation.result_device = device_of(&call->result, &operation.result);
        }
        error = ferry_access(window, call->rank, call->displacement, &operation);
    }
    ferry_layout_free(&operation.remote);
    ferry_layout_free(&operation.operand);
    ferry_layout_free(&operation.result);

    if (request != NULL) {
        if (operation.callback != NULL) {
            ferry_local_fence();
            ferry_osc_request_complete(request);
        }
        *call->request = &request->base;
        if (error != MPI_SUCCESS) {
            ferry_osc_request_free(call->request);
        }
    }
    return error;
}

static FERRY_ALWAYS_INLINE bool are_same_basics(int count, const ompi_datatype_t *datatype,
                                                int target_count,
                                                const ompi_datatype_t *target_datatype)
{
    return datatype == target_datatype && count == target_count && ferry_osc_is_basic(datatype);
}

static FERRY_NOINLINE int rput(const void *address, int count, ompi_datatype_t *datatype, int rank,
                               ptrdiff_t displacement, int target_count,
                               ompi_datatype_t *target_datatype, ompi_win_t *win,
                               ompi_request_t **request)
{
    return perform(&(call_t){.name = request == NULL ? "MPI_Put" : "MPI_Rput",
                             .win = win,
                             .rank = rank,
                             .displacement = displacement,
                             .remote = {NULL, target_count, target_datatype},
                             .operand = {address, count, datatype},
                             .op = FERRY_OP_REPLACE,
                             .request = request});
}

static FERRY_NOINLINE int put_many(const void *address, int count, ompi_datatype_t *datatype,
                                   int rank, ptrdiff_t displacement, int target_count,
                                   ompi_datatype_t *target_datatype, ompi_win_t *win)
{
    if (FERRY_LIKELY(are_same_basics(count, datatype, target_count, target_datatype) &&
                     ferry_access_short(ferry_osc_window(win), rank, displacement, FERRY_PUT,
                                        address, NULL, count * datatype->super.size))) {
        return MPI_SUCCESS;
    }
    return rput(address, count, datatype, rank, displacement, target_count, target_datatype, win,
                NULL);
}

static FERRY_ALWAYS_INLINE bool is_one_word(int count, const ompi_datatype_t *datatype,
                                            int target_count,
                                            const ompi_datatype_t *target_datatype)
{
    return are_same_basics(count, datatype, target_count, target_datatype) &&
           count * datatype->super.size == sizeof(uint64_t);
}

static int put(const void *address, int count, ompi_datatype_t *datatype, int rank,
               ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype,
               ompi_win_t *win)
{
    ferry_window_t *window = ferry_osc_window(win);
    char *word;
    if (is_one_word(count, datatype, target_count, target_datatype) &&
        ferry_find_word(window, rank, displacement, sizeof(uint64_t), &word)) {
        memmove(word, address, sizeof(uint64_t));
        return ferry_window_progress_periodically(window);
    }
    return put_many(address, count, datatype, rank, displacement, target_count, target_datatype,
                    win);
}

static FERRY_NOINLINE int rget(void *address, int count, ompi_datatype_t *datatype, int rank,
                               ptrdiff_t displacement, int target_count,
                               ompi_datatype_t *target_datatype, ompi_win_t *win,
                               ompi_request_t **request)
{
    return perform(&(call_t){.name = request == NULL ? "MPI_Get" : "MPI_Rget",
                             .win = win,
                             .rank = rank,
                             .displacement = displacement,
                             .remote = {NULL, target_count, target_datatype},
                             .result = {address, count, datatype},
                             .op = FERRY_OP_NONE,
                             .request = request});
}

static FERRY_NOINLINE int get_many(void *address, int count, ompi_datatype_t *datatype, int rank,
                                   ptrdiff_t displacement, int target_count,
                                   ompi_datatype_t *target_datatype, ompi_win_t *win)
{
    if (FERRY_LIKELY(are_same_basics(count, datatype, target_count, target_datatype) &&
                     address != NULL &&
                     ferry_access_short(ferry_osc_window(win), rank, displacement, FERRY_GET, NULL,
                                        address, count * datatype->super.size))) {
        return MPI_SUCCESS;
    }
    return rget(address, count, datatype, rank, displacement, target_count, target_datatype, win,
                NULL);
}

static int get(void *address, int count, ompi_datatype_t *datatype, int rank,
               ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype,
               ompi_win_t *win)
{
    ferry_window_t *window = ferry_osc_window(win);
    char *word;
    if (is_one_word(count, datatype, target_count, target_datatype) &&
        ferry_find_word(window, rank, displacement, sizeof(uint64_t), &word)) {
        memmove(address, word, sizeof(uint64_t));
        return ferry_window_progress_periodically(window);
    }
    return get_many(address, count, datatype, rank, displacement, target_count, target_datatype,
                    win);
}

static FERRY_ALWAYS_INLINE bool accumulate_short(ompi_win_t *win, int rank, ptrdiff_t displacement,
                                                 ferry_op_t op, const ompi_datatype_t *basic,
                                                 const void *operand, void *result, size_t count)
{
    ferry_update_t update = ferry_osc_update(op, basic);
    return ferry_osc_update_is_defined(update) &&
           ferry_access_short(ferry_osc_window(win), rank, displacement, update, operand, result,
                              count * update.grain);
}

static FERRY_NOINLINE int raccumulate(const void *address, int count, ompi_datatype_t *datatype,
                                      int rank, ptrdiff_t displacement, int target_count,
                                      ompi_datatype_t *target_datatype, MPI_Op op, ompi_win_t *win,
                                      ompi_request_t **request)
{
    return perform(&(call_t){.name = request == NULL ? "MPI_Accumulate" : "MPI_Raccumulate",
                             .win = win,
                             .rank = rank,
                             .displacement = displacement,
                             .remote = {NULL, target_count, target_datatype},
                             .operand = {address, count, datatype},
                             .op = ferry_osc_op(op),
                             .atomic = true,
                             .request = request});
}

static FERRY_NOINLINE int accumulate_many(const void *address, int count, ompi_datatype_t *datatype,
                                          int rank, ptrdiff_t displacement, int target_count,
                                          ompi_datatype_t *target_datatype, MPI_Op op,
                                          ompi_win_t *win)
{
    if (FERRY_LIKELY(are_same_basics(count, datatype, target_count, target_datatype) &&
                     accumulate_short(win, rank, displacement, ferry_osc_op(op), datatype, address,
                                      NULL, count))) {
        return MPI_SUCCESS;
    }
    return raccumulate(address, count, datatype, rank, displacement, target_count, target_datatype,
                       op, win, NULL);
}

static int accumulate(const void *address, int count, ompi_datatype_t *datatype, int rank,
                      ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype,
                      MPI_Op op, ompi_win_t *win)
{
    ferry_window_t *window = ferry_osc_window(win);
    if (op == MPI_SUM && count == 1 &&
        are_same_basics(count, datatype, target_count, target_datatype) &&
        ferry_add_word(window, rank, displacement, ferry_osc_element(datatype), address, NULL)) {
        return ferry_window_progress_periodically(window);
    }
    return accumulate_many(address, count, datatype, rank, displacement, target_count,
                           target_datatype, op, win);
}

static int rget_accumulate(const void *address, int count, ompi_datatype_t *datatype, void *result,
                           int result_count, ompi_datatype_t *result_datatype, int rank,
                           ptrdiff_t displacement, int target_count,
                           ompi_datatype_t *target_datatype, MPI_Op op, ompi_win_t *win,
                           ompi_request_t **request)
{
    return perform(
        &(call_t){.name = request == NULL ? "MPI_Get_accumulate" : "MPI_Rget_accumulate",
                  .win = win,
                  .rank = rank,
                  .displacement = displacement,
                  .remote = {NULL, target_count, target_datatype},
                  .operand = {address, count, datatype},
                  .result = {result, result_count,
                             result_datatype == NULL ? MPI_DATATYPE_NULL : result_datatype},
                  .op = ferry_osc_op(op),
                  .atomic = true,
                  .request = request});
}

static int get_accumulate(const void *address, int count, ompi_datatype_t *datatype, void *result,
                          int result_count, ompi_datatype_t *result_datatype, int rank,
                          ptrdiff_t displacement, int target_count,
                          ompi_datatype_t *target_datatype, MPI_Op op, ompi_win_t *win)
{
    if (are_same_basics(result_count, result_datatype, target_count, target_datatype) &&
        result != NULL &&
        (op == MPI_NO_OP || (datatype == target_datatype && count == target_count)) &&
        accumulate_short(win, rank, displacement, ferry_osc_op(op), target_datatype, address,
                         result, target_count)) {
        return MPI_SUCCESS;
    }
    return rget_accumulate(address, count, datatype, result, result_count, result_datatype, rank,
                           displacement, target_count, target_datatype, op, win, NULL);
}

FERRY_NOINLINE int ferry_osc_fetch_one(const void *operand, void *result, ompi_datatype_t *datatype,
                                       int rank, ptrdiff_t displacement, ferry_op_t op,
                                       ompi_win_t *win)
{
    bool compares = op == FERRY_OP_COMPARE_AND_SWAP;
    return perform(&(call_t){.name = compares ? "MPI_Compare_and_swap" : "MPI_Fetch_and_op",
                             .win = win,
                             .rank = rank,
                             .displacement = displacement,
                             .remote = {NULL, 1, datatype},
                             .operand = {operand, compares ? 2 : 1, datatype},
                             .result = {result, 1, datatype},
                             .op = op,
                             .atomic = true});
}

static FERRY_NOINLINE int fetch_and_any_op(const void *operand, void *result,
                                           ompi_datatype_t *datatype, int rank,
                                           ptrdiff_t displacement, MPI_Op op, ompi_win_t *win)
{
    if (FERRY_LIKELY(ferry_osc_is_basic(datatype) && result != NULL &&
                     accumulate_short(win, rank, displacement, ferry_osc_op(op), datatype, operand,
                                      result, 1))) {
        return MPI_SUCCESS;
    }
    return ferry_osc_fetch_one(operand, result, datatype, rank, displacement, ferry_osc_op(op),
                               win);
}

static int fetch_and_op(const void *operand, void *result, ompi_datatype_t *datatype, int rank,
                        ptrdiff_t displacement, MPI_Op op, ompi_win_t *win)
{
    ferry_window_t *window = ferry_osc_window(win);
    if (op == MPI_SUM && ferry_osc_is_basic(datatype) &&
        ferry_add_word(window, rank, displacement, ferry_osc_element(datatype), operand, result)) {
        return ferry_window_progress_periodically(window);
    }
    return fetch_and_any_op(operand, result, datatype, rank, displacement, op, win);
}

static int compare_and_swap(const void *replacement, const void *expected, void *result,
                            ompi_datatype_t *datatype, int rank, ptrdiff_t displacement,
                            ompi_win_t *win)
{
    size_t size = datatype->super.size;
    if (!ferry_osc_can_compare(datatype)) {
        return ferry_window_error(ferry_osc_window(win), MPI_ERR_TYPE,
                                  "MPI_Compare_and_swap needs a predefined datatype without gaps.");
    }
    char operand[2 * FERRY_MAX_ELEMENT];
    ferry_copy(operand, replacement, size);
    ferry_copy(operand + size, expected, size);
    if (FERRY_LIKELY(result != NULL &&
                     accumulate_short(win, rank, displacement, FERRY_OP_COMPARE_AND_SWAP, datatype,
                                      operand, result, 1))) {
        return MPI_SUCCESS;
    }
    return ferry_osc_fetch_one(operand, result, datatype, rank, displacement,
                               FERRY_OP_COMPARE_AND_SWAP, win);
}

void ferry_osc_set_operations(ompi_osc_base_module_t *module)
{
    module->osc_put = put;
    module->osc_get = get;
    module->osc_accumulate = accumulate;
    module->osc_get_accumulate = get_accumulate;
    module->osc_fetch_and_op = fetch_and_op;
    module->osc_compare_and_swap = compare_and_swap;
    module->osc_rput = rput;
    module->osc_rget = rget;
    module->osc_raccumulate = raccumulate;
    module->osc_rget_accumulate = rget_accumulate;
}
