/* MPI's rules, as a judge of what the program has seen. It knows nothing of ferry's protocols.
 *
 * Which source a wildcard gets is up to the schedule. Given that, MPI's order (MPI-4.0, 3.5) leaves
 * no choice: take a rank's receives as they were posted, and each must have got the first message
 * from its source that matches it, was not cancelled, and did not go to an earlier receive. */
#ifndef FERRY_TEST_SIM_MODEL_H
#define FERRY_TEST_SIM_MODEL_H

#include "calls.h"

void sim_model_reset(void);
void sim_model_check(void);

/* For calls.c. */
sim_op_t *sim_model_start(sim_op_kind_t kind, sim_rank_t *rank, sim_comm_t *comm,
                          ferry_pattern_t pattern);
void sim_model_make_buffer(sim_op_t *op, size_t size, unsigned flags);
void sim_model_cancel(sim_op_t *op);
/* Overwrites the buffer, so that any later use of it shows. */
void sim_model_complete(sim_op_t *op, ferry_status_t status);

/* Whether the rank has yet to receive a message that has been sent, and is neither unwanted nor
 * known to be cancelled. Connections that may fail do not count. */
bool sim_model_is_owed(const sim_rank_t *rank);

#endif
