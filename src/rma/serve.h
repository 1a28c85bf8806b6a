/* The target's side of operations by message (rma/wire.h). */
#ifndef FERRY_RMA_SERVE_H
#define FERRY_RMA_SERVE_H

#include "rma/window.h"

ferry_handler_t ferry_serve_piece;
ferry_handler_t ferry_serve_note;

/* Grants the lock to the ranks whose turn has come; in a broken window, refuses the others. */
void ferry_serve_lock_queue(ferry_window_t *window);
void ferry_serve_forget(ferry_window_t *window);

#endif
