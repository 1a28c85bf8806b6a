#include "model.h"

#define GUARD 16
#define POISON ((char)0xa5)
/* Messages whose ids differ by less than this have different data. */
#define DATA_OFFSETS 65521

typedef struct op_list {
    sim_op_t *first;
    sim_op_t *last;
} op_list_t;

static struct {
    uint64_t clock;
    unsigned ops;
    op_list_t receives[SIM_MAX_RANKS]; /* probes too */
    op_list_t sends[SIM_MAX_RANKS][SIM_MAX_RANKS];
    int owed[SIM_MAX_RANKS][SIM_MAX_RANKS];
} model;

static char data[DATA_OFFSETS + SIM_MAX_SIZE];

static const char *data_of(const sim_op_t *send)
{
    return data + send->id % DATA_OFFSETS;
}

void sim_model_reset(void)
{
    memset(&model, 0, sizeof(model));
    if (data[0] == 0) {
        uint64_t bits = 1;
        for (size_t i = 0; i < sizeof(data); i++) {
            bits = bits * UINT64_C(6364136223846793005) + 1;
            /* From 1 to 127, so never the poison. */
            data[i] = (char)(1 + (bits >> 33) % 127);
        }
    }
}

/* The index of a send's destination, or of the source that a receive has got; otherwise -1. */
static int other_end(const sim_op_t *op)
{
    int member = op->kind == SIM_SEND ? op->pattern.source : op->status.envelope.source;
    return member == FERRY_ANY_SOURCE ? -1 : op->comm->members[member];
}

static bool has_failed(const sim_op_t *op)
{
    return op->status.error != UCS_OK && op->status.error != UCS_ERR_MESSAGE_TRUNCATED;
}

sim_op_t *sim_model_start(sim_op_kind_t kind, sim_rank_t *rank, sim_comm_t *comm,
                          ferry_pattern_t pattern)
{
    sim_op_t *op = sim_alloc(sizeof(*op));
    *op = (sim_op_t){.kind = kind,
                     .id = ++model.ops,
                     .rank = rank,
                     .comm = comm,
                     .pattern = pattern,
                     .started_at = ++model.clock,
                     .status.envelope.source = FERRY_ANY_SOURCE};
    op_list_t *list =
        kind == SIM_SEND ? &model.sends[rank->index][other_end(op)] : &model.receives[rank->index];
    *(list->last == NULL ? &list->first : &list->last->next) = op;
    list->last = op;
    sim_note_event();
    return op;
}

static size_t span(const sim_op_t *op)
{
    return op->size == 0 ? 0 : op->size / op->block * op->stride;
}

void sim_model_make_buffer(sim_op_t *op, size_t size, unsigned flags)
{
    op->flags = flags;
    op->size = op->block = op->stride = size;
    if ((flags & SIM_GAPS) && size >= 2) {
        op->block = 1 + sim_below(FERRY_MIN(size / 2, (size_t)100));
        op->stride = op->block + 1 + sim_below(op->block);
        op->size = size / op->block * op->block;
    }
    size_t whole = GUARD + span(op) + GUARD;
    op->memory = (char *)memset(sim_alloc(whole), POISON, whole) + GUARD;
    for (size_t at = 0; op->kind == SIM_SEND && at < op->size; at += op->block) {
        memcpy(op->memory + at / op->block * op->stride, data_of(op) + at, op->block);
    }
    if (op->kind == SIM_SEND && !(flags & SIM_UNWANTED)) {
        model.owed[op->rank->index][other_end(op)]++;
    }
    SIM_TRACE("#%u %s %d, tag %d, communicator %u, %zu bytes, flags %#x", op->id,
              op->kind == SIM_SEND ? "sends to" : "receives from",
              op->pattern.source < 0 ? -1 : op->comm->members[op->pattern.source], op->pattern.tag,
              op->comm->id.context, op->size, flags);
}

void sim_model_cancel(sim_op_t *op)
{
    SIM_TRACE("cancels #%u", op->id);
    op->cancel_called_at = op->cancel_called_at != 0 ? op->cancel_called_at : ++model.clock;
}

static bool is_poisoned(const sim_op_t *op)
{
    const char *first = op->memory - GUARD;
    return *first == POISON && memcmp(first, first + 1, GUARD + span(op) + GUARD - 1) == 0;
}

