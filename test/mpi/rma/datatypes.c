/* Derived types at the origin, the target and the result. */
#include "cases.h"
#include "layout.h"
#include "window.h"

#include <stdlib.h>
#include <string.h>

enum call {
    PUT,
    GET,
    ACCUMULATE,
    REPLACE,
    GET_ACCUMULATE,
    ATOMIC_GET,
    CALLS
};

static const char *const call_names[CALLS] = {
    "put", "get", "accumulate", "replace", "get_accumulate", "atomic get"};

/* Each call has a span of its own in each buffer. */
struct trial {
    int elements;
    struct layout origin, target, result;
};

static double *numbered_spans(const struct trial *trial, int buffer, int rank)
{
    size_t doubles = CALLS * LAYOUT_SPAN(trial->elements);
    double *values = test_alloc(doubles * sizeof(double));
    for (size_t i = 0; i < doubles; i++) {
        values[i] = (double)(i * 1024 + rank * 4 + buffer);
    }
    return values;
}

/* Duplicates that are freed as soon as the call returns, which MPI allows. */
static MPI_Datatype fleeting(MPI_Datatype type)
{
    if (type != MPI_DOUBLE) {
        MPI_Type_dup(type, &type);
    }
    return type;
}

static void issue(const struct trial *trial, const struct window *window, enum call call,
                  const double *origins, double *results, MPI_Request *request)
{
    size_t base = call * LAYOUT_SPAN(trial->elements) + LAYOUT_BASE;
    const double *from = origins + base;
    double *into = results + base;
    int rank = next_rank();
    MPI_Aint place = at(window, rank, base * sizeof(double));
    MPI_Datatype types[] = {fleeting(trial->origin.type), fleeting(trial->target.type),
                            fleeting(trial->result.type)};
    int counts[] = {trial->origin.count, trial->target.count, trial->result.count};
    MPI_Op op = call == REPLACE ? MPI_REPLACE : call == ATOMIC_GET ? MPI_NO_OP : MPI_SUM;
    MPI_Win win = window->win;
    if (call == PUT && request == NULL) {
        MPI_Put(from, counts[0], types[0], rank, place, counts[1], types[1], win);
    } else if (call == PUT) {
        MPI_Rput(from, counts[0], types[0], rank, place, counts[1], types[1], win, request);
    } else if (call == GET && request == NULL) {
        MPI_Get(into, counts[2], types[2], rank, place, counts[1], types[1], win);
    } else if (call == GET) {
        MPI_Rget(into, counts[2], types[2], rank, place, counts[1], types[1], win, request);
    } else if (call < GET_ACCUMULATE && request == NULL) {
        MPI_Accumulate(from, counts[0], types[0], rank, place, counts[1], types[1], op, win);
    } else if (call < GET_ACCUMULATE) {
        MPI_Raccumulate(from, counts[0], types[0], rank, place, counts[1], types[1], op, win,
                        request);
    } else if (request == NULL) {
        MPI_Get_accumulate(from, counts[0], types[0], into, counts[2], types[2], rank, place,
                           counts[1], types[1], op, win);
    } else {
        MPI_Rget_accumulate(from, counts[0], types[0], into, counts[2], types[2], rank, place,
                            counts[1], types[1], op, win, request);
    }
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i] != MPI_DOUBLE) {
            MPI_Type_free(&types[i]);
        }
    }
}

static void check_spans(const struct trial *trial, const double *actual, double *expected,
                        const char *what)
{
    size_t span = LAYOUT_SPAN(trial->elements);
    for (size_t i = 0; i < CALLS * span; i++) {
        if (actual[i] != expected[i]) {
            FAIL("%s: double %zu of the %s is %.0f, expected %.0f", call_names[i / span], i % span,
                 what, actual[i], expected[i]);
        }
    }
    free(expected);
}

static void check_results(const struct trial *trial, const double *results)
{
    double *expected = numbered_spans(trial, 2, test_rank);
    double *old = numbered_spans(trial, 1, next_rank());
    static const enum call fetching[] = {GET, GET_ACCUMULATE, ATOMIC_GET};
    for (size_t k = 0; k < COUNT_OF(fetching); k++) {
        size_t start = fetching[k] * LAYOUT_SPAN(trial->elements);
        for (int i = 0; i < trial->elements; i++) {
            expected[start + trial->result.places[i]] = old[start + trial->target.places[i]];
        }
    }
    free(old);
    check_spans(trial, results, expected, "result");
}

static void check_target(const struct trial *trial, const double *target)
{
    double *expected = numbered_spans(trial, 1, test_rank);
    double *sent = numbered_spans(trial, 0, previous_rank());
    static const enum call writing[] = {PUT, REPLACE, ACCUMULATE, GET_ACCUMULATE};
    for (size_t k = 0; k < COUNT_OF(writing); k++) {
        size_t start = writing[k] * LAYOUT_SPAN(trial->elements);
        bool adds = writing[k] == ACCUMULATE || writing[k] == GET_ACCUMULATE;
        for (int i = 0; i < trial->elements; i++) {
            double *element = &expected[start + trial->target.places[i]];
            *element = (adds ? *element : 0) + sent[start + trial->origin.places[i]];
        }
    }
    free(sent);
    check_spans(trial, target, expected, "target");
}

