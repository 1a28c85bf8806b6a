/* Seeded numbers, and buffers filled with them. */
#include "harness/harness.h"

#include <stdlib.h>
#include <string.h>

void *test_alloc(size_t bytes)
{
    void *memory = calloc(bytes > 0 ? bytes : 1, 1);
    if (memory == NULL) {
        FAIL("no memory for %zu bytes", bytes);
    }
    return memory;
}

/* SplitMix64. */
uint64_t test_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    uint64_t value = *state;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

size_t test_random_below(uint64_t *state, size_t bound)
{
    return test_random(state) % bound;
}

/* The next word of a filled buffer. No two words of a buffer are the same. A round of test_random
 * for each would take a quarter of the time of the point-to-point tests. */
static inline uint64_t next_word(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    return *state ^ (*state >> 29);
}

void test_fill(void *buffer, size_t bytes, uint64_t seed)
{
    unsigned char *out = buffer;
    uint64_t state = test_random(&seed);
    uint64_t word;
    for (; bytes >= sizeof(word); bytes -= sizeof(word), out += sizeof(word)) {
        word = next_word(&state);
        memcpy(out, &word, sizeof(word));
    }
    if (bytes > 0) {
        word = next_word(&state);
        memcpy(out, &word, bytes);
    }
}

static void check_part(const char *file, int line, const unsigned char *actual,
                       const unsigned char *expected, size_t bytes, size_t offset, size_t total)
{
    if (bytes == 0 || memcmp(actual, expected, bytes) == 0) {
        return;
    }
    size_t i = 0;
    while (i < bytes - 1 && actual[i] == expected[i]) {
        i++;
    }
    test_fail(file, line, "byte %zu of %zu is 0x%02x, expected 0x%02x", offset + i, total,
              actual[i], expected[i]);
}

void test_check_bytes(const char *file, int line, const void *actual, const void *expected,
                      size_t bytes)
{
    check_part(file, line, actual, expected, bytes, 0, bytes);
}

void test_check_filled(const char *file, int line, const void *buffer, size_t bytes, uint64_t seed)
{
    uint64_t state = test_random(&seed);
    uint64_t words[512] = {0};
    for (size_t offset = 0; offset < bytes; offset += sizeof(words)) {
        size_t part = bytes - offset < sizeof(words) ? bytes - offset : sizeof(words);
        for (size_t i = 0; i * sizeof(words[0]) < part; i++) {
            words[i] = next_word(&state);
        }
        check_part(file, line, (const unsigned char *)buffer + offset, (const unsigned char *)words,
                   part, offset, bytes);
    }
}
