#include "mpi/support/layouts.h"

#include "mpi/support/messages.h"

#include <stdlib.h>

enum {
    GUARD = 67,
    BACKGROUND_SEED = 0x6a09e667
};

static void add(struct layouts *layouts, const char *name, MPI_Datatype element, MPI_Datatype type)
{
    int bytes;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    CHECK(layouts->count < COUNT_OF(layouts->all));
    layouts->all[layouts->count++] = (struct layout){name, type, element, bytes};
}

static MPI_Datatype vector(int count, int block, int stride, MPI_Datatype element)
{
    MPI_Datatype type;
    MPI_Type_vector(count, block, stride, element, &type);
    return type;
}

/* Takes over the inner type. */
static MPI_Datatype resized(MPI_Datatype inner, MPI_Aint lower, MPI_Aint extent)
{
    MPI_Datatype type;
    MPI_Type_create_resized(inner, lower, extent, &type);
    MPI_Type_free(&inner);
    return type;
}

static MPI_Datatype one_block_at(MPI_Aint offset, int length, MPI_Datatype element)
{
    MPI_Datatype type;
    MPI_Type_create_hindexed(1, &length, &offset, element, &type);
    return type;
}

static MPI_Datatype irregular(MPI_Datatype element)
{
    static const int lengths[] = {3, 1, 0, 7, 2, 16};
    static const int places[] = {30, 0, 2, 4, 13, 35};
    MPI_Datatype type;
    MPI_Type_indexed(COUNT_OF(lengths), lengths, places, element, &type);
    return type;
}

static MPI_Datatype nested(MPI_Datatype element)
{
    MPI_Datatype inner = irregular(element);
    MPI_Datatype type;
    MPI_Type_create_hvector(5, 2, 1000, inner, &type);
    MPI_Type_free(&inner);
    return type;
}

static MPI_Datatype box(MPI_Datatype element)
{
    static const int whole[] = {6, 7, 9};
    static const int part[] = {4, 3, 5};
    static const int corner[] = {1, 2, 3};
    MPI_Datatype type;
    MPI_Type_create_subarray(3, whole, part, corner, MPI_ORDER_C, element, &type);
    return type;
}

static MPI_Datatype record(void)
{
    static const int lengths[] = {1, 3, 2, 1};
    static const MPI_Aint places[] = {0, 8, 36, 48};
    const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT, MPI_SHORT};
    MPI_Datatype type;
    MPI_Type_create_struct(COUNT_OF(lengths), lengths, places, members, &type);
    return type;
}

void layouts_create(struct layouts *layouts)
{
    MPI_Datatype element = MPI_BYTE;
    layouts->count = 0;
    add(layouts, "bytes", element, element);
    add(layouts, "contiguous 13", element, vector(1, 13, 13, element));
    add(layouts, "block at an offset", element, one_block_at(24, 40, element));
    add(layouts, "block below the origin", element, one_block_at(-50, 17, element));
    add(layouts, "every other byte", element, resized(vector(1, 1, 1, element), 0, 2));
    add(layouts, "4 in 12", element, vector(9, 4, 12, element));
    add(layouts, "3 in 7", element, vector(11, 3, 7, element));
    add(layouts, "100 in 128", element, resized(vector(1, 100, 100, element), 0, 128));
    add(layouts, "long blocks", element, vector(2, 9001, 9100, element));
    add(layouts, "falling stride", element, vector(6, 8, -24, element));
    add(layouts, "negative extent", element, resized(vector(1, 16, 16, element), 0, -20));
    add(layouts, "irregular", element, irregular(element));
    add(layouts, "hvector of indexed", element, nested(element));
    layouts->of_bytes = layouts->count;

    element = MPI_DOUBLE;
    add(layouts, "doubles", element, element);
    add(layouts, "every other double", element, vector(64, 1, 2, element));
    add(layouts, "pairs of doubles", element, resized(vector(1, 2, 2, element), 0, 40));
    add(layouts, "subarray", element, box(element));
    add(layouts, "nested doubles", element, nested(element));

    add(layouts, "struct", MPI_DATATYPE_NULL, record());
    add(layouts, "MPI_SHORT_INT", MPI_SHORT_INT, MPI_SHORT_INT);
    add(layouts, "MPI_DOUBLE_INT", MPI_DOUBLE_INT, MPI_DOUBLE_INT);
    add(layouts, "MPI_LONG_DOUBLE_INT", MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE_INT);
}

void layouts_free(struct layouts *layouts)
{
    for (size_t i = 0; i < layouts->count; i++) {
        if (layouts->all[i].type != layouts->all[i].element) {
            MPI_Type_free(&layouts->all[i].type);
        }
    }
}

int layout_count(const struct layout *layout, size_t bytes)
{
    return (int)((bytes + layout->bytes - 1) / layout->bytes);
}

struct typed_buffer typed_empty(MPI_Datatype type, int count)
{
    MPI_Aint lower;
    MPI_Aint extent;
    MPI_Aint first;
    MPI_Aint reach;
    int bytes;
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_get_true_extent(type, &first, &reach);
    MPI_Type_size(type, &bytes);
    MPI_Aint last_item = count > 0 ? (count - 1) * extent : 0;
    MPI_Aint lowest = first + (last_item < 0 ? last_item : 0);

    struct typed_buffer buffer = {.count = count, .type = type, .capacity = (size_t)bytes * count};
    buffer.span = GUARD + reach + labs(last_item) + GUARD;
    buffer.memory = filled_buffer(buffer.span, BACKGROUND_SEED);
    buffer.origin = buffer.memory + GUARD - lowest;
    return buffer;
}

static void overwrite_start(const struct typed_buffer *buffer, size_t bytes, uint64_t seed)
{
    CHECK_LE(bytes, buffer->capacity);
    if (bytes == 0) {
        return;
    }
    char *packed = test_alloc(buffer->capacity);
    int position = 0;
    MPI_Pack(buffer->origin, buffer->count, buffer->type, packed, buffer->capacity, &position,
             MPI_COMM_SELF);
    test_fill(packed, bytes, seed);
    position = 0;
    MPI_Unpack(packed, buffer->capacity, &position, buffer->origin, buffer->count, buffer->type,
               MPI_COMM_SELF);
    free(packed);
}

struct typed_buffer typed_filled(MPI_Datatype type, int count, uint64_t seed)
{
    struct typed_buffer buffer = typed_empty(type, count);
    overwrite_start(&buffer, buffer.capacity, seed);
    return buffer;
}

void typed_free(struct typed_buffer *buffer)
{
    free(buffer->memory);
    buffer->memory = NULL;
}

void check_typed(const char *file, int line, const struct typed_buffer *buffer, size_t bytes,
                 uint64_t seed)
{
    struct typed_buffer expected = typed_empty(buffer->type, buffer->count);
    overwrite_start(&expected, bytes, seed);
    test_check_bytes(file, line, buffer->memory, expected.memory, buffer->span);
    typed_free(&expected);
}
