/* Whether UCX or Open MPI copies, as the pretended GPU counts it. */
#include "gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "mock/machine.h"

#define LARGE (1 << 20)

static struct mock_counts *counts(void)
{
    struct mock_counts *found = dlsym(RTLD_DEFAULT, "mock_counts");
    CHECK(found != NULL);
    return found;
}

/* Starts the counts afresh, and moves the bytes once by each kind of call. */
static void move(bool on_device, int size)
{
    struct memory from = memory_new(on_device, size, test_rank);
    struct memory to = memory_new(on_device, size, 1000);
    MPI_Win win;
    MPI_Win_create(to.at, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    *counts() = (struct mock_counts){0};
    MPI_Sendrecv(from.at, size, MPI_BYTE, next_rank(), 0, to.at, size, MPI_BYTE, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_fence(0, win);
    MPI_Put(from.at, size, MPI_BYTE, next_rank(), 0, size, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    MPI_Get(from.at, size, MPI_BYTE, next_rank(), 0, size, MPI_BYTE, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
    check_memory(to, filled(size, previous_rank()));
    check_memory(from, filled(size, test_rank));
    memory_free(from);
    memory_free(to);
}

static bool attach_is_allowed(void)
{
    static char byte;
    long mine[2] = {getpid(), (long)&byte};
    long theirs[2];
    MPI_Sendrecv(mine, 2, MPI_LONG, next_rank(), 0, theirs, 2, MPI_LONG, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return process_vm_readv((pid_t)theirs[0], &(struct iovec){&byte, 1}, 1,
                            &(struct iovec){(void *)theirs[1], 1}, 1, 0) == 1;
}

static void large_buffers_stay_in_place(void)
{
    move(true, LARGE);
    CHECK_EQ(counts()->bulk_sent, 3 * LARGE);
    CHECK_EQ(counts()->bulk_fetched, 3 * LARGE);
    CHECK_EQ(counts()->ucp_copies, 0);
}

static void large_buffers_are_staged(void)
{
    move(true, LARGE);
    CHECK_EQ(counts()->bulk_sent + counts()->bulk_fetched, 0);
}

static void ucp_gets_the_memory_type(void)
{
    move(true, 100);
    CHECK_EQ(counts()->ucp_copies, 6);
    CHECK_EQ(counts()->host_copies, 0);
    /* If UCX counts on an attach that the kernel refuses, ferry keeps local peers from UCP's
     * rendezvous. */
    if (strcmp(test_path(), "tcp") != 0 && !attach_is_allowed()) {
        test_skip("this kernel refuses cross-memory attach");
        return;
    }
    large_buffers_stay_in_place();
}

static void the_host_stages(void)
{
    move(true, 100);
    CHECK_EQ(counts()->host_copies, 6);
    move(true, LARGE);
    CHECK_GE(counts()->host_copies, 6);
    CHECK_EQ(counts()->ucp_copies + counts()->bulk_sent + counts()->bulk_fetched, 0);
}

static void copies_may_use_gdr_copy(void)
{
    struct memory from = memory_new(true, 8, 1);
    char to[8];
    MPI_Sendrecv(from.at, 8, MPI_BYTE, 0, 0, to, 8, MPI_BYTE, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
    CHECK_FILLED(to, 8, 1);
    CHECK_EQ(counts()->gdr_contexts, 1);
    memory_free(from);
}

/* Open MPI copies a rank's own part itself. */
static void collectives_take_device_buffers(void)
{
    size_t size = 1000;
    struct memory mine = memory_new(true, size, test_rank);
    struct memory all = memory_new(true, size * test_size, 1000);
    MPI_Allgather(mine.at, (int)size, MPI_BYTE, all.at, (int)size, MPI_BYTE, MPI_COMM_WORLD);
    char *gathered = memory_read(all);
    for (int rank = 0; rank < test_size; rank++) {
        CHECK_FILLED(gathered + rank * size, size, rank);
    }
    free(gathered);
    memory_free(mine);
    memory_free(all);
}

static void nothing_is_asked_without_a_gpu(void)
{
    CHECK(gpu_open());
    move(false, 100);
    CHECK_EQ(counts()->questions, 0);
}

#define CHECK_REFUSED(call) CHECK_CLASS(call, MPI_ERR_BUFFER)

static void check_messages_are_refused(char *device)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    CHECK_REFUSED(MPI_Send(device, 1, MPI_INT, next_rank(), 0, world));
    CHECK_REFUSED(MPI_Recv(device, 1, MPI_INT, next_rank(), 0, world, MPI_STATUS_IGNORE));
    /* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): no request is made */
    CHECK_REFUSED(MPI_Isend(device, 1, MPI_INT, next_rank(), 0, world, &request));
    CHECK_REFUSED(MPI_Irecv(device, 1, MPI_INT, next_rank(), 0, world, &request));
    CHECK_REFUSED(MPI_Send_init(device, 1, MPI_INT, next_rank(), 0, world, &request));
    CHECK_REFUSED(MPI_Recv_init(device, 1, MPI_INT, next_rank(), 0, world, &request));

    int value = 0;
    MPI_Message message;
    MPI_Send(&(int){7}, 1, MPI_INT, next_rank(), 0, world);
    MPI_Mprobe(previous_rank(), 0, world, &message, MPI_STATUS_IGNORE);
    CHECK_REFUSED(MPI_Mrecv(device, 1, MPI_INT, &message, MPI_STATUS_IGNORE));
    CHECK_REFUSED(MPI_Imrecv(device, 1, MPI_INT, &message, &request));
    CHECK_EQ(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(value, 7);
    /* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
}

static void check_operations_are_refused(char *device)
{
    void *base;
    long host = 0;
    int rank = next_rank();
    MPI_Request request;
    MPI_Win win;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK_REFUSED(MPI_Put(device, 1, MPI_LONG, rank, 0, 1, MPI_LONG, win));
    CHECK_REFUSED(MPI_Get(device, 1, MPI_LONG, rank, 0, 1, MPI_LONG, win));
    CHECK_REFUSED(MPI_Rput(device, 1, MPI_LONG, rank, 0, 1, MPI_LONG, win, &request));
    CHECK_REFUSED(MPI_Accumulate(device, 1, MPI_LONG, rank, 0, 1, MPI_LONG, MPI_SUM, win));
    CHECK_REFUSED(MPI_Get_accumulate(&host, 1, MPI_LONG, device, 1, MPI_LONG, rank, 0, 1, MPI_LONG,
                                     MPI_SUM, win));
    CHECK_REFUSED(MPI_Fetch_and_op(device, &host, MPI_LONG, rank, 0, MPI_SUM, win));
    CHECK_REFUSED(MPI_Compare_and_swap(&host, device, &host, MPI_LONG, rank, 0, win));
    CHECK_REFUSED(MPI_Compare_and_swap(&host, &host, device, MPI_LONG, rank, 0, win));
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);

    /* One rank's memory fails the call on all. The host chooses the class. */
    CHECK_CLASS(MPI_Win_create(test_rank == 0 ? device : (char *)&host, 8, 1, MPI_INFO_NULL,
                               MPI_COMM_WORLD, &win),
                MPI_ERR_WIN);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_REFUSED(MPI_Win_attach(win, device, 8));
    MPI_Win_free(&win);
}

static void every_call_is_refused(void)
{
    struct memory device = memory_new(true, 8, 1);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check_messages_are_refused(device.at);
    check_operations_are_refused(device.at);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    memory_free(device);
    move(false, 100);
}

static void nic_mode_attaches_no_device(void)
{
    struct memory device = memory_new(true, 8, 1);
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_attach(win, device.at, 8), MPI_ERR_RMA_ATTACH);
    MPI_Win_free(&win);
    memory_free(device);
}

static char *forbidden;

static void on_fault(int signal, siginfo_t *fault, void *context)
{
    (void)signal, (void)context;
    if (fault->si_addr == forbidden) {
        creat("touched", 0600);
    }
    _exit(EXIT_FAILURE);
}

/* For a job in which ferry does not look. It leaves the file "touched". */
static void a_cpu_copy_faults(void)
{
    forbidden = memory_new(true, 1, 1).at;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    char byte;
    MPI_Sendrecv(forbidden, 1, MPI_BYTE, test_rank, 0, &byte, 1, MPI_BYTE, test_rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

const struct test_case routes[] = {TEST_CASE_BY_NAME(ucp_gets_the_memory_type),
                                   TEST_CASE_BY_NAME(large_buffers_stay_in_place),
                                   TEST_CASE_BY_NAME(large_buffers_are_staged),
                                   TEST_CASE_BY_NAME(the_host_stages),
                                   TEST_CASE_BY_NAME(copies_may_use_gdr_copy),
                                   TEST_CASE_BY_NAME(collectives_take_device_buffers),
                                   TEST_CASE_BY_NAME(nothing_is_asked_without_a_gpu),
                                   TEST_CASE_BY_NAME(every_call_is_refused),
                                   TEST_CASE_BY_NAME(nic_mode_attaches_no_device),
                                   TEST_CASE_BY_NAME(a_cpu_copy_faults),
                                   TEST_END};
