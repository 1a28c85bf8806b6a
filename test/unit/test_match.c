/* Both queues against a plain array that is searched from its start, on seeded random traffic. */
#include "unit.h"

#include "match/posted.h"
#include "match/unexpected.h"

#define CAPACITY 600
#define STEPS 6000
#define SEEDS 60

typedef struct model {
    void *entries[CAPACITY];
    ferry_pattern_t keys[CAPACITY];
    size_t count;
} model_t;

/* MPI's rule, written out apart from the code under test. */
static bool model_matches(ferry_pattern_t receive, ferry_pattern_t message)
{
    if (receive.source != -1 && receive.source != message.source) {
        return false;
    }
    return receive.tag == -1 ? message.tag >= 0 : receive.tag == message.tag;
}

static void model_append(model_t *model, void *entry, ferry_pattern_t key)
{
    model->entries[model->count] = entry;
    model->keys[model->count++] = key;
}

static void model_remove(model_t *model, size_t at)
{
    free(model->entries[at]);
    for (model->count--; at < model->count; at++) {
        model->entries[at] = model->entries[at + 1];
        model->keys[at] = model->keys[at + 1];
    }
}

static ferry_pattern_t random_message(unsigned *seed, unsigned variety)
{
    static const int32_t odd_tags[] = {-2, -16, -1500000000, INT32_MAX, 1 << 24};
    int32_t tag = below(seed, 6) == 0 ? odd_tags[below(seed, 5)] : (int32_t)below(seed, variety);
    return (ferry_pattern_t){(int32_t)below(seed, variety), tag};
}

static ferry_pattern_t random_receive(unsigned *seed, unsigned variety, unsigned wild_in)
{
    ferry_pattern_t pattern = random_message(seed, variety);
    pattern.source = below(seed, wild_in) == 0 ? -1 : pattern.source;
    pattern.tag = below(seed, wild_in) == 0 ? -1 : pattern.tag;
    return pattern;
}

/* Queues grow and drain by turns, so that they cross between walking and indexing often. */
static bool should_append(unsigned *seed, unsigned step, const model_t *model)
{
    unsigned percent = step / 500 % 2 == 0 ? 70 : 15;
    return model->count < CAPACITY && below(seed, 100) < percent;
}

static void posted_receives_match_like_a_list(void **state)
{
    (void)state;
    size_t indexed_matches = 0;
    for (unsigned run = 1; run <= SEEDS; run++) {
        unsigned seed = run;
        unsigned variety = 2 + run % 5 * 4;
        model_t model = {0};
        ferry_posted_queue_t queue;
        ferry_posted_init(&queue);
        for (unsigned step = 0; step < STEPS || model.count > 0; step++) {
            if (step < STEPS && should_append(&seed, step, &model)) {
                ferry_posted_t *entry = malloc(sizeof(*entry));
                entry->pattern = random_receive(&seed, variety, 2 + run % 7 * 5);
                ferry_posted_append(&queue, entry);
                model_append(&model, entry, entry->pattern);
                continue;
            }
            ferry_pattern_t message = random_message(&seed, variety);
            size_t at = 0;
            while (at < model.count && !model_matches(model.keys[at], message)) {
                at++;
            }
            assert_ptr_equal(ferry_posted_find(&queue, message),
                             at < model.count ? model.entries[at] : NULL);
            indexed_matches += at < model.count && at > FERRY_MATCH_WALK;
            if (at == model.count && at > 0 && below(&seed, 2) == 0) {
                at = below(&seed, model.count); /* a cancel */
            }
            if (at < model.count) {
                ferry_posted_remove(&queue, model.entries[at]);
                model_remove(&model, at);
            }
        }
        for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
            assert_null(queue.index[kind].table);
        }
    }
    assert_true(indexed_matches > 1000);
}

static void unexpected_messages_match_like_a_list(void **state)
{
    (void)state;
    size_t indexed_matches[FERRY_PATTERN_KINDS] = {0};
    for (unsigned run = 1; run <= SEEDS; run++) {
        unsigned seed = run;
        unsigned variety = 2 + run % 5 * 4;
        model_t model = {0};
        ferry_unexpected_queue_t queue;
        ferry_unexpected_init(&queue);
        for (unsigned step = 0; step < STEPS || model.count > 0; step++) {
            if (step < STEPS && should_append(&seed, step, &model)) {
                ferry_unexpected_t *entry = malloc(sizeof(*entry));
                entry->envelope = random_message(&seed, variety);
                ferry_unexpected_append(&queue, entry);
                model_append(&model, entry, entry->envelope);
                continue;
            }
            ferry_pattern_t receive = random_receive(&seed, variety, 2 + run % 3);
            size_t at = 0;
            while (at < model.count && !model_matches(receive, model.keys[at])) {
                at++;
            }
            assert_ptr_equal(ferry_unexpected_find(&queue, receive),
                             at < model.count ? model.entries[at] : NULL);
            indexed_matches[ferry_pattern_kind(receive)] +=
                at < model.count && at > FERRY_MATCH_WALK;
            if (at < model.count && below(&seed, 4) != 0) { /* otherwise only a probe */
                ferry_unexpected_remove(&queue, model.entries[at]);
                model_remove(&model, at);
            }
        }
        for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
            assert_null(queue.index[kind].table);
        }
    }
    for (unsigned kind = 0; kind < FERRY_PATTERN_KINDS; kind++) {
        assert_true(indexed_matches[kind] > 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(posted_receives_match_like_a_list),
                                       cmocka_unit_test(unexpected_messages_match_like_a_list)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
