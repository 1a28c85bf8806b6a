#include "rma/am/fragment.h"

/* A transport whose own fragments are smaller splits ours. */
#define MIN_FRAGMENT_BYTES 512
/* A run this long is worth a fragment of its own. */
#define LONG_RUN_BYTES 2048
/* The runs that may be needed to finish an element. */
#define SPARE_RUNS 2

void ferry_op_header_set_run(ferry_op_header_t *header, ferry_run_t run)
{
    header->offset = run.start;
    header->length = (uint32_t)ferry_run_size(&run);
    if (run.count > 1) {
        header->flags |= FERRY_RMA_AM_STRIDED;
        header->block = run.block;
        header->stride = run.stride;
    }
}

static size_t take_run(ferry_run_t *run, ferry_cursor_t *remote, size_t limit)
{
    *run = ferry_cursor_next_run(remote, limit);
    return ferry_run_size(run);
}

void ferry_op_fragment_cut(ferry_op_fragment_t *fragment, const ferry_peer_t *peer,
                           ferry_cursor_t *remote, size_t left)
{
    ferry_update_t update = fragment->header.update;
    ferry_run_t *runs = fragment->runs;
    size_t room = FERRY_MAX(peer->ep->max_fragment, (size_t)MIN_FRAGMENT_BYTES);
    size_t count = 1;
    size_t length = take_run(runs, remote, FERRY_MIN(left, ferry_whole_elements(update, room)));

    bool is_long = length >= LONG_RUN_BYTES;
    while (!is_long && length < left && count < FERRY_RMA_AM_MAX_RUNS - SPARE_RUNS) {
        size_t taken = (count + 1 + SPARE_RUNS) * sizeof(ferry_run_t) + update.grain;
        /* A block that is cut short must not be cut inside an element. */
        size_t limit = taken < room ? ferry_whole_elements(update, room - taken) : 0;
        if (length >= limit) {
            break;
        }
        length += take_run(&runs[count++], remote, FERRY_MIN(left, limit) - length);
    }
    while (length % update.grain != 0) {
        length += take_run(&runs[count++], remote, update.grain - length % update.grain);
    }
    if (count == 1) {
        ferry_op_header_set_run(&fragment->header, runs[0]);
    } else {
        fragment->header.length = (uint32_t)length;
        fragment->header.run_count = count;
    }
}

void ferry_op_fragment_send(ferry_peer_t *peer, unsigned type, const ferry_op_fragment_t *fragment,
                            ferry_cursor_t *operands, ferry_rma_request_t *request)
{
    const ferry_op_header_t *header = &fragment->header;
    ferry_target_t *target = request == NULL ? NULL : request->target;
    size_t header_size = ferry_op_header_size(header);
    size_t runs_size = header->run_count * sizeof(ferry_run_t);
    size_t size = ferry_operand_size(header->update, header->length);
    uintptr_t address = 0;
    if (runs_size > 0 || (size > 0 && !ferry_cursor_take_adjacent(operands, size, &address))) {
        ferry_bounce_t *bounce = ferry_bounce_new(target, runs_size + size);
        memcpy(bounce->bytes, fragment->runs, runs_size);
        ferry_cursor_gather(operands, bounce->bytes + runs_size, size);
        ferry_rma_am_send_zcopy(peer, type, FERRY_SEND_MAY_WAIT, header, header_size, bounce->bytes,
                                bounce->size, &bounce->completion);
    } else if (request == NULL || size <= FERRY_RMA_AM_BCOPY_BYTES) {
        ferry_rma_am_send(peer, target, type, FERRY_SEND_MAY_WAIT, header, header_size,
                          (const void *)address, size);
    } else {
        ferry_rma_request_add_part(request, FERRY_PART_BYTES);
        ferry_rma_am_send_zcopy(peer, type, FERRY_SEND_MAY_WAIT, header, header_size,
                                (const void *)address, size, &request->part_completion);
    }
}
