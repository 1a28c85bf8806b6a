#include "host/params.h"

#include <signal.h>
#include <strings.h>

#include "host/pml.h"
#include "p2p/wire.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define DEFAULT_PATIENCE_SECONDS 600.0

ferry_pml_params_t ferry_pml_params;

/* Times are text, because the host reads "5min" as 5 and "ten" as 0 without a word. */
static char *stall_seconds;
static char *stall_patience;
static char *stall_signal;
static int stall_seconds_index;

static const struct {
    const char *name;
    size_t *value;
    size_t standard;
    size_t least;
    size_t most;
    const char *help;
} sizes[] = {
    {"ring_size", &ferry_link.settings.ring_size, 256 * KIB, 4 * FERRY_MIN_FRAGMENT, 64 * MIB,
     "Room for payloads in each ring, rounded up to a power of two"},
    {"ring_budget", &ferry_link.settings.ring_budget, 4 * MIB, 0, 1024 * GIB,
     "Bytes of rings that a process offers in all; idle ones then move to busier peers"},
    {"ring_fragment", &ferry_link.settings.ring_fragment, 8 * KIB, FERRY_MIN_FRAGMENT,
     FERRY_RING_MAX_FRAGMENT,
     "Largest piece written to a ring at once; at most a quarter of it is used"},
    {"ring_eager_limit", &ferry_link.settings.ring_eager_limit, 128 * KIB, 0, GIB,
     "Largest message sent through a ring before its receive is known"},
    {"ring_far_eager_limit", &ferry_link.settings.ring_far_eager_limit, 16 * KIB, 0, GIB,
     "The same, if lower, while the two cores are far apart; half if the sender awaits messages"},
    {"ucp_eager_limit", &ferry_link.settings.ucp_eager_limit, 8 * KIB, 0, GIB,
     "The eager limit over RDMA, and over UCX's shared memory"},
    {"ucp_blocking_eager_limit", &ferry_link.settings.ucp_blocking_eager_limit, 128 * KIB, 0, GIB,
     "The same, if higher, for a blocking send, except between cores that share no cache"},
    {"tcp_eager_limit", &ferry_link.settings.tcp_eager_limit, 128 * KIB, 0, GIB,
     "The eager limit over TCP"},
    {"tcp_fragment", &ferry_link.settings.tcp_fragment, FERRY_MAX_AM_PAYLOAD, FERRY_MIN_FRAGMENT,
     FERRY_MAX_AM_PAYLOAD, "Largest piece sent over TCP at once"},
    {"copy_chunk", &ferry_p2p.settings.copy_chunk, 512 * KIB, FERRY_MIN_FRAGMENT, GIB,
     "Largest piece that either rank claims in a shared copy"},
    {"credit_allowance", &ferry_p2p.settings.credit_allowance, 32 * KIB, 0, GIB,
     "Bytes of early messages that a peer may always keep here, whatever the budget"},
    {"credit_budget", &ferry_p2p.settings.credit_budget, 32 * MIB, 0, 1024 * GIB,
     "Bytes of early messages that a process keeps before it slows their senders"},
};

static int add(const char *name, mca_base_var_type_t type, void *value,
               mca_base_var_info_lvl_t level, const char *help)
{
    return mca_base_component_var_register(&mca_pml_ferry_component.pmlm_version, name, help, type,
                                           NULL, 0, 0, level, MCA_BASE_VAR_SCOPE_READONLY, value);
}

static void register_diagnosis(void)
{
    ferry_pml_params = (ferry_pml_params_t){0};
    ferry_watch_settings_t *watch = &ferry_pml_params.watch;
    stall_seconds = "10";
    stall_patience = "auto";
    stall_signal = "";
    add("verbose", MCA_BASE_VAR_TYPE_INT, &ferry_pml_params.verbose, OPAL_INFO_LVL_2,
        "1: rank 0 shows how ferry was selected, and at MPI_Finalize the transport to each of its "
        "peers. 2: every rank does");
    add("summary", MCA_BASE_VAR_TYPE_BOOL, &ferry_pml_params.summary, OPAL_INFO_LVL_2,
        "Print one table of the job's messages at MPI_Finalize");
    stall_seconds_index =
        add("stall_seconds", MCA_BASE_VAR_TYPE_STRING, &stall_seconds, OPAL_INFO_LVL_2,
            "Seconds of waiting before a rank looks into it and reports any deadlock; 0 for never");
    add("stall_patience", MCA_BASE_VAR_TYPE_STRING, &stall_patience, OPAL_INFO_LVL_3,
        "Seconds without a message before a wait that is no proven deadlock is reported; 0 for "
        "never. auto means pml_ferry_stall_seconds if that is set, and otherwise 600");
    add("stall_abort", MCA_BASE_VAR_TYPE_BOOL, &watch->abort, OPAL_INFO_LVL_2,
        "End the job, with a non-zero status, after a stall report");
    add("deadlock_abort", MCA_BASE_VAR_TYPE_BOOL, &watch->deadlock_abort, OPAL_INFO_LVL_2,
        "End the job, with a non-zero status, after the report of a proven deadlock only");
    add("stall_signal", MCA_BASE_VAR_TYPE_STRING, &stall_signal, OPAL_INFO_LVL_3,
        "A signal, such as USR1, that makes a running job report what it waits for");
}

