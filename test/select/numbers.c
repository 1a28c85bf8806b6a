/* Numbers and booleans as people type them for a parameter. */
#include "support.h"

#include "select/numbers.h"

#define RIGHT "read rightly"
#define SENSELESS "no advice"

static ferry_arena_t arena;

static const char *outcome(ferry_misread_t misread)
{
    return misread.wanted == NULL ? RIGHT : misread.meant == NULL ? SENSELESS : misread.meant;
}

static void check_numbers(ferry_number_type_t type, const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ferry_misread_t misread = ferry_read_number(&arena, cases[i][0], type);
        assert_string_equal(ferry_format(&arena, "%s: %s", cases[i][0], outcome(misread)),
                            ferry_format(&arena, "%s: %s", cases[i][0], cases[i][1]));
        if (misread.meant != NULL) {
            assert_string_equal(outcome(ferry_read_number(&arena, misread.meant, type)), RIGHT);
        }
    }
    ferry_arena_free(&arena);
}

static void sizes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"0", RIGHT},
                                           {"65000", RIGHT},
                                           {"32m", RIGHT},
                                           {"32MB", RIGHT},
                                           {"32MiB", RIGHT},
                                           {" +1G\r", RIGHT},
                                           {"0x100", RIGHT},
                                           {"0x1k", RIGHT},
                                           {"8k # why", RIGHT},
                                           {"512 bytes", RIGHT},
                                           {"4096.0", RIGHT},
                                           {"0.5g", "512m"},
                                           {"1.5k", "1536"},
                                           {".25M", "256k"},
                                           {"1.0g", "1g"},
                                           {"32 MiB", "32m"},
                                           {"1e6", "1000000"},
                                           {"1t", "1024g"},
                                           {"010k", "10k"},
                                           {"\"8m\"", "8m"},
                                           {"", SENSELESS},
                                           {"abc", SENSELESS},
                                           {"m", SENSELESS},
                                           {"-1", SENSELESS},
                                           {"-4k", SENSELESS},
                                           {"1,000", SENSELESS},
                                           {"1 000", SENSELESS},
                                           {"4*1024", SENSELESS},
                                           {"8kk", SENSELESS},
                                           {"inf", SENSELESS},
                                           {"0.5", SENSELESS},
                                           {"1e999", SENSELESS},
                                           {"99999999999999999999", SENSELESS},
                                           {"17179869184g", SENSELESS}};
    check_numbers(FERRY_NUMBER_SIZE, cases, FERRY_COUNT(cases));
}

static void counts_and_priorities(void **state)
{
    (void)state;
    static const char *const counts[][2] = {{"4294967295", RIGHT}, {"1k", RIGHT},
                                            {"1e3", "1000"},       {"4294967296", SENSELESS},
                                            {"-1", SENSELESS},     {"70ms", SENSELESS}};
    check_numbers(FERRY_NUMBER_UNSIGNED, counts, FERRY_COUNT(counts));
    static const char *const priorities[][2] = {{"-1", RIGHT},       {"060", "60"},
                                                {"high", SENSELESS}, {"20.5", SENSELESS},
                                                {"2g", SENSELESS},   {"true", SENSELESS}};
    check_numbers(FERRY_NUMBER_INT, priorities, FERRY_COUNT(priorities));
}

static void booleans(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"0", RIGHT},    {"2", RIGHT},      {"true", RIGHT},    {" no", RIGHT}, {"disabled", RIGHT},
        {"on", "1"},     {"OFF", "0"},      {"True", "1"},      {"1\r", "1"},   {"0 # why", "0"},
        {"", SENSELESS}, {"-1", SENSELESS}, {"ture", SENSELESS}};
    for (size_t i = 0; i < FERRY_COUNT(cases); i++) {
        assert_string_equal(outcome(ferry_read_boolean(&arena, cases[i][0])), cases[i][1]);
    }
    ferry_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes),
                                       cmocka_unit_test(counts_and_priorities),
                                       cmocka_unit_test(booleans)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
