#include "select/numbers.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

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
    char *copy = ferry_before(arena, text, "#");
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

/* As a person does: "0.5g", "1e6", "32 MiB", "0x100". */
static bool read_as_meant(const char *text, long double *value)
{
    /* The program's locale may have a decimal comma. */
    locale_t c_locale = ferry_must(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    char *end;
    bool is_hex = ferry_matches(text, "0x[0-9a-f]*");
    *value = is_hex ? (long double)strtoull(text, &end, 16) : strtold_l(text, &end, c_locale);
    freelocale(c_locale);
    /* strtold also takes nan, inf, hexadecimal fractions and negative exponents. */
    if (end == text ||
        (!is_hex && (strpbrk(text, "nNxX") != NULL || strcasestr(text, "e-") != NULL))) {
        return false;
    }
    text = end + strspn(end, SPACE);
    long double scale = scale_of(*text, "kmgt");
    *value *= scale;
    text += scale > 1;
    return ferry_matches(text, scale > 1 ? "?(b|bytes|i|ib)" : "?(b|bytes)");
}

ferry_misread_t ferry_read_number(ferry_arena_t *arena, const char *text, ferry_number_type_t type)
{
    long double meant;
    ferry_misread_t misread = {.wanted = types[type].wanted};
    if (!read_as_meant(bare(arena, text), &meant) || meant < types[type].least ||
        meant > types[type].most) {
        return misread;
    }
    if (meant == read_as_host(text)) {
        return (ferry_misread_t){0};
    }
    if (type == FERRY_NUMBER_SIZE && meant >= 1) {
        misread.meant = ferry_bytes_text(arena, (uint64_t)meant);
    } else if (meant == (long double)(long long)meant) {
        misread.meant = ferry_format(arena, "%lld", (long long)meant);
    }
    const char *digits = text + strspn(text, SPACE "+-");
    if (digits[0] == '0' && isdigit((unsigned char)digits[1])) {
        misread.wanted = "a decimal number to Open MPI, which reads a leading 0 as octal";
    }
    return misread;
}

ferry_misread_t ferry_read_boolean(ferry_arena_t *arena, const char *text)
{
    static const char known_to_host[] = "@(false|true|f|t|n|y|no|yes|disabled|enabled)";
    text += strspn(text, SPACE);
    bool is_number = *text != '\0' && text[strspn(text, "0123456789")] == '\0';
    if (is_number || fnmatch(known_to_host, text, FNM_EXTMATCH) == 0) {
        return (ferry_misread_t){0};
    }
    const char *word = bare(arena, text);
    return (ferry_misread_t){
        .wanted = "a boolean that Open MPI reads (0, 1, false or true)",
        .meant = ferry_matches(word, "@(0|false|f|n|no|off|disable|disabled)") ? "0"
                 : ferry_matches(word, "@(1|true|t|y|yes|on|enable|enabled)")  ? "1"
                                                                               : NULL};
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
