#include "select/numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define SPACE " \t\n\v\f\r"

static const struct {
    const char *wanted;
    long double least;
    long double most;
} types[] = {[FERRY_NUMBER_INT] = {"a whole number that fits an int", INT_MIN, INT_MAX},
             [FERRY_NUMBER_UNSIGNED] = {"a whole number from 0 to 4294967295", 0, UINT_MAX},
             [FERRY_NUMBER_SIZE] = {"a whole number of bytes, which may end in k, m or g", 0,
                                    (long double)(SIZE_MAX / 2)}};

/* Without quotes, a comment or white space. The host takes all three as part of the value. */
static char *bare(ferry_arena_t *arena, const char *text)
{
    char *copy = ferry_format(arena, "%.*s", (int)strcspn(text, "#"), text);
    for (char *next = copy; *next != '\0'; next++) {
        if (*next == '"' || *next == '\'') {
            *next = ' ';
        }
    }
    return ferry_trim(copy);
}

/* 1024 for the letter k, and so on; otherwise 1. */
static long double scale_of(char letter, const char *letters)
{
    const char *found = letter != '\0' ? strchr(letters, tolower((unsigned char)letter)) : NULL;
    return found != NULL ? (long double)((uint64_t)1 << 10 * (found - letters + 1)) : 1;
}

/* As mca_base_var does it: a number in C's notation, then one letter, and the rest is ignored. */
static long double read_as_host(const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 0);
    return (long double)number * scale_of(*end, "kmg");
}

/* Not strtold, which follows the program's locale. */
static bool read_decimal(const char **text, long double *value)
{
    const char *next = *text + (**text == '-' || **text == '+');
    size_t whole = strspn(next, DIGITS);
    size_t fraction = next[whole] == '.' ? strspn(next + whole + 1, DIGITS) : 0;
    long exponent = -(long)fraction;
    const char *end = next + whole + (next[whole] == '.') + fraction;
    for (*value = 0; next < end; next++) {
        *value = *next == '.' ? *value : 10 * *value + (*next - '0');
    }
    if (tolower((unsigned char)*end) == 'e' && isdigit((unsigned char)end[1 + (end[1] == '+')])) {
        char *rest;
        long power = strtol(end + 1, &rest, 10);
        exponent += FERRY_MIN(power, 100);
        end = rest;
    }
    for (; exponent != 0; exponent += exponent < 0 ? 1 : -1) {
        *value = exponent < 0 ? *value / 10 : *value * 10;
    }
    *value = **text == '-' ? -*value : *value;
    *text = end;
    return whole + fraction > 0;
}

/* As a person does: "0.5g", "1e6", "32 MiB", "0x100". */
static bool read_as_meant(const char *text, long double *value)
{
    if (strncasecmp(text, "0x", 2) == 0 && isxdigit((unsigned char)text[2])) {
        char *end;
        *value = (long double)strtoull(text, &end, 16);
        text = end;
    } else if (!read_decimal(&text, value)) {
        return false;
    }
    text += strspn(text, SPACE);
    long double scale = scale_of(*text, "kmgt");
    *value *= scale;
    text += scale > 1;
    return *text == '\0' || strcasecmp(text, "b") == 0 || strcasecmp(text, "bytes") == 0 ||
           (scale > 1 && (strcasecmp(text, "i") == 0 || strcasecmp(text, "ib") == 0));
}

ferry_reading_t ferry_read_number(ferry_arena_t *arena, const char *text, ferry_number_type_t type)
{
    long double meant;
    ferry_reading_t reading = {.wanted = types[type].wanted};
    if (!read_as_meant(bare(arena, text), &meant) || meant < types[type].least ||
        meant > types[type].most) {
        return reading;
    }
    if (meant == read_as_host(text)) {
        return (ferry_reading_t){0};
    }
    if (type == FERRY_NUMBER_SIZE && meant >= 1) {
        reading.meant = ferry_bytes_text(arena, (uint64_t)meant);
    } else if (meant == (long double)(long long)meant) {
        reading.meant = ferry_format(arena, "%lld", (long long)meant);
    }
    const char *digits = text + strspn(text, SPACE "+-");
    if (digits[0] == '0' && isdigit((unsigned char)digits[1])) {
        reading.wanted = "a decimal number to Open MPI, which reads a leading 0 as octal";
    }
    return reading;
}

ferry_reading_t ferry_read_boolean(ferry_arena_t *arena, const char *text)
{
    static const struct {
        const char *words[2]; /* for false and true */
        bool known_to_host;
    } pairs[] = {{{"0", "1"}, true},     {{"false", "true"}, true},       {{"f", "t"}, true},
                 {{"n", "y"}, true},     {{"disabled", "enabled"}, true}, {{"no", "yes"}, true},
                 {{"off", "on"}, false}, {{"disable", "enable"}, false}};
    ferry_reading_t reading = {.wanted = "a boolean that Open MPI reads (0, 1, false or true)"};
    text += strspn(text, SPACE);
    if (*text != '\0' && text[strspn(text, DIGITS)] == '\0') {
        return (ferry_reading_t){0};
    }
    const char *word = bare(arena, text);
    for (size_t i = 0; i < 2 * FERRY_COUNT(pairs); i++) {
        const char *known = pairs[i / 2].words[i % 2];
        if (pairs[i / 2].known_to_host && strcmp(text, known) == 0) {
            return (ferry_reading_t){0};
        }
        reading.meant = strcasecmp(word, known) == 0 ? pairs[0].words[i % 2] : reading.meant;
    }
    return reading;
}

const char *ferry_bytes_text(ferry_arena_t *arena, uint64_t bytes)
{
    static const char *const units[] = {"", "k", "m", "g"};
    size_t unit = 0;
    for (; bytes > 0 && bytes % 1024 == 0 && unit + 1 < FERRY_COUNT(units); unit++) {
        bytes /= 1024;
    }
    return ferry_format(arena, "%" PRIu64 "%s", bytes, units[unit]);
}
