#include "diag/view.h"

#include <stdlib.h>
#include <string.h>

#define MAX_COLLECTIVES_NAMED 4
#define WAITING_STATES ((1U << FERRY_STATUS_COMPUTING) - 1)

typedef struct job {
    ferry_arena_t *arena;
    const ferry_job_status_t *status;
    ferry_view_t view;
    /* For each rank */
    bool *is_awaited;
    bool *is_stuck;
    uint32_t *group;
    bool *chosen; /* for ranks_of */
} job_t;

#define FOR_EACH_RANK(rank, job)                                                                   \
    ferry_for_each (rank, (job)->status->ranks, (job)->status->job_size)

static const ferry_call_status_t *call_of(const job_t *job, uint32_t rank)
{
    return &job->status->calls[job->status->ranks[rank].call];
}

static bool is_collective(const ferry_call_status_t *call)
{
    return call->comm[0] != '\0';
}

static bool are_same_collective(const ferry_call_status_t *a, const ferry_call_status_t *b)
{
    return is_collective(a) && is_collective(b) && strcmp(a->site.call, b->site.call) == 0;
}

/* Names the chosen ranks, and leaves none chosen. */
static ferry_ranks_t ranks_of(job_t *job)
{
    ferry_ranks_t ranks = {0};
    char *text;
    size_t size;
    FILE *out = ferry_must(open_memstream(&text, &size));
    for (uint32_t rank = 0; rank < job->status->job_size; rank++) {
        uint32_t first = rank;
        for (; job->chosen[rank]; rank++) {
            job->chosen[rank] = false;
        }
        if (rank > first) {
            fprintf(out, rank - first > 1 ? "%s%u-%u" : "%s%u", ranks.count > 0 ? "," : "", first,
                    rank - 1);
            ranks.count += rank - first;
        }
    }
    fclose(out);
    ranks.text = ferry_strdup(job->arena, ferry_must(text));
    free(text);
    return ranks;
}

/* A rank that has waited for less than a second may just have been caught in passing. */
static bool waits_for_all(const job_t *job, const ferry_rank_status_t *rank)
{
    return call_of(job, rank->rank)->awaits_all &&
           (rank->seconds > 0 || rank->state == FERRY_STATUS_FINALIZING);
}

static void find_awaited(job_t *job)
{
    bool all_are_awaited = false;
    bool only_finalize_waits = true;
    FOR_EACH_RANK (rank, job) {
        for (unsigned i = 0; i < rank->edge_count; i++) {
            job->is_awaited[rank->waits_for[i]] = true;
        }
        all_are_awaited |= rank->state < FERRY_STATUS_FINALIZING && waits_for_all(job, rank);
        only_finalize_waits &= rank->state >= FERRY_STATUS_FINALIZING;
    }
    FOR_EACH_RANK (rank, job) {
        job->is_awaited[rank->rank] =
            !ferry_status_waits(rank->state) &&
            (job->is_awaited[rank->rank] || all_are_awaited || only_finalize_waits);
    }
}

static bool can_go_on(const job_t *job, const ferry_rank_status_t *rank, bool any_runs,
                      bool any_goes_on)
{
    bool can = rank->seconds == 0 || rank->edge_count == 0 || call_of(job, rank->rank)->may_go_on ||
               (any_runs && waits_for_all(job, rank)) || (any_goes_on && rank->has_more_edges);
    for (unsigned i = 0; i < rank->edge_count; i++) {
        can |= !job->is_stuck[rank->waits_for[i]];
    }
    return can && rank->state != FERRY_STATUS_FINALIZING && !rank->is_deadlocked;
}

/* As in deadlock.c, but taking each rank's word. Sweeps both ways keep long chains cheap. */
static void find_stuck(job_t *job)
{
    uint32_t size = job->status->job_size;
    bool any_runs = false;
    FOR_EACH_RANK (rank, job) {
        job->is_stuck[rank->rank] = ferry_status_waits(rank->state);
        any_runs |= !job->is_stuck[rank->rank];
    }
    bool any_goes_on = any_runs;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint64_t step = 0; step < 2 * (uint64_t)size; step++) {
            uint64_t rank = step < size ? step : 2 * (uint64_t)size - 1 - step;
            if (job->is_stuck[rank] &&
                can_go_on(job, &job->status->ranks[rank], any_runs, any_goes_on)) {
                job->is_stuck[rank] = false;
                any_goes_on = true;
                changed = true;
            }
        }
    }
    FOR_EACH_RANK (rank, job) {
        job->is_stuck[rank->rank] &= rank->state != FERRY_STATUS_FINALIZING;
    }
}

/* Each site is looked up once, since that reads the program's debug information. */
static const char *location_of(job_t *job, const ferry_call_status_t *call, ferry_locate_t *locate)
{
    ferry_for_each (group, job->view.groups, job->view.count) {
        if (memcmp(&group->record->site, &call->site, sizeof(call->site)) == 0) {
            return group->location;
        }
    }
    return ferry_printable(job->arena, locate(&call->site).text);
}

