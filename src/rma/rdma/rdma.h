/* The rdma back end: puts, gets, accumulates and locks by UCP's one-sided operations, so that the
 * target need not call MPI. It takes every target of a window or none, so that the atomicity of a
 * CPU and that of a NIC never meet on the same memory.
 *
 * Beside its memory, each rank registers its state, which has two locks. One is for epochs. The
 * other guards an accumulate, which reads the elements, reduces them here and writes them back.
 * Everyone takes both through UCP, the owner included. Two ways around the second are faster: UCP's
 * atomics (atomic.c), and a message to a target that answers (message.c). Posts and completions are
 * am's messages. */
#ifndef FERRY_RMA_RDMA_RDMA_H
#define FERRY_RMA_RDMA_RDMA_H

#include "rma/shm/cma.h"
#include "transport/ucp/ucp.h"

/* It must come last in the host's list. It needs shm and am. */
extern const ferry_backend_t ferry_rma_rdma_backend;

typedef enum ferry_rdma_lock {
    FERRY_RDMA_EPOCH_LOCK,
    FERRY_RDMA_ACCUMULATE_LOCK,
    FERRY_RDMA_LOCKS
} ferry_rdma_lock_t;

enum {
    FERRY_RMA_RDMA_KEYS_REQUEST = FERRY_RMA_CMA_REPLY + 1,
    FERRY_RMA_RDMA_KEYS,
    FERRY_RMA_RDMA_ACCUMULATE,
    FERRY_RMA_RDMA_ANSWER
};

typedef struct ferry_registration {
    ucp_mem_h memh; /* NULL for no memory */
    void *key;      /* packed */
    size_t key_size;
} ferry_registration_t;

/* The attached regions of a dynamic window. Only the accumulate lock's holder may trust it. */
typedef struct ferry_region_table {
    uint64_t version;
    uint64_t count;
    uint64_t entry_size;
    uint64_t array;    /* the address of `count` entries */
    uint64_t key_size; /* of the array's key */
} ferry_region_table_t;

/* For an origin's latest message that has been applied or revoked. */
typedef struct ferry_rdma_receipt {
    uint64_t serial;
    char old[FERRY_MAX_ELEMENT];
} ferry_rdma_receipt_t;

/* What other ranks read and write.
 *
 *   | requests, releases of each lock | region table | rows | the table's key |
 *
 * Without atomics, `rows` has for each lock a word for each rank, then a receipt for each. With
 * them it has the states of the epoch lock's users (rma/lock.h). */
typedef struct ferry_rdma_state {
    struct {
        uint64_t requests;
        uint64_t releases;
    } tickets[FERRY_RDMA_LOCKS];
    ferry_region_table_t table;
    uint64_t rows[];
} ferry_rdma_state_t;

/* Another rank's region, and its key once that has been unpacked. */
typedef struct ferry_rdma_handle {
    uint64_t address;
    uint64_t serial; /* tells an attached region from an earlier one at the same address */
    void *key;
    ucp_rkey_h rkey;
} ferry_rdma_handle_t;

typedef struct ferry_rdma_target {
    ferry_rdma_handle_t state;
    ferry_rdma_handle_t memory;
    bool accumulating;       /* see ferry_rdma_claim */
    uint8_t last_op;         /* of the atomics that may be under way */
    uint64_t last_atomic;    /* the serial of the last one's request */
    uint64_t version;        /* of its region table, when `regions` was read */
    uint64_t count;          /* likewise */
    ferry_regions_t regions; /* each context is a ferry_rdma_handle_t */

    /* message.c */
    bool awaits_answer;
    unsigned pause;
    int64_t least_lock_ns; /* that a bakery lock has taken; 0 before the first */
    uint64_t serial;
    ferry_rdma_receipt_t answer;
} ferry_rdma_target_t;

typedef struct ferry_rdma_window {
    ucp_context_h context;
    bool has_atomics;        /* for its locks */
    ferry_atomics_t atomics; /* for its elements */
    ferry_rdma_state_t *state;
    size_t receipts_offset;
    size_t key_offset; /* in the state, of the table's key */
    size_t key_room;
    ferry_registration_t state_registration;
    ferry_registration_t memory_registration;
    uint32_t lock_words[FERRY_LOCK_HOLDS_EXCLUSIVE + 1]; /* ours, for each state */

    /* The region table's array, and in step with it what only this process needs */
    char *entries;
    struct ferry_attachment **attachments;
    size_t capacity;
    ferry_registration_t entries_registration;
} ferry_rdma_window_t;

#define FERRY_RDMA_OBSTACLES 8 /* select.c */

typedef struct ferry_rma_rdma {
    ucp_ep_h loopback; /* UCP's worker takes it along */
    bool is_probed;
    bool has_rdma;    /* UCX has a transport that reads and writes remote memory */
    bool has_atomics; /* and UCP uses its atomics, rather than emulating them */
    bool has_probed_lanes;
    bool has_rdma_lanes; /* UCP would connect by that transport */
    bool reported_fallback;
    atomic_bool reported_refusal;
    atomic_bool reported_choice[1U << FERRY_RDMA_OBSTACLES];
} ferry_rma_rdma_t;

static inline ferry_rma_rdma_t *ferry_rma_rdma(const ferry_rma_t *rma)
{
    return rma->contexts[ferry_backend_index(rma, &ferry_rma_rdma_backend)];
}

/* NULL unless the back end serves it. */
static inline ferry_rdma_window_t *ferry_rdma_window(const ferry_window_t *window)
{
    return window->contexts[ferry_backend_index(window->rma, &ferry_rma_rdma_backend)];
}

