/* Spells outside MPI. The other rank of the two ends a spell, through shared memory, once it has
 * what it waited for. So only a component that needs the computing rank pays for the whole spell.
 */
#include <unistd.h>

#include "bench.h"

#define SPELL_SECONDS 20e-3
#define POLL_SECONDS 100e-6
#define NAP_MICROSECONDS 5000

static unsigned long spells;

void spell_compute(void)
{
    spell_compute_for(SPELL_SECONDS);
}

void spell_compute_for(double most_seconds)
{
    atomic_ulong *begun = team_shared_word(WORD_SPELLS_BEGUN);
    atomic_ulong *ended = team_shared_word(WORD_SPELLS_ENDED);
    spells++;
    if (begun != NULL) {
        atomic_store(begun, spells);
    }
    double end = now() + most_seconds;
    for (long turns = 0; now() < end && (ended == NULL || atomic_load(ended) < spells); turns++) {
        team_relax(turns);
    }
}

void spell_await(void)
{
    const atomic_ulong *begun = team_shared_word(WORD_SPELLS_BEGUN);
    if (begun == NULL) {
        die("this kernel needs both ranks on one node");
    }
    for (long turns = 0; atomic_load(begun) <= spells; turns++) {
        /* The peer may need this rank to get out of its last call. */
        poll_once();
        team_relax(turns);
    }
}

void spell_end(void)
{
    atomic_ulong *ended = team_shared_word(WORD_SPELLS_ENDED);
    spells++;
    if (ended != NULL) {
        atomic_store(ended, spells);
    }
}

void poll_once(void)
{
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_NEVER_SENT, team_comm, &found, MPI_STATUS_IGNORE);
}

void poll_idly(double seconds, void (*poll)(void))
{
    for (double end = now() + seconds; now() < end;) {
        usleep(NAP_MICROSECONDS);
        for (double nap = now() + POLL_SECONDS; now() < nap;) {
            poll();
        }
    }
}
