#include "diag/own_status.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/helper.h"
#include "diag/diag.h"
#include "diag/requests.h"
#include "select/text.h"

/* A loop that pauses for this long between its polls is at work, and only looks in. */
#define WORK_MS 50
/* A tight loop has had a tick within this time, and any other loop within the next. */
#define TIGHT_MS 300
#define PAUSE_MS 2500

#define PROBES "MPI_I?(m)probe"
#define POLLS "@(" PROBES "|MPI_Test*|MPI_Request_get_status|MPI_Win_test|MPI_Parrived)"
/* No rank leaves one of these before all have entered it. */
#define SYNCHRONISING                                                                              \
    "MPI_@(Barrier|Allreduce|Allgather|Alltoall|Comm_split*|Comm_dup*|Win_create*|Win_allocate*)"

static void set_call(ferry_call_status_t *call, const char *name)
{
    memset(call->site.call, 0, sizeof(call->site.call));
    snprintf(call->site.call, sizeof(call->site.call), "%s", name);
}

ferry_label_t ferry_host_of(const ferry_worker_t *worker, uint32_t rank)
{
    ferry_label_t label = ferry_worker_label(worker, (ferry_name_t){worker->name.job, rank});
    const char *on = strstr(label.text, " on ");
    ferry_label_t host;
    snprintf(host.text, sizeof(host.text), "%.120s", on != NULL ? on + strlen(" on ") : "");
    return host;
}

void ferry_own_status_tick(ferry_diag_t *diag)
{
    ferry_polling_t *polling = &diag->polling;
    const ferry_worker_t *worker = diag->worker;
    bool waits = ferry_wait_oldest(diag) != NULL;
    polling->since_ms =
        waits ? worker->now_ms : FERRY_MAX(polling->since_ms, diag->last_message_ms);
    polling->pause_ms =
        (worker->now_ms - polling->ticked_ms) / FERRY_MAX(worker->polls - polling->polls, 1U);
    polling->ticked_ms = worker->now_ms;
    polling->polls = worker->polls;
    /* Another thread may be the one to answer. */
    if (waits && worker->threaded) {
        ferry_wait_capture_stack(diag, FERRY_NOTABLE_WAIT_MS);
    } else if (worker->now_ms >= polling->since_ms + FERRY_NOTABLE_WAIT_MS &&
               diag->channel.is_open && ferry_helper_is_running(worker)) {
        polling->captured_ms = worker->now_ms;
        ferry_call_stack_capture(&polling->stack);
    }
}

/* Returns since when. Of several threads' waits, that of the main thread says most. */
static uint64_t describe_wait(ferry_wait_desc_t *desc)
{
    ferry_diag_t *diag = desc->diag;
    ferry_wait_capture_stack(diag, 0);
    const ferry_wait_t *shown = ferry_wait_oldest(diag);
    const ferry_wait_t *wait;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        shown = wait->thread == diag->threads.main ? wait : shown;
    }
    desc->call->site = ferry_wait_site(shown);
    ferry_wait_describe(shown, desc);
    const ferry_comm_t *collective = desc->collective;
    ucs_list_for_each (wait, &diag->waits, in_waits) {
        if (wait != shown) {
            ferry_wait_add_line(desc, "another thread is in %s:", ferry_wait_site(wait).call);
            ferry_wait_describe(wait, desc);
        }
    }
    desc->collective = collective;
    desc->call->may_go_on = diag->worker->threaded && ferry_main_thread_is_live(diag);
    if (desc->call->may_go_on) {
        ferry_wait_add_line(desc, "the main thread is not in this wait, and may be computing");
    }
    return shown->since_ms;
}

/* It polls, or is in a call that waits in the host's own loop, as MPI_Comm_dup does. */
static uint64_t describe_unlisted(ferry_wait_desc_t *desc, uint64_t now_ms)
{
    const ferry_diag_t *diag = desc->diag;
    const ferry_pt2pt_t *pt2pt = diag->worker->pt2pt;
    const char *name = desc->call->site.call;
    desc->user_call = name[0] != '\0' ? name : NULL;
    desc->call->state = ferry_matches(name, POLLS) ? FERRY_STATUS_POLLING : FERRY_STATUS_WAITING;
    if (desc->call->state == FERRY_STATUS_POLLING && diag->polling.pause_ms >= WORK_MS) {
        ferry_call_site_t site = desc->call->site;
        *desc->call =
            (ferry_call_status_t){.state = FERRY_STATUS_COMPUTING, .example = desc->call->example};
        set_call(desc->call, site.call);
        return diag->polling.since_ms;
    }
    if (ferry_matches(name, PROBES) && pt2pt->missed_probe_comm != NULL) {
        ferry_describe_probe(desc, (ferry_comm_t *)pt2pt->missed_probe_comm, pt2pt->missed_probe);
    } else if (desc->call->state == FERRY_STATUS_POLLING ||
               ferry_describe_active(desc, true) == 0) {
        ferry_describe_active(desc, false);
    }
    desc->call->may_go_on =
        diag->stall.wait_id != FERRY_WAIT_ID_POLLING || now_ms > diag->last_tick_ms + TIGHT_MS;
    if (desc->call->may_go_on && desc->call->state == FERRY_STATUS_POLLING) {
        ferry_wait_add_line(desc, "it pauses between its polls, and may be computing");
    }
    return diag->polling.since_ms;
}

