/* One link. Each end in turn leads, and the other answers:
 *
 *     PING ->        <- PING                              many times
 *     NEXT ->        <- READY     DATA ->     <- ACK      NEXT has the size; timed from DATA on
 *     DONE ->
 *
 * Every wait has a limit. A request that runs into it is abandoned, along with its buffer. */
#include "tools/check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

#include "ompi/check/host.h"

enum {
    TAG_CONTACT,
    TAG_PING,
    TAG_NEXT,
    TAG_READY,
    TAG_DATA,
    TAG_ACK,
    TAG_DONE
};

enum {
    FIRST_TIMED = 256 << 10,
    LARGEST = 4 << 20,
    MIN_PINGS = 5,
    MAX_PINGS = 200,
    MIN_SAMPLES = 3,
    MAX_SAMPLES = 5,
    POLLS_PER_CLOCK_READ = 64
};

/* A slow link gets fewer pings, and smaller and fewer timed messages. */
#define PINGS_SECONDS 0.05
#define LONG_MESSAGE_SECONDS 0.1
#define SAMPLES_SECONDS 2.0
/* A rank that polls has its core all the time, less the kernel's work for the network. */
#define UNDISTURBED_SHARE 0.8

/* With the timed ones, these reach each of ferry's protocols. */
static const uint32_t untimed_sizes[] = {1, 44, 1000, 8193, 65539};

typedef struct buffers {
    uint64_t word;
    uint64_t pattern[LARGEST / sizeof(uint64_t)];
    uint8_t received[LARGEST];
} buffers_t;

typedef struct session {
    int own_rank;
    int rank;
    double timeout;
    uint32_t size;     /* of what is under way */
    unsigned messages; /* with data, so far */
    buffers_t *buffers;
    ferry_link_end_t end;
} session_t;

