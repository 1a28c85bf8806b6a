#include "mpi/support/messages.h"

#include <sched.h>
#include <stdlib.h>

enum {
    RING_SLOT_PAYLOAD = 44
};

const char *const send_mode_names[SEND_MODES] = {"standard", "synchronous", "buffered", "ready"};
const char *const call_style_names[CALL_STYLES] = {"nonblocking", "persistent", "blocking"};

int next_rank(void)
{
    return (test_rank + 1) % test_size;
}

int previous_rank(void)
{
    return (test_rank + test_size - 1) % test_size;
}

static size_t threshold(const char *name)
{
    return test_on_ferry() ? test_cvar(name) : 32768;
}

static void add_size(struct sizes *sizes, size_t bytes)
{
    for (size_t i = 0; i < sizes->count; i++) {
        if (sizes->bytes[i] == bytes) {
            return;
        }
    }
    CHECK(sizes->count < COUNT_OF(sizes->bytes));
    size_t place = sizes->count++;
    for (; place > 0 && sizes->bytes[place - 1] > bytes; place--) {
        sizes->bytes[place] = sizes->bytes[place - 1];
    }
    sizes->bytes[place] = bytes;
}

static void add_around(struct sizes *sizes, size_t bytes)
{
    add_size(sizes, bytes > 0 ? bytes - 1 : 0);
    add_size(sizes, bytes);
    add_size(sizes, bytes + 1);
}

static const char *const eager_limits[] = {
    "pml_ferry_ring_eager_limit", "pml_ferry_ucp_eager_limit", "pml_ferry_ucp_blocking_eager_limit",
    "pml_ferry_tcp_eager_limit"};

const struct sizes *threshold_sizes(void)
{
    static const char *const pieces[] = {"pml_ferry_ring_fragment", "pml_ferry_tcp_fragment",
                                         "pml_ferry_copy_chunk"};
    static struct sizes sizes;
    if (sizes.count > 0) {
        return &sizes;
    }
    add_around(&sizes, 1);
    add_around(&sizes, RING_SLOT_PAYLOAD);
    add_around(&sizes, 8192);
    add_around(&sizes, threshold("pml_ferry_credit_allowance"));
    for (size_t i = 0; i < COUNT_OF(eager_limits); i++) {
        add_around(&sizes, threshold(eager_limits[i]));
    }
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        add_around(&sizes, threshold(pieces[i]));
        add_around(&sizes, 2 * threshold(pieces[i]));
    }
    add_size(&sizes, large_size());
    add_size(&sizes, 3 * threshold("pml_ferry_copy_chunk") + 4099);
    return &sizes;
}

const struct sizes *protocol_sizes(void)
{
    static struct sizes sizes;
    if (sizes.count > 0) {
        return &sizes;
    }
    add_size(&sizes, 0);
    add_size(&sizes, 9);
    add_size(&sizes, 601);
    for (size_t i = 0; i < COUNT_OF(eager_limits); i++) {
        add_size(&sizes, threshold(eager_limits[i]));
        add_size(&sizes, threshold(eager_limits[i]) + 1);
    }
    add_size(&sizes, large_size());
    return &sizes;
}

size_t large_size(void)
{
    static size_t bytes;
    if (bytes == 0) {
        for (size_t i = 0; i < COUNT_OF(eager_limits); i++) {
            size_t limit = threshold(eager_limits[i]);
            bytes = bytes > limit ? bytes : limit;
        }
        bytes += 20011;
    }
    return bytes;
}

uint64_t message_seed(int sender, size_t nth)
{
    return (test_seed() << 48) ^ ((uint64_t)sender << 36) ^ nth;
}

void *filled_buffer(size_t bytes, uint64_t seed)
{
    void *buffer = test_alloc(bytes);
    test_fill(buffer, bytes, seed);
    return buffer;
}

