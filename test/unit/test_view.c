/* The status of jobs far larger than the MPI tests can start, as it is packed, grouped and printed.
 */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "diag/view.h"

#define RANKS 4096
#define SCREEN_LINES 40

static ferry_label_t locate(const ferry_call_site_t *site)
{
    ferry_label_t label = {""};
    if (site->offset != 0) {
        snprintf(label.text, sizeof(label.text), "solver.c:%u", (unsigned)site->offset);
    }
    return label;
}

static void add_wait(ferry_job_status_t *status, uint32_t rank, const char *name, unsigned line,
                     uint32_t awaited)
{
    ferry_call_status_t call = {
        .site.offset = line, .example = rank, .text = "\na\x1b[2J\nb\nc\nd"};
    snprintf(call.site.call, sizeof(call.site.call), "%s", name);
    if (strcmp(name, "MPI_Recv") != 0) {
        snprintf(call.comm, sizeof(call.comm), "MPI_COMM_WORLD");
    }
    ferry_status_add(status, &call,
                     &(ferry_rank_status_t){
                         .rank = rank, .seconds = 5, .edge_count = 1, .waits_for = {awaited}});
}

static void add_computing(ferry_job_status_t *status, uint32_t rank)
{
    ferry_status_add(
        status, &(ferry_call_status_t){.site.call = "MPI_Bcast", .state = FERRY_STATUS_COMPUTING},
        &(ferry_rank_status_t){.rank = rank, .pid = 4411, .seconds = 94, .host = "node7"});
}

/* Frees the status. */
static void expect_page(ferry_job_status_t *sent, const char *first_line, bool is_stuck)
{
    size_t size;
    void *packed = ferry_status_pack(sent, 0, &size);
    ferry_job_status_t status = {.job_size = RANKS};
    assert_false(ferry_status_merge(&status, packed, size - 1));
    assert_true(ferry_status_merge(&status, packed, size));
    ferry_status_complete(&status);

    ferry_arena_t arena = {0};
    ferry_view_t view = ferry_view_of(&arena, &status, locate);
    char text[8000] = "";
    FILE *out = fmemopen(text, sizeof(text) - 1, "w");
    assert_non_null(out);
    ferry_view_print(out, &view, "");
    fclose(out);
    size_t lines = 0;
    for (const char *next = text; *next != '\0'; next++) {
        lines += *next == '\n';
        assert_int_not_equal(*next, '\x1b');
    }
    assert_in_range(lines, 1, SCREEN_LINES);
    text[strcspn(text, "\n")] = '\0';
    assert_string_equal(text, first_line);
    assert_int_equal(view.is_stuck, is_stuck);

    ferry_arena_free(&arena);
    ferry_status_free(&status);
    ferry_status_free(sent);
    free(packed);
}

static void a_tree_of_waits_leads_to_its_culprit(void **state)
{
    (void)state;
    ferry_job_status_t status = {.job_size = RANKS};
    add_computing(&status, 2048);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        uint32_t place = rank ^ 2048;
        if (place != 0) {
            add_wait(&status, rank, "MPI_Allreduce", 212, (place / 2) ^ 2048);
        }
    }
    expect_page(
        &status,
        "ranks 0-2047,2049-4095 wait in MPI_Allreduce at solver.c:212 for rank 2048, which has "
        "been computing for 94 s (node7, pid 4411, last in MPI_Bcast)",
        false);
}

static void hundreds_of_places_fit_on_a_screen(void **state)
{
    (void)state;
    ferry_job_status_t status = {.job_size = RANKS};
    add_computing(&status, 0);
    for (uint32_t rank = 1; rank < RANKS; rank++) {
        add_wait(&status, rank, "MPI_Recv", rank == 1 ? 1 : 2 + rank % 300, rank - 1);
    }
    expect_page(
        &status,
        "rank 1 waits in MPI_Recv at solver.c:1 for rank 0, which has been computing for 94 s "
        "(node7, pid 4411, last in MPI_Bcast)",
        false);
}

static void the_odd_collective_is_named(void **state)
{
    (void)state;
    ferry_job_status_t status = {.job_size = RANKS};
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        add_wait(&status, rank, rank == 77 ? "MPI_Bcast" : "MPI_Barrier", 9, (rank + 1) % RANKS);
    }
    expect_page(
        &status,
        "The ranks are in different collectives: ranks 0-76,78-4095 in MPI_Barrier; rank 77 in "
        "MPI_Bcast.",
        true);
}

/* Each receives from any of many, and has room to name the first few. */
static void add_cut_waits(ferry_job_status_t *status, uint32_t count)
{
    for (uint32_t rank = 0; rank < count; rank++) {
        add_wait(status, rank, "MPI_Recv", 9, (rank + 1) % FERRY_STATUS_EDGES);
        status->ranks[status->rank_count - 1].has_more_edges = true;
    }
}

static void a_cut_list_may_hide_the_rank_that_goes_on(void **state)
{
    (void)state;
    ferry_job_status_t status = {.job_size = RANKS};
    add_cut_waits(&status, RANKS - 1);
    add_computing(&status, RANKS - 1);
    expect_page(&status, "ranks 0-4094 wait in MPI_Recv at solver.c:9 for each other", false);
    add_cut_waits(&status, RANKS);
    expect_page(&status, "ranks 0-4095 wait in MPI_Recv at solver.c:9 for each other", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tree_of_waits_leads_to_its_culprit),
                                       cmocka_unit_test(hundreds_of_places_fit_on_a_screen),
                                       cmocka_unit_test(a_cut_list_may_hide_the_rank_that_goes_on),
                                       cmocka_unit_test(the_odd_collective_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
