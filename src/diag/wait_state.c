#include "diag/wait_state.h"

#include <string.h>

#include "core/helper.h"
#include "diag/diag.h"
#include "diag/requests.h"
#include "select/text.h"

/* The longest that an elected rank takes to print its report, for each level of the election. */
#define REPORT_MS 5000
/* Until a wait with no message coming counts as blocked, and until any other does. */
#define BLOCKED_MS 200
#define MAYBE_BLOCKED_MS 5000
/* A program that has made no call for this long is in no loop that polls. */
#define COMPUTING_MS 500

#define MAKES_A_COMMUNICATOR                                                                       \
    "MPI_@(Comm_@(dup|create|split)|Cart_|*graph_create|Intercomm_|Win_@(create|allocate)|File_"   \
    "open)*"

_Static_assert(offsetof(ferry_wait_state_t, edges) == 416, "the layout in wait_state.h");

static void describe_blocking(ferry_wait_desc_t *desc, const ferry_wait_t *oldest,
                              uint64_t waited_ms, uint64_t quiet_ms)
{
    ferry_wait_state_t *state = desc->state;
    ferry_diag_t *diag = desc->diag;
    ferry_wait_capture_stack(diag, FERRY_NOTABLE_WAIT_MS);
    bool all_depend = true;
    const ferry_wait_t *wait;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        all_depend &= ferry_wait_describe(wait, desc) > 0;
    }
    if (diag->worker->program_has_ended) {
        state->id = 0;
    } else if (diag->worker->threaded) {
        state->id = all_depend ? ferry_threads_wait_id(diag) : 0;
        state->is_unprovable = diag->threads.state != FERRY_THREADS_BLOCKED;
    } else {
        state->id = oldest->in_waits.next == &diag->waits ? oldest->id : 0;
    }
    state->activity = FERRY_RANK_WAITING;
    state->blocked = waited_ms >= (quiet_ms >= BLOCKED_MS ? BLOCKED_MS : MAYBE_BLOCKED_MS);
}

/* A PMIx fence does not tell who is missing. A binary tree of the ranks leads queries to all. */
static void describe_finalize(ferry_wait_desc_t *desc)
{
    const ferry_worker_t *worker = desc->diag->worker;
    uint64_t rank = worker->name.rank;
    uint64_t tree[] = {rank == 0 ? UINT64_MAX : (rank - 1) / 2, 2 * rank + 1, 2 * rank + 2};
    ferry_wait_add_dep(desc, false, "in MPI_Finalize");
    for (size_t i = 0; i < sizeof(tree) / sizeof(tree[0]) && !worker->endpoints_closed; i++) {
        if (tree[i] < worker->job_size) {
            ferry_wait_add_rank(desc, (ferry_name_t){worker->name.job, tree[i]});
        }
    }
    ferry_describe_pending(desc);
    desc->state->id = FERRY_WAIT_ID_FINALIZE;
    desc->state->activity = FERRY_RANK_FINALIZING;
    desc->state->blocked = true;
}

/* The host makes a communicator by nonblocking collectives, and waits in a loop of its own. Which
 * requests that waits for is a guess, so it can only be part of a likely deadlock. */
static bool describe_hosts_wait(ferry_wait_desc_t *desc)
{
    const ferry_worker_t *worker = desc->diag->worker;
    if (worker->is_helping || (worker->threaded && ferry_thread_id() != desc->diag->threads.main)) {
        return false;
    }
    ferry_call_site_t site;
    ferry_call_site_here(&site);
    desc->user_call = site.call;
    bool waits =
        ferry_matches(site.call, MAKES_A_COMMUNICATOR) && ferry_describe_active(desc, true) > 0;
    desc->user_call = NULL;
    desc->state->id = waits ? FERRY_WAIT_ID_POLLING : 0;
    desc->state->is_unprovable = waits;
    return waits;
}

/* In no blocking call of ferry's. */
static void describe_polling(ferry_wait_desc_t *desc, uint64_t waited_ms, uint64_t quiet_ms)
{
    ferry_wait_state_t *state = desc->state;
    bool polls = desc->diag->stall.wait_id == FERRY_WAIT_ID_POLLING;
    bool waits =
        (polls && FERRY_MIN(waited_ms, quiet_ms) >= BLOCKED_MS && describe_hosts_wait(desc)) ||
        (ferry_describe_pending(desc) > 0 && polls);
    bool is_long = quiet_ms >= MAYBE_BLOCKED_MS || (polls && waited_ms >= MAYBE_BLOCKED_MS);
    state->activity = waits ? FERRY_RANK_WAITING : FERRY_RANK_RUNNING;
    state->blocked = is_long || (waits && quiet_ms >= BLOCKED_MS);
    state->any_dep = !is_long;
}

void ferry_wait_state_get(ferry_diag_t *diag, ferry_wait_state_t *state)
{
    memset(state, 0, sizeof(*state));
    ferry_wait_desc_t desc = {.diag = diag, .state = state};
    const ferry_stall_t *stall = &diag->stall;
    const ferry_wait_t *oldest = ferry_wait_oldest(diag);
    uint64_t now_ms = ferry_coarse_ms();
    uint64_t waited_ms = now_ms - (oldest != NULL ? oldest->since_ms : stall->since_ms);
    uint64_t quiet_ms = now_ms - diag->last_message_ms;
    uint64_t id = stall->wait_id;
    if (oldest != NULL) {
        id = oldest->id;
        describe_blocking(&desc, oldest, waited_ms, quiet_ms);
    } else if (diag->worker->program_has_ended) {
        id = FERRY_WAIT_ID_FINALIZE;
        describe_finalize(&desc);
    } else if (diag->worker->is_helping &&
               now_ms - ferry_helper_away_since_ms(diag->worker) >= COMPUTING_MS) {
        state->activity = FERRY_RANK_RUNNING;
    } else {
        describe_polling(&desc, waited_ms, quiet_ms);
    }
    /* `stall` is about an earlier wait until the next tick. And the rank that won an election must
     * not take our losing it for a report. */
    if (id == stall->wait_id &&
        now_ms - stall->lost_ms > (uint64_t)REPORT_MS * diag->election.levels) {
        state->reported = stall->reported;
    }
    if (id == stall->wait_id || oldest != NULL) {
        state->seconds = (uint32_t)(waited_ms / 1000);
    }
}
