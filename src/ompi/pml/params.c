#include "ompi/pml/params.h"

#include <signal.h>
#include <strings.h>

#include "ompi/common/mca.h"
#include "ompi/compat/abi.h"
#include "ompi/pml/pml.h"
#include "select/notice.h"
#include "summary/file.h"
#include "transport/shm/ring.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define LEAST_RING_SIZE ((size_t)4 * FERRY_MIN_FRAGMENT)
#define MOST_RING_SIZE (64 * MIB)
#define DEFAULT_PATIENCE_SECONDS 600.0

ferry_pml_params_t ferry_pml_params;

/* Times are text, because the host reads "5min" as 5 and "ten" as 0 without a word. */
static char *stall_seconds;
static char *stall_patience;
static char *stall_signal;
static bool stall_seconds_set;

static size_t ring_size_asked;
/* It has no effect, and stays accepted. */
static unsigned ring_delay_ns;

static const struct {
    const char *name;
    size_t *value;
    size_t standard;
    size_t least;
    size_t most;
    const char *help;
} sizes[] = {
    {"ring_size", &ferry_pml_params.config.ring_size, 256 * KIB, LEAST_RING_SIZE, MOST_RING_SIZE,
     "Room for payloads in each ring, rounded up to a power of two"},
    {"ring_budget", &ferry_pml_params.config.ring_budget, 4 * MIB, 0, 1024 * GIB,
     "Bytes of rings that a process allocates in all; idle ones then move to busier peers"},
    {"ring_fragment", &ferry_pml_params.config.ring_fragment, 8 * KIB, FERRY_MIN_FRAGMENT,
     FERRY_RING_MAX_FRAGMENT,
     "Largest fragment written to a ring at once; at most a quarter of it is used"},
    {"ring_eager_limit", &ferry_pml_params.config.ring_eager_limit, 128 * KIB, 0, GIB,
     "Largest message sent through a ring before its receive is known"},
    {"ring_far_eager_limit", &ferry_pml_params.config.ring_far_eager_limit, 16 * KIB, 0, GIB,
     "Larger messages take the shared copy between far cores or in an exchange; if both, from "
     "half"},
    {"ucp_eager_limit", &ferry_pml_params.config.ucp_eager_limit, 8 * KIB, 0, GIB,
     "The eager limit over RDMA and UCX's shared memory. Unset, it follows UCX's thresholds"},
    {"ucp_blocking_eager_limit", &ferry_pml_params.config.ucp_blocking_eager_limit, 128 * KIB, 0,
     GIB, "The same, if higher, for a blocking send, except between cores that share no cache"},
    {"tcp_eager_limit", &ferry_pml_params.config.tcp_eager_limit, 128 * KIB, 0, GIB,
     "The eager limit over TCP. Unset, it follows UCX_RNDV_THRESH"},
    {"tcp_fragment", &ferry_pml_params.config.tcp_fragment, FERRY_MAX_FRAGMENT, FERRY_MIN_FRAGMENT,
     FERRY_MAX_FRAGMENT, "Largest fragment sent over TCP at once"},
    {"copy_chunk", &ferry_pml_params.config.copy_chunk, 512 * KIB, FERRY_MIN_FRAGMENT, GIB,
     "Largest chunk that either rank claims in a shared copy"},
    {"credit_allowance", &ferry_pml_params.config.credit_allowance, 32 * KIB, 0, GIB,
     "Bytes of unexpected messages that a peer may always keep here, whatever the budget"},
    {"credit_budget", &ferry_pml_params.config.credit_budget, 32 * MIB, 0, 1024 * GIB,
     "Bytes of unexpected messages that a process keeps before it slows their senders"},
};

static bool add(const char *name, mca_base_var_type_t type, void *value,
                mca_base_var_info_lvl_t level, const char *help)
{
    return ferry_mca_register("pml", name, type, NULL, value, level, help);
}

/* A ring that the budget cannot hold would never be made. A budget of 0 asks for just that. */
static void fit_ring_to_budget(ferry_config_t *config)
{
    ring_size_asked = config->ring_size;
    size_t largest = LEAST_RING_SIZE;
    while (largest < MOST_RING_SIZE && 2 * largest <= config->ring_budget) {
        largest *= 2;
    }
    if (config->ring && largest <= config->ring_budget && config->ring_size <= MOST_RING_SIZE) {
        config->ring_size = FERRY_MIN(config->ring_size, largest);
    }
}

