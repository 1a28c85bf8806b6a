/* Steps that make and free communicators, and collectives on them. */
#include "programs/generator/generator.h"

#define LARGEST_COLLECTIVE (512 * KIB)

/* Takes two or more ranks of the parent, in any order. */
static void add_split(struct generator *generator, struct action action)
{
    const struct comm *parent = &generator->comms[action.comm];
    struct comm *comm = &generator->comms[action.new_comm];
    int ranks[MAX_RANKS] = {0};
    draw_permutation(generator, ranks, parent->size);
    comm->size = 2 + draw_below(generator, parent->size - 1);
    for (int i = 0; i < parent->size; i++) {
        comm->world_ranks[i] = parent->world_ranks[ranks[i]];
        action.key = i < comm->size ? i : MPI_UNDEFINED;
        add(generator, ranks[i], action);
    }
}

int add_comm(struct generator *generator, enum call call, int parent)
{
    int slot = 1;
    while (generator->comms[slot].size > 0) {
        if (++slot == MAX_COMMS) {
            return -1;
        }
    }
    struct comm *comm = &generator->comms[slot];
    *comm = generator->comms[parent];
    comm->windows = 0;
    comm->has_had_collectives = false;
    struct action action = {.call = call, .comm = parent, .new_comm = slot};
    if (call == COMM_SPLIT) {
        add_split(generator, action);
    } else {
        add_to_all(generator, action);
    }
    return slot;
}

/* Sends and receives may still be pending. Open MPI's collectives would not survive that. */
void add_comm_free(struct generator *generator, int comm)
{
    if (generator->comms[comm].has_had_collectives) {
        add_completion(generator, comm);
    }
    add_to_all(generator, (struct action){.call = COMM_FREE, .comm = comm});
    generator->comms[comm].size = 0;
}

void add_comm_step(struct generator *generator)
{
    int comm = draw_comm(generator);
    if (comm != 0 && generator->comms[comm].windows == 0 && one_in(generator, 2)) {
        add_comm_free(generator, comm);
    } else {
        add_comm(generator, draw_call(generator, COMM_DUP, COMM_SPLIT), comm);
    }
}

void add_collective_step(struct generator *generator)
{
    struct action action = {.comm = draw_comm(generator)};
    int size = generator->comms[action.comm].size;
    generator->comms[action.comm].has_had_collectives = true;
    for (int count = 1 + draw_below(generator, 3); count > 0; count--) {
        action.call = draw_call(generator, BARRIER, IALLTOALL);
        action.to = draw_below(generator, size);
        action.bytes = draw_bytes(generator, LARGEST_COLLECTIVE / size) / WORD * WORD;
        action.seed = test_random(&generator->random);
        add_to_all(generator, action);
    }
}
