/* The target's side of operations by message (rma/wire.h). */
#ifndef FERRY_RMA_SERVE_H
#define FERRY_RMA_SERVE_H

#include "rma/window.h"

ferry_am_handler_t ferry_serve_piece;
ferry_am_handler_t ferry_serve_note;

#endif
