/* The clock, buffers and fatal errors. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

typedef struct {
    void *start;
    size_t bytes;
} buffer_t;

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("mpi-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    MPI_Abort(MPI_COMM_WORLD, 2);
    abort();
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void *grown(buffer_t *buffer, size_t bytes)
{
    if (bytes > buffer->bytes || buffer->start == NULL) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE);
        free(buffer->start);
        buffer->bytes = (bytes / page + 1) * page;
        buffer->start = aligned_alloc(page, buffer->bytes);
        if (buffer->start == NULL) {
            die("no memory for a buffer of %zu bytes", bytes);
        }
        /* Not zero, which the compiler and the kernel can both provide without touching a page.
         * As doubles these bytes are normal numbers, so sums take their usual time. */
        memset(buffer->start, 0x3f, buffer->bytes);
    }
    return buffer->start;
}

char *send_buffer(size_t bytes)
{
    static buffer_t buffer;
    return grown(&buffer, bytes);
}

char *receive_buffer(size_t bytes)
{
    static buffer_t buffer;
    return grown(&buffer, bytes);
}

MPI_Request *request_array(size_t count)
{
    static buffer_t buffer;
    return grown(&buffer, count * sizeof(MPI_Request));
}

MPI_Datatype every_second_double(size_t packed_bytes)
{
    MPI_Datatype type;
    MPI_Type_vector((int)(packed_bytes / sizeof(double)), 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}