/* A collective leaves only its tag: its sends and waits return to the host's own functions. */
static void name_last_call(const ferry_worker_t *worker, ferry_call_status_t *call)
{
    ferry_call_stack_t stack = {
        .frames = {atomic_load_explicit(&worker->last_caller, memory_order_relaxed)}};
    const char *collective = ferry_collective_name(
        worker, atomic_load_explicit(&worker->last_tag, memory_order_relaxed));
    ferry_call_site_t site;
    ferry_call_site_of(&stack, &site);
    set_call(call, stack.frames[0] == NULL ? "MPI_Init"
                   : site.call[0] != '\0'  ? site.call
                   : collective != NULL    ? collective
                                           : "");
}

/* For the helper thread. A loop that polls is outside MPI for most of its time, too. */
static uint64_t describe_absence(ferry_wait_desc_t *desc, uint64_t now_ms)
{
    const ferry_polling_t *polling = &desc->diag->polling;
    ferry_call_status_t *call = desc->call;
    if (polling->captured_ms > polling->since_ms && now_ms - polling->captured_ms < PAUSE_MS) {
        ferry_call_site_of(&polling->stack, &call->site);
        uint64_t since_ms =
            ferry_matches(call->site.call, POLLS) ? describe_unlisted(desc, now_ms) : 0;
        if (desc->state->edge_count > 0 || call->state == FERRY_STATUS_COMPUTING) {
            return since_ms;
        }
    }
    *call = (ferry_call_status_t){.state = FERRY_STATUS_COMPUTING, .example = call->example};
    name_last_call(desc->diag->worker, call);
    return ferry_helper_away_since_ms(desc->diag->worker);
}

static uint64_t describe(ferry_wait_desc_t *desc, uint64_t now_ms)
{
    ferry_diag_t *diag = desc->diag;
    if (ferry_wait_oldest(diag) != NULL) {
        return describe_wait(desc);
    }
    if (diag->worker->is_helping && !diag->worker->program_has_ended) {
        return describe_absence(desc, now_ms);
    }
    ferry_call_site_here(&desc->call->site);
    if (!diag->worker->program_has_ended) {
        /* The ticks may have been long ago. */
        uint64_t since_ms = describe_unlisted(desc, now_ms);
        return now_ms - diag->last_tick_ms < PAUSE_MS ? since_ms : now_ms;
    }
    desc->call->state = FERRY_STATUS_FINALIZING;
    set_call(desc->call, "MPI_Finalize");
    ferry_describe_active(desc, false);
    desc->state->edge_count = 0; /* whatever it has left pending, it waits for all */
    desc->call->awaits_all = true;
    return diag->stall.wait_id == FERRY_WAIT_ID_FINALIZE ? diag->stall.since_ms : now_ms;
}

void ferry_own_status(ferry_diag_t *diag, ferry_call_status_t *call, ferry_rank_status_t *rank)
{
    const ferry_worker_t *worker = diag->worker;
    ferry_wait_state_t state = {0};
    ferry_wait_desc_t desc = {.diag = diag, .state = &state, .call = call};
    memset(call, 0, sizeof(*call));
    memset(rank, 0, sizeof(*rank));
    call->example = rank->rank = worker->name.rank;
    uint64_t since_ms = describe(&desc, ferry_coarse_ms());

    /* The requests of a nonblocking collective do not make their wait one. */
    if (desc.collective != NULL && call->state == FERRY_STATUS_WAITING &&
        !ferry_matches(call->site.call, "MPI_Wait*")) {
        snprintf(call->comm, sizeof(call->comm), "%.64s", ferry_comm_label(desc.collective).text);
        call->awaits_all = (uint32_t)desc.collective->size == worker->job_size &&
                           ferry_matches(call->site.call, SYNCHRONISING);
    }
    rank->pid = getpid();
    rank->seconds = (uint32_t)((ferry_coarse_ms() - since_ms) / 1000);
    snprintf(rank->host, sizeof(rank->host), "%.63s", ferry_host_of(worker, rank->rank).text);
    rank->has_more_edges = desc.has_left_out || state.edge_count > FERRY_STATUS_EDGES;
    for (uint32_t i = 0; i < state.edge_count && rank->edge_count < FERRY_STATUS_EDGES; i++) {
        rank->waits_for[rank->edge_count++] = state.edges[i].rank;
    }
}
