/* What the files behind rma/neighbour.h share. A position counts the bytes of all the pieces that
 * have been sent to one target. */
#ifndef FERRY_RMA_NEIGHBOUR_STATE_H
#define FERRY_RMA_NEIGHBOUR_STATE_H

#include "rma/cma.h"
#include "rma/copy_choice.h"
#include "rma/neighbour.h"
#include "rma/wire.h"

typedef enum ferry_neighbour_phase {
    FERRY_NEIGHBOUR_SERVING,
    FERRY_NEIGHBOUR_REVOKED, /* and the log has yet to be replayed */
    FERRY_NEIGHBOUR_RESUMING
} ferry_neighbour_phase_t;

typedef struct ferry_log_entry {
    ferry_piece_header_t header;
    uint64_t end; /* position */
    void *result;
    char operand[];
} ferry_log_entry_t;

/* An operation of several pieces. Nothing else is sent to the target while its call lasts. */
typedef struct ferry_stream {
    ferry_remainder_t *remainder; /* it steps over fetched bytes as they come */
    uint64_t start;               /* position */
    size_t done;
    int64_t patience_ns;
} ferry_stream_t;

typedef struct ferry_neighbour {
    ferry_neighbour_phase_t phase;
    _Atomic uint64_t *word;
    _Atomic uint64_t *word_copy;
    uint64_t zero; /* the position from which the word counts */
    uint64_t sent;
    uint64_t applied;   /* as last read from the word */
    uint64_t confirmed; /* applied, and what it fetched has arrived */
    uint64_t last_fetch;
    uint64_t due[2]; /* by ferry_reach_t */
    unsigned looks;
    int64_t idle_since_ns;
    ferry_stream_t *stream;

    char *log;
    size_t log_size;
    size_t log_capacity;
    size_t next_fetch; /* the first entry that awaits its reply; else log_size */
    unsigned entries;
    uint64_t log_start; /* position */

    ferry_target_t *target;
    ucs_list_link_t in_logging; /* may stay there when the log is empty again */
    ferry_known_regions_t known;
    ferry_copy_choice_t choices[2][FERRY_COPY_SIZE_CLASSES]; /* for puts, and for gets */
} ferry_neighbour_t;

static inline size_t ferry_log_entry_size(ferry_update_t update, size_t length)
{
    return sizeof(ferry_log_entry_t) +
           ferry_round_up(ferry_operand_size(update, length), _Alignof(ferry_log_entry_t));
}

/* neighbour_revoke.c */
/* Takes note of the target's progress, and takes over if there is none. It never blocks. */
void ferry_neighbour_look(ferry_neighbour_t *neighbour);
/* The kernel has refused, and errno says why. */
void ferry_neighbour_give_up(ferry_target_t *target);

#endif