static void review_ring(ferry_verdict_t *verdict)
{
    const ferry_config_t *config = &ferry_pml_params.config;
    ferry_arena_t *arena = ferry_verdict_arena(verdict);
    bool has_no_room =
        config->ring && config->ring_budget > 0 && config->ring_budget < LEAST_RING_SIZE;
    if (config->ring_size == ring_size_asked && !has_no_room) {
        return;
    }
    size_t rounded = LEAST_RING_SIZE;
    while (rounded < ring_size_asked) {
        rounded *= 2;
    }
    ferry_notify(verdict, FERRY_NOTICE_PARAMETER_REPLACED,
                 ferry_format(arena,
                              "Lower pml_ferry_ring_size, or raise pml_ferry_ring_budget to %s for "
                              "each local peer that should have a ring",
                              ferry_bytes_text(arena, rounded)),
                 "pml_ferry_ring_size=%s%s does not fit pml_ferry_ring_budget=%s, which would turn "
                 "rings off. %s.",
                 ferry_bytes_text(arena, ring_size_asked),
                 rounded != ring_size_asked ? ", rounded up to a power of two," : "",
                 ferry_bytes_text(arena, config->ring_budget),
                 has_no_room ? "No smaller ring fits either, so none is used"
                             : ferry_format(arena, "%s is used in its place",
                                            ferry_bytes_text(arena, config->ring_size)));
}

static void register_diagnosis(void)
{
    ferry_pml_params = (ferry_pml_params_t){0};
    ferry_diag_config_t *diag = &ferry_pml_params.diag;
    stall_seconds = "10";
    stall_patience = "auto";
    stall_signal = "";
    add("verbose", MCA_BASE_VAR_TYPE_INT, &ferry_pml_params.verbose, OPAL_INFO_LVL_2,
        "1: rank 0 shows how ferry was selected, and at MPI_Finalize the transport to each of its "
        "peers. 2: every rank does");
    add("summary", MCA_BASE_VAR_TYPE_BOOL, &ferry_pml_params.summary, OPAL_INFO_LVL_2,
        "Print at MPI_Finalize where the job's time went, and a table of its messages");
    ferry_pml_params.summary_file = "";
    add("summary_file", MCA_BASE_VAR_TYPE_STRING, &ferry_pml_params.summary_file, OPAL_INFO_LVL_2,
        "Write that summary in full to this file, whose name ends in .json or .html");
    stall_seconds_set =
        add("stall_seconds", MCA_BASE_VAR_TYPE_STRING, &stall_seconds, OPAL_INFO_LVL_2,
            "Seconds of waiting before a rank looks into it and reports any deadlock; 0 for never");
    add("stall_patience", MCA_BASE_VAR_TYPE_STRING, &stall_patience, OPAL_INFO_LVL_3,
        "Seconds without a message before a wait that is no proven deadlock is reported; 0 for "
        "never. auto means pml_ferry_stall_seconds if that is set, and otherwise 600");
    add("stall_abort", MCA_BASE_VAR_TYPE_BOOL, &diag->abort, OPAL_INFO_LVL_2,
        "End the job, with a non-zero status, after a stall report");
    add("deadlock_abort", MCA_BASE_VAR_TYPE_BOOL, &diag->deadlock_abort, OPAL_INFO_LVL_2,
        "End the job, with a non-zero status, after the report of a proven deadlock only");
    add("stall_signal", MCA_BASE_VAR_TYPE_STRING, &stall_signal, OPAL_INFO_LVL_3,
        "A signal, such as USR1, that makes a running job report what it waits for");
}

static void register_progress(ferry_config_t *config)
{
    static const mca_base_var_enum_value_t modes[] = {{FERRY_PROGRESS_AUTO, "auto"},
                                                      {FERRY_PROGRESS_ON, "on"},
                                                      {FERRY_PROGRESS_OFF, "off"},
                                                      {0, NULL}};
    mca_base_var_enum_t *choices = NULL;
    mca_base_var_enum_create("pml_ferry_progress", modes, &choices);
    config->progress = FERRY_PROGRESS_AUTO;
    ferry_mca_register("pml", "progress", MCA_BASE_VAR_TYPE_INT, choices, &config->progress,
                       OPAL_INFO_LVL_3,
                       "A thread that moves messages while the program computes. With on it takes "
                       "over sooner, and a rank that cannot have it says so");
    if (choices != NULL) {
        OBJ_RELEASE(choices);
    }
    config->coalesce = true;
    config->coalesce_is_set =
        add("coalesce", MCA_BASE_VAR_TYPE_BOOL, &config->coalesce, OPAL_INFO_LVL_4,
            "Join the small nonblocking sends of a burst to one peer. Unless it is set, only on "
            "TCP and with the helper thread");
}

