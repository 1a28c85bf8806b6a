/* A window's info keys. */
#include "ompi/osc/module.h"

#include <stdlib.h>
#include <string.h>

#if OMPI_MAJOR_VERSION == 5
typedef const char info_text_t;
#else
typedef char info_text_t;
#endif

typedef struct hint {
    char text[32]; /* empty if the key is not set */
} hint_t;

static hint_t read_hint(opal_info_t *info, const char *key)
{
    hint_t hint = {""};
    int is_set = 0;
#if OMPI_MAJOR_VERSION == 5
    opal_cstring_t *value = NULL;
    opal_info_get(info, key, &value, &is_set);
    if (is_set) {
        memcpy(hint.text, value->string, strnlen(value->string, sizeof(hint.text) - 1));
        OBJ_RELEASE(value);
    }
#else
    opal_info_get(info, key, sizeof(hint.text) - 1, hint.text, &is_set);
#endif
    return hint;
}

static bool read_flag(opal_info_t *info, info_text_t *key, bool otherwise)
{
    bool flag;
    int is_set;
    opal_info_get_bool(info, key, &flag, &is_set);
    return is_set ? flag : otherwise;
}

/* Atomics are right for any accumulate, but a long one takes one for each element. So it takes a
 * hint that is not MPI's default, and the granularity (MPI-4.1, 12.2.1) has the last word. */
static ferry_atomics_t allowed_atomics(opal_info_t *info, const ferry_rma_settings_t *settings)
{
    if (read_flag(info, "acc_single_intrinsic", settings->acc_single_intrinsic)) {
        return FERRY_ATOMICS_ALL;
    }
    hint_t granularity = read_hint(info, "mpi_accumulate_granularity");
    unsigned long bytes = strtoul(granularity.text, NULL, 10);
    hint_t ops = read_hint(info, "accumulate_ops");
    bool suits = bytes > 0 ? bytes <= sizeof(uint64_t) : strcmp(ops.text, "same_op") == 0;
    return suits ? FERRY_ATOMICS_INTEGERS : FERRY_ATOMICS_NONE;
}

void ferry_osc_read_hints(opal_info_t *info, const ferry_rma_settings_t *settings,
                          ferry_window_params_t *params)
{
    params->noncontig = read_flag(info, "alloc_shared_noncontig", false);
    params->atomics = allowed_atomics(info, settings);
}

static info_text_t *accept_hint(opal_infosubscriber_t *object, info_text_t *key, info_text_t *value)
{
    (void)object, (void)key;
    return value;
}

static info_text_t *set_no_locks(opal_infosubscriber_t *object, info_text_t *key,
                                 info_text_t *value)
{
    (void)key;
    ompi_win_t *win = (ompi_win_t *)object;
    win->w_flags &= ~OMPI_WIN_NO_LOCKS;
    win->w_flags |= opal_str_to_bool(value) ? OMPI_WIN_NO_LOCKS : 0;
    return value;
}

static info_text_t *set_ordering(opal_infosubscriber_t *object, info_text_t *key,
                                 info_text_t *value)
{
    (void)key;
    ferry_osc_window((ompi_win_t *)object)->orders_accumulates = strcmp(value, "none") != 0;
    return value;
}

static info_text_t *intrinsic_text(ompi_win_t *win)
{
    return ferry_osc_window(win)->atomics == FERRY_ATOMICS_ALL ? "true" : "false";
}

/* The ranks have agreed on it for good, since another's accumulate may always be under way. */
static info_text_t *keep_intrinsic(opal_infosubscriber_t *object, info_text_t *key,
                                   info_text_t *value)
{
    (void)key, (void)value;
    return intrinsic_text((ompi_win_t *)object);
}

/* MPI_Win_get_info reports the keys that have a subscriber. */
void ferry_osc_subscribe(ompi_win_t *win, int flavor)
{
    opal_infosubscriber_t *object = &win->super;
    opal_infosubscribe_subscribe(object, "no_locks", "false", set_no_locks);
    opal_infosubscribe_subscribe(object, "accumulate_ordering", "rar,raw,war,waw", set_ordering);
    /* 4.1 reports the program's value or the default, whatever a subscriber makes of it. */
    opal_infosubscribe_subscribe(object, "acc_single_intrinsic", intrinsic_text(win),
                                 keep_intrinsic);
    opal_infosubscribe_subscribe(object, "accumulate_ops", "same_op_no_op", accept_hint);
    opal_infosubscribe_subscribe(object, "mpi_accumulate_granularity", "0", accept_hint);
    opal_infosubscribe_subscribe(object, "same_size", "false", accept_hint);
    opal_infosubscribe_subscribe(object, "same_disp_unit", "false", accept_hint);
    if (flavor == MPI_WIN_FLAVOR_SHARED) {
        opal_infosubscribe_subscribe(object, "alloc_shared_noncontig", "false", accept_hint);
    }
}
