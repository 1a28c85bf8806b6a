/* docs/summary.md describes the fields. The page is page.html, which draws the same document. */
#include "summary/file.h"

#include <inttypes.h>
#include <string.h>

#include <json.h>

#define PLACEHOLDER "@SUMMARY@"

extern const unsigned char ferry_summary_page[];

/* With no key, `parent` is an array. */
static json_object *add(json_object *parent, const char *key, json_object *child)
{
    if (key != NULL) {
        json_object_object_add(parent, key, ferry_must(child));
    } else {
        json_object_array_add(parent, ferry_must(child));
    }
    return child;
}

static json_object *add_object(json_object *parent, const char *key)
{
    return add(parent, key, json_object_new_object());
}

static void add_text(json_object *parent, const char *key, const char *text)
{
    add(parent, key, json_object_new_string(text));
}

static void add_count(json_object *parent, const char *key, uint64_t count)
{
    add(parent, key, json_object_new_int64((int64_t)count));
}

/* To the microsecond, and with a point in any locale. */
static void add_seconds(json_object *parent, const char *key, double seconds)
{
    uint64_t us = (uint64_t)(seconds * 1e6);
    char text[32];
    snprintf(text, sizeof(text), "%" PRIu64 ".%06" PRIu64, us / 1000000, us % 1000000);
    add(parent, key, json_object_new_double_s(seconds, text));
}

static void add_traffic(json_object *parent, const char *count_key, ferry_traffic_t traffic)
{
    add_count(parent, count_key, traffic.messages);
    add_count(parent, "bytes", traffic.bytes);
}

static void add_findings(json_object *root, const ferry_job_t *job)
{
    json_object *findings = add(root, "findings", json_object_new_array());
    ferry_for_each (finding, job->findings, job->finding_count) {
        json_object *object = add_object(findings, NULL);
        add_text(object, "code", finding->code);
        add_text(object, "text", finding->text);
        add_text(object, "advice", finding->advice);
    }
    json_object *stragglers = add(root, "stragglers", json_object_new_array());
    for (uint32_t rank = 0; rank < job->size; rank++) {
        if (job->ranks[rank].is_straggler) {
            add_count(stragglers, NULL, rank);
        }
    }
}

static void add_sites(json_object *sites, const ferry_job_t *job)
{
    ferry_for_each (site, job->sites, job->site_count) {
        json_object *object = add_object(sites, NULL);
        add_text(object, "call", site->call);
        add_text(object, "location", site->location);
        add_seconds(object, "mean_seconds", site->seconds / job->reported);
        add_seconds(object, "max_seconds", site->longest.seconds);
        add_count(object, "max_rank", site->longest.rank);
    }
}

static void add_totals(json_object *root, ferry_job_t *job)
{
    json_object *transports = add(root, "transports", json_object_new_array());
    for (size_t i = 0; i < FERRY_JOB_TRANSPORTS && job->transports[i].sent.messages > 0; i++) {
        json_object *object = add_object(transports, NULL);
        add_text(object, "name", ferry_printable(&job->arena, job->transports[i].name.text));
        add_traffic(object, "messages", job->transports[i].sent);
    }
    json_object *sizes = add(root, "message_sizes", json_object_new_array());
    for (unsigned bits = 0; bits < FERRY_SIZE_CLASSES; bits++) {
        if (job->counters.sent_by_size[bits] > 0) {
            json_object *object = add_object(sizes, NULL);
            add_count(object, "min_bytes", (UINT64_C(1) << bits) / 2);
            add_count(object, "max_bytes", (UINT64_C(1) << bits) - 1);
            add_count(object, "messages", job->counters.sent_by_size[bits]);
        }
    }
    json_object *one_sided = add_object(root, "one_sided");
    for (size_t i = 0; i < FERRY_ONE_SIDED_KINDS; i++) {
        add_traffic(add_object(one_sided, ferry_one_sided_names[i]), "operations",
                    job->one_sided[i]);
    }
    add_count(root, "credit_stalls", job->counters.credit_stalls);
}