void ferry_params_register(void)
{
    register_diagnosis();
    ferry_config_t *config = &ferry_pml_params.config;
    *config =
        (ferry_config_t){.ring = true, .shared_copy = true, .ring_after = 16, .ring_far_ns = 70};
    ring_delay_ns = 500;
    add("ring", MCA_BASE_VAR_TYPE_BOOL, &config->ring, OPAL_INFO_LVL_4,
        "Give busy peers on the same node a ring in shared memory");
    add("ring_after", MCA_BASE_VAR_TYPE_UNSIGNED_INT, &config->ring_after, OPAL_INFO_LVL_5,
        "Messages from a peer before it counts as busy");
    add("ring_far_ns", MCA_BASE_VAR_TYPE_UNSIGNED_INT, &config->ring_far_ns, OPAL_INFO_LVL_5,
        "Nanoseconds to fetch a cache line from a local peer, above which it is far; 0: never");
    add("ring_delay_ns", MCA_BASE_VAR_TYPE_UNSIGNED_INT, &ring_delay_ns, OPAL_INFO_LVL_5,
        "No effect");
    add("shared_copy", MCA_BASE_VAR_TYPE_BOOL, &config->shared_copy, OPAL_INFO_LVL_4,
        "Let both ranks copy a large message at once, by cross-memory attach");
    register_progress(config);
    ferry_pml_params.gpu = true;
    add("gpu", MCA_BASE_VAR_TYPE_BOOL, &ferry_pml_params.gpu, OPAL_INFO_LVL_4,
        "On a machine with a GPU, check each buffer for device memory; 0 if the program has none");
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        *sizes[i].value = sizes[i].standard;
        const size_t *set = add(sizes[i].name, MCA_BASE_VAR_TYPE_SIZE_T, sizes[i].value,
                                OPAL_INFO_LVL_5, sizes[i].help)
                                ? sizes[i].value
                                : NULL;
        config->ucp_eager_limit_is_set |= set == &config->ucp_eager_limit;
        config->ucp_blocking_eager_limit_is_set |= set == &config->ucp_blocking_eager_limit;
        config->tcp_eager_limit_is_set |= set == &config->tcp_eager_limit;
    }
    fit_ring_to_budget(config);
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

/* These return a message that names a bad value, or NULL. */

static const char *read_seconds(ferry_arena_t *arena, const char *name, const char *text,
                                double *seconds)
{
    char *end = NULL;
    char unit[4] = "s";
    char extra;
    *seconds = text == NULL ? -1 : strtod(text, &end);
    if (*seconds >= 0 && end != text && sscanf(end, " %3s %c", unit, &extra) <= 1 &&
        strcmp(unit, "s") == 0) {
        return NULL;
    }
    return ferry_format(arena,
                        "pml_ferry_%s is \"%s\", but must be a number of seconds, or 0 for never.",
                        name, ferry_printable(arena, text == NULL ? "" : text));
}

static const char *complete(ferry_arena_t *arena)
{
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        if (*sizes[i].value < sizes[i].least || *sizes[i].value > sizes[i].most) {
            return ferry_format(
                arena, "pml_ferry_%s is %zu, but must be from %zu to %zu. Its default is %zu.",
                sizes[i].name, *sizes[i].value, sizes[i].least, sizes[i].most, sizes[i].standard);
        }
    }
    ferry_diag_config_t *diag = &ferry_pml_params.diag;
    const char *fault = read_seconds(arena, "stall_seconds", stall_seconds, &diag->stall_seconds);
    diag->has_set_patience = stall_patience == NULL || strcasecmp(stall_patience, "auto") != 0;
    if (!diag->has_set_patience) {
        diag->patience_seconds = stall_seconds_set ? diag->stall_seconds : DEFAULT_PATIENCE_SECONDS;
    } else if (fault == NULL) {
        fault = read_seconds(arena, "stall_patience", stall_patience, &diag->patience_seconds);
    }
    ferry_pml_params.stall_signal = signal_named(stall_signal);
    if (fault == NULL && ferry_pml_params.stall_signal < 0) {
        fault =
            ferry_format(arena,
                         "pml_ferry_stall_signal is \"%s\", but must be one of USR1, USR2, HUP, "
                         "QUIT, ALRM, URG, CONT and WINCH, or its number.",
                         ferry_printable(arena, stall_signal));
    }
    const char *file = ferry_pml_params.summary_file;
    if (fault == NULL && file != NULL && *file != '\0' &&
        !ferry_matches(file, FERRY_SUMMARY_PATHS)) {
        fault =
            ferry_format(arena, "pml_ferry_summary_file is \"%s\", but must end in .json or .html.",
                         ferry_printable(arena, file));
    }
    return fault;
}

bool ferry_params_complete(void)
{
    ferry_arena_t arena = {0};
    bool valid = complete(&arena) == NULL;
    ferry_arena_free(&arena);
    return valid;
}

void ferry_params_review(ferry_verdict_t *verdict)
{
    if (!ferry_abi_matches()) { /* ferry-info may have found the components of another build */
        ferry_abi_check(verdict);
        return;
    }
    const char *fault = complete(ferry_verdict_arena(verdict));
    if (fault != NULL) {
        verdict->outcome = FERRY_DECLINES;
        verdict->priority = FERRY_PRIORITY_DECLINED;
        verdict->summary = "one of its parameters is invalid";
        ferry_notify(verdict, FERRY_NOTICE_PARAMETER_INVALID,
                     "Correct or unset it; ompi_info --param pml ferry --level 9 describes each",
                     "%s", fault);
    } else {
        review_ring(verdict);
    }
    ferry_mca_validate(verdict);
}
