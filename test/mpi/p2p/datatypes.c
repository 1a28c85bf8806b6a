/* Derived datatypes, and how long the library holds on to them. */
#include "mpi/p2p/groups.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static void transfer(const struct layout *from, const struct layout *to, size_t about)
{
    static size_t nth;
    nth++;
    struct typed_buffer out =
        typed_filled(from->type, layout_count(from, about), message_seed(test_rank, nth));
    size_t bytes = out.capacity;
    struct typed_buffer in = typed_empty(to->type, layout_count(to, bytes) + nth % 2);
    test_context("%zu bytes from \"%s\" to \"%s\"", bytes, from->name, to->name);

    MPI_Request send =
        start_send(STANDARD, NONBLOCKING, out.origin, out.count, out.type, next_rank(), 1, WORLD);
    if (nth % 3 == 0) {
        MPI_Probe(previous_rank(), 1, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Status status;
    MPI_Recv(in.origin, in.count, in.type, previous_rank(), 1, WORLD, &status);
    finish(send);

    int count;
    MPI_Get_count(&status, to->type, &count);
    CHECK_EQ(count, bytes % to->bytes == 0 ? (int)(bytes / to->bytes) : MPI_UNDEFINED);
    CHECK_STATUS(status, previous_rank(), 1, bytes);
    CHECK_TYPED(in, bytes, message_seed(previous_rank(), nth));
    typed_free(&in);
    typed_free(&out);
}

static void every_layout_to_and_from_packed_data(void)
{
    const struct layout packed = {"packed", MPI_PACKED, MPI_PACKED, 1};
    const struct sizes *sizes = protocol_sizes();
    struct layouts layouts;
    layouts_create(&layouts);
    for (size_t k = 0; k < layouts.count; k++) {
        const struct layout *layout = &layouts.all[k];
        for (size_t i = 0; i < sizes->count; i++) {
            size_t bytes = layout_count(layout, sizes->bytes[i]) * layout->bytes;
            transfer(layout, &packed, bytes);
            transfer(&packed, layout, bytes);
        }
        transfer(layout, layout, large_size());
    }
    layouts_free(&layouts);
}

/* Most of these messages end inside an item of the receiver's type. */
static void every_pair_of_layouts(void)
{
    const struct sizes *sizes = protocol_sizes();
    struct layouts layouts;
    layouts_create(&layouts);
    uint64_t random = test_seed();
    for (size_t from = 0; from < layouts.count; from++) {
        for (size_t to = 0; to < layouts.count; to++) {
            if (layouts.all[from].element == layouts.all[to].element) {
                transfer(&layouts.all[from], &layouts.all[to], 1 + test_random_below(&random, 60));
                transfer(&layouts.all[from], &layouts.all[to],
                         sizes->bytes[2 + test_random_below(&random, sizes->count - 2)]);
            }
        }
    }
    layouts_free(&layouts);
}

static void a_nested_type_crosses_many_fragments(void)
{
    struct layouts layouts;
    layouts_create(&layouts);
    for (size_t k = 0; k < layouts.count; k++) {
        const struct layout *layout = &layouts.all[k];
        if (strstr(layout->name, "hvector") != NULL || strstr(layout->name, "nested") != NULL) {
            for (size_t bytes = 8000; bytes < 1000000; bytes = bytes * 3 + 1) {
                transfer(layout, layout, bytes);
            }
        }
    }
    layouts_free(&layouts);
}

static void types_of_size_zero(void)
{
    MPI_Datatype empty[3];
    MPI_Type_contiguous(0, MPI_INT, &empty[0]);
    MPI_Type_vector(5, 0, 3, MPI_DOUBLE, &empty[1]);
    MPI_Type_create_resized(empty[0], 8, 64, &empty[2]);
    attach_send_buffer(0, 3 * SEND_MODES);
    for (int i = 0; i < 3; i++) {
        MPI_Type_commit(&empty[i]);
        for (int mode = 0; mode < READY; mode++) {
            test_context("type %d, %s send", i, send_mode_names[mode]);
            int value = 42;
            MPI_Request send =
                start_send(mode, NONBLOCKING, &i, 1000, empty[i], next_rank(), 2, WORLD);
            MPI_Status status;
            MPI_Recv(&value, mode == STANDARD ? 1 : 7, mode == STANDARD ? MPI_INT : empty[i],
                     previous_rank(), 2, WORLD, &status);
            finish(send);
            CHECK_STATUS(status, previous_rank(), 2, 0);
            CHECK_EQ(value, 42);
        }
    }
    detach_send_buffer();
    for (int i = 0; i < 3; i++) {
        MPI_Type_free(&empty[i]);
    }
}

/* The bytes of a buffer, as one or two blocks at absolute addresses. */
static MPI_Datatype absolute_type(char *buffer, size_t bytes, int blocks)
{
    int lengths[2] = {blocks == 1 ? (int)bytes : (int)bytes / 3, (int)(bytes - bytes / 3)};
    MPI_Aint places[2];
    MPI_Get_address(buffer, &places[0]);
    MPI_Get_address(buffer + lengths[0], &places[1]);
    MPI_Datatype type;
    MPI_Type_create_hindexed(blocks, lengths, places, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

static void absolute_addresses_from_mpi_bottom(void)
{
    const struct sizes *sizes = protocol_sizes();
    for (size_t i = 0; i < 2 * sizes->count; i++) {
        size_t bytes = sizes->bytes[i / 2];
        test_context("%zu bytes", bytes);
        char *out = filled_buffer(bytes, message_seed(test_rank, i));
        struct typed_buffer in = typed_empty(MPI_BYTE, bytes);
        MPI_Datatype from = absolute_type(out, bytes, 1 + i % 2);
        MPI_Datatype to = absolute_type(in.origin, bytes, 2 - i % 2);
        MPI_Sendrecv(MPI_BOTTOM, 1, from, next_rank(), 3, MPI_BOTTOM, 1, to, previous_rank(), 3,
                     WORLD, MPI_STATUS_IGNORE);
        CHECK_TYPED(in, bytes, message_seed(previous_rank(), i));
        MPI_Type_free(&to);
        MPI_Type_free(&from);
        typed_free(&in);
        free(out);
    }

    /* Two unrelated variables in one message. */
    static double far;
    int near = test_rank;
    MPI_Aint places[2];
    MPI_Datatype both;
    far = test_rank + 0.5;
    MPI_Get_address(&near, &places[0]);
    MPI_Get_address(&far, &places[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &both);
    MPI_Type_commit(&both);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, next_rank(), 3, previous_rank(), 3, WORLD,
                         MPI_STATUS_IGNORE);
    CHECK_EQ(near, previous_rank());
    CHECK(far == previous_rank() + 0.5);
    MPI_Type_free(&both);
}

/* Makes types that take the place of freed ones in memory. */
static void churn_types(void)
{
    struct layouts others;
    layouts_create(&others);
    layouts_free(&others);
}

static void free_types_in_use(const struct layout *layout, size_t about, bool persistent)
{
    int count = layout_count(layout, about);
    struct typed_buffer out = typed_filled(layout->type, count, message_seed(test_rank, about));
    MPI_Datatype type;
    MPI_Request pair[2];
    struct typed_buffer in = typed_empty(layout->type, count);
    MPI_Type_dup(layout->type, &type);
    (persistent ? MPI_Recv_init : MPI_Irecv)(in.origin, count, type, previous_rank(), 4, WORLD,
                                             &pair[0]);
    MPI_Type_free(&type);
    churn_types();
    MPI_Barrier(WORLD);
    MPI_Type_dup(layout->type, &type);
    (persistent ? MPI_Send_init : MPI_Isend)(out.origin, count, type, next_rank(), 4, WORLD,
                                             &pair[1]);
    MPI_Type_free(&type);

    for (int start = 0; start < (persistent ? 3 : 1); start++) {
        churn_types();
        if (persistent) {
            struct typed_buffer blank = typed_empty(layout->type, count);
            memcpy(in.memory, blank.memory, in.span);
            typed_free(&blank);
            MPI_Startall(2, pair);
        }
        MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
        CHECK_TYPED(in, in.capacity, message_seed(previous_rank(), about));
    }
    finish(pair[0]);
    finish(pair[1]);
    typed_free(&in);
    typed_free(&out);
}

static void requests_keep_their_freed_types(void)
{
    struct layouts layouts;
    layouts_create(&layouts);
    for (size_t k = 0; k < layouts.count; k++) {
        test_context("\"%s\"", layouts.all[k].name);
        free_types_in_use(&layouts.all[k], k % 2 ? 700 : large_size(), false);
        free_types_in_use(&layouts.all[k], k % 2 ? large_size() : 700, true);
    }
    layouts_free(&layouts);
}

/* A new type often has the address of the last, and must not inherit its stride. */
static void a_new_type_forgets_the_last(void)
{
    for (int i = 0; i < 40; i++) {
        struct layout layout = {"a passing vector", MPI_DATATYPE_NULL, MPI_INT, 0};
        MPI_Type_vector(50, 1 + i % 3, 3 + i % 5, MPI_INT, &layout.type);
        MPI_Type_commit(&layout.type);
        layout.bytes = 50 * (1 + i % 3) * sizeof(int);
        transfer(&layout, &layout, 2 * layout.bytes);
        MPI_Type_free(&layout.type);
    }
}

/* What the library remembers of a type must not pass to the next at its address, nor end with the
 * original of a duplicate. */
static void a_duplicate_outlives_a_used_type(void)
{
    for (int i = 0; i < 40; i++) {
        int lengths[3] = {1, 2 + i % 3, 1 + i % 5};
        struct layout layout = {"a passing indexed type", MPI_DATATYPE_NULL, MPI_INT, 0};
        MPI_Type_indexed(3, lengths, (int[]){0, 2 + i % 2, 9}, MPI_INT, &layout.type);
        MPI_Type_commit(&layout.type);
        layout.bytes = (lengths[0] + lengths[1] + lengths[2]) * sizeof(int);
        transfer(&layout, &layout, 3 * layout.bytes);
        MPI_Datatype original = layout.type;
        MPI_Type_dup(original, &layout.type);
        MPI_Type_free(&original);
        churn_types();
        transfer(&layout, &layout, 3 * layout.bytes);
        MPI_Type_free(&layout.type);
    }
}

static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes;
    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < *count * (bytes / sizeof(int)); i++) {
        ((int *)inout)[i] += ((int *)in)[i];
    }
}

static size_t heap_after_short_lived_types(MPI_Op add, int repeats)
{
    for (int i = 0; i < repeats; i++) {
        int values[8] = {1, 1, 1, 1, 1, 1, 1, 1};
        MPI_Datatype type;
        MPI_Type_contiguous(8, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Allreduce(MPI_IN_PLACE, values, 1, type, add, WORLD);
        MPI_Type_free(&type);
        CHECK_EQ(values[7], test_size);

        if (i % 4 < 2) {
            MPI_Type_vector(4, 1, 2, MPI_INT, &type);
        } else {
            MPI_Type_indexed(3, (int[]){1, 2, 1}, (int[]){0, 2, 7}, MPI_INT, &type);
        }
        MPI_Type_commit(&type);
        MPI_Request send = start_send(STANDARD, i % 2, values, 1, type, next_rank(), 5, WORLD);
        finish(start_receive(i % 2, (int[8]){0}, 1, type, previous_rank(), 5, WORLD));
        finish(send);
        MPI_Type_free(&type);
    }
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Pools grow once, and a leak grows in every period, so the quietest period tells them apart. */
static void short_lived_types_leave_no_memory_behind(void)
{
    int repeats = test_scaled(400);
    MPI_Op add;
    MPI_Op_create(add_ints, true, &add);
    size_t before = heap_after_short_lived_types(add, repeats);
    long long least_growth = INT64_MAX;
    for (int period = 0; period < 3; period++) {
        size_t after = heap_after_short_lived_types(add, repeats);
        long long growth = (long long)after - (long long)before;
        least_growth = growth < least_growth ? growth : least_growth;
        before = after;
    }
    /* The smallest block that malloc gives is 32 bytes. */
    CHECK_LE(least_growth, 8 * repeats);
    MPI_Op_free(&add);
}

const struct test_case datatypes[] = {
    TEST_CASE(every_layout_to_and_from_packed_data),
    TEST_CASE(every_pair_of_layouts),
    TEST_CASE(a_nested_type_crosses_many_fragments),
    TEST_CASE(types_of_size_zero),
    TEST_CASE(absolute_addresses_from_mpi_bottom),
    TEST_CASE(requests_keep_their_freed_types),
    TEST_CASE(a_new_type_forgets_the_last),
    TEST_CASE(a_duplicate_outlives_a_used_type),
    TEST_CASE(short_lived_types_leave_no_memory_behind),
    TEST_END,
};
