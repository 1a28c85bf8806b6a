#include "link/stare.h"

/* Where answers are quicker than this makes them, the cores are near and a delay only costs. */
#define LEAST_DELAY_NS 160

/* Before an answer's three crossings can begin, the question makes its own. */
static int64_t delay_for(int64_t wait_ns)
{
    return wait_ns * 2 / 5;
}

/* 0 unless the answer is prompt. */
static uint32_t try_without_delay(const ferry_ring_end_t *reader)
{
    int64_t start = ferry_fine_ns();
    int64_t delay_ns;
    bool has_come;
    do {
        has_come = ferry_ring_peek(reader) != NULL;
        delay_ns = delay_for(ferry_fine_ns() - start);
    } while (!has_come && delay_ns <= ferry_link.settings.ring_delay_ns);
    return delay_ns >= LEAST_DELAY_NS && delay_ns <= ferry_link.settings.ring_delay_ns
               ? (uint32_t)delay_ns
               : 0;
}

/* The lesser of two trials, so that one late answer delays nothing. */
void ferry_stare_trial(ferry_inlet_t *inlet)
{
    uint32_t tried_ns = try_without_delay(&inlet->reader);
    inlet->delay_ns = FERRY_MIN(tried_ns, inlet->tried_ns);
    inlet->tried_ns = tried_ns;
}

void ferry_stare_delay(uint32_t ns)
{
    int64_t end = ferry_fine_ns() + ns;
    while (ferry_fine_ns() < end) {
        ferry_cpu_pause();
    }
}
