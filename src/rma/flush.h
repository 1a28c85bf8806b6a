/* Completing the operations issued so far: at the origin alone, or at the target too. */
#ifndef FERRY_RMA_FLUSH_H
#define FERRY_RMA_FLUSH_H

#include "rma/window.h"

/* Both return, and so clear, the errors of operations that had already returned. */
int ferry_target_flush(ferry_target_t *target, ferry_flush_scope_t scope, const char *call);
int ferry_targets_flush(ferry_window_t *window, ferry_flush_scope_t scope, const char *call);

/* Waits until our messages to the target have left this process. */
int ferry_target_wait_sends(ferry_target_t *target, const char *call);

/* Orders this rank's loads and stores of window memory, stores before loads included. */
static inline void ferry_memory_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

/* For completion at the origin: the loads of a get come before whatever the program does next. So
 * do the stores of a put before its later stores. It is no instruction on x86. */
static inline void ferry_local_fence(void)
{
    atomic_thread_fence(memory_order_acq_rel);
}

#endif
