#include "diag/own_standing.h"

#include <stdio.h>
#include <string.h>

#include "diag/waits.h"

/* The longest that a rank takes from the grant to its report. */
#define REPORT_MS 5000
#define BLOCKED_MS 200
#define LOOSELY_BLOCKED_MS 5000

ferry_wait_t *ferry_oldest_wait(void)
{
    static uint64_t last_serial;
    ferry_wait_t *wait;
    ucs_list_for_each (wait, &ferry_waits, in_waits) {
        if (wait->serial == 0) {
            wait->serial = ++last_serial;
            wait->since_ms = ferry_coarse_ms();
        }
    }
    return ucs_list_is_empty(&ferry_waits) ? NULL
                                           : ucs_list_head(&ferry_waits, ferry_wait_t, in_waits);
}

/* A fence does not say who is missing. A tree of the ranks leads an enquiry to everyone. */
static void describe_finalize(const ferry_watch_host_t *host, ferry_needs_t *needs)
{
    uint64_t rank = ferry_link.name.rank;
    uint64_t neighbours[] = {rank == 0 ? UINT64_MAX : (rank - 1) / 2, 2 * rank + 1, 2 * rank + 2};
    ferry_needs_say(needs, "it waits for every rank to get there");
    ferry_needs_open(needs, false, "in MPI_Finalize");
    for (size_t i = 0; i < sizeof(neighbours) / sizeof(neighbours[0]) && !ferry_link.muted; i++) {
        if (neighbours[i] < ferry_link.job_size) {
            ferry_needs_add_rank(needs, (ferry_name_t){ferry_link.name.job, neighbours[i]});
        }
    }
    host->describe_pending(needs);
}

void ferry_own_standing(const ferry_watch_host_t *host, const ferry_watched_t *watched,
                        ferry_standing_t *standing)
{
    memset(standing, 0, sizeof(*standing));
    ferry_needs_t needs = {.standing = standing};
    const ferry_wait_t *oldest = ferry_oldest_wait();
    const char *call = "a loop that polls, or a call that makes a communicator,";
    uint64_t serial = watched->serial;
    uint64_t since_ms = watched->since_ms;
    uint64_t quiet_ms = ferry_coarse_ms() - watched->heard_ms;
    if (oldest != NULL) {
        ferry_wait_t *wait;
        ucs_list_for_each (wait, &ferry_waits, in_waits) {
            wait->describe(wait, &needs);
        }
        /* A collective waits in the same calls as the program; its label names it. */
        const char *label = standing->needs[0].label;
        call = strncmp(label, "in MPI_", strlen("in MPI_")) == 0 ? label + strlen("in ")
                                                                 : oldest->call;
        serial = oldest->serial;
        since_ms = oldest->since_ms;
        bool alone = !ferry_link.threaded && oldest->in_waits.next == &ferry_waits;
        standing->serial = alone && !ferry_link.program_has_ended ? serial : 0;
        standing->waiting = true;
        uint64_t waited_ms = ferry_coarse_ms() - since_ms;
        standing->blocked = waited_ms >= (quiet_ms >= BLOCKED_MS ? BLOCKED_MS : LOOSELY_BLOCKED_MS);
    } else if (ferry_link.program_has_ended) {
        describe_finalize(host, &needs);
        call = "MPI_Finalize";
        standing->serial = serial = FERRY_SERIAL_FINALIZING;
        standing->waiting = standing->blocked = standing->finalizing = true;
    } else {
        standing->waiting = host->describe_pending(&needs) > 0 && serial == FERRY_SERIAL_POLLING;
        bool is_long =
            quiet_ms >= LOOSELY_BLOCKED_MS ||
            (serial == FERRY_SERIAL_POLLING && ferry_coarse_ms() - since_ms >= LOOSELY_BLOCKED_MS);
        standing->blocked = is_long || (standing->waiting && quiet_ms >= BLOCKED_MS);
        standing->needs_any = !is_long;
    }
    snprintf(standing->call, sizeof(standing->call), "%s", call);
    /* The rank that won the right to report must not take our losing for a report. */
    if (serial == watched->serial && ferry_coarse_ms() - watched->denied_ms > REPORT_MS) {
        memcpy(standing->reported, watched->reported, sizeof(standing->reported));
    }
    if (oldest != NULL || serial == watched->serial) {
        standing->seconds = (uint32_t)((ferry_coarse_ms() - since_ms) / 1000);
    }
}
