#ifndef FERRY_SELECT_SETTINGS_H
#define FERRY_SELECT_SETTINGS_H

#include <ferry/select.h>

#include <stdio.h>

#include "select/text.h"

/* The settings that one ucx.conf gives by itself. */
FERRY_INTERNAL ferry_settings_t *ferry_settings_from_conf(FILE *stream, const char *path);

/* "UCX_TLS=rc (in ./ucx.conf)", for a setting that has a value. */
FERRY_INTERNAL const char *ferry_setting_text(ferry_arena_t *arena, const ferry_setting_t *setting);
/* What to type, and where, to give the setting a new value. */
FERRY_INTERNAL const char *ferry_setting_advice(ferry_arena_t *arena,
                                                const ferry_setting_t *setting, const char *value);
/* The same as a notice's fix: "Set UCX_TLS=rc". */
FERRY_INTERNAL const char *ferry_setting_fix(ferry_arena_t *arena, const ferry_setting_t *setting,
                                             const char *value);

#endif
