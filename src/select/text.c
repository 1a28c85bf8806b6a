#include "select/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum {
    MAX_QUOTED_LENGTH = 512,
    MAX_COMPARED_LENGTH = 63,
    MAX_WORDS = 128,
    MAX_NAMES_LISTED = 16
};

void *ferry_must(void *allocation)
{
    if (allocation == NULL) {
        fputs("ferry: out of memory while choosing transports\n", stderr);
        abort();
    }
    return allocation;
}

struct ferry_arena_block {
    struct ferry_arena_block *next;
    void *memory;
};

static void *adopt(ferry_arena_t *arena, void *memory)
{
    struct ferry_arena_block *block = ferry_must(malloc(sizeof(*block)));
    *block = (struct ferry_arena_block){arena->blocks, ferry_must(memory)};
    arena->blocks = block;
    return memory;
}

void ferry_arena_free(ferry_arena_t *arena)
{
    while (arena->blocks != NULL) {
        struct ferry_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block->memory);
        free(block);
    }
}

void *ferry_arena_calloc(ferry_arena_t *arena, size_t count, size_t size)
{
    return adopt(arena, calloc(count + 1, size));
}

void *ferry_arena_grow(ferry_arena_t *arena, void *array, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0) { /* capacities are powers of two */
        void *larger = ferry_arena_calloc(arena, 2 * count, size);
        return count > 0 ? memcpy(larger, array, count * size) : larger;
    }
    memset((char *)array + count * size, 0, size);
    return array;
}

char *ferry_vformat(ferry_arena_t *arena, const char *format, va_list arguments)
{
    char *text;
    return adopt(arena, vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *ferry_format(ferry_arena_t *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = ferry_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

char *ferry_strdup(ferry_arena_t *arena, const char *text)
{
    return adopt(arena, strdup(text));
}

char *ferry_before(ferry_arena_t *arena, const char *text, const char *delimiters)
{
    return adopt(arena, strndup(text, strcspn(text, delimiters)));
}

char *ferry_real_path(ferry_arena_t *arena, const char *path)
{
    char *real = realpath(path, NULL);
    return real != NULL ? adopt(arena, real) : ferry_strdup(arena, path);
}

char *ferry_trim(char *text)
{
    while (isspace((unsigned char)*text)) {
        text++;
    }
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]); end--) {
        end[-1] = '\0';
    }
    return text;
}

bool ferry_matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* The bytes in the visible character at `text`, or 0. */
static size_t visible_length(const char *text)
{
    if ((unsigned char)*text < 0x80) {
        return *text >= ' ' && *text != 0x7f;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    if (utf8 == (locale_t)0) {
        return 0;
    }
    locale_t previous = uselocale(utf8);
    mbstate_t state = {0};
    wchar_t character;
    size_t length = mbrtowc(&character, text, strnlen(text, 4), &state);
    bool visible = length <= 4 && iswgraph((wint_t)character);
    uselocale(previous);
    return visible ? length : 0;
}

const char *ferry_printable(ferry_arena_t *arena, const char *text)
{
    char *result = ferry_arena_calloc(arena, strnlen(text, MAX_QUOTED_LENGTH) + 2, sizeof("\\xff"));
    char *end = result;
    const char *next = text;
    while (*next != '\0' && next - text < MAX_QUOTED_LENGTH) {
        size_t length = visible_length(next);
        if (length == 0) {
            end += sprintf(end, "\\x%02x", (unsigned char)*next++);
        } else {
            end = mempcpy(end, next, length);
            next += length;
        }
    }
    sprintf(end, "%s", *next == '\0' ? "" : "...");
    return result;
}

const char *ferry_size_text(ferry_arena_t *arena, uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < FERRY_COUNT(units); unit++) {
        amount /= 1024;
    }
    return ferry_format(arena, "%.4g %s", amount, units[unit]);
}

bool ferry_names_contain(const ferry_names_t *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0) {
            return true;
        }
    }
    return false;
}

void ferry_names_add(ferry_arena_t *arena, ferry_names_t *names, const char *name)
{
    if (!ferry_names_contain(names, name)) {
        names->items = ferry_arena_grow(arena, names->items, names->count, sizeof(name));
        names->items[names->count++] = name;
    }
}

ferry_names_t ferry_split(ferry_arena_t *arena, const char *text, const char *separators)
{
    ferry_names_t names = {0};
    char *rest;
    for (char *word = strtok_r(ferry_strdup(arena, text), separators, &rest);
         word != NULL && names.count < MAX_WORDS; word = strtok_r(NULL, separators, &rest)) {
        ferry_names_add(arena, &names, word);
    }
    return names;
}

ferry_names_t ferry_names_split(ferry_arena_t *arena, const char *text)
{
    /* No name has a byte outside ASCII, but curly quotes and no-break spaces do. */
    char *copy = ferry_strdup(arena, text);
    for (char *next = copy; *next != '\0'; next++) {
        if ((unsigned char)*next <= ' ' || (unsigned char)*next >= 0x7f) {
            *next = ' ';
        }
    }
    return ferry_split(arena, copy, ",; \"'`");
}

const char *ferry_names_join(ferry_arena_t *arena, const ferry_names_t *names,
                             const char *separator)
{
    size_t length = 0;
    for (size_t i = 0; i < names->count; i++) {
        length += strlen(separator) + strlen(names->items[i]);
    }
    char *text = ferry_arena_calloc(arena, length, 1);
    char *end = text;
    for (size_t i = 0; i < names->count; i++) {
        end = stpcpy(stpcpy(end, i == 0 ? "" : separator), names->items[i]);
    }
    return text;
}

const char *ferry_names_prose(ferry_arena_t *arena, const ferry_names_t *names)
{
    if (names->count <= MAX_NAMES_LISTED) {
        return names->count == 0 ? "none" : ferry_names_join(arena, names, ", ");
    }
    ferry_names_t first = {names->items, MAX_NAMES_LISTED};
    return ferry_format(arena, "%s and %zu more", ferry_names_join(arena, &first, ", "),
                        names->count - first.count);
}

/* Damerau-Levenshtein, ignoring case. A distance past the limit may come out as SIZE_MAX. */
static size_t edit_distance(const char *a, const char *b, size_t limit)
{
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    if (a_length > MAX_COMPARED_LENGTH || b_length > MAX_COMPARED_LENGTH ||
        a_length > b_length + limit || b_length > a_length + limit) {
        return SIZE_MAX;
    }
    unsigned char cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                size_t after_gap = FERRY_MIN(cost[i - 1][j], cost[i][j - 1]) + 1u;
                size_t after_change = (size_t)cost[i - 1][j - 1] + differ;
                best = FERRY_MIN(after_gap, after_change);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                best = FERRY_MIN(best, cost[i - 2][j - 2] + 1u);
            }
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_length][b_length];
}

const char *ferry_names_nearest(const ferry_names_t *names, const char *word, size_t limit)
{
    const char *nearest = NULL;
    size_t shortest = limit + 1;
    for (size_t i = 0; i < names->count; i++) {
        size_t distance = edit_distance(names->items[i], word, limit);
        if (distance < shortest) {
            nearest = names->items[i];
            shortest = distance;
        }
    }
    return nearest;
}
