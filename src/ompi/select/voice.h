/* Who prints a verdict's notices, so that a job hears each of them once. */
#ifndef FERRY_OMPI_SELECT_VOICE_H
#define FERRY_OMPI_SELECT_VOICE_H

#include "select/report.h"

/* Rank 0 speaks for the job, and the first rank of each node for that node. */
unsigned ferry_voice_by_rank(void);
/* Once records can be fetched: the scopes in which this rank's notices are unlike theirs. */
unsigned ferry_voice_by_difference(void);

/* Prints those of the notices that are in the scopes, if there are any, as one message. */
void ferry_voice_speak(ferry_verdict_t *verdict, const char *headline, unsigned scopes);

/* Ends the job. With `yielding`, first gives the rank that explains it time to do so. */
_Noreturn void ferry_voice_end_job(bool yielding);
void ferry_voice_yield(void);

#endif