void ferry_params_register(void)
{
    register_diagnosis();
    ferry_link_settings_t *link = &ferry_link.settings;
    *link = (ferry_link_settings_t){.ring = true,
                                    .shared_copy = true,
                                    .ring_after = 16,
                                    .ring_far_ns = 70,
                                    .ring_delay_ns = 500};
    add("ring", MCA_BASE_VAR_TYPE_BOOL, &link->ring, OPAL_INFO_LVL_4,
        "Give busy peers on the same node a ring in shared memory");
    add("ring_after", MCA_BASE_VAR_TYPE_UNSIGNED_INT, &link->ring_after, OPAL_INFO_LVL_5,
        "Messages from a peer before it counts as busy");
    add("ring_far_ns", MCA_BASE_VAR_TYPE_UNSIGNED_INT, &link->ring_far_ns, OPAL_INFO_LVL_5,
        "Nanoseconds to fetch a cache line from a neighbour, above which it is far; 0: never");
    add("ring_delay_ns", MCA_BASE_VAR_TYPE_UNSIGNED_INT, &link->ring_delay_ns, OPAL_INFO_LVL_5,
        "Longest delay before the first look for a far neighbour's answer; 0: none");
    add("shared_copy", MCA_BASE_VAR_TYPE_BOOL, &link->shared_copy, OPAL_INFO_LVL_4,
        "Let both ranks copy a large message at once, by cross-memory attach");
    add("coalesce", MCA_BASE_VAR_TYPE_BOOL, &link->coalesce, OPAL_INFO_LVL_4,
        "Join the small nonblocking sends of a burst to one peer");
    ferry_pml_params.gpu = true;
    add("gpu", MCA_BASE_VAR_TYPE_BOOL, &ferry_pml_params.gpu, OPAL_INFO_LVL_4,
        "On a machine with a GPU, check each buffer for device memory; 0 if the program has none");
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        *sizes[i].value = sizes[i].standard;
        add(sizes[i].name, MCA_BASE_VAR_TYPE_SIZE_T, sizes[i].value, OPAL_INFO_LVL_5,
            sizes[i].help);
    }
}

/* 0 for none, and -1 for a name that is no signal that a process can catch and live. */
static int signal_named(const char *text)
{
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"HUP", SIGHUP},   {"QUIT", SIGQUIT},
                   {"ALRM", SIGALRM}, {"URG", SIGURG},   {"CONT", SIGCONT}, {"WINCH", SIGWINCH}};
    char word[16] = "none";
    char extra;
    if (sscanf(text == NULL ? "" : text, " %15s %c", word, &extra) == 2) {
        return -1;
    }
    if (strcasecmp(word, "none") == 0 || strcmp(word, "0") == 0) {
        return 0;
    }
    const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;
    char *end;
    long number = strtol(word, &end, 10);
    for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++) {
        if (strcasecmp(name, signals[i].name) == 0 ||
            (*end == '\0' && number == signals[i].number)) {
            return signals[i].number;
        }
    }
    return -1;
}

static bool is_set(int index)
{
    mca_base_var_source_t source;
    return mca_base_var_get_value(index, NULL, &source, NULL) == OPAL_SUCCESS &&
           source != MCA_BASE_VAR_SOURCE_DEFAULT;
}

static char message[256];

static bool read_seconds(const char *name, const char *text, double *seconds)
{
    char *end = NULL;
    char unit[4] = "s";
    *seconds = text == NULL ? -1 : strtod(text, &end);
    if (*seconds >= 0 && end != text && sscanf(end, " %3s", unit) <= 1 && strcmp(unit, "s") == 0) {
        return true;
    }
    snprintf(message, sizeof(message),
             "pml_ferry_%s is \"%.40s\", but must be a number of seconds, or 0 for never.", name,
             text == NULL ? "" : text);
    return false;
}

const char *ferry_params_check(void)
{
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        if (*sizes[i].value < sizes[i].least || *sizes[i].value > sizes[i].most) {
            snprintf(message, sizeof(message),
                     "pml_ferry_%s is %zu, but must be from %zu to %zu. Its default is %zu.",
                     sizes[i].name, *sizes[i].value, sizes[i].least, sizes[i].most,
                     sizes[i].standard);
            return message;
        }
    }
    ferry_watch_settings_t *watch = &ferry_pml_params.watch;
    if (!read_seconds("stall_seconds", stall_seconds, &watch->stall_seconds)) {
        return message;
    }
    if (stall_patience != NULL && strcasecmp(stall_patience, "auto") == 0) {
        watch->patience_seconds =
            is_set(stall_seconds_index) ? watch->stall_seconds : DEFAULT_PATIENCE_SECONDS;
    } else if (!read_seconds("stall_patience", stall_patience, &watch->patience_seconds)) {
        return message;
    }
    watch->signal = signal_named(stall_signal);
    if (watch->signal < 0) {
        snprintf(message, sizeof(message),
                 "pml_ferry_stall_signal is \"%.40s\", but must be one of USR1, USR2, HUP, QUIT, "
                 "ALRM, URG, CONT and WINCH, or its number.",
                 stall_signal);
        return message;
    }
    return NULL;
}
