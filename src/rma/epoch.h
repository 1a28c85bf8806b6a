/* MPI's synchronisation calls. Assertions are FERRY_MODE_* bits; ranks are the window's. */
#ifndef FERRY_RMA_EPOCH_H
#define FERRY_RMA_EPOCH_H

#include "rma/flush.h"
#include "rma/wait.h"

/* active.c. Post and start take the group over. */
int ferry_window_fence(ferry_window_t *window, int assertions);
int ferry_window_post(ferry_window_t *window, ferry_group_t group, int assertions);
int ferry_window_start(ferry_window_t *window, ferry_group_t group, int assertions);
int ferry_window_complete(ferry_window_t *window);
int ferry_window_wait(ferry_window_t *window);
int ferry_window_test(ferry_window_t *window, int *flag);

/* passive.c */
int ferry_window_lock(ferry_window_t *window, int rank, bool exclusive, int assertions);
int ferry_window_unlock(ferry_window_t *window, int rank);
int ferry_window_lock_all(ferry_window_t *window, int assertions);
/* For the first operation on a target that MPI_Win_lock_all has not locked yet. */
int ferry_target_join_lock_all(ferry_target_t *target, const char *call);
int ferry_window_unlock_all(ferry_window_t *window);
int ferry_window_flush(ferry_window_t *window, int rank, ferry_flush_scope_t scope);
int ferry_window_flush_all(ferry_window_t *window, ferry_flush_scope_t scope);
/* Whichever locks the window holds. */
int ferry_window_release_locks(ferry_window_t *window, const char *call);

/* Fails inside any access epoch. */
int ferry_window_check_no_epoch(const ferry_window_t *window, const char *call);
/* Fails inside any epoch, of access or exposure, but a fence's. */
int ferry_window_check_closed(const ferry_window_t *window, const char *call);

#endif
