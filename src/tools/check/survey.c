/* The course of the job. Rank 0 makes a plan, all ranks carry it out round by round, and rank 0
 * collects what they saw. A second plan measures the suspects again, one at a time. */
#include "tools/check/check.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#include "ompi/check/host.h"
#include "select/probe.h"
#include "tools/json.h"

#define PROGRESS_SECONDS 1.0

enum {
    MIN_FENCE_SECONDS = 120,
    TIMEOUTS_PER_FENCE = 10
};

typedef struct survey {
    ferry_arena_t *arena;
    int rank;
    int size;
    double timeout;
    unsigned exchanges;
    char key[32];   /* of the last */
    void *own_data; /* in the last */
    size_t own_size;
    bool *has_failed;   /* for each rank, its link to this one */
    bool is_first_rank; /* of its node */
} survey_t;

/* A link, as the ranks are told of it. */
typedef struct pairing {
    int32_t ranks[2];
    uint32_t round;
    uint32_t is_local;
} pairing_t;

static void on_alarm(int number)
{
    (void)number;
    static const char text[] =
        "ferry-check: the job ends, because some rank no longer answers through the launcher.\n"
        "    Fix: Look for a node that is down or a rank that is stopped, and check the network of "
        "mpirun or srun\n";
    (void)!write(STDERR_FILENO, text, sizeof(text) - 1);
    _exit(FERRY_EXIT_FINDINGS);
}

/* Later ranks give rank 0 the time to speak alone. */
static void limit_the_wait(const survey_t *survey)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    unsigned seconds = MIN_FENCE_SECONDS + (unsigned)(TIMEOUTS_PER_FENCE * survey->timeout);
    alarm(survey->rank == 0 ? seconds : 2 * seconds);
}

static void exchange(survey_t *survey, void *data, size_t size)
{
    snprintf(survey->key, sizeof(survey->key), "ferry.check.%u", survey->exchanges++);
    survey->own_data = data;
    survey->own_size = size;
    limit_the_wait(survey);
    ferry_check_publish(survey->key, data, size);
}

static _Noreturn void give_up_on(int rank)
{
    fprintf(stderr,
            "ferry-check: the job ends, because the answer of rank %d is missing or garbled.\n"
            "    Fix: Run the same release of ferry-check, on pml/ferry, as every rank\n",
            rank);
    MPI_Abort(MPI_COMM_WORLD, FERRY_EXIT_FINDINGS);
    abort();
}

static void *answer_of(const survey_t *survey, int rank, size_t *size)
{
    *size = survey->own_size;
    void *data = rank == survey->rank ? survey->own_data
                                      : ferry_check_lookup(survey->arena, rank, survey->key, size);
    if (data == NULL) {
        give_up_on(rank);
    }
    return data;
}

/* Containers may share a name and not a network, so a node is both. */
static void find_nodes(survey_t *survey, ferry_cluster_t *cluster)
{
    ferry_arena_t *arena = survey->arena;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    char *own = ferry_format(arena, "%s\n%ju", ferry_printable(arena, host),
                             (uintmax_t)ferry_namespace_id("/proc/self/ns/net"));
    exchange(survey, own, strlen(own));
    json_object *indices = ferry_must(json_object_new_object());
    for (int rank = 0; survey->rank == 0 && rank < survey->size; rank++) {
        size_t size;
        const char *identity = answer_of(survey, rank, &size);
        json_object *index = json_object_object_get(indices, identity);
        if (index == NULL) {
            const char *name = ferry_before(arena, identity, "\n");
            bool is_taken = json_object_object_get_ex(indices, name, NULL);
            json_object_object_add(indices, name, NULL);
            index = ferry_json_add_child(indices, identity,
                                         json_object_new_int((int)cluster->node_count));
            cluster->nodes =
                ferry_arena_grow(arena, cluster->nodes, cluster->node_count, sizeof(ferry_node_t));
            cluster->nodes[cluster->node_count++] = (ferry_node_t){
                .name = is_taken ? ferry_format(arena, "%s (rank %d)", name, rank) : name,
                .first_rank = rank};
        }
        cluster->nodes[json_object_get_int(index)].last_rank = rank;
    }
    json_object_put(indices);
}

/* After the pairings comes an empty one, since nothing cannot be published. */
static const pairing_t *share_plan(survey_t *survey, const ferry_cluster_t *cluster,
                                   const ferry_link_t *links, size_t *count)
{
    pairing_t *plan = ferry_arena_calloc(survey->arena, *count + 1, sizeof(*plan));
    for (size_t i = 0; i < *count; i++) {
        const ferry_node_t *first = &cluster->nodes[links[i].nodes[0]];
        const ferry_node_t *second = &cluster->nodes[links[i].nodes[1]];
        plan[i] = (pairing_t){
            {first->first_rank, first == second ? first->last_rank : second->first_rank},
            links[i].round,
            first == second};
    }
    exchange(survey, plan, survey->rank == 0 ? (*count + 1) * sizeof(*plan) : 0);
    size_t size;
    plan = answer_of(survey, 0, &size);
    *count = size / sizeof(*plan) - 1;
    return plan;
}

static void show_progress(const char *stage, uint32_t round, uint32_t rounds)
{
    static double shown_at;
    if (round == 0 || round == rounds - 1 || ferry_seconds() - shown_at > PROGRESS_SECONDS) {
        fprintf(stderr, "ferry-check: %s, round %u of %u\n", stage, round + 1, rounds);
        shown_at = ferry_seconds();
    }
}

