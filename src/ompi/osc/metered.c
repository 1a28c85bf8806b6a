/* A window's entries while a summary is wanted. */
#include "ompi/osc/module.h"

#include "ompi/common/metered.h"

static ompi_osc_base_module_t usual;

static void count_operation(const ferry_timing_t *timing, ompi_win_t *win, int rank, int count,
                            const ompi_datatype_t *datatype)
{
    ferry_profile_count(&ferry_ompi_profile, timing,
                        ferry_window_name_of(ferry_osc_window(win), rank),
                        (size_t)count * datatype->super.size);
}

/* clang-format off */
#define ORIGIN int count, ompi_datatype_t *datatype
#define RESULT void *result, int result_count, ompi_datatype_t *result_datatype
#define TARGET int rank, ptrdiff_t displacement, int target_count, ompi_datatype_t *target_datatype
#define TO_TARGET rank, displacement, target_count, target_datatype

#define OPERATION(entry, meter, parameters, arguments)                                             \
    FERRY_METERED_THEN(usual, entry, meter, FERRY_IS_LARGE(target_count), parameters, arguments,   \
                       count_operation(&timing, win, rank, target_count, target_datatype))
#define ATOMIC(entry, parameters, arguments)                                                       \
    FERRY_METERED_THEN(usual, entry, FERRY_METER_ACCUMULATE, false, parameters, arguments,         \
                       count_operation(&timing, win, rank, 1, datatype))
#define SYNCHRONISATION(entry, meter, parameters, arguments)                                       \
    FERRY_METERED(usual, entry, meter, false, parameters, arguments)

OPERATION(osc_put, FERRY_METER_PUT,
          (const void *address, ORIGIN, TARGET, ompi_win_t *win),
          (address, count, datatype, TO_TARGET, win))
OPERATION(osc_rput, FERRY_METER_PUT,
          (const void *address, ORIGIN, TARGET, ompi_win_t *win, ompi_request_t **request),
          (address, count, datatype, TO_TARGET, win, request))
OPERATION(osc_get, FERRY_METER_GET,
          (void *address, ORIGIN, TARGET, ompi_win_t *win),
          (address, count, datatype, TO_TARGET, win))
OPERATION(osc_rget, FERRY_METER_GET,
          (void *address, ORIGIN, TARGET, ompi_win_t *win, ompi_request_t **request),
          (address, count, datatype, TO_TARGET, win, request))
OPERATION(osc_accumulate, FERRY_METER_ACCUMULATE,
          (const void *address, ORIGIN, TARGET, MPI_Op op, ompi_win_t *win),
          (address, count, datatype, TO_TARGET, op, win))
OPERATION(osc_raccumulate, FERRY_METER_ACCUMULATE,
          (const void *address, ORIGIN, TARGET, MPI_Op op, ompi_win_t *win,
           ompi_request_t **request),
          (address, count, datatype, TO_TARGET, op, win, request))
OPERATION(osc_get_accumulate, FERRY_METER_ACCUMULATE,
          (const void *address, ORIGIN, RESULT, TARGET, MPI_Op op, ompi_win_t *win),
          (address, count, datatype, result, result_count, result_datatype, TO_TARGET, op, win))
OPERATION(osc_rget_accumulate, FERRY_METER_ACCUMULATE,
          (const void *address, ORIGIN, RESULT, TARGET, MPI_Op op, ompi_win_t *win,
           ompi_request_t **request),
          (address, count, datatype, result, result_count, result_datatype, TO_TARGET, op, win,
           request))
ATOMIC(osc_fetch_and_op,
       (const void *operand, void *result, ompi_datatype_t *datatype, int rank,
        ptrdiff_t displacement, MPI_Op op, ompi_win_t *win),
       (operand, result, datatype, rank, displacement, op, win))
ATOMIC(osc_compare_and_swap,
       (const void *replacement, const void *expected, void *result, ompi_datatype_t *datatype,
        int rank, ptrdiff_t displacement, ompi_win_t *win),
       (replacement, expected, result, datatype, rank, displacement, win))

SYNCHRONISATION(osc_flush, FERRY_METER_FLUSH, (int rank, ompi_win_t *win), (rank, win))
SYNCHRONISATION(osc_flush_local, FERRY_METER_FLUSH, (int rank, ompi_win_t *win), (rank, win))
SYNCHRONISATION(osc_flush_all, FERRY_METER_FLUSH, (ompi_win_t *win), (win))
SYNCHRONISATION(osc_flush_local_all, FERRY_METER_FLUSH, (ompi_win_t *win), (win))
SYNCHRONISATION(osc_sync, FERRY_METER_FLUSH, (ompi_win_t *win), (win))
SYNCHRONISATION(osc_lock, FERRY_METER_EPOCH, (int type, int rank, int assertions, ompi_win_t *win),
                (type, rank, assertions, win))
SYNCHRONISATION(osc_unlock, FERRY_METER_EPOCH, (int rank, ompi_win_t *win), (rank, win))
SYNCHRONISATION(osc_lock_all, FERRY_METER_EPOCH, (int assertions, ompi_win_t *win),
                (assertions, win))
SYNCHRONISATION(osc_unlock_all, FERRY_METER_EPOCH, (ompi_win_t *win), (win))
SYNCHRONISATION(osc_start, FERRY_METER_EPOCH,
                (ompi_group_t *group, int assertions, ompi_win_t *win), (group, assertions, win))
SYNCHRONISATION(osc_complete, FERRY_METER_EPOCH, (ompi_win_t *win), (win))
SYNCHRONISATION(osc_wait, FERRY_METER_EPOCH, (ompi_win_t *win), (win))
SYNCHRONISATION(osc_test, FERRY_METER_TEST, (ompi_win_t *win, int *flag), (win, flag))
SYNCHRONISATION(osc_fence, FERRY_METER_FENCE, (int assertions, ompi_win_t *win), (assertions, win))
/* clang-format on */

void ferry_osc_meters_init(void)
{
    ferry_osc_set_operations(&usual);
    ferry_osc_watch_devices(&usual);
    ferry_osc_set_epochs(&usual);
}

void ferry_osc_meter(ompi_osc_base_module_t *module)
{
    if (ferry_ompi_profile.worker == NULL) {
        return;
    }
    module->osc_put = osc_put;
    module->osc_rput = osc_rput;
    module->osc_get = osc_get;
    module->osc_rget = osc_rget;
    module->osc_accumulate = osc_accumulate;
    module->osc_raccumulate = osc_raccumulate;
    module->osc_get_accumulate = osc_get_accumulate;
    module->osc_rget_accumulate = osc_rget_accumulate;
    module->osc_fetch_and_op = osc_fetch_and_op;
    module->osc_compare_and_swap = osc_compare_and_swap;
    module->osc_flush = osc_flush;
    module->osc_flush_local = osc_flush_local;
    module->osc_flush_all = osc_flush_all;
    module->osc_flush_local_all = osc_flush_local_all;
    module->osc_sync = osc_sync;
    module->osc_lock = osc_lock;
    module->osc_unlock = osc_unlock;
    module->osc_lock_all = osc_lock_all;
    module->osc_unlock_all = osc_unlock_all;
    module->osc_start = osc_start;
    module->osc_complete = osc_complete;
    module->osc_wait = osc_wait;
    module->osc_test = osc_test;
    module->osc_fence = osc_fence;
}