static void add_rank(json_object *object, const ferry_job_rank_t *rank)
{
    add_text(object, "host", rank->host);
    add_seconds(object, "compute_seconds", ferry_compute_seconds(rank));
    add_seconds(object, "mpi_seconds", rank->times.mpi_seconds);
    add_seconds(object, "preempted_seconds", rank->times.preempted_seconds);
    add_traffic(object, "messages", rank->sent);
    add_count(object, "one_sided_bytes", rank->one_sided.bytes);
    add_count(object, "unexpected_peak", rank->unexpected_peak);
    json_object *list = add(object, "waited_for", json_object_new_array());
    for (size_t i = 0; i < FERRY_RECORD_AWAITED && rank->times.awaited[i].seconds > 0; i++) {
        json_object *awaited = add_object(list, NULL);
        add_count(awaited, "rank", rank->times.awaited[i].rank);
        add_seconds(awaited, "seconds", rank->times.awaited[i].seconds);
    }
}

static void add_matrix(json_object *matrix, const ferry_job_t *job)
{
    uint64_t step = ferry_ranks_per_cell(job->size);
    add_count(matrix, "ranks_per_cell", step);
    json_object *cells = add(matrix, "cells", json_object_new_array());
    for (size_t from = 0; from < FERRY_MATRIX_SIDE; from++) {
        for (size_t to = 0; to < FERRY_MATRIX_SIDE; to++) {
            const ferry_cell_t *cell = &job->matrix[from][to];
            if (cell->sent.messages > 0 || cell->one_sided_bytes > 0 || cell->wait_seconds > 0) {
                json_object *object = add_object(cells, NULL);
                add_count(object, "from", from * step);
                add_count(object, "to", to * step);
                add_traffic(object, "messages", cell->sent);
                add_count(object, "one_sided_bytes", cell->one_sided_bytes);
                add_seconds(object, "wait_seconds", cell->wait_seconds);
            }
        }
    }
}

static json_object *document_of(ferry_job_t *job)
{
    json_object *root = ferry_must(json_object_new_object());
    add_text(root, "program", job->program);
    add_count(root, "size", job->size);
    add_seconds(root, "seconds", job->seconds);
    add_seconds(root, "mean_mpi_seconds", job->mpi_seconds / job->reported);
    add_seconds(root, "median_compute_seconds", job->median_compute_seconds);
    add_findings(root, job);
    add_sites(add(root, "call_sites", json_object_new_array()), job);
    add_totals(root, job);
    json_object *ranks = add(root, "ranks", json_object_new_array());
    for (uint32_t rank = 0; rank < job->size; rank++) {
        if (job->ranks[rank].host != NULL) {
            json_object *object = add_object(ranks, NULL);
            add_count(object, "rank", rank);
            add_rank(object, &job->ranks[rank]);
        }
    }
    add_matrix(add_object(root, "matrix"), job);
    return root;
}

/* Inside a script element, only "<" can start anything. */
static void write_page(FILE *out, const char *json)
{
    const char *page = (const char *)ferry_summary_page;
    const char *place = strstr(page, PLACEHOLDER);
    fwrite(page, 1, place - page, out);
    for (; *json != '\0'; json++) {
        if (*json == '<') {
            fputs("\\u003c", out);
        } else {
            putc(*json, out);
        }
    }
    fputs(place + strlen(PLACEHOLDER), out);
}

void ferry_summary_write(ferry_job_t *job, FILE *out, bool as_page)
{
    json_object *root = document_of(job);
    int flags = as_page ? 0 : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
    const char *json = ferry_must(
        (void *)json_object_to_json_string_ext(root, flags | JSON_C_TO_STRING_NOSLASHESCAPE));
    if (as_page) {
        write_page(out, json);
    } else {
        fprintf(out, "%s\n", json);
    }
    json_object_put(root);
}
