/* Which rank prints a verdict's notices, so that the job prints each of them once. */
#ifndef FERRY_OMPI_SELECT_NOTICES_H
#define FERRY_OMPI_SELECT_NOTICES_H

#include "select/report.h"

/* Both return FERRY_SCOPE_* bits. Rank 0 reports on the job, and each node's first rank on that
 * node. After the modex, a rank also reports what differs from rank 0 and its lower local peers. */
unsigned ferry_notices_before_modex(void);
unsigned ferry_notices_after_modex(ferry_arena_t *arena);

/* Prints those of the notices that are in the scopes, if there are any, as one message. */
void ferry_notices_print(ferry_verdict_t *verdict, const char *headline, unsigned scopes);

/* Gives the rank that reports a fatal notice the time to print it and abort the job. */
void ferry_notices_await_abort(void);
/* With `await`, this rank is not the one that reports why. */
_Noreturn void ferry_notices_abort(bool await);

#endif
