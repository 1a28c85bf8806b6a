/* The owner of an epoch lock takes tickets for the ranks that cannot reach its control words. */
#ifndef FERRY_RMA_LOCK_QUEUE_H
#define FERRY_RMA_LOCK_QUEUE_H

#include "rma/wire.h"

void ferry_lock_queue_add(ferry_window_t *window, ferry_peer_t *peer, const ferry_note_t *note);
void ferry_lock_queue_release(ferry_window_t *window, const ferry_note_t *note);
/* Grants the lock to the ranks whose turn has come; in a broken window, refuses the others. */
void ferry_lock_queue_serve(ferry_window_t *window);
void ferry_lock_queue_forget(ferry_window_t *window);
/* Serves every queue, and tells the ranks in one that stands still who is in their way. */
void ferry_lock_queues_tick(void);

#endif
