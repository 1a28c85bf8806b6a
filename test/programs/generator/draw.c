/* The generator's random choices. */
#include "programs/generator/generator.h"

int draw_below(struct generator *generator, int bound)
{
    return test_random_below(&generator->random, bound);
}

bool one_in(struct generator *generator, int chances)
{
    return draw_below(generator, chances) == 0;
}

enum call draw_call(struct generator *generator, enum call first, enum call last)
{
    return first + draw_below(generator, last - first + 1);
}

size_t draw_bytes(struct generator *generator, size_t most)
{
    if (one_in(generator, 16)) {
        return 0;
    }
    int powers = one_in(generator, 4) ? 22 : 15;
    size_t bytes = (size_t)1 << draw_below(generator, powers);
    if (bytes < 128 || one_in(generator, 2)) {
        bytes += draw_below(generator, bytes);
    } else if (!one_in(generator, 3)) {
        bytes += 8 - draw_below(generator, 80); /* a limit may count a header */
    }
    return bytes <= most ? bytes : most - draw_below(generator, most / 2 + 1);
}

void draw_permutation(struct generator *generator, int *ranks, int size)
{
    for (int i = 0; i < size; i++) {
        int place = draw_below(generator, i + 1);
        ranks[i] = i;
        ranks[i] = ranks[place];
        ranks[place] = i;
    }
}

int draw_comm(struct generator *generator)
{
    for (;;) {
        int slot = draw_below(generator, MAX_COMMS);
        if (generator->comms[slot].size > 0 && generator->comms[slot].thread == generator->thread) {
            return slot;
        }
    }
}
