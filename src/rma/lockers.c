#include "rma/lockers.h"

#include <stdio.h>
#include <string.h>

#include "rma/host.h"

void ferry_lockers_add(ferry_lockers_t *lockers, int rank, ferry_locker_state_t state)
{
    if (state == FERRY_LOCKER_NONE) {
        return;
    }
    bool holds = state >= FERRY_LOCKER_HOLDS_SHARED;
    ferry_locker_list_t *list = holds ? &lockers->holders : &lockers->waiters;
    if (list->count < FERRY_NAMED_LOCKERS) {
        list->ranks[list->count] = rank;
        list->exclusive |= (uint32_t)(state == ferry_locker_state(holds, true)) << list->count;
    }
    list->count++;
}

ferry_lockers_t ferry_lockers_read(const ferry_window_t *window, const ferry_control_t *control)
{
    ferry_lockers_t lockers = {0};
    for (int rank = 0; rank < window->rank_count; rank++) {
        ferry_lockers_add(&lockers, rank,
                          atomic_load_explicit(&control->lockers[rank], memory_order_relaxed));
    }
    return lockers;
}

static void say_list(const ferry_window_t *window, const ferry_locker_list_t *list,
                     const char *heading, ferry_wait_desc_t *desc)
{
    char text[360] = "";
    uint32_t named = FERRY_MIN(list->count, (uint32_t)FERRY_NAMED_LOCKERS);
    for (uint32_t i = 0; i < named; i++) {
        size_t used = strlen(text);
        snprintf(
            text + used, sizeof(text) - used, "%s%.40s (%s)", i == 0 ? "" : ", ",
            ferry_worker_label(&ferry_ompi_worker, ferry_host_member(window, list->ranks[i])).text,
            list->exclusive >> i & 1 ? "exclusive" : "shared");
    }
    if (list->count > named) {
        ferry_wait_add_line(desc, "%s %s and %u more", heading, text, list->count - named);
    } else if (named > 0) {
        ferry_wait_add_line(desc, "%s %s", heading, text);
    }
}

void ferry_lockers_describe(const ferry_window_t *window, const ferry_lockers_t *lockers,
                            ferry_wait_desc_t *desc)
{
    for (uint32_t i = 0; i < lockers->holders.count && i < FERRY_NAMED_LOCKERS; i++) {
        ferry_wait_add_rank(desc, ferry_host_member(window, lockers->holders.ranks[i]));
    }
    say_list(window, &lockers->holders, "that lock is held by", desc);
    say_list(window, &lockers->waiters, "its queue has", desc);
}
