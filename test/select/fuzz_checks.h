/* What must hold of a verdict on any input at all. */
#ifndef FERRY_TEST_SELECT_FUZZ_CHECKS_H
#define FERRY_TEST_SELECT_FUZZ_CHECKS_H

#include <stdlib.h>
#include <string.h>

#include "select/inventory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static inline void require_one_line(const char *text)
{
    require(text != NULL && *text != '\0');
    for (; *text != '\0'; text++) {
        require((unsigned char)*text >= ' ' && (unsigned char)*text != 0xff);
    }
}

/* Frees the inventory first: a verdict must not point into it. */
static inline void check_verdict(ferry_inventory_t *inventory, const ferry_settings_t *settings)
{
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);
    require(verdict->decision_count == inventory->resource_count);
    ferry_inventory_free(inventory);
    require_one_line(verdict->summary);
    require(verdict->outcome == FERRY_RUNS || verdict->notice_count > 0);
    require((verdict->outcome == FERRY_DECLINES) == (verdict->priority < 0));
    for (size_t i = 0; i < verdict->decision_count; i++) {
        require_one_line(verdict->decisions[i].reason);
        require(!verdict->decisions[i].allowed || verdict->decisions[i].use == FERRY_USE_TRAFFIC);
    }
    for (size_t i = 0; i < verdict->notice_count; i++) {
        require_one_line(verdict->notices[i].message);
        require_one_line(verdict->notices[i].fix);
    }
    ferry_verdict_free(verdict);
}

#endif
