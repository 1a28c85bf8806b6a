#include "diag/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "select/text.h"

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

typedef struct counts {
    uint32_t calls;
    uint32_t ranks;
} counts_t;

/* With room for element number `count`. Capacities are powers of two. */
static void *grow(void *array, size_t count, size_t size)
{
    return (count & (count - 1)) != 0 ? array
                                      : ferry_must(realloc(array, (count + !count) * 2 * size));
}

void ferry_status_free(ferry_job_status_t *status)
{
    free(status->calls);
    free(status->ranks);
    *status = (ferry_job_status_t){.job_size = status->job_size};
}

static bool is_better_example(const ferry_call_status_t *call, const ferry_call_status_t *than)
{
    bool has_hint = call->hint[0] != '\0';
    return has_hint != (than->hint[0] != '\0') ? has_hint : call->example < than->example;
}

static uint32_t add_call(ferry_job_status_t *status, const ferry_call_status_t *call)
{
    uint32_t index = 0;
    while (index < status->call_count &&
           memcmp((const char *)&status->calls[index], (const char *)call,
                  offsetof(ferry_call_status_t, may_go_on) + sizeof(call->may_go_on)) != 0) {
        index++;
    }
    if (index == status->call_count) {
        status->calls = grow(status->calls, status->call_count++, sizeof(*call));
        status->calls[index] = *call;
    } else if (is_better_example(call, &status->calls[index])) {
        status->calls[index] = *call;
    }
    return index;
}

static void add_rank(ferry_job_status_t *status, ferry_rank_status_t rank, uint32_t call)
{
    rank.call = call;
    rank.state = status->calls[call].state;
    status->ranks = grow(status->ranks, status->rank_count, sizeof(rank));
    status->ranks[status->rank_count++] = rank;
}

void ferry_status_add(ferry_job_status_t *status, const ferry_call_status_t *call,
                      const ferry_rank_status_t *rank)
{
    add_rank(status, *rank, add_call(status, call));
}

void ferry_status_add_silent(ferry_job_status_t *status, ferry_rank_state_t state, uint32_t rank,
                             int32_t pid, const char *host)
{
    ferry_rank_status_t record = {.rank = rank, .pid = pid};
    snprintf(record.host, sizeof(record.host), "%.63s", host);
    ferry_status_add(status, &(ferry_call_status_t){.state = state, .example = rank}, &record);
}

void *ferry_status_pack(const ferry_job_status_t *status, size_t header_size, size_t *size)
{
    counts_t counts = {status->call_count, status->rank_count};
    size_t calls_size = counts.calls * sizeof(ferry_call_status_t);
    size_t ranks_size = counts.ranks * sizeof(ferry_rank_status_t);
    *size = header_size + sizeof(counts) + calls_size + ranks_size;
    char *packed = ferry_must(calloc(1, *size));
    char *next = mempcpy(packed + header_size, &counts, sizeof(counts));
    if (counts.ranks > 0) {
        memcpy(mempcpy(next, status->calls, calls_size), status->ranks, ranks_size);
    }
    return packed;
}

static bool are_valid(counts_t counts, const ferry_call_status_t *calls,
                      const ferry_rank_status_t *ranks, uint32_t job_size)
{
    bool is_valid = true;
    ferry_for_each (call, calls, counts.calls) {
        is_valid &= call->state < FERRY_STATUS_STATES && call->example < job_size;
    }
    ferry_for_each (rank, ranks, counts.ranks) {
        is_valid &= rank->rank < job_size && rank->call < counts.calls &&
                    rank->edge_count <= FERRY_STATUS_EDGES;
        for (unsigned i = 0; is_valid && i < rank->edge_count; i++) {
            is_valid = rank->waits_for[i] < job_size;
        }
    }
    return is_valid;
}

bool ferry_status_merge(ferry_job_status_t *status, const void *packed, size_t size)
{
    counts_t counts = size >= sizeof(counts) ? *(const counts_t *)packed : (counts_t){0};
    if (size != sizeof(counts) + counts.calls * sizeof(ferry_call_status_t) +
                    counts.ranks * sizeof(ferry_rank_status_t)) {
        return false;
    }
    const ferry_call_status_t *calls = (const void *)((const counts_t *)packed + 1);
    const ferry_rank_status_t *ranks = (const void *)(calls + counts.calls);
    if (!are_valid(counts, calls, ranks, status->job_size)) {
        return false;
    }
    uint32_t *indices = ferry_must(calloc(counts.calls + 1, sizeof(*indices)));
    for (uint32_t i = 0; i < counts.calls; i++) {
        ferry_call_status_t call = calls[i];
        TERMINATE(call.site.call), TERMINATE(call.site.object), TERMINATE(call.site.script.file);
        TERMINATE(call.comm), TERMINATE(call.text), TERMINATE(call.hint);
        indices[i] = add_call(status, &call);
    }
    for (uint32_t i = 0; i < counts.ranks; i++) {
        ferry_rank_status_t rank = ranks[i];
        TERMINATE(rank.host);
        add_rank(status, rank, indices[rank.call]);
    }
    free(indices);
    return true;
}

void ferry_status_complete(ferry_job_status_t *status)
{
    ferry_rank_status_t *found = status->ranks;
    uint32_t found_count = status->rank_count;
    uint32_t unknown = add_call(status, &(ferry_call_status_t){.state = FERRY_STATUS_NOT_ASKED});
    status->ranks = NULL;
    status->rank_count = 0;
    for (uint32_t rank = 0; rank < status->job_size; rank++) {
        add_rank(status, (ferry_rank_status_t){.rank = rank}, unknown);
    }
    for (uint32_t i = 0; i < found_count && status->ranks != NULL; i++) {
        if (found[i].state < status->ranks[found[i].rank].state) {
            status->ranks[found[i].rank] = found[i];
        }
    }
    free(found);
}