MPI_Request start_send(enum send_mode mode, enum call_style style, const void *buffer, int count,
                       MPI_Datatype type, int destination, int tag, MPI_Comm comm)
{
    typedef int blocking_call(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    typedef int request_call(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    static blocking_call *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    static request_call *const nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    static request_call *const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init,
                                               MPI_Rsend_init};
    MPI_Request request = MPI_REQUEST_NULL;
    if (style == BLOCKING) {
        blocking[mode](buffer, count, type, destination, tag, comm);
    } else if (style == NONBLOCKING) {
        nonblocking[mode](buffer, count, type, destination, tag, comm, &request);
    } else {
        persistent[mode](buffer, count, type, destination, tag, comm, &request);
        MPI_Start(&request);
    }
    return request;
}

MPI_Request start_receive(enum call_style style, void *buffer, int count, MPI_Datatype type,
                          int source, int tag, MPI_Comm comm)
{
    MPI_Request request;
    if (style == PERSISTENT) {
        MPI_Recv_init(buffer, count, type, source, tag, comm, &request);
        MPI_Start(&request);
    } else {
        MPI_Irecv(buffer, count, type, source, tag, comm, &request);
    }
    return request;
}

MPI_Status finish(MPI_Request request)
{
    MPI_Status status;
    CHECK_CLASS(MPI_Wait(&request, &status), MPI_SUCCESS);
    if (request != MPI_REQUEST_NULL) {
        MPI_Request_free(&request);
        CHECK(request == MPI_REQUEST_NULL);
    }
    return status;
}

void attach_send_buffer(size_t bytes, int messages)
{
    /* The host's allocator rounds each block up, by more than MPI_BSEND_OVERHEAD admits. */
    size_t room = 2 * (bytes + (size_t)messages * MPI_BSEND_OVERHEAD) + 4096;
    MPI_Buffer_attach(test_alloc(room), (int)room);
}

void detach_send_buffer(void)
{
    void *buffer;
    int room;
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
}

void make_progress(void)
{
    for (int i = 0; i < 20; i++) {
        int found;
        MPI_Iprobe(0, 31999, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
        sched_yield();
    }
}

void check_status(const char *file, int line, const MPI_Status *status, int source, int tag,
                  size_t bytes)
{
    MPI_Count count;
    int cancelled;
    MPI_Get_elements_x(status, MPI_BYTE, &count);
    MPI_Test_cancelled(status, &cancelled);
    test_check_range(file, line, "the status's source", status->MPI_SOURCE, source, 0);
    test_check_range(file, line, "the status's tag", status->MPI_TAG, tag, 0);
    test_check_range(file, line, "the status's byte count", count, (long long)bytes, 0);
    test_check_range(file, line, "the status's cancelled flag", cancelled, 0, 0);
}

void exchange_with_all(MPI_Comm comm)
{
    int inter;
    int rank;
    int peers;
    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &rank);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);

    MPI_Request *sends = test_alloc(peers * sizeof(MPI_Request));
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < sizes->count; i++) {
        size_t bytes = sizes->bytes[i];
        int tag = (int)i;
        test_context("%zu bytes to each of %d peers", bytes, peers);
        void *out = filled_buffer(bytes, message_seed(rank, i));
        void *in = test_alloc(bytes);
        bool *seen = test_alloc(peers * sizeof(bool));
        for (int peer = 0; peer < peers; peer++) {
            MPI_Isend(out, bytes, MPI_BYTE, peer, tag, comm, &sends[peer]);
        }
        for (int peer = 0; peer < peers; peer++) {
            MPI_Status status;
            MPI_Recv(in, bytes, MPI_BYTE, i % 2 ? MPI_ANY_SOURCE : peer, tag, comm, &status);
            int source = i % 2 ? status.MPI_SOURCE : peer;
            CHECK(source >= 0 && source < peers && !seen[source]);
            seen[source] = true;
            CHECK_STATUS(status, source, tag, bytes);
            CHECK_FILLED(in, bytes, message_seed(source, i));
        }
        MPI_Waitall(peers, sends, MPI_STATUSES_IGNORE);
        free(seen);
        free(in);
        free(out);
    }
    free(sends);
}

void restart_persistent_pair(MPI_Comm comm, int tag, enum send_mode mode, size_t bytes, int starts)
{
    void *out = test_alloc(bytes);
    void *in = test_alloc(bytes);
    MPI_Request pair[2];
    MPI_Recv_init(in, bytes, MPI_BYTE, previous_rank(), tag, comm, &pair[0]);
    (mode == SYNCHRONOUS ? MPI_Ssend_init : MPI_Send_init)(out, bytes, MPI_BYTE, next_rank(), tag,
                                                           comm, &pair[1]);
    for (int start = 0; start < starts; start++) {
        test_context("start %d of a %s send of %zu bytes", start, send_mode_names[mode], bytes);
        size_t nth = (size_t)tag << 20 | start;
        test_fill(out, bytes, message_seed(test_rank, nth));
        MPI_Status statuses[2];
        MPI_Startall(2, pair);
        MPI_Waitall(2, pair, statuses);
        CHECK_STATUS(statuses[0], previous_rank(), tag, bytes);
        CHECK_FILLED(in, bytes, message_seed(previous_rank(), nth));
    }
    MPI_Request_free(&pair[0]);
    MPI_Request_free(&pair[1]);
    free(in);
    free(out);
}