/* Publishes this rank's ends of the links, in the order of the plan. */
static void carry_out(survey_t *survey, const char *stage, const pairing_t *plan, size_t count)
{
    uint32_t rounds = plan[count - 1].round + 1;
    int *partners = ferry_arena_calloc(survey->arena, rounds, sizeof(*partners));
    uint32_t *turns = ferry_arena_calloc(survey->arena, rounds, sizeof(*turns));
    ferry_link_end_t *ends = ferry_arena_calloc(survey->arena, rounds, sizeof(*ends));
    size_t own_count = 0;
    ferry_for_each (pairing, plan, count) {
        size_t end = pairing->ranks[1] == survey->rank;
        if (pairing->ranks[end] == survey->rank) {
            survey->is_first_rank |= end == 0 || !pairing->is_local;
            partners[own_count] = pairing->ranks[!end];
            turns[own_count++] = pairing->round;
        }
    }
    if (survey->has_failed == NULL) {
        survey->has_failed = ferry_arena_calloc(survey->arena, survey->size, sizeof(bool));
        ferry_measure_contact(partners, own_count, survey->timeout, ends);
    }
    for (uint32_t round = 0, next = 0; round < rounds; round++) {
        if (survey->rank == 0) {
            show_progress(stage, round, rounds);
        }
        limit_the_wait(survey);
        ferry_check_fence();
        if (next < own_count && turns[next] == round) {
            ferry_link_end_t *end = &ends[next];
            int partner = partners[next++];
            if (survey->has_failed[partner]) { /* its abandoned receives would take the messages */
                end->fault = FERRY_LINK_SILENT;
            } else if (end->fault == FERRY_LINK_WORKS) {
                *end = ferry_measure_link(survey->rank, partner, survey->timeout);
            }
            survey->has_failed[partner] = end->fault != FERRY_LINK_WORKS;
        }
    }
    exchange(survey, ends, own_count * sizeof(*ends));
}

static void collect(const survey_t *survey, const pairing_t *plan, ferry_link_t *links,
                    size_t count)
{
    struct {
        const ferry_link_end_t *next;
        size_t bytes_left;
    } *answers = ferry_arena_calloc(survey->arena, survey->size, sizeof(*answers));
    for (size_t i = 0; i < 2 * count; i++) {
        int rank = plan[i / 2].ranks[i % 2];
        if (answers[rank].next == NULL) {
            answers[rank].next = answer_of(survey, rank, &answers[rank].bytes_left);
        }
        if (answers[rank].bytes_left < sizeof(ferry_link_end_t)) {
            give_up_on(rank);
        }
        links[i / 2].ends[i % 2] = *answers[rank].next++;
        answers[rank].bytes_left -= sizeof(ferry_link_end_t);
    }
}

/* Only rank 0 gives any links. */
static void measure(survey_t *survey, const char *stage, const ferry_cluster_t *cluster,
                    ferry_link_t *links, size_t count)
{
    size_t planned = count;
    const pairing_t *plan = share_plan(survey, cluster, links, &planned);
    if (planned > 0) {
        carry_out(survey, stage, plan, planned);
        collect(survey, plan, links, count);
    }
}

/* The repeats of a link lie apart, so that a burst of other work cannot spoil them all. */
static void confirm_suspects(survey_t *survey, ferry_cluster_t *cluster)
{
    size_t count;
    const size_t *suspects = ferry_pick_suspects(survey->arena, cluster, &count);
    const ferry_link_t *typical = ferry_typical(cluster).link;
    size_t total = count > 0 ? FERRY_LINK_REPEATS * (count + 1) : 0;
    ferry_link_t *repeats = ferry_arena_calloc(survey->arena, total, sizeof(*repeats));
    for (size_t i = 0; i < total; i++) {
        size_t place = i % (count + 1);
        repeats[i] = place < count ? cluster->links[suspects[place]] : *typical;
        repeats[i].round = i;
    }
    measure(survey, "measuring the slowest links again", cluster, repeats, total);
    for (size_t i = 0; i < total; i++) {
        size_t place = i % (count + 1);
        if (place < count) {
            ferry_link_add_repeat(&cluster->links[suspects[place]], &repeats[i]);
            continue;
        }
        cluster->references[cluster->reference_count++] = repeats[i];
        if (!ferry_link_works(&repeats[i])) {
            ferry_link_add_repeat(&cluster->links[typical - cluster->links], &repeats[i]);
        }
    }
}

static void collect_facts(survey_t *survey, ferry_cluster_t *cluster)
{
    size_t size = 0;
    void *facts = survey->is_first_rank ? ferry_facts_pack(survey->arena, &size) : NULL;
    exchange(survey, facts, size);
    ferry_for_each_node(node, cluster)
    {
        facts = answer_of(survey, node->first_rank, &size);
        if (!ferry_facts_unpack(survey->arena, facts, size, node)) {
            give_up_on(node->first_rank);
        }
    }
}

static bool has_abandoned_requests(const ferry_cluster_t *cluster)
{
    ferry_for_each_link(link, cluster)
    {
        if (!ferry_link_works(link)) {
            return true;
        }
    }
    return false;
}

bool ferry_survey(ferry_arena_t *arena, ferry_cluster_t *cluster, unsigned max_rounds,
                  double timeout)
{
    survey_t survey = {.arena = arena, .timeout = timeout};
    MPI_Comm_rank(MPI_COMM_WORLD, &survey.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &survey.size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    find_nodes(&survey, cluster);
    if (survey.rank == 0) {
        ferry_schedule(arena, cluster, max_rounds);
    }
    measure(&survey, "measuring links", cluster, cluster->links, cluster->link_count);
    confirm_suspects(&survey, cluster);
    collect_facts(&survey, cluster);
    bool can_finalize = !has_abandoned_requests(cluster);
    exchange(&survey, &can_finalize, survey.rank == 0 ? sizeof(can_finalize) : 0);
    size_t size;
    /* The alarm stays set, for MPI_Finalize. */
    return *(const bool *)answer_of(&survey, 0, &size);
}