/* Moves the first bytes of the buffer to op->received. */
static void take_buffer(sim_op_t *op, size_t size)
{
    op->received = sim_alloc(size);
    for (size_t at = 0; at < size; at += op->block) {
        char *block = op->memory + at / op->block * op->stride;
        memcpy(op->received + at, block, FERRY_MIN(op->block, size - at));
        memset(block, POISON, FERRY_MIN(op->block, size - at));
    }
    SIM_REQUIRE(is_poisoned(op), "#%u: a write outside the message's place in the buffer", op->id);
}

static void check_failure(const sim_op_t *op)
{
    int other = other_end(op);
    if (other < 0 && op->pattern.source != FERRY_ANY_SOURCE) {
        other = op->comm->members[op->pattern.source];
    }
    SIM_REQUIRE(other >= 0 && sim.may_fail[op->rank->index][other],
                "#%u fails (%s), although its peer has not", op->id,
                ucs_status_string(op->status.error));
}

void sim_model_complete(sim_op_t *op, ferry_status_t status)
{
    op->status = status;
    op->completed_at = ++model.clock;
    sim_note_event();
    SIM_REQUIRE(op->kind == SIM_SEND ||
                    (status.envelope.source >= FERRY_ANY_SOURCE &&
                     status.envelope.source < op->comm->size && status.size <= op->size),
                "#%u has an impossible status", op->id);
    SIM_TRACE("#%u completes: %s, rank %d, %zu bytes", op->id,
              status.cancelled ? "cancelled" : ucs_status_string(status.error), other_end(op),
              status.size);
    SIM_REQUIRE(!status.cancelled || op->cancel_called_at != 0, "#%u is cancelled unasked", op->id);
    /* Nobody sees the status of a freed send. Its message must arrive all the same. */
    if (has_failed(op) &&
        !(op->kind == SIM_SEND && op->is_freed && op->rank->worker.endpoints_closed)) {
        check_failure(op);
    }
    if (op->kind == SIM_SEND) {
        take_buffer(op, op->size);
        SIM_REQUIRE(memcmp(op->received, data_of(op), op->size) == 0,
                    "#%u: a write to the buffer of a send", op->id);
        model.owed[op->rank->index][other_end(op)] -=
            status.cancelled && !(op->flags & SIM_UNWANTED);
    } else {
        take_buffer(op, has_failed(op) ? op->size : status.size);
        SIM_REQUIRE((other_end(op) < 0) == status.cancelled || has_failed(op),
                    "#%u is both cancelled and matched, or neither", op->id);
        if (other_end(op) >= 0) {
            model.owed[other_end(op)][op->rank->index]--;
        }
    }
}

bool sim_model_is_owed(const sim_rank_t *rank)
{
    bool is_owed = false;
    for (int from = 0; from < sim.settings.ranks; from++) {
        is_owed |= model.owed[from][rank->index] > 0 && !sim.may_fail[from][rank->index];
    }
    return is_owed;
}

static bool matches(const sim_op_t *receive, const sim_op_t *send)
{
    ferry_pattern_t wanted = receive->pattern;
    return send->comm == receive->comm &&
           (wanted.source == FERRY_ANY_SOURCE ||
            receive->comm->members[wanted.source] == send->rank->index) &&
           (wanted.tag == FERRY_ANY_TAG ? send->pattern.tag >= 0 : wanted.tag == send->pattern.tag);
}

/* How the receive or probe differs from one that has got this message; NULL if it does not. */
static const char *difference(const sim_op_t *receive, const sim_op_t *send)
{
    const ferry_status_t *status = &receive->status;
    bool is_probe = receive->kind == SIM_PROBE;
    size_t size = is_probe ? send->size : FERRY_MIN(send->size, receive->size);
    if (status->envelope.tag != send->pattern.tag || status->size != size) {
        return "the wrong message";
    }
    if (is_probe || has_failed(receive)) {
        return NULL;
    }
    if ((status->error == UCS_ERR_MESSAGE_TRUNCATED) != (size < send->size)) {
        return "the wrong error";
    }
    return memcmp(receive->received, data_of(send), size) != 0 ? "the wrong data" : NULL;
}

