/* The module's entries on a machine with a GPU. They keep device memory from the short paths. The
 * request calls have none, and take a NULL request. */
#include "ompi/osc/module.h"

#include "ompi/common/worker.h"
#include "ompi/osc/types.h"

static ompi_osc_base_module_t usual;

static bool is_on_device(const void *address, int count)
{
    return count > 0 && ferry_device_at(&ferry_ompi_worker, address) != NULL;
}

static bool is_own_device(ompi_win_t *win, int rank)
{
    const ferry_window_t *window = ferry_osc_window(win);
    return rank == window->rank && window->device != NULL;
}

static int put(const void *address, int count, ompi_datatype_t *datatype, int rank,
               ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype,
               ompi_win_t *win)
{
    return is_own_device(win, rank) || is_on_device(address, count)
               ? usual.osc_rput(address, count, datatype, rank, displacement, target_count,
                                target_datatype, win, NULL)
               : usual.osc_put(address, count, datatype, rank, displacement, target_count,
                               target_datatype, win);
}

static int get(void *address, int count, ompi_datatype_t *datatype, int rank,
               ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype,
               ompi_win_t *win)
{
    return is_own_device(win, rank) || is_on_device(address, count)
               ? usual.osc_rget(address, count, datatype, rank, displacement, target_count,
                                target_datatype, win, NULL)
               : usual.osc_get(address, count, datatype, rank, displacement, target_count,
                               target_datatype, win);
}

static int accumulate(const void *address, int count, ompi_datatype_t *datatype, int rank,
                      ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype,
                      MPI_Op op, ompi_win_t *win)
{
    return is_own_device(win, rank) || is_on_device(address, count)
               ? usual.osc_raccumulate(address, count, datatype, rank, displacement, target_count,
                                       target_datatype, op, win, NULL)
               : usual.osc_accumulate(address, count, datatype, rank, displacement, target_count,
                                      target_datatype, op, win);
}

static int get_accumulate(const void *address, int count, ompi_datatype_t *datatype, void *result,
                          int result_count, ompi_datatype_t *result_datatype, int rank,
                          ptrdiff_t displacement, int target_count,
                          ompi_datatype_t *target_datatype, MPI_Op op, ompi_win_t *win)
{
    if (is_own_device(win, rank) || is_on_device(result, result_count) ||
        (op != MPI_NO_OP && is_on_device(address, count))) {
        return usual.osc_rget_accumulate(address, count, datatype, result, result_count,
                                         result_datatype, rank, displacement, target_count,
                                         target_datatype, op, win, NULL);
    }
    return usual.osc_get_accumulate(address, count, datatype, result, result_count, result_datatype,
                                    rank, displacement, target_count, target_datatype, op, win);
}

static int fetch_and_op(const void *operand, void *result, ompi_datatype_t *datatype, int rank,
                        ptrdiff_t displacement, MPI_Op op, ompi_win_t *win)
{
    return is_own_device(win, rank) || is_on_device(result, 1) ||
                   (op != MPI_NO_OP && is_on_device(operand, 1))
               ? ferry_osc_fetch_one(operand, result, datatype, rank, displacement,
                                     ferry_osc_op(op), win)
               : usual.osc_fetch_and_op(operand, result, datatype, rank, displacement, op, win);
}

static bool read_element(char *to, const void *from, size_t size)
{
    const ferry_gpu_t *device = ferry_device_at(&ferry_ompi_worker, from);
    if (device == NULL) {
        memcpy(to, from, size);
    } else if (!ferry_device_is_refused(device)) {
        device->copy(device, to, from, size, false);
    }
    return !ferry_device_is_refused(device);
}

static int compare_and_swap(const void *replacement, const void *expected, void *result,
                            ompi_datatype_t *datatype, int rank, ptrdiff_t displacement,
                            ompi_win_t *win)
{
    size_t size = datatype->super.size;
    char operand[2 * FERRY_MAX_ELEMENT];
    if (!ferry_osc_can_compare(datatype)) {
        return usual.osc_compare_and_swap(replacement, expected, result, datatype, rank,
                                          displacement, win);
    }
    if (!read_element(operand, replacement, size) ||
        !read_element(operand + size, expected, size)) {
        return MPI_ERR_BUFFER;
    }
    return is_own_device(win, rank) || is_on_device(result, 1)
               ? ferry_osc_fetch_one(operand, result, datatype, rank, displacement,
                                     FERRY_OP_COMPARE_AND_SWAP, win)
               : usual.osc_compare_and_swap(operand, operand + size, result, datatype, rank,
                                            displacement, win);
}

void ferry_osc_devices_init(void)
{
    ferry_osc_set_operations(&usual);
}

void ferry_osc_watch_devices(ompi_osc_base_module_t *module)
{
    if (ferry_devices_present(&ferry_ompi_worker)) {
        module->osc_put = put;
        module->osc_get = get;
        module->osc_accumulate = accumulate;
        module->osc_get_accumulate = get_accumulate;
        module->osc_fetch_and_op = fetch_and_op;
        module->osc_compare_and_swap = compare_and_swap;
    }
}
