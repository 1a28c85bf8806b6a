/*
 * All ranks derive each round's messages from the seed, so a receiver knows what is coming. It
 * posts batches of receives that are sure to be satisfied, and checks each against MPI's rule: a
 * receive takes the earliest remaining message, of the sender that its status names, that fits its
 * pattern.
 */
#include "mpi/support/traffic.h"

#include "mpi/support/layouts.h"
#include "mpi/support/messages.h"

#include <limits.h>
#include <stdlib.h>

enum {
    SENDS_PER_RANK = 24,
    LARGEST_BUFFERED = 100000,
    /* The caller's communicator, a duplicate, and one with the ranks reversed. */
    COMMS = 3,
    REVERSED = 2
};

enum receive_call {
    BY_IRECV,
    BY_START,
    BY_RECV,
    BY_PROBE,
    BY_MPROBE,
    BY_IMPROBE,
    RECEIVE_CALLS
};

/* Ranks here are those of the caller's communicator. */
struct message {
    int source;
    int destination;
    int comm;
    int tag;
    enum send_mode mode;
    enum call_style style;
    const struct layout *layout;
    size_t bytes;
    uint64_t seed;
    bool promised;
    bool received;
    struct typed_buffer buffer;
    MPI_Request request;
};

struct receive {
    int source;
    int comm;
    int tag;
    struct typed_buffer buffer;
    MPI_Request request;
    MPI_Status status;
};

struct traffic {
    MPI_Comm comms[COMMS];
    int rank;
    int size;
    struct layouts layouts;
    uint64_t shared_random;
    uint64_t own_random;
    /* Every receive is posted before any send, which makes blocking and ready sends safe. */
    bool preposted;
    struct message *messages;
    int message_count;
    struct receive *batch;
    int batch_count;
    uint64_t received_checksum;
};

void prepare_random_traffic(int callers)
{
    /* A block may stay in use for a while after its message has arrived. */
    int messages = 4 * callers * SENDS_PER_RANK;
    attach_send_buffer((size_t)messages * LARGEST_BUFFERED, messages);
    threshold_sizes();
}

/* Its own inverse. */
static int rank_in(const struct traffic *traffic, int comm, int rank)
{
    return comm == REVERSED && rank != MPI_ANY_SOURCE ? traffic->size - 1 - rank : rank;
}

static const struct layout *random_layout(const struct traffic *traffic, uint64_t *random)
{
    bool plain = test_random_below(random, 2);
    return &traffic->layouts.all[plain ? 0 : test_random_below(random, traffic->layouts.of_bytes)];
}

static size_t random_size(uint64_t *random)
{
    const struct sizes *sizes = threshold_sizes();
    switch (test_random_below(random, 8)) {
    case 0: {
        /* The lower of two picks, since the largest sizes take most of the time. */
        size_t one = test_random_below(random, sizes->count);
        size_t other = test_random_below(random, sizes->count);
        return sizes->bytes[one < other ? one : other];
    }
    case 1:
        return test_random_below(random, 70000);
    case 2:
    case 3:
        return test_random_below(random, 5000);
    default:
        return test_random_below(random, 100);
    }
}

static void plan_round(struct traffic *traffic)
{
    static const int tags[] = {0, 1, 2, 1 << 23, INT_MAX};
    uint64_t *random = &traffic->shared_random;
    traffic->preposted = test_random_below(random, 3) == 0;
    /* Busy pairs change from round to round, so that rings change hands. */
    int favourite_step = test_random_below(random, traffic->size);

    for (int i = 0; i < traffic->message_count; i++) {
        struct message *message = &traffic->messages[i];
        *message = (struct message){.source = i / SENDS_PER_RANK};
        int step = test_random_below(random, 2) ? favourite_step
                                                : (int)test_random_below(random, traffic->size);
        message->destination = (message->source + step) % traffic->size;
        message->comm = test_random_below(random, COMMS);
        message->tag = tags[test_random_below(random, COUNT_OF(tags))];
        message->layout = random_layout(traffic, random);
        message->bytes =
            layout_count(message->layout, random_size(random)) * message->layout->bytes;
        message->seed = test_random(random);
        message->mode = test_random_below(random, traffic->preposted ? SEND_MODES : READY);
        if (message->mode == BUFFERED && message->bytes > LARGEST_BUFFERED) {
            message->mode = STANDARD;
        }
        bool may_block = traffic->preposted || message->mode == BUFFERED;
        message->style = test_random_below(random, may_block ? CALL_STYLES : BLOCKING);
    }
}

