#include "ompi/workarounds/muster.h"

#include <ompi/attribute/attribute.h>
#include <unistd.h>

#include "diag/diag.h"
#include "link/card.h"
#include "link/letter.h"
#include "link/say.h"
#include "ompi/common/progress.h"

#define NOBODY UINT32_MAX
#define TURNS_BEFORE_NAPS 200

/* Our neighbours in a binary tree of the node's ranks. */
enum {
    PARENT,
    LEFT,
    RIGHT,
    NEIGHBOURS
};

static uint32_t neighbours[NEIGHBOURS];
static bool heard_from[NEIGHBOURS];
static bool has_mustered;

static void on_call(ferry_peer_t *peer, const void *letter, size_t size)
{
    (void)letter, (void)size;
    for (int i = 0; i < NEIGHBOURS; i++) {
        heard_from[i] = heard_from[i] || neighbours[i] == peer->name.rank;
    }
}

/* NULL if there is none, or no way to it. Both ends come to the same answer. */
static ferry_peer_t *reachable(int neighbour)
{
    if (neighbours[neighbour] == NOBODY) {
        return NULL;
    }
    ferry_peer_t *peer = ferry_peer_get((ferry_name_t){ferry_link.name.job, neighbours[neighbour]});
    unsigned carriers = FERRY_CAN_SHARE_MEMORY | FERRY_CAN_RDMA | FERRY_CAN_TCP;
    return !UCS_STATUS_IS_ERR(peer->status) && ferry_peer_identify(peer) &&
                   (peer->card->abilities & ferry_link.abilities & carriers) &&
                   ferry_peer_connect(peer) == UCS_OK
               ? peer
               : NULL;
}

static void call(int neighbour)
{
    ferry_peer_t *peer = reachable(neighbour);
    if (peer != NULL) {
        ferry_letter_send(peer, FERRY_DIAG_NODE_BARRIER, NULL, 0);
    }
}

static void await(int neighbour)
{
    for (unsigned turns = 0; !heard_from[neighbour] && reachable(neighbour) != NULL; turns++) {
        ferry_leave();
        opal_progress();
        if (turns > TURNS_BEFORE_NAPS) {
            usleep(100);
        }
        ferry_enter();
    }
}

void ferry_muster_ensure(void)
{
    if (has_mustered) {
        return;
    }
    has_mustered = true;
    ferry_enter();
    ferry_link.program_has_ended = true;
    await(LEFT);
    await(RIGHT);
    call(PARENT);
    await(PARENT);
    call(LEFT);
    call(RIGHT);
    ferry_leave();
}

static int on_self_deleted(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    ferry_muster_ensure();
    return MPI_SUCCESS;
}

static int by_rank(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void find_neighbours(ompi_proc_t *const *processes, size_t count)
{
    uint32_t *ranks = ferry_require_memory(calloc(count, sizeof(*ranks)), "the ranks of this node");
    size_t local = 0;
    size_t own = 0;
    for (size_t i = 0; i < count; i++) {
        if (OPAL_PROC_ON_LOCAL_NODE(processes[i]->super.proc_flags)) {
            ranks[local] = processes[i]->super.proc_name.vpid;
            own += ranks[local++] < ferry_link.name.rank;
        }
    }
    qsort(ranks, local, sizeof(*ranks), by_rank);
    neighbours[PARENT] = own > 0 ? ranks[(own - 1) / 2] : NOBODY;
    neighbours[LEFT] = 2 * own + 1 < local ? ranks[2 * own + 1] : NOBODY;
    neighbours[RIGHT] = 2 * own + 2 < local ? ranks[2 * own + 2] : NOBODY;
    free(ranks);
}

void ferry_muster_prepare(ompi_proc_t *const *processes, size_t count)
{
    find_neighbours(processes, count);
    has_mustered = false;
    memset(heard_from, 0, sizeof(heard_from));
    ferry_letter_listen(FERRY_DIAG_NODE_BARRIER, on_call);
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, the oldest last. */
void ferry_muster_in_mpi_finalize(void)
{
    /* Its type differs between the series. */
    ompi_attribute_fn_ptr_union_t copy = {.attr_communicator_copy_fn =
                                              (void *)MPI_COMM_NULL_COPY_FN};
    ompi_attribute_fn_ptr_union_t delete = {.attr_communicator_delete_fn = on_self_deleted};
    int key;
    if (ompi_attr_create_keyval(COMM_ATTR, copy, delete, &key, NULL, 0, NULL) != OMPI_SUCCESS ||
        ompi_attr_set_c(COMM_ATTR, MPI_COMM_SELF, &ompi_mpi_comm_self.comm.c_keyhash, key, NULL,
                        false) != OMPI_SUCCESS) {
        ferry_out_of_memory("an attribute");
    }
    ompi_attr_free_keyval(COMM_ATTR, &key, false);
}