static size_t window_bytes(int elements)
{
    return CALLS * LAYOUT_SPAN(elements) * sizeof(double);
}

static void try_shapes(const struct window *window, int elements, enum shape origin,
                       enum shape target, enum shape result, enum epoch epoch)
{
    flavor_context("%d doubles, origin %s, target %s, result %s", elements, shape_names[origin],
                   shape_names[target], shape_names[result]);
    struct trial trial = {elements, layout_make(origin, elements), layout_make(target, elements),
                          layout_make(result, elements)};
    double *origins = numbered_spans(&trial, 0, test_rank);
    double *targets = numbered_spans(&trial, 1, test_rank);
    double *results = numbered_spans(&trial, 2, test_rank);
    memcpy(window->base, targets, window_bytes(elements));
    bool with_requests = epoch == LOCK_ALL;
    MPI_Request requests[CALLS];
    epoch_begin(window, epoch);
    for (enum call call = 0; call < CALLS; call++) {
        issue(&trial, window, call, origins, results, with_requests ? &requests[call] : NULL);
    }
    if (with_requests) {
        MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
        memset(origins, 0, window_bytes(elements));
        check_results(&trial, results);
    }
    epoch_end(window, epoch);
    check_results(&trial, results);
    check_target(&trial, window->base);
    free(origins);
    free(targets);
    free(results);
    layout_free(&trial.origin);
    layout_free(&trial.target);
    layout_free(&trial.result);
}

FLAVOR_CASE(every_shape_meets_every_shape)
{
    struct window window = window_open(flavor, window_bytes(24));
    int origins = test_scaled(SHAPES);
    for (int i = 0; i < origins * SHAPES; i++) {
        enum shape target = i % SHAPES;
        enum shape origin = (i / SHAPES + target + flavor) % SHAPES;
        try_shapes(&window, 24, origin, target, (origin + 3) % SHAPES,
                   (i + i / SHAPES + flavor) % EPOCHS);
    }
    window_close(&window);
}

/* Pieces end inside blocks. */
FLAVOR_CASE(long_shapes_survive_being_cut)
{
    int elements = 12 * test_scaled(751);
    struct window window = window_open(flavor, window_bytes(elements));
    for (enum shape target = 0; target < SHAPES; target++) {
        try_shapes(&window, elements, (target + 1 + flavor) % SHAPES, target, (target + 5) % SHAPES,
                   target % EPOCHS);
    }
    window_close(&window);
}

/* Descriptions from below a header's size to more than 131072 blocks. */
FLAVOR_CASE(descriptions_may_have_any_size)
{
    int most = 12 * test_scaled(test_size > 2 ? 2000 : 14000);
    struct window window = window_open(flavor, window_bytes(most));
    for (int elements = 120; elements < most / 8; elements *= 2) {
        try_shapes(&window, elements, PLAIN, IRREGULAR, IRREGULAR, LOCK_ALL);
    }
    try_shapes(&window, most, IRREGULAR, IRREGULAR, PLAIN, LOCK_EACH);
    window_close(&window);
}