static uint32_t group_for(job_t *job, const ferry_rank_status_t *rank, ferry_locate_t *locate)
{
    const ferry_call_status_t *record = call_of(job, rank->rank);
    ferry_rank_group_t new = {.state = rank->state,
                              .call = ferry_printable(job->arena, record->site.call),
                              .location = location_of(job, record, locate),
                              .record = record,
                              .example = rank,
                              .least_seconds = UINT32_MAX,
                              .is_awaited = job->is_awaited[rank->rank]};
    ferry_view_t *view = &job->view;
    for (uint32_t i = 0; i < view->count; i++) {
        const ferry_rank_group_t *old = &view->groups[i];
        if (old->state == new.state &&
            old->is_awaited == new.is_awaited &&strcmp(old->call, new.call) == 0 &&
            strcmp(old->location, new.location) == 0) {
            return i;
        }
    }
    view->groups[view->count] = new;
    return view->count++;
}

static bool is_better_example(const job_t *job, const ferry_rank_group_t *group,
                              const ferry_rank_status_t *rank)
{
    const ferry_call_status_t *call = call_of(job, rank->rank);
    if (!ferry_status_waits(rank->state)) {
        return rank->seconds > group->example->seconds;
    }
    return call->example == rank->rank &&
           (group->record->example != group->example->rank ||
            (call->hint[0] != '\0' && group->record->hint[0] == '\0'));
}

static void make_groups(job_t *job, ferry_locate_t *locate)
{
    /* One more than the group, for each call record and for whether the rank is awaited. */
    uint32_t(*known)[2] = ferry_arena_calloc(job->arena, job->status->call_count, sizeof(*known));
    FOR_EACH_RANK (rank, job) {
        uint32_t *index = &known[rank->call][job->is_awaited[rank->rank]];
        *index = *index != 0 ? *index : 1 + group_for(job, rank, locate);
        job->group[rank->rank] = *index - 1;
        ferry_rank_group_t *group = &job->view.groups[*index - 1];
        group->least_seconds = FERRY_MIN(group->least_seconds, rank->seconds);
        group->most_seconds = FERRY_MAX(group->most_seconds, rank->seconds);
        group->is_stuck |= job->is_stuck[rank->rank];
        job->view.is_stuck |= group->is_stuck;
        if (is_better_example(job, group, rank)) {
            group->example = rank;
            group->record = call_of(job, rank->rank);
        }
    }
}

/* The ranks of a collective count as one, from whichever line each has called it. */
static bool is_with(const job_t *job, uint32_t index, uint32_t rank)
{
    const ferry_rank_group_t *group = &job->view.groups[index];
    return job->group[rank] == index || are_same_collective(group->record, call_of(job, rank)) ||
           (group->state == FERRY_STATUS_FINALIZING && call_of(job, rank)->state == group->state);
}

static void choose_awaited(job_t *job, uint32_t index, bool within)
{
    ferry_rank_group_t *group = &job->view.groups[index];
    bool awaits_all = false;
    FOR_EACH_RANK (rank, job) {
        bool counts = is_with(job, index, rank->rank);
        awaits_all |= counts && waits_for_all(job, rank);
        for (unsigned i = 0; counts && i < rank->edge_count; i++) {
            job->chosen[rank->waits_for[i]] |= within || !is_with(job, index, rank->waits_for[i]);
        }
    }
    FOR_EACH_RANK (rank, job) {
        job->chosen[rank->rank] |=
            awaits_all && !is_with(job, index, rank->rank) &&
            (!ferry_status_waits(rank->state) || !is_collective(group->record));
        group->awaited_states |= (unsigned)job->chosen[rank->rank] << rank->state;
    }
    group->waits_for = ranks_of(job);
    group->waits_within = within && group->waits_for.count > 0;
}

