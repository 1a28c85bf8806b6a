/* Strings for messages, owned by an arena and freed with it. Running out of memory aborts. */
#ifndef FERRY_SELECT_TEXT_H
#define FERRY_SELECT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "export.h"
#include "hints.h"

#define FERRY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Like ucs_carray_for_each, but it declares `item`, and an empty array may be NULL. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define ferry_for_each(item, array, count)                                                         \
    for (__typeof__((array)[0]) *item = (array); (count) > 0 && item < (array) + (count); item++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct ferry_arena {
    struct ferry_arena_block *blocks;
} ferry_arena_t;

FERRY_INTERNAL void *ferry_must(void *allocation) __attribute__((returns_nonnull));
FERRY_INTERNAL void ferry_arena_free(ferry_arena_t *arena);
FERRY_INTERNAL void *ferry_arena_calloc(ferry_arena_t *arena, size_t count, size_t size);
/* Returns the array with room for element number `count`, which is zeroed. */
FERRY_INTERNAL void *ferry_arena_grow(ferry_arena_t *arena, void *array, size_t count, size_t size)
    __attribute__((returns_nonnull));

FERRY_INTERNAL char *ferry_format(ferry_arena_t *arena, const char *format, ...) FERRY_PRINTF(2);
char *ferry_vformat(ferry_arena_t *arena, const char *format, va_list arguments);
FERRY_INTERNAL char *ferry_strdup(ferry_arena_t *arena, const char *text);
/* A copy of what comes before the first of the `delimiters`. */
FERRY_INTERNAL char *ferry_before(ferry_arena_t *arena, const char *text, const char *delimiters);
/* The path without links, or as it is if there is no such file. */
FERRY_INTERNAL char *ferry_real_path(ferry_arena_t *arena, const char *path);
/* Drops white space from both ends, in place. The header of ucs_strtrim is not strict C11. */
char *ferry_trim(char *text);
/* Whether the text, in any case, matches a shell pattern, which may have alternatives:
 * "@(eth*|lo)". */
FERRY_INTERNAL bool ferry_matches(const char *text, const char *pattern);

/* A user's text with control characters and broken UTF-8 escaped, and cut short if very long. */
FERRY_INTERNAL const char *ferry_printable(ferry_arena_t *arena, const char *text);
FERRY_INTERNAL const char *ferry_size_text(ferry_arena_t *arena, uint64_t bytes);

/* Distinct names, in the order in which they were added. The names are not copied. */
typedef struct ferry_names {
    const char **items;
    size_t count;
} ferry_names_t;

/* The first 128 words between any of the `separators`. */
FERRY_INTERNAL ferry_names_t ferry_split(ferry_arena_t *arena, const char *text,
                                         const char *separators);
/* The words of a list as people type one: commas, semicolons, spaces and quotes all separate. */
FERRY_INTERNAL ferry_names_t ferry_names_split(ferry_arena_t *arena, const char *text);
FERRY_INTERNAL bool ferry_names_contain(const ferry_names_t *names, const char *name);
FERRY_INTERNAL void ferry_names_add(ferry_arena_t *arena, ferry_names_t *names, const char *name);
FERRY_INTERNAL const char *ferry_names_join(ferry_arena_t *arena, const ferry_names_t *names,
                                            const char *separator);
/* "a, b, c and 9 more" */
FERRY_INTERNAL const char *ferry_names_prose(ferry_arena_t *arena, const ferry_names_t *names);
/* The first of the names that the fewest edits, `limit` at most, make of `word`; or NULL. */
FERRY_INTERNAL const char *ferry_names_nearest(const ferry_names_t *names, const char *word,
                                               size_t limit);

#endif
