/* The buffers of calls under way, and the digests of what has arrived in them. */
#include "programs/interpreter/interpreter.h"

#include <stdlib.h>
#include <string.h>

struct transfer new_transfer(const struct action *action, uint64_t seed, size_t buffer_bytes)
{
    return (struct transfer){action, seed, test_alloc(buffer_bytes), buffer_bytes};
}

static void *resize(void *memory, size_t bytes)
{
    void *resized = realloc(memory, bytes);
    CHECK(resized != NULL);
    return resized;
}

MPI_Request *keep_transfer(struct transfer_list *list, struct transfer transfer)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->transfers = resize(list->transfers, list->capacity * sizeof(transfer));
        list->requests = resize(list->requests, list->capacity * sizeof(MPI_Request));
    }
    list->transfers[list->count] = transfer;
    return &list->requests[list->count++];
}

void free_transfer_list(struct transfer_list *list)
{
    CHECK_EQ(list->count, 0);
    free(list->transfers);
    free(list->requests);
    *list = (struct transfer_list){0};
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15;
    return digest ^ digest >> 32;
}

void record(struct process *process, const struct action *action, uint64_t label, const void *data,
            size_t bytes)
{
    const unsigned char *next = data;
    uint64_t digest = mix(label, bytes + 1);
    for (; bytes >= WORD; bytes -= WORD, next += WORD) {
        uint64_t word;
        memcpy(&word, next, WORD);
        digest = mix(digest, word);
    }
    for (size_t i = 0; i < bytes; i++) {
        digest = mix(digest, next[i]);
    }
    process->digests[action->step] += digest;
}