/* Its sender never learnt whether it was cancelled. */
static bool is_in_doubt(const sim_op_t *send)
{
    return send->cancel_called_at != 0 && (send->completed_at == 0 || has_failed(send));
}

/* A probe may see a message that is cancelled later. After a message in doubt, all that is known is
 * that a receive has got one of those that follow. */
static sim_op_t *find_message(const sim_op_t *receive, sim_op_t *send, bool *has_doubt)
{
    for (; send != NULL; send = send->next) {
        *has_doubt |= is_in_doubt(send);
        if (send->match != NULL || !matches(receive, send) ||
            (send->status.cancelled && receive->kind != SIM_PROBE)) {
            continue;
        }
        const char *wrong = difference(receive, send);
        if (wrong == NULL) {
            return send;
        }
        SIM_REQUIRE(*has_doubt || send->status.cancelled, "#%u has %s: it should have got #%u",
                    receive->id, wrong, send->id);
    }
    sim_fail("#%u has the wrong message: one that was cancelled, received before or never sent",
             receive->id);
}

/* An earlier receive that was still waiting when this one completed had the first claim. */
static void check_precedence(const sim_op_t *receive, const sim_op_t *send)
{
    for (const sim_op_t *earlier = model.receives[receive->rank->index].first; earlier != receive;
         earlier = earlier->next) {
        uint64_t waiting_until = earlier->match != NULL      ? earlier->match->started_at
                                 : earlier->status.cancelled ? earlier->cancel_called_at
                                                             : 0;
        SIM_REQUIRE(waiting_until < receive->completed_at || !matches(earlier, send),
                    "#%u has the wrong message: #%u was posted earlier", receive->id, earlier->id);
    }
}

static void check_receives(int index)
{
    sim_op_t *oldest[SIM_MAX_RANKS];
    for (int from = 0; from < sim.settings.ranks; from++) {
        oldest[from] = model.sends[from][index].first;
    }
    for (sim_op_t *receive = model.receives[index].first; receive != NULL;
         receive = receive->next) {
        if (receive->kind == SIM_RECEIVE) {
            SIM_REQUIRE(receive->completed_at != 0, "#%u never completed", receive->id);
            SIM_REQUIRE(is_poisoned(receive), "#%u: a write to its buffer after it completed",
                        receive->id);
        }
        int from = other_end(receive);
        if (from < 0) {
            continue;
        }
        while (oldest[from] != NULL && oldest[from]->match != NULL) {
            oldest[from] = oldest[from]->next;
        }
        bool has_doubt = false;
        sim_op_t *send = find_message(receive, oldest[from], &has_doubt);
        if (receive->kind == SIM_RECEIVE && !has_doubt) {
            check_precedence(receive, send);
            send->match = receive;
            receive->match = send;
        }
    }
}

static void check_sends(int index)
{
    uint64_t unwanted = 0;
    for (int from = 0; from < sim.settings.ranks; from++) {
        for (const sim_op_t *send = model.sends[from][index].first; send != NULL;
             send = send->next) {
            if (sim.may_fail[from][index] || send->status.cancelled) {
                continue;
            }
            unwanted += (send->flags & SIM_UNWANTED) != 0;
            SIM_REQUIRE((send->match == NULL) == ((send->flags & SIM_UNWANTED) != 0), "#%u was %s",
                        send->id, send->match == NULL ? "lost" : "received unwanted");
            SIM_REQUIRE(send->completed_at != 0 || send->is_freed, "#%u never completed", send->id);
            SIM_REQUIRE(!(send->flags & SIM_SYNCHRONOUS) || send->completed_at == 0 ||
                            (send->match != NULL && send->match->started_at < send->completed_at),
                        "#%u is synchronous, and completed before its receive started", send->id);
        }
    }
    const sim_rank_t *rank = &sim.ranks[index];
    SIM_REQUIRE(rank->unreceived == unwanted ||
                    (rank->had_late_ring && rank->unreceived < unwanted) ||
                    sim_may_see_failure(rank),
                "rank %d counts %llu messages as never received, not %llu", index,
                (unsigned long long)rank->unreceived, (unsigned long long)unwanted);
}

void sim_model_check(void)
{
    for (int index = 0; index < sim.settings.ranks; index++) {
        if (!sim.ranks[index].must_die) {
            check_receives(index);
            check_sends(index);
        }
    }
}