static void add_lines(job_t *job, ferry_names_t *details, const char *text)
{
    char *rest;
    for (char *line = strtok_r(ferry_strdup(job->arena, text), "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        details->items = ferry_arena_grow(job->arena, details->items, details->count, sizeof(line));
        details->items[details->count++] = ferry_printable(job->arena, line);
    }
}

static unsigned place_of(const ferry_rank_group_t *group)
{
    bool is_lost = group->state > FERRY_STATUS_COMPUTING && group->state != FERRY_STATUS_BUSY;
    const bool reasons[] = {
        group->is_stuck,
        group->is_awaited && group->state == FERRY_STATUS_STOPPED,
        group->is_awaited && is_lost,
        group->is_awaited,
        is_lost,
        group->state == FERRY_STATUS_FINALIZING ? false : group->awaited_states > WAITING_STATES,
        group->state < FERRY_STATUS_FINALIZING,
        true};
    unsigned place = 0;
    while (!reasons[place]) {
        place++;
    }
    return place;
}

static void describe_group(job_t *job, uint32_t index)
{
    ferry_rank_group_t *group = &job->view.groups[index];
    FOR_EACH_RANK (rank, job) {
        job->chosen[rank->rank] = job->group[rank->rank] == index;
    }
    group->ranks = ranks_of(job);
    choose_awaited(job, index, false);
    if (group->waits_for.count == 0) {
        choose_awaited(job, index, true);
    }
    group->place = place_of(group);
    group->host = ferry_printable(job->arena, group->example->host);
    if (group->record->example == group->example->rank) {
        add_lines(job, &group->details, group->record->text);
        add_lines(job, &group->details,
                  job->is_stuck[group->example->rank] ? group->record->hint : "");
    }
}

/* Ranks can be in different collectives for good reasons, while one of those waits for a rank that
 * is elsewhere. Returns whether they only wait for each other, and sets what differs. */
static bool collectives_differ(const job_t *job, bool *calls_differ)
{
    bool comms_differ = false;
    FOR_EACH_RANK (rank, job) {
        const ferry_call_status_t *own = call_of(job, rank->rank);
        for (unsigned i = 0;
             job->is_stuck[rank->rank] && is_collective(own) && i < rank->edge_count; i++) {
            const ferry_call_status_t *other = call_of(job, rank->waits_for[i]);
            if (!is_collective(other)) {
                return false;
            }
            *calls_differ |= !are_same_collective(own, other);
            comms_differ |= strcmp(own->comm, other->comm) != 0;
        }
    }
    return *calls_differ || comms_differ;
}

static void find_mismatch(job_t *job)
{
    bool calls_differ = false;
    if (!collectives_differ(job, &calls_differ)) {
        return;
    }
    ferry_names_t parts = {0};
    bool *is_named = ferry_arena_calloc(job->arena, job->status->job_size, sizeof(bool));
    FOR_EACH_RANK (first, job) {
        const ferry_call_status_t *call = call_of(job, first->rank);
        if (is_named[first->rank] || !job->is_stuck[first->rank] || !is_collective(call) ||
            parts.count == MAX_COLLECTIVES_NAMED) {
            continue;
        }
        FOR_EACH_RANK (rank, job) {
            const ferry_call_status_t *other = call_of(job, rank->rank);
            job->chosen[rank->rank] = are_same_collective(call, other) &&
                                      (calls_differ || strcmp(call->comm, other->comm) == 0);
            is_named[rank->rank] |= job->chosen[rank->rank];
        }
        ferry_names_add(job->arena, &parts,
                        ferry_format(job->arena, "%s in %s%s%s",
                                     ferry_ranks_label(ranks_of(job)).text, call->site.call,
                                     calls_differ ? "" : " on communicator ",
                                     calls_differ ? "" : call->comm));
    }
    job->view.mismatch = ferry_printable(
        job->arena, ferry_format(job->arena, "The ranks are in different collectives: %s.",
                                 ferry_names_join(job->arena, &parts, "; ")));
}

/* Of those that compute, the one that has for longest. Otherwise the odd one out. */
static int by_blame(const void *first, const void *second)
{
    const ferry_rank_group_t *a = first;
    const ferry_rank_group_t *b = second;
    const int64_t differences[] = {
        (int64_t)a->place - b->place,
        (ferry_status_waits(b->state) ? 0 : (int64_t)b->most_seconds) -
            (ferry_status_waits(a->state) ? 0 : (int64_t)a->most_seconds),
        (int64_t)a->ranks.count - b->ranks.count, (int64_t)a->example->rank - b->example->rank};
    ferry_for_each (difference, differences, FERRY_COUNT(differences)) {
        if (*difference != 0) {
            return *difference < 0 ? -1 : 1;
        }
    }
    return 0;
}

ferry_view_t ferry_view_of(ferry_arena_t *arena, const ferry_job_status_t *status,
                           ferry_locate_t *locate)
{
    job_t job = {.arena = arena,
                 .status = status,
                 .is_awaited = ferry_arena_calloc(arena, status->job_size, sizeof(bool)),
                 .is_stuck = ferry_arena_calloc(arena, status->job_size, sizeof(bool)),
                 .group = ferry_arena_calloc(arena, status->job_size, sizeof(uint32_t)),
                 .chosen = ferry_arena_calloc(arena, status->job_size + 1, sizeof(bool))};
    /* The ranks of one call's record are in two groups at most: awaited, and not. */
    job.view.groups =
        ferry_arena_calloc(arena, 2 * (size_t)status->call_count, sizeof(ferry_rank_group_t));
    find_awaited(&job);
    find_stuck(&job);
    make_groups(&job, locate);
    for (uint32_t index = 0; index < job.view.count; index++) {
        describe_group(&job, index);
    }
    find_mismatch(&job);
    qsort(job.view.groups, job.view.count, sizeof(ferry_rank_group_t), by_blame);
    return job.view;
}
