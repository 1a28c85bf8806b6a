/* Several workers in one process, on a fake transport and a virtual clock.
 *
 * Each rank is a coroutine that runs its scenario's program. Another rank may take over whenever it
 * reads the clock, polls, or copies by cross-memory attach. A *schedule* is one such run, and all
 * of it follows from its seed: the settings, the program, the order of the ranks and the network's
 * behaviour. So take every choice from sim_below, and none from an address or the real time. */
#ifndef FERRY_TEST_SIM_H
#define FERRY_TEST_SIM_H

#include "core/clock.h"

#include "diag/diag.h"
#include "pt2pt/pt2pt.h"

#define SIM_MAX_RANKS 6
#define SIM_US UINT64_C(1000)
#define SIM_MS (1000 * SIM_US)
#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct sim_rank {
    ferry_worker_t worker;
    ferry_pt2pt_t pt2pt;
    ferry_diag_t diag;
    int index; /* among the ranks of all jobs */
    unsigned node;
    const char *call;    /* that it waits in, or last did */
    bool must_die;       /* at its next turn */
    bool is_gone;        /* killed, or finalized */
    unsigned barriers;   /* that it has entered */
    unsigned fences;     /* the same, in its job */
    uint64_t unreceived; /* messages, as counted in MPI_Finalize */
    bool lacks_a_ring;   /* the fake transport has refused it the memory */
    bool had_late_ring;  /* it may have been freed before its RING_START was read */
    void *addresses[2];  /* for other nodes, and for its own */
    size_t address_sizes[2];
} sim_rank_t;

/* Only `program` is required. */
typedef struct sim_scenario {
    const char *name;
    /* Before any worker exists. It may change the settings that have been drawn. */
    void (*prepare)(void);
    /* After a rank's pt2pt and diag have opened, and before they close. */
    void (*open)(sim_rank_t *rank);
    void (*close)(sim_rank_t *rank);
    /* From MPI_Init to MPI_Finalize, which follows by itself. */
    void (*program)(sim_rank_t *rank);
    /* After each step. It may not read the clock. */
    void (*invariant)(void);
    /* Once all ranks are gone. */
    void (*check)(void);
} sim_scenario_t;

typedef struct sim_settings {
    int ranks;
    int first_job_size; /* the other ranks are a second job */
    unsigned nodes;
    unsigned abilities; /* FERRY_CAN_* */
    bool shares_cache;
    bool shares_cores;
    bool threaded;
    bool has_helper;
    ferry_config_t config;
    ferry_diag_config_t diag;

    /* The fake transport */
    unsigned room;            /* packets from one rank to another that are not read yet */
    unsigned max_outstanding; /* sends that it takes beyond those */
    size_t max_fragment;      /* but on a socket */
    unsigned short_sends;
    bool rndv_is_slower;  /* on a socket */
    uint64_t latency_ns;  /* each packet takes up to this long, so they pass each other */
    unsigned refusals;    /* per cent of sends, polls and copies that do less than they could */
    bool rank_0_has_room; /* without limit */
    bool closing_resets;  /* what a finalized rank has sent is lost unless it has been read */
} sim_settings_t;

/* The present schedule. */
typedef struct sim {
    const sim_scenario_t *scenario;
    uint64_t seed;
    uint64_t random;
    sim_settings_t settings;
    sim_rank_t ranks[SIM_MAX_RANKS];
    sim_rank_t *current; /* NULL before and after the programs */
    uint64_t now_ns;
    uint64_t steps;
    /* The scenario has announced that this pair's connection will fail. */
    bool may_fail[SIM_MAX_RANKS][SIM_MAX_RANKS];
    /* ferry may log messages with this text, which are counted. Others fail the schedule. */
    const char *expected_log;
    unsigned expected_logs;
    bool is_tracing;
} sim_t;

extern sim_t sim;

/* main.c */

/* Prints the reason and how to replay the schedule, and exits. */
FERRY_PRINTF(1) _Noreturn void sim_fail(const char *format, ...);
FERRY_PRINTF(1) void sim_trace(const char *format, ...);
/* Zeroed, and freed when the schedule ends. */
void *sim_alloc(size_t size);

#define SIM_REQUIRE(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))
#define SIM_TRACE(...) (sim.is_tracing ? sim_trace(__VA_ARGS__) : (void)0)

/* splitmix64 */
static inline uint64_t sim_below(uint64_t bound)
{
    uint64_t bits = sim.random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits ^ bits >> 31) % bound;
}

static inline bool sim_chance(unsigned percent)
{
    return sim_below(100) < percent;
}

/* Below 2^bits, with each order of magnitude as likely. */
static inline uint64_t sim_magnitude(unsigned bits)
{
    return sim_below(UINT64_C(1) << sim_below(bits + 1));
}

/* scheduler.c */

/* Runs `body` for every rank, until all have returned or exited. */
void sim_run_ranks(void (*body)(sim_rank_t *rank));
_Noreturn void sim_exit_rank(void);
/* The present rank does nothing. */
void sim_sleep(uint64_t ns);
/* Something has happened. While nothing does, the clock runs ever faster. */
void sim_note_event(void);
/* Something will at that time, so the clock must not race far past it. */
void sim_expect_event(uint64_t ns);

/* helper.c */

/* The present rank stays outside MPI, where its helper thread may work. */
void sim_compute(uint64_t ns);
/* The same until is_done(argument), in a schedule that has helper threads. */
void sim_compute_until(sim_rank_t *rank, bool (*is_done)(const void *argument),
                       const void *argument);

/* host.c */

void sim_draw_settings(void);
void sim_run_job(void);
/* Where it waits, and its requests. */
void sim_print_state(sim_rank_t *rank);
/* One poll. */
void sim_turn(sim_rank_t *rank);
/* Polls until is_done(argument). */
void sim_wait_until(sim_rank_t *rank, const char *call, bool (*is_done)(const void *argument),
                    const void *argument);
/* The same for a call that diag should know of. */
void sim_wait_listed(sim_rank_t *rank, ferry_wait_t *wait, bool (*is_done)(const void *argument),
                     const void *argument);
/* Of all ranks that are not gone. It polls, but sends nothing. */
void sim_barrier(sim_rank_t *rank);
ferry_name_t sim_name_of(int index);
sim_rank_t *sim_rank_of(ferry_name_t name);

/* Whether either end of one of the rank's connections may fail. */
static inline bool sim_may_see_failure(const sim_rank_t *rank)
{
    bool may = false;
    for (int other = 0; other < sim.settings.ranks; other++) {
        may |= sim.may_fail[rank->index][other];
    }
    return may;
}

#endif
