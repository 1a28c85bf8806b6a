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

typedef struct ferry_arena {
    void **blocks;
    size_t count;
} ferry_arena_t;

FERRY_INTERNAL void *ferry_must(void *allocation) __attribute__((returns_nonnull));
/* Makes room in a malloc'ed array for element number `count`, and zeroes that. */
FERRY_INTERNAL void *ferry_grow(void *array, size_t count, size_t element_size)
    __attribute__((returns_nonnull));

FERRY_INTERNAL void ferry_arena_free(ferry_arena_t *arena);
void *ferry_arena_zeroed(ferry_arena_t *arena, size_t count, size_t element_size);
FERRY_INTERNAL char *ferry_format(ferry_arena_t *arena, const char *format, ...) FERRY_PRINTF(2);
char *ferry_vformat(ferry_arena_t *arena, const char *format, va_list arguments);

/* A user's text with control characters and broken UTF-8 escaped, and cut short if very long. */
FERRY_INTERNAL const char *ferry_printable(ferry_arena_t *arena, const char *text);
/* NAME=value, quoted if a shell needs that. */
const char *ferry_assignment(ferry_arena_t *arena, const char *name, const char *value);
FERRY_INTERNAL const char *ferry_size_text(ferry_arena_t *arena, uint64_t bytes);
/* Drops white space from both ends, in place. */
char *ferry_trim(char *text);

/* Distinct names, in the order in which they were added. The names are not copied. */
typedef struct ferry_names {
    const char **items;
    size_t count;
} ferry_names_t;

/* The words of a list as people type one: commas, semicolons, spaces and quotes all separate.
 * Words after the 128th are dropped. */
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
