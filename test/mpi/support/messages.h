/*
 * What the point-to-point tests share. Most cases are symmetric: every rank sends to the next and
 * receives from the previous one, so that one rank tests self-sends, and many test many lanes.
 */
#ifndef FERRY_TEST_MESSAGES_H
#define FERRY_TEST_MESSAGES_H

#include "harness/harness.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define WORLD MPI_COMM_WORLD

int next_rank(void);
int previous_rank(void);

struct sizes {
    size_t count;
    size_t bytes[80];
};

/* Ascending sizes on both sides of every threshold that ferry has in this job. */
const struct sizes *threshold_sizes(void);

/* A few ascending sizes that between them take every protocol. */
const struct sizes *protocol_sizes(void);

/* Larger than any eager limit. */
size_t large_size(void);

/* The seed for the data of a sender's nth message. */
uint64_t message_seed(int sender, size_t nth);

/* For free(). */
void *filled_buffer(size_t bytes, uint64_t seed);

enum send_mode {
    STANDARD,
    SYNCHRONOUS,
    BUFFERED,
    READY,
    SEND_MODES
};

enum call_style {
    NONBLOCKING,
    PERSISTENT,
    BLOCKING,
    CALL_STYLES
};

extern const char *const send_mode_names[SEND_MODES];
extern const char *const call_style_names[CALL_STYLES];

/* Both return a request for finish(); a blocking send gives MPI_REQUEST_NULL. */
MPI_Request start_send(enum send_mode mode, enum call_style style, const void *buffer, int count,
                       MPI_Datatype type, int destination, int tag, MPI_Comm comm);
MPI_Request start_receive(enum call_style style, void *buffer, int count, MPI_Datatype type,
                          int source, int tag, MPI_Comm comm);

/* Waits for a request, and frees it if it is persistent. */
MPI_Status finish(MPI_Request request);

/* Makes room for buffered sends. Detaching waits until they have left. */
void attach_send_buffer(size_t bytes, int messages);
void detach_send_buffer(void);

/* Lets the library work for a moment, so that what should not happen has its chance. */
void make_progress(void);

#define CHECK_STATUS(status, source, tag, bytes)                                                   \
    check_status(__FILE__, __LINE__, &(status), source, tag, bytes)
void check_status(const char *file, int line, const MPI_Status *status, int source, int tag,
                  size_t bytes);

/* Starts one send and one receive many times, with new data each time. */
void restart_persistent_pair(MPI_Comm comm, int tag, enum send_mode mode, size_t bytes, int starts);

/* Every rank of one group exchanges messages of every protocol with every rank of the other. */
void exchange_with_all(MPI_Comm comm);

#endif