/* Adler-style, over the packed data. */
static uint64_t checksum(const struct typed_buffer *buffer, size_t bytes)
{
    unsigned char *packed = test_alloc(buffer->capacity);
    int position = 0;
    MPI_Pack(buffer->origin, buffer->count, buffer->type, packed, buffer->capacity, &position,
             MPI_COMM_SELF);
    uint64_t sum = 1;
    uint64_t sum_of_sums = 0;
    for (size_t i = 0; i < bytes; i++) {
        sum += packed[i];
        sum_of_sums += sum;
    }
    free(packed);
    return sum_of_sums + sum;
}

/* Returns the sum of the messages' checksums. */
static uint64_t start_sends(struct traffic *traffic)
{
    uint64_t sum = 0;
    for (int i = 0; i < SENDS_PER_RANK; i++) {
        struct message *message = &traffic->messages[traffic->rank * SENDS_PER_RANK + i];
        struct typed_buffer *buffer = &message->buffer;
        *buffer = typed_filled(message->layout->type, layout_count(message->layout, message->bytes),
                               message->seed);
        sum += checksum(buffer, message->bytes);
        message->request =
            start_send(message->mode, message->style, buffer->origin, buffer->count, buffer->type,
                       rank_in(traffic, message->comm, message->destination), message->tag,
                       traffic->comms[message->comm]);
    }
    return sum;
}

static void finish_sends(struct traffic *traffic)
{
    for (int i = 0; i < SENDS_PER_RANK; i++) {
        struct message *message = &traffic->messages[traffic->rank * SENDS_PER_RANK + i];
        finish(message->request);
        CHECK_TYPED(message->buffer, message->bytes, message->seed);
        typed_free(&message->buffer);
    }
}

static bool fits(const struct traffic *traffic, const struct receive *receive,
                 const struct message *message)
{
    return message->destination == traffic->rank && message->comm == receive->comm &&
           (receive->source == MPI_ANY_SOURCE || receive->source == message->source) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == message->tag);
}

static struct message *random_unpromised(struct traffic *traffic)
{
    int start = test_random_below(&traffic->own_random, traffic->message_count);
    for (int i = 0; i < traffic->message_count; i++) {
        struct message *message = &traffic->messages[(start + i) % traffic->message_count];
        if (message->destination == traffic->rank && !message->promised) {
            return message;
        }
    }
    return NULL;
}

/* What a receive could take, among the messages that no earlier receive is sure to take. */
struct candidates {
    struct message *first;
    int count;
    bool several_senders;
    size_t largest;
};

static struct candidates find_candidates(struct traffic *traffic, const struct receive *receive)
{
    struct candidates found = {0};
    for (int i = 0; i < traffic->message_count; i++) {
        struct message *message = &traffic->messages[i];
        if (message->promised || !fits(traffic, receive, message)) {
            continue;
        }
        found.first = found.first != NULL ? found.first : message;
        found.count++;
        found.several_senders |= message->source != found.first->source;
        found.largest = message->bytes > found.largest ? message->bytes : found.largest;
    }
    CHECK(found.first != NULL);
    return found;
}

static void post(struct traffic *traffic, struct receive pattern, size_t bytes, bool may_block)
{
    uint64_t *random = &traffic->own_random;
    const struct layout *layout = random_layout(traffic, random);
    struct receive *receive = &traffic->batch[traffic->batch_count++];
    *receive = pattern;
    receive->request = MPI_REQUEST_NULL;
    int count = layout_count(layout, bytes) + (int)test_random_below(random, 2);
    receive->buffer = typed_empty(layout->type, count);

    void *origin = receive->buffer.origin;
    MPI_Comm comm = traffic->comms[receive->comm];
    int source = rank_in(traffic, receive->comm, receive->source);
    MPI_Status probed;
    MPI_Message matched;
    enum receive_call call = test_random_below(random, may_block ? RECEIVE_CALLS : BY_RECV);
    switch (call) {
    case BY_RECV:
        MPI_Recv(origin, count, layout->type, source, receive->tag, comm, &receive->status);
        break;
    case BY_PROBE:
        MPI_Probe(source, receive->tag, comm, &probed);
        MPI_Irecv(origin, count, layout->type, probed.MPI_SOURCE, probed.MPI_TAG, comm,
                  &receive->request);
        break;
    case BY_MPROBE:
        MPI_Mprobe(source, receive->tag, comm, &matched, &probed);
        MPI_Mrecv(origin, count, layout->type, &matched, &receive->status);
        break;
    case BY_IMPROBE:
        for (int found = 0; !found;) {
            MPI_Improbe(source, receive->tag, comm, &found, &matched, &probed);
        }
        MPI_Imrecv(origin, count, layout->type, &matched, &receive->request);
        break;
    default:
        receive->request = start_receive(call == BY_START ? PERSISTENT : NONBLOCKING, origin, count,
                                         layout->type, source, receive->tag, comm);
    }
}

