/* Whether Open MPI reads the text of a number or a boolean as what it says. */
#ifndef FERRY_SELECT_NUMBERS_H
#define FERRY_SELECT_NUMBERS_H

#include "select/text.h"

typedef struct ferry_misread {
    const char *wanted; /* what the text should have been; NULL if it is read correctly */
    const char *meant;  /* the same value in a form that is, or NULL */
} ferry_misread_t;

typedef enum ferry_number_type {
    FERRY_NUMBER_INT,
    FERRY_NUMBER_UNSIGNED,
    FERRY_NUMBER_SIZE
} ferry_number_type_t;

FERRY_INTERNAL ferry_misread_t ferry_read_number(ferry_arena_t *arena, const char *text,
                                                 ferry_number_type_t type);
FERRY_INTERNAL ferry_misread_t ferry_read_boolean(ferry_arena_t *arena, const char *text);

/* "32m" or "65000", as a parameter takes it. */
FERRY_INTERNAL const char *ferry_bytes_text(ferry_arena_t *arena, uint64_t bytes);

#endif
