/* The ranks' coroutines and the virtual clock. All that have something to do run in turn, which
 * takes one step of the clock. If none has, the clock jumps, and all wake for their tick. */
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

#include "job.h"
#include "transport/shm/shm.h"

#define STACK_SIZE ((size_t)256 * 1024)
#define READ_NS 20
#define STEP_NS ((FERRY_IDLE_SOURCE_US + 5) * UINT64_C(1000))
#define JUMP_NS (500 * MS)
/* From one meeting to the next. */
#define MAX_PHASE_NS (120 * SECOND)
#define MAX_RESIDENT (2L * 1024 * 1024 * 1024)
#define MAX_WRITERS 64

typedef struct writer {
    const ferry_ring_end_t *end;
    uint32_t slot; /* when its reader was last woken */
    uint32_t reader;
} writer_t;

typedef struct coroutine {
    uint64_t now_ns;
    uint64_t computes_until_ns;
    bool is_awake;
    bool has_ended;
    uint32_t ring_messages;
    unsigned writer_count;
    writer_t writers[MAX_WRITERS];
    ucontext_t context;
} coroutine_t;

static coroutine_t *coroutines;
static ucontext_t scheduler;
static void (*rank_body)(rank_t *rank);
static uint64_t now_ns;
static int arrivals;
static unsigned meetings;
static void (*after_meeting)(void);

uint64_t sim_step(void)
{
    return job.current == NULL ? now_ns : (coroutines[job.current->index].now_ns += READ_NS);
}

void wake(const rank_t *rank)
{
    coroutines[rank->index].is_awake = true;
}

static void yield(void)
{
    swapcontext(&coroutines[job.current->index].context, &scheduler);
}

void turn(rank_t *rank)
{
    ferry_worker_t *worker = &rank->worker;
    ferry_worker_lock(worker);
    ferry_worker_expect_network(worker);
    unsigned events = ferry_worker_progress(worker);
    ferry_worker_unlock(worker);
    if (events == 0) {
        coroutines[rank->index].is_awake |= !ucs_list_is_empty(&worker->scheduled);
        yield();
    }
}

void compute(uint64_t ns)
{
    coroutines[job.current->index].computes_until_ns = now_ns + ns;
    yield();
}

void meet(rank_t *rank, void (*then)(void))
{
    after_meeting = then;
    arrivals++;
    for (unsigned meeting = meetings; meeting == meetings;) {
        /* After MPI_Finalize there is no worker. */
        rank->world == NULL ? yield() : turn(rank);
    }
}

/* Rings come and go only with messages of the transports' own, the first block of types. */
static void find_writers(coroutine_t *coroutine, const ferry_worker_t *worker)
{
    if (coroutine->ring_messages == worker->fragments_received[0]) {
        return;
    }
    coroutine->ring_messages = worker->fragments_received[0];
    coroutine->writer_count = 0;
    ferry_peer_t *peer;
    ucs_list_for_each (peer, &worker->peers, in_peers) {
        const ferry_ring_end_t *end = ferry_shm_send_ring(peer);
        if (end != NULL) {
            REQUIRE(coroutine->writer_count < MAX_WRITERS, "a rank writes to too many rings");
            coroutine->writers[coroutine->writer_count++] = (writer_t){end, 0, peer->name.rank};
        }
    }
}

/* Nothing else tells of a write to a ring. */
static void wake_readers(coroutine_t *coroutine, const rank_t *rank)
{
    if (rank->world == NULL) {
        return;
    }
    find_writers(coroutine, &rank->worker);
    for (unsigned i = 0; i < coroutine->writer_count; i++) {
        writer_t *writer = &coroutine->writers[i];
        if (writer->slot != writer->end->next.slot) {
            writer->slot = writer->end->next.slot;
            wake(&job.ranks[writer->reader]);
        }
    }
}

static void enter_rank(void)
{
    rank_body(job.current);
    coroutines[job.current->index].has_ended = true;
}

static void create_coroutine(coroutine_t *coroutine, char *stack)
{
    getcontext(&coroutine->context);
    coroutine->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    coroutine->context.uc_link = &scheduler;
    makecontext(&coroutine->context, enter_rank, 0);
    coroutine->is_awake = true;
}

/* No limit of the kernel's leaves out the address space that is never touched. */
static void check_memory(void)
{
    long resident;
    long shared;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file != NULL && fscanf(file, "%*s %ld %ld", &resident, &shared) == 2, "no statm");
    fclose(file);
    REQUIRE((resident - shared) * sysconf(_SC_PAGESIZE) < MAX_RESIDENT,
            "the simulation has grown past 2 GiB");
}

static bool step(void)
{
    bool has_run = false;
    for (int index = 0; index < job.size; index++) {
        coroutine_t *coroutine = &coroutines[index];
        if (coroutine->is_awake && !coroutine->has_ended &&
            coroutine->computes_until_ns <= now_ns) {
            has_run = true;
            coroutine->is_awake = false;
            coroutine->now_ns = FERRY_MAX(coroutine->now_ns, now_ns);
            job.current = &job.ranks[index];
            swapcontext(&scheduler, &coroutine->context);
            job.current = NULL;
            wake_readers(coroutine, &job.ranks[index]);
        }
    }
    now_ns += STEP_NS;
    check_memory();
    return has_run;
}

void run_ranks(void (*body)(rank_t *rank))
{
    rank_body = body;
    uint64_t met_ns = now_ns = 10 * SECOND;
    coroutines = uncounted_alloc(job.size * sizeof(*coroutines));
    char *stacks = uncounted_map(job.size * STACK_SIZE);
    for (int index = 0; index < job.size; index++) {
        create_coroutine(&coroutines[index], stacks + index * STACK_SIZE);
    }
    while (!coroutines[0].has_ended) {
        if (step()) {
            continue;
        }
        if (arrivals == job.size) {
            arrivals = 0;
            meetings++;
            met_ns = now_ns;
            if (after_meeting != NULL) {
                after_meeting();
            }
        } else {
            now_ns += JUMP_NS;
            REQUIRE(now_ns - met_ns < MAX_PHASE_NS, "it does not end");
        }
        for (int index = 0; index < job.size; index++) {
            wake(&job.ranks[index]);
        }
    }
}