/* Wrong data outranks a later fault. */
static void record_fault(ferry_link_end_t *end, ferry_link_fault_t fault, uint32_t size)
{
    if (end->fault == FERRY_LINK_WORKS) {
        end->fault = fault;
        end->size = size;
    }
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only MPI_Wait */

/* `error` is that of the call that made the request. */
static ferry_link_fault_t await(int error, MPI_Request *request, double deadline,
                                MPI_Status *status)
{
    int done = 0;
    for (unsigned polls = 1; error == MPI_SUCCESS && !done; polls++) {
        if (polls % POLLS_PER_CLOCK_READ == 0 && ferry_seconds() > deadline) {
            return FERRY_LINK_SILENT;
        }
        error = MPI_Test(request, &done, status);
    }
    return error == MPI_SUCCESS ? FERRY_LINK_WORKS : FERRY_LINK_BROKEN;
}

static bool complete(session_t *session, int error, MPI_Request *request, MPI_Status *status)
{
    ferry_link_fault_t fault = await(error, request, ferry_seconds() + session->timeout, status);
    if (fault != FERRY_LINK_WORKS) {
        record_fault(&session->end, fault, session->size);
    }
    return fault == FERRY_LINK_WORKS;
}

static bool send_bytes(session_t *session, const void *data, uint32_t size, int tag)
{
    MPI_Request request;
    int error = MPI_Isend(data, size, MPI_BYTE, session->rank, tag, MPI_COMM_WORLD, &request);
    return complete(session, error, &request, MPI_STATUS_IGNORE);
}

static bool send_word(session_t *session, int tag)
{
    return send_bytes(session, &session->buffers->word, sizeof(uint64_t), tag);
}

/* Returns its tag, or -1. */
static int receive_word(session_t *session, int tag)
{
    MPI_Request request;
    MPI_Status status = {0};
    int error = MPI_Irecv(&session->buffers->word, sizeof(uint64_t), MPI_BYTE, session->rank, tag,
                          MPI_COMM_WORLD, &request);
    return complete(session, error, &request, &status) ? status.MPI_TAG : -1;
}

/* No two messages have a word in common, so one that is stale or misplaced shows too. */
static void make_pattern(session_t *session, int sender, int receiver)
{
    uint64_t seed = (((uint64_t)sender << 19 ^ receiver) << 6 | session->messages++) << 20;
    for (size_t i = 0; i * sizeof(uint64_t) < session->size; i++) {
        uint64_t word = (seed + i + 1) * 0x9e3779b97f4a7c15;
        session->buffers->pattern[i] = word ^ word >> 32;
    }
}

static bool lead_pings(session_t *session)
{
    double start = ferry_seconds(), before = start;
    for (int i = 0; i < MIN_PINGS || (i < MAX_PINGS && before - start < PINGS_SECONDS); i++) {
        if (!send_word(session, TAG_PING) || receive_word(session, TAG_PING) < 0) {
            return false;
        }
        double now = ferry_seconds(), latency = (now - before) / 2;
        session->end.latency = i == 0 ? latency : FERRY_MIN(session->end.latency, latency);
        before = now;
    }
    return true;
}

/* Returns its seconds, or 0 after a fault. */
static double lead_data(session_t *session, uint32_t size)
{
    session->buffers->word = size;
    if (!send_word(session, TAG_NEXT) || receive_word(session, TAG_READY) < 0) {
        return 0;
    }
    session->size = size;
    make_pattern(session, session->own_rank, session->rank);
    double start = ferry_seconds();
    if (!send_bytes(session, session->buffers->pattern, size, TAG_DATA) ||
        receive_word(session, TAG_ACK) < 0) {
        return 0;
    }
    session->size = sizeof(uint64_t);
    return ferry_seconds() - start;
}

/* Only the largest size counts, since a rate limit lets short bursts through at full speed. */
static bool lead_timed_data(session_t *session)
{
    uint32_t size = FIRST_TIMED;
    double best = INFINITY, total = 0;
    for (unsigned samples = 0;
         samples < (best < LONG_MESSAGE_SECONDS ? MAX_SAMPLES : MIN_SAMPLES) &&
         total < SAMPLES_SECONDS;) {
        double seconds = lead_data(session, size);
        if (seconds == 0) {
            return false;
        }
        if (seconds < LONG_MESSAGE_SECONDS && size < LARGEST) {
            size *= 4;
            best = INFINITY;
            total = samples = 0;
        } else {
            best = FERRY_MIN(best, seconds);
            total += seconds;
            samples++;
        }
    }
    session->end.timed_size = size;
    session->end.bandwidth = size / best;
    return true;
}

static bool lead(session_t *session)
{
    bool works = lead_pings(session);
    ferry_for_each (size, untimed_sizes, FERRY_COUNT(untimed_sizes)) {
        works = works && lead_data(session, *size) > 0;
    }
    return works && lead_timed_data(session) && send_word(session, TAG_DONE);
}

static void verify(session_t *session, uint32_t length)
{
    make_pattern(session, session->rank, session->own_rank);
    const uint8_t *expected = (const uint8_t *)session->buffers->pattern;
    const uint8_t *received = session->buffers->received;
    if (session->end.fault == FERRY_LINK_WORKS &&
        (length != session->size || memcmp(received, expected, length) != 0)) {
        record_fault(&session->end, FERRY_LINK_CORRUPTS, session->size);
        uint32_t *offset = &session->end.offset;
        while (*offset < length && received[*offset] == expected[*offset]) {
            ++*offset;
        }
    }
}

/* Its next answer waits for the check, which is thus not timed. */
static bool answer_data(session_t *session)
{
    MPI_Request request;
    MPI_Status status;
    session->size = session->buffers->word;
    int error = MPI_Irecv(session->buffers->received, session->size, MPI_BYTE, session->rank,
                          TAG_DATA, MPI_COMM_WORLD, &request);
    if (!send_word(session, TAG_READY) || !complete(session, error, &request, &status) ||
        !send_word(session, TAG_ACK)) {
        return false;
    }
    int length;
    MPI_Get_count(&status, MPI_BYTE, &length);
    verify(session, length);
    session->size = sizeof(uint64_t);
    return true;
}

static bool answer(session_t *session)
{
    for (int tag; (tag = receive_word(session, MPI_ANY_TAG)) != TAG_DONE;) {
        bool is_next = tag == TAG_NEXT && session->buffers->word <= LARGEST;
        if (!(is_next ? answer_data(session) : tag == TAG_PING && send_word(session, TAG_PING))) {
            /* Unless a fault is on record, the tag or the size was wrong. */
            record_fault(&session->end, FERRY_LINK_CORRUPTS, session->size);
            return false;
        }
    }
    return true;
}

ferry_link_end_t ferry_measure_link(int own_rank, int rank, double timeout)
{
    static buffers_t *buffers; /* kept, since the first use of one registers it with the card */
    buffers = buffers != NULL ? buffers : ferry_must(calloc(1, sizeof(*buffers)));
    session_t session = {.own_rank = own_rank,
                         .rank = rank,
                         .timeout = timeout,
                         .size = sizeof(uint64_t),
                         .buffers = buffers};
    ferry_arena_t arena = {0};
    const char *transports = ferry_check_transports(&arena, rank);
    snprintf(session.end.transports, sizeof(session.end.transports), "%s", transports);
    session.end.is_rdma = ferry_check_names_rdma(&arena, transports);
    ferry_arena_free(&arena);

    double start = ferry_seconds(), start_on_core = ferry_seconds_on(CLOCK_THREAD_CPUTIME_ID);
    if (!(own_rank < rank ? lead(&session) && answer(&session)
                          : answer(&session) && lead(&session))) {
        buffers = NULL;
    }
    session.end.was_preempted = ferry_seconds_on(CLOCK_THREAD_CPUTIME_ID) - start_on_core <
                                UNDISTURBED_SHARE * (ferry_seconds() - start);
    return session.end; /* NOLINT(clang-analyzer-unix.Malloc): MPI may still write to `buffers` */
}

void ferry_measure_contact(const int *ranks, size_t count, double timeout, ferry_link_end_t *ends)
{
    struct {
        int error;
        MPI_Request request;
    } *calls = ferry_must(calloc(2 * count + 1, sizeof(*calls)));
    for (size_t i = 0; i < 2 * count; i += 2) {
        int rank = ranks[i / 2];
        calls[i].error =
            MPI_Irecv(NULL, 0, MPI_BYTE, rank, TAG_CONTACT, MPI_COMM_WORLD, &calls[i].request);
        /* Synchronous, so that both ends learn of a link that works in one direction only. */
        calls[i + 1].error =
            MPI_Issend(NULL, 0, MPI_BYTE, rank, TAG_CONTACT, MPI_COMM_WORLD, &calls[i + 1].request);
    }
    double deadline = ferry_seconds() + timeout;
    for (size_t i = 0; i < 2 * count; i++) {
        record_fault(&ends[i / 2],
                     await(calls[i].error, &calls[i].request, deadline, MPI_STATUS_IGNORE), 0);
    }
    free(calls);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