static inline ferry_rdma_target_t *ferry_rdma_target(const ferry_target_t *target)
{
    return target->context;
}

/* select.c. The second is collective, runs outside the worker's lock, and gives all the same
 * answers. */
uint64_t ferry_rdma_describe(ferry_window_t *window);
typedef struct ferry_rdma_choice {
    bool has_atomics;
    ferry_atomics_t atomics;
} ferry_rdma_choice_t;
int ferry_rdma_select(ferry_window_t *window, const ferry_rank_info_t *infos,
                      ferry_rdma_choice_t *choice, bool *is_chosen);

/* keys.c */
ucs_status_t ferry_rdma_register(ferry_rdma_window_t *rdma, void *memory, size_t size,
                                 ferry_registration_t *registration);
void ferry_rdma_deregister(ferry_rdma_window_t *rdma, const ferry_registration_t *registration);
void ferry_rdma_handle_init(ferry_rdma_handle_t *handle, uint64_t address, const void *key,
                            size_t key_size);
void ferry_rdma_handle_release(ferry_rdma_handle_t *handle);
int ferry_rdma_fetch_keys(ferry_target_t *target, const char *call);
ferry_am_handler_t ferry_rdma_on_keys_request;
ferry_am_handler_t ferry_rdma_on_keys;

/* Gives the target its context, which everything below needs. */
static inline int ferry_rdma_open(ferry_target_t *target, const char *call)
{
    return FERRY_LIKELY(target->context != NULL) ? FERRY_RMA_OK
                                                 : ferry_rdma_fetch_keys(target, call);
}

/* ucp.c */
/* To this process itself, by the transports that `address_flags` leave. The worker closes it. */
ucs_status_t ferry_rdma_connect_self(const ferry_worker_t *worker, uint32_t address_flags,
                                     ucp_ep_h *ep);
/* Each starts one UCP operation, as a part of the request. Buffers must outlast it. */
void ferry_rdma_read(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                     void *to, size_t length);
void ferry_rdma_write(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                      const void *from, size_t length);
void ferry_rdma_atomic(ferry_rma_request_t *request, ferry_rdma_handle_t *handle, uint64_t offset,
                       ucp_atomic_op_t opcode, size_t size, const void *operand, void *old);
/* Ends when the writes so far have reached the target's memory. */
void ferry_rdma_flush(ferry_rma_request_t *request);
/* These two wait. The write is flushed. */
int ferry_rdma_read_state(ferry_target_t *target, size_t offset, void *to, size_t length,
                          const char *call);
int ferry_rdma_write_state(ferry_target_t *target, size_t offset, uint64_t word, const char *call);

/* access.c */
int ferry_rdma_access(ferry_target_t *target, ferry_operation_t *operation);
bool ferry_rdma_access_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                             const void *operand, void *result, size_t length);
/* Steps over up to *length adjacent bytes in one registration, which it returns with their offset.
 */
ferry_rdma_handle_t *ferry_rdma_next_block(const ferry_target_t *target, ferry_cursor_t *remote,
                                           uint64_t *offset, size_t *length);
/* This and the like steps of atomic.c take bytes off the remainder, and need the target's claim. */
int ferry_rdma_accumulate_locked(ferry_target_t *target, ferry_remainder_t *rest, size_t length,
                                 const char *call);

/* atomic.c */
bool ferry_rdma_uses_atomics(const ferry_target_t *target, ferry_update_t update);
bool ferry_rdma_is_one_atomic(const ferry_target_t *target, const ferry_remainder_t *rest);
bool ferry_rdma_atomic_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                             const void *operand, void *result, size_t length);
/* Completes those, unless the window keeps no order. It needs the target's claim. */
int ferry_rdma_finish_atomics(ferry_target_t *target, const char *call);
/* One batch, which ends before an element that an atomic cannot reach. */
int ferry_rdma_apply_atomics(ferry_target_t *target, ferry_remainder_t *rest, const char *call);
int ferry_rdma_accumulate_by_atomics(ferry_target_t *target, ferry_remainder_t *rest,
                                     const char *call);

/* message.c. The second needs the target's claim. Unless it sets *is_done, nothing has changed. */
bool ferry_rdma_suits_message(const ferry_target_t *target, const ferry_operation_t *operation);
int ferry_rdma_try_message(ferry_target_t *target, const ferry_operation_t *operation,
                           bool *is_done);
int ferry_rdma_drain(ferry_target_t *target, const char *call);
ferry_am_handler_t ferry_rdma_on_accumulate;
ferry_am_handler_t ferry_rdma_on_answer;

/* lock.c. A process has one place in a lock's queue, so a thread claims the target before it takes
 * the accumulate lock. MPI itself keeps threads apart for the epoch lock. */
int ferry_rdma_claim(ferry_target_t *target, const char *call);
void ferry_rdma_unclaim(ferry_target_t *target);
/* This rank's own accumulate lock, if it is a bakery. They never wait, and so suit a handler. */
bool ferry_rdma_trylock_own(const ferry_window_t *window);
void ferry_rdma_unlock_own(const ferry_window_t *window);
int ferry_rdma_lock(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                    const char *call);
int ferry_rdma_unlock(ferry_target_t *target, ferry_rdma_lock_t lock, bool exclusive,
                      const char *call);

/* dynamic.c */
int ferry_rdma_attach(ferry_window_t *window, ferry_region_t *region);
int ferry_rdma_detach(ferry_window_t *window, const ferry_region_t *region);
int ferry_rdma_check_attached(ferry_target_t *target, const ferry_operation_t *operation);
void ferry_rdma_release_regions(ferry_window_t *window);

#endif