/*
 * A receive that several senders could satisfy ends a batch, since nothing after it is certain.
 * Returns whether there was anything left to receive.
 */
static bool post_batch(struct traffic *traffic, bool may_block)
{
    uint64_t *random = &traffic->own_random;
    int limit =
        traffic->preposted ? traffic->message_count : 1 + (int)test_random_below(random, 12);
    while (traffic->batch_count < limit) {
        const struct message *aim = random_unpromised(traffic);
        if (aim == NULL) {
            break;
        }
        struct receive pattern = {.comm = aim->comm};
        pattern.source = test_random_below(random, 3) == 0 ? MPI_ANY_SOURCE : aim->source;
        pattern.tag = test_random_below(random, 3) == 0 ? MPI_ANY_TAG : aim->tag;
        struct candidates candidates = find_candidates(traffic, &pattern);
        if (!candidates.several_senders) {
            candidates.first->promised = true;
            post(traffic, pattern, candidates.first->bytes, may_block);
        } else if (!traffic->preposted) {
            for (int i = (int)test_random_below(random, candidates.count); i >= 0; i--) {
                post(traffic, pattern, candidates.largest, may_block);
            }
            break;
        }
    }
    return traffic->batch_count > 0;
}

static struct message *message_due(struct traffic *traffic, const struct receive *receive)
{
    int source = rank_in(traffic, receive->comm, receive->status.MPI_SOURCE);
    for (int i = 0; i < traffic->message_count; i++) {
        struct message *message = &traffic->messages[i];
        if (message->source == source && !message->received && fits(traffic, receive, message)) {
            return message;
        }
    }
    FAIL("a receive for source %d and tag %d matched source %d and tag %d, where none was left",
         receive->source, receive->tag, source, receive->status.MPI_TAG);
}

static void finish_batch(struct traffic *traffic, int round)
{
    for (int i = 0; i < traffic->batch_count; i++) {
        struct receive *receive = &traffic->batch[i];
        if (receive->request != MPI_REQUEST_NULL) {
            receive->status = finish(receive->request);
        }
        struct message *message = message_due(traffic, receive);
        test_context("round %d: %s %s send of %zu bytes (%s) from %d", round,
                     call_style_names[message->style], send_mode_names[message->mode],
                     message->bytes, message->layout->name, message->source);
        CHECK_STATUS(receive->status, rank_in(traffic, message->comm, message->source),
                     message->tag, message->bytes);
        CHECK_TYPED(receive->buffer, message->bytes, message->seed);
        traffic->received_checksum += checksum(&receive->buffer, message->bytes);
        message->promised = message->received = true;
        typed_free(&receive->buffer);
    }
    traffic->batch_count = 0;
}

static void run_round(struct traffic *traffic, int round)
{
    MPI_Comm comm = traffic->comms[0];
    plan_round(traffic);
    traffic->received_checksum = 0;
    post_batch(traffic, false);
    if (traffic->preposted) {
        MPI_Barrier(comm);
    }

    /* This collective's messages pass the wildcard receives on the same communicator. */
    uint64_t sent = start_sends(traffic);
    MPI_Request collective;
    MPI_Iallreduce(MPI_IN_PLACE, &sent, 1, MPI_UINT64_T, MPI_SUM, comm, &collective);
    do {
        finish_batch(traffic, round);
    } while (post_batch(traffic, true));
    finish_sends(traffic);
    finish(collective);

    /* It also keeps the next round's messages from this round's wildcards. */
    MPI_Allreduce(MPI_IN_PLACE, &traffic->received_checksum, 1, MPI_UINT64_T, MPI_SUM, comm);
    CHECK_EQ(traffic->received_checksum, sent);
}

void random_traffic(MPI_Comm comm, uint64_t seed, int rounds)
{
    struct traffic traffic = {.comms = {comm}, .shared_random = seed};
    MPI_Comm_rank(comm, &traffic.rank);
    MPI_Comm_size(comm, &traffic.size);
    MPI_Comm_dup(comm, &traffic.comms[1]);
    MPI_Comm_split(comm, 0, -traffic.rank, &traffic.comms[REVERSED]);
    layouts_create(&traffic.layouts);
    traffic.own_random = ~seed + traffic.rank;
    traffic.message_count = traffic.size * SENDS_PER_RANK;
    traffic.messages = test_alloc(traffic.message_count * sizeof(*traffic.messages));
    traffic.batch = test_alloc(traffic.message_count * sizeof(*traffic.batch));

    for (int round = 0; round < rounds; round++) {
        run_round(&traffic, round);
    }

    free(traffic.batch);
    free(traffic.messages);
    layouts_free(&traffic.layouts);
    MPI_Comm_free(&traffic.comms[REVERSED]);
    MPI_Comm_free(&traffic.comms[1]);
}