/* Room for the description is taken from a message's data, which must still end on an element. */
FLAVOR_CASE(irregular_blocks_of_any_length_keep_elements_whole)
{
    enum {
        DOUBLES = 9000,
        SPAN = 3 * DOUBLES
    };
    static const int lengths[] = {2, 3, 5, 8, 13, 40, 129};
    static double operands[DOUBLES];
    static double expected[SPAN];
    static int starts[DOUBLES];
    struct window window = window_open(flavor, sizeof(expected));
    uint64_t random = test_seed();
    memset(expected, 0, sizeof(expected));
    for (int i = 0; i < DOUBLES; i++) {
        operands[i] = i + 1;
    }
    epoch_begin(&window, FENCE);
    for (size_t k = 0; k < COUNT_OF(lengths); k++) {
        int blocks = DOUBLES / lengths[k];
        for (int i = 0; i < blocks; i++) {
            starts[i] = i * (lengths[k] + 3) + (int)test_random_below(&random, 3);
        }
        for (int i = 0; i < blocks * lengths[k]; i++) {
            expected[starts[i / lengths[k]] + i % lengths[k]] += operands[i];
        }
        MPI_Datatype type;
        MPI_Type_create_indexed_block(blocks, lengths[k], starts, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        MPI_Accumulate(operands, blocks * lengths[k], MPI_DOUBLE, next_rank(),
                       at(&window, next_rank(), 0), 1, type, MPI_SUM, window.win);
        MPI_Type_free(&type);
    }
    epoch_end(&window, FENCE);
    CHECK_BYTES(window.base, expected, sizeof(expected));
    window_close(&window);
}

static MPI_Datatype at_address(const void *buffer, int count)
{
    MPI_Aint address;
    MPI_Datatype type;
    MPI_Get_address(buffer, &address);
    MPI_Type_create_hindexed(1, &count, &address, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

FLAVOR_CASE(buffers_may_be_named_by_absolute_address)
{
    struct window window = window_open(flavor, 2 * sizeof(double));
    double operands[2] = {1.5, 20};
    double results[2] = {-1, -1};
    MPI_Datatype from = at_address(operands, 2);
    MPI_Datatype into = at_address(results, 2);
    int rank = next_rank();
    MPI_Aint place = at(&window, rank, 0);
    MPI_Win win = window.win;
    MPI_Request requests[2];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    MPI_Put(MPI_BOTTOM, 1, from, rank, place, 2, MPI_DOUBLE, win);
    MPI_Win_flush(rank, win);
    MPI_Accumulate(MPI_BOTTOM, 1, from, rank, place, 2, MPI_DOUBLE, MPI_SUM, win);
    MPI_Raccumulate(MPI_BOTTOM, 1, from, rank, place, 2, MPI_DOUBLE, MPI_SUM, win, &requests[0]);
    MPI_Get_accumulate(MPI_BOTTOM, 1, from, MPI_BOTTOM, 1, into, rank, place, 2, MPI_DOUBLE,
                       MPI_SUM, win);
    MPI_Win_flush(rank, win);
    CHECK(results[0] == 4.5 && results[1] == 60);
    MPI_Rget_accumulate(MPI_BOTTOM, 1, from, MPI_BOTTOM, 1, into, rank, place, 2, MPI_DOUBLE,
                        MPI_SUM, win, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(results[0] == 6 && results[1] == 80);
    MPI_Win_flush(rank, win);
    MPI_Get(MPI_BOTTOM, 1, into, rank, place, 2, MPI_DOUBLE, win);
    MPI_Win_unlock(rank, win);
    CHECK(results[0] == 7.5 && results[1] == 100);
    MPI_Type_free(&from);
    MPI_Type_free(&into);
    window_close(&window);
}

/* Puts and gets, unlike accumulates, may mix basic types. */
FLAVOR_CASE(records_of_mixed_types_keep_their_padding)
{
    enum {
        RECORDS = 1500,
        RECORD_BYTES = 32,
        BYTES = RECORDS * RECORD_BYTES
    };
    MPI_Datatype record;
    MPI_Type_create_struct(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 8, 26},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &record);
    MPI_Type_commit(&record);
    struct window window = window_open(flavor, BYTES);
    static unsigned char sent[BYTES];
    static unsigned char fetched[BYTES];
    int rank = next_rank();
    test_fill(sent, BYTES, 1);
    memset(fetched, 0, BYTES);
    epoch_begin(&window, FENCE);
    MPI_Put(sent, RECORDS, record, rank, at(&window, rank, 0), RECORDS, record, window.win);
    MPI_Win_fence(0, window.win);
    MPI_Get(fetched, RECORDS, record, rank, at(&window, rank, 0), RECORDS, record, window.win);
    epoch_end(&window, FENCE);
    for (size_t i = 0; i < BYTES; i++) {
        size_t k = i % RECORD_BYTES;
        sent[i] = k < 3 || k / 8 == 1 || k / 2 == 13 ? sent[i] : 0;
    }
    CHECK_BYTES(window.base, sent, BYTES);
    CHECK_BYTES(fetched, sent, BYTES);
    MPI_Type_free(&record);
    window_close(&window);
}

/* A new type often gets the address of the one just freed, which must not bring back its shape. */
FLAVOR_CASE(a_freed_type_is_forgotten)
{
    enum {
        STRIDES = 40
    };
    struct window window = window_open(flavor, (3 * STRIDES + 1) * sizeof(int));
    int ones[3] = {1, 1, 1};
    int expected[3 * STRIDES + 1] = {0};
    int rank = next_rank();
    epoch_begin(&window, LOCK_EACH);
    for (int stride = 1; stride <= STRIDES; stride++) {
        MPI_Datatype type;
        MPI_Type_indexed(3, ones, (int[]){3 * stride, 0, stride}, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Accumulate(ones, 3, MPI_INT, rank, at(&window, rank, 0), 1, type, MPI_SUM, window.win);
        MPI_Win_flush(rank, window.win);
        MPI_Type_free(&type);
        expected[0]++;
        expected[stride]++;
        expected[3 * stride]++;
    }
    epoch_end(&window, LOCK_EACH);
    CHECK_BYTES(window.base, expected, sizeof(expected));
    window_close(&window);
}

const struct test_case datatypes[] = {TEST_CASE(every_shape_meets_every_shape),
                                      TEST_CASE(long_shapes_survive_being_cut),
                                      TEST_CASE(descriptions_may_have_any_size),
                                      TEST_CASE(irregular_blocks_of_any_length_keep_elements_whole),
                                      TEST_CASE(buffers_may_be_named_by_absolute_address),
                                      TEST_CASE(records_of_mixed_types_keep_their_padding),
                                      TEST_CASE(a_freed_type_is_forgotten),
                                      TEST_END};
