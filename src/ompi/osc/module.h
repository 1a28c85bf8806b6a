/* The host's side of a window. */
#ifndef FERRY_OMPI_OSC_MODULE_H
#define FERRY_OMPI_OSC_MODULE_H

#include <ompi_config.h>

#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/osc/osc.h>
#include <ompi/win/win.h>

#include "datatype/reduce.h"
#include "rma/window.h"

typedef struct ferry_osc_module {
    ompi_osc_base_module_t base;
    ferry_window_t window;
    ompi_win_t *win;
    ompi_communicator_t *comm; /* a duplicate, so that our collectives cannot meet the program's */
} ferry_osc_module_t;

static inline ferry_window_t *ferry_osc_window(ompi_win_t *win)
{
    return &((ferry_osc_module_t *)win->w_osc_module)->window;
}

static inline ferry_osc_module_t *ferry_osc_module(const ferry_window_t *window)
{
    return ucs_container_of(window, ferry_osc_module_t, window);
}

extern const ferry_rma_host_t ferry_osc_host;

/* Each fills in its entries. */
void ferry_osc_set_operations(ompi_osc_base_module_t *module);
void ferry_osc_set_epochs(ompi_osc_base_module_t *module);

/* hints.c. The first is for before the window is made, and the second for after. */
void ferry_osc_read_hints(opal_info_t *info, const ferry_rma_settings_t *settings,
                          ferry_window_params_t *params);
void ferry_osc_subscribe(ompi_win_t *win, int flavor);

/* operations.c: a fetch-and-op or compare-and-swap that takes no short path. */
int ferry_osc_fetch_one(const void *operand, void *result, ompi_datatype_t *datatype, int rank,
                        ptrdiff_t displacement, ferry_op_t op, ompi_win_t *win);

/* devices.c. On a machine with a GPU, the second replaces some entries of the operations. */
void ferry_osc_devices_init(void);
void ferry_osc_watch_devices(ompi_osc_base_module_t *module);

/* metered.c. While a summary is wanted, the second puts entries in front of all those above. */
void ferry_osc_meters_init(void);
void ferry_osc_meter(ompi_osc_base_module_t *module);

#endif
