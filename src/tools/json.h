/* Shorthands for json-c. Text must be printable already; NULL becomes null. */
#ifndef FERRY_TOOLS_JSON_H
#define FERRY_TOOLS_JSON_H

#include <stdio.h>

#include <json.h>

#include "select/text.h"

static inline void ferry_json_add_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text != NULL ? json_object_new_string(text) : NULL);
}

static inline void ferry_json_add_flag(json_object *object, const char *key, bool flag)
{
    json_object_object_add(object, key, json_object_new_boolean(flag));
}

static inline void ferry_json_add_bytes(json_object *object, const char *key, uint64_t bytes)
{
    json_object_object_add(object, key,
                           json_object_new_int64(bytes > INT64_MAX ? -1 : (int64_t)bytes));
}

static inline json_object *ferry_json_add_child(json_object *object, const char *key,
                                                json_object *child)
{
    json_object_object_add(object, key, ferry_must(child));
    return child;
}

static inline json_object *ferry_json_append_object(json_object *array)
{
    json_object *object = ferry_must(json_object_new_object());
    json_object_array_add(array, object);
    return object;
}

/* A measurement, with no more digits than mean something; null if it is not above 0. */
static inline json_object *ferry_json_figure(double value)
{
    char text[32];
    snprintf(text, sizeof(text), "%.5g", value);
    return value > 0 ? json_object_new_double_s(value, text) : NULL;
}

/* It lasts as long as the object. */
static inline const char *ferry_json_text(json_object *root)
{
    return json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                    JSON_C_TO_STRING_NOSLASHESCAPE);
}

#endif
