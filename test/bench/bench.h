/* The benchmark's MPI program. Rank 0 reads one command a line from standard input,
 *
 *     KERNEL BYTES DEPTH untouched|written SAMPLES SECONDS
 *
 * and answers with a line of JSON. Between commands every rank sleeps, so the driver can keep one
 * job per component alive on the same cores and measure them in turn, row by row. */
#ifndef FERRY_BENCH_H
#define FERRY_BENCH_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include <json.h>
#include <mpi.h>

typedef struct {
    char kernel[48];
    size_t bytes; /* of each message, as packed */
    int depth;    /* messages in flight */
    bool written; /* the sender fills each buffer just before it sends it, within the timing */
    int samples;
    double seconds; /* per sample; 0 for one iteration, with no warm-up */
} command_t;

/* Every rank makes each call. prepare and finish may be NULL. */
typedef struct {
    const char *name;
    void (*prepare)(const command_t *command);
    /* Returns the number of operations made, or 0 if this machine does not allow them. Rank 0,
     * which is timed, returns after the last. */
    long (*run)(const command_t *command, long iterations);
    void (*finish)(void);
    bool any_size; /* not only for two ranks */
} kernel_t;

/* Each list ends with a NULL name. */
extern const kernel_t transfer_kernels[];
extern const kernel_t match_kernels[];
extern const kernel_t pattern_kernels[];
extern const kernel_t collective_kernels[];
extern const kernel_t burst_kernels[];
extern const kernel_t overlap_kernels[];
extern const kernel_t heap_kernels[];
extern const kernel_t thread_kernels[];
extern const kernel_t window_kernels[];
extern const kernel_t window_life_kernels[];
extern const kernel_t lock_kernels[];
extern const kernel_t bare_ucp_kernels[];
extern const kernel_t bare_attach_kernels[];

enum {
    TAG_DATA = 0, /* and upwards, as far as the depth */
    TAG_ACK = 32000,
    TAG_TEAM,
    TAG_NEVER_SENT,
    MAX_DEPTH = TAG_ACK
};

/* support.c */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
double now(void);
/* Page-aligned and already faulted in. A larger request invalidates the previous buffer. */
char *send_buffer(size_t bytes);
char *receive_buffer(size_t bytes);
MPI_Request *request_array(size_t count);
MPI_Datatype every_second_double(size_t packed_bytes);

/* team.c: the ranks' own coordination. Its waits give up the core. */
extern int team_rank;
extern int team_size;
extern MPI_Comm team_comm;
/* The team is the job, less its last `idle` ranks. Each of those has traffic with the rank that is
 * `idle` below it, and then sleeps: it returns false once that rank has called team_finish. */
bool team_start(int idle);
void team_finish(void);
void team_wait(int count, MPI_Request *requests);
void team_broadcast(void *data, size_t bytes);
double team_mean(double value); /* valid on rank 0 */
/* On one node, sleeps until every rank has called it. Otherwise returns at once. */
void team_sleep(void);
enum {
    WORD_LINE,
    WORD_STEPS, /* one for each of two ranks */
    WORD_SPELLS_BEGUN = WORD_STEPS + 2,
    WORD_SPELLS_ENDED,
    WORD_COUNT
};
/* A zeroed word that all ranks share, or NULL if they are on several nodes. */
atomic_ulong *team_shared_word(int index);
/* For each turn of a loop that spins, so that it ends on a shared core too. */
static inline void team_relax(long turns)
{
    if (turns >= 100000) {
        sched_yield();
    }
}

/* line.c: seconds for a cache line to cross between the two ranks' cores, without MPI. It is 0
 * unless the job is two ranks of one node, bound to different cores. */
void line_start(void);
double line_latency(void);

/* sample.c */
json_object *take_samples(const kernel_t *kernel, const command_t *command);
/* A kernel that calls this on rank 0 is timed by the sum of its parts, not from start to end. */
void sample_part(double seconds);

/* spell.c. For each spell, one rank calls spell_compute and the other spell_end. */
void spell_compute(void);
void spell_compute_for(double most_seconds);
void spell_await(void); /* returns once the other rank has left MPI */
void spell_end(void);
void poll_once(void);
/* Naps between polls, so that the jobs of all components can idle on the same cores at once. */
void poll_idly(double seconds, void (*poll)(void));

/* scale.c */
void scale_note_init(double seconds);
json_object *scale_figures(const command_t *command);

/* components.c: what the job runs on, and the replies to the driver. */
json_object *describe_components(void);
void answer(const char *key, json_object *value);
/* The rings that ferry's ranks receive on. Valid on rank 0. */
int rings_in_team(void);

/* pattern.c */
void load_message_sizes(const char *path);

#endif
