/* Operations on a local peer's created or dynamic window, whose memory cannot be mapped.
 *
 * A target that is inside MPI applies a fragment (rma/am/am.h) sooner than the kernel could. One
 * that computes never does. So the origin sends fragments, but keeps what it needs to do them
 * itself. If the target does not move for about as long as that would take, the origin revokes them
 * and uses cross-memory attach. Where the kernel refuses that, what remains goes to the am back
 * end.
 *
 * One word of the target's control block decides who does a fragment. Sizes are in bits:
 *
 *   | bytes of this origin's fragments that the target has applied 63 | revoked 1 |
 *
 * Under its accumulate lock, the target applies and counts a fragment, unless the word is revoked.
 * The origin revokes under that lock too, and so learns exactly where to go on. The target revokes
 * the word itself at a fragment that it cannot finish at once. A waiting origin polls a copy of the
 * word, so that the word itself stays in the target's cache.
 *
 * The origin then sends RESUME. The target reads it after all the revoked fragments, clears the
 * word and acknowledges. Until then the origin sends nothing, and waits for nothing.
 *
 * An operation of one fragment is kept in a log, and returns at once. Any other is a stream, and
 * returns when it is complete at the target. A position counts the bytes of all the fragments that
 * have been sent to one target. */
#ifndef FERRY_RMA_SHM_CMA_H
#define FERRY_RMA_SHM_CMA_H

#include "rma/am/am.h"
#include "rma/shm/copy_choice.h"
#include "rma/shm/shm.h"

/* The cookie of each is the origin's ferry_rma_cma_t. */
enum {
    FERRY_RMA_CMA_OP = FERRY_RMA_AM_END, /* ferry_op_header_t */
    FERRY_RMA_CMA_RESUME,
    FERRY_RMA_CMA_REPLY /* ferry_reply_header_t: the data of an OP, or the ACK of a RESUME */
};

/*   | cookie 8 | window 4 | local_rank 4 |    and no payload */
typedef struct ferry_resume_header {
    uint64_t cookie;
    uint32_t window;
    int32_t local_rank;
} ferry_resume_header_t;

#define FERRY_APPLIED_REVOKED 1
#define FERRY_APPLIED_SHIFT 1

typedef struct ferry_applied_word {
    _Atomic uint64_t *value;
    _Atomic uint64_t *copy;
} ferry_applied_word_t;

typedef enum ferry_cma_phase {
    FERRY_CMA_SENDING,
    FERRY_CMA_REVOKED, /* and the log has yet to be replayed */
    FERRY_CMA_RESUMING
} ferry_cma_phase_t;

typedef struct ferry_log_entry {
    ferry_op_header_t header;
    uint64_t end; /* position */
    void *result;
    char operand[];
} ferry_log_entry_t;

/* Nothing else is sent to the target while its call lasts. */
typedef struct ferry_stream {
    ferry_remainder_t *remainder; /* it steps over fetched bytes as they come */
    uint64_t start;               /* position */
    size_t done;
    int64_t timeout_ns;
} ferry_stream_t;

/* A target's context, from the first operation on it. */
typedef struct ferry_rma_cma {
    ferry_target_t *target;
    bool is_usable; /* cross-memory attach is, for all that is known */
    ferry_cma_phase_t phase;
    int local_rank; /* ours */
    unsigned polls;
    ferry_applied_word_t applied_word;
    uint64_t zero; /* the position from which the word counts */
    uint64_t sent;
    uint64_t applied;   /* as last read from the word */
    uint64_t confirmed; /* applied, and what it fetched has arrived */
    uint64_t last_fetch;
    uint64_t due[2]; /* by ferry_flush_scope_t */
    int64_t idle_since_ns;
    ferry_stream_t *stream;

    char *log;
    size_t log_size;
    size_t log_capacity;
    size_t next_fetch; /* the first entry that awaits its reply; else log_size */
    unsigned entries;
    uint64_t log_start; /* position */
    ferry_rma_shm_t *shm;
    ucs_list_link_t in_logs;

    ferry_regions_t regions; /* that it is known to have attached, as of `detach_count` */
    uint64_t detach_count;
    ferry_copy_choice_t choices[2][FERRY_COPY_SIZE_CLASSES]; /* for puts, and for gets */
} ferry_rma_cma_t;

typedef enum ferry_cma_status {
    FERRY_CMA_DONE,
    FERRY_CMA_UNATTACHED,
    FERRY_CMA_REFUSED, /* by the kernel, so it must be done again by messages; errno says why */
    FERRY_CMA_TORN     /* the same, but part of an accumulate stays applied, so it has failed */
} ferry_cma_status_t;

static inline ferry_applied_word_t ferry_applied_word(const ferry_window_t *window,
                                                      ferry_control_t *control, int local_rank)
{
    const ferry_shm_window_t *shm = ferry_shm_window(window);
    return (ferry_applied_word_t){(_Atomic uint64_t *)((char *)control + shm->applied) + local_rank,
                                  (_Atomic uint64_t *)((char *)control + shm->applied_copy) +
                                      local_rank};
}

static inline size_t ferry_log_entry_size(ferry_update_t update, size_t length)
{
    return sizeof(ferry_log_entry_t) +
           ferry_round_up(ferry_operand_size(update, length), _Alignof(ferry_log_entry_t));
}

/* cma_origin.c: entries of the table */
int ferry_rma_cma_access(ferry_target_t *target, ferry_operation_t *operation);
bool ferry_rma_cma_access_short(ferry_target_t *target, size_t offset, ferry_update_t update,
                                const void *operand, void *result, size_t length);
int ferry_rma_cma_check_attached(ferry_target_t *target, const ferry_operation_t *operation);
void ferry_rma_cma_flush_start(ferry_target_t *target, ferry_flush_scope_t scope);
bool ferry_rma_cma_flush_test(ferry_target_t *target, ferry_flush_scope_t scope);
bool ferry_rma_cma_is_idle(const ferry_target_t *target);
int ferry_rma_cma_drain(ferry_target_t *target, const char *call);

/* cma_revoke.c */
/* Notes the target's progress, and takes over if there is none. It never blocks. */
void ferry_rma_cma_poll(ferry_rma_cma_t *cma);
/* Finishes the operations that no flush has followed. */
void ferry_rma_cma_tick(ferry_rma_t *rma);
/* The kernel has refused, and errno says why. */
void ferry_rma_cma_disable(ferry_rma_cma_t *cma);
/* Frees the context, unless a reply may still name it. */
void ferry_rma_cma_close(ferry_target_t *target);
ferry_am_handler_t ferry_rma_cma_on_reply;

/* cma_target.c */
ferry_am_handler_t ferry_rma_cma_on_op;
ferry_am_handler_t ferry_rma_cma_on_resume;

/* cma_copy.c. A window that its owner has freed alone counts as refused, with ESRCH, because the
 * program may have freed its memory. */
/* Between adjacent bytes here and there. */
bool ferry_rma_cma_copy(const ferry_target_t *target, size_t offset, void *here, size_t length,
                        bool reads);
/* Does some of what remains, and on success steps over it. For an atomic update the caller holds
 * the target's accumulate lock; the worker's lock may be free. */
ferry_cma_status_t ferry_rma_cma_step(const ferry_target_t *target, ferry_remainder_t *remainder);
/* Whether the memory is attached. False from the first means only that the second must be asked,
 * under the target's accumulate lock. */
bool ferry_rma_cma_knows_regions(ferry_rma_cma_t *cma, const ferry_layout_t *remote);
ferry_cma_status_t ferry_rma_cma_read_regions(ferry_rma_cma_t *cma, const ferry_layout_t *remote);

#endif
