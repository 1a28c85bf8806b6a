/* What the files of NIC mode share. */
#ifndef FERRY_RMA_NIC_STATE_H
#define FERRY_RMA_NIC_STATE_H

#include "rma/nic.h"

/* A packed key takes about 10 bytes for each RDMA device. */
#define FERRY_MAX_KEY 168

/* Registered memory, as others need to know it. */
typedef struct ferry_grant {
    uint64_t address;
    uint64_t size;
    uint64_t serial; /* tells a region from an earlier one at the same address */
    char key[FERRY_MAX_KEY];
} ferry_grant_t;

/* The attached regions of a dynamic window. Only the accumulate lock's holder may trust it. */
typedef struct ferry_directory {
    uint64_t version;
    uint64_t count;
    ferry_grant_t table; /* of `count` grants */
} ferry_modex_t;

typedef struct ferry_board {
    struct {
        uint64_t requests;
        uint64_t releases;
    } tickets[FERRY_NIC_LOCKS];
    ferry_modex_t directory;
    /* Without atomics, for each lock: a flag for each rank, then a number for each. With them, a
     * byte for each rank: its ferry_locker_state_t, for stall reports alone. */
    uint64_t rows[];
} ferry_board_t;

/* A grant, and its key once that has been unpacked. */
typedef struct ferry_remote {
    ferry_grant_t grant;
    ucp_rkey_h rkey;
} ferry_remote_t;

typedef struct ferry_nic_target {
    ferry_remote_t board;
    ferry_remote_t memory;
    bool accumulating;       /* a thread here holds its accumulate lock, or is after it */
    uint64_t version;        /* of its directory, when `regions` was read */
    uint64_t count;          /* likewise */
    ferry_regions_t regions; /* each note is a ferry_remote_t */
} ferry_nic_target_t;

typedef struct ferry_nic {
    bool has_atomics;
    ferry_board_t *board;
    ucp_mem_h board_handle;
    ucp_mem_h memory_handle;

    /* The directory's table, and in step with it what only this process needs */
    ferry_grant_t *grants;
    struct ferry_attachment **attachments;
    size_t capacity;
    ucp_mem_h table_handle;

    ferry_nic_target_t targets[];
} ferry_nic_t;

static inline ferry_nic_target_t *ferry_nic_target(const ferry_target_t *target)
{
    return &target->window->nic->targets[ferry_target_rank(target)];
}

static inline uint64_t ferry_board_address(const ferry_target_t *target, size_t offset)
{
    return ferry_nic_target(target)->board.grant.address + offset;
}

/* nic_choice.c. Outside the link's lock. All ranks of the window get the same answers. */
bool ferry_nic_choose(const ferry_window_t *window, const ferry_member_t *members,
                      bool *has_atomics);

/* nic.c */
ucs_status_t ferry_nic_register(void *memory, size_t size, ucp_mem_h *handle, ferry_grant_t *grant);
void ferry_nic_deregister(ucp_mem_h handle);
void ferry_remote_forget(ferry_remote_t *remote);

/* nic_rdma.c. Each starts one UCP operation, as a part of the pending. Buffers must outlast it. */
void ferry_rdma_read(ferry_pending_t *pending, ferry_remote_t *remote, uint64_t address, void *to,
                     size_t length);
void ferry_rdma_write(ferry_pending_t *pending, ferry_remote_t *remote, uint64_t address,
                      const void *from, size_t length);
void ferry_rdma_add(ferry_pending_t *pending, ferry_remote_t *remote, uint64_t address,
                    const uint64_t *term, uint64_t *old);
/* Ends when the writes so far have reached the target's memory. */
void ferry_rdma_flush(ferry_pending_t *pending);
/* These two wait, and are for the target's board. The write is flushed. */
int ferry_board_read(ferry_target_t *target, size_t offset, void *to, size_t length,
                     const char *call);
int ferry_board_write(ferry_target_t *target, size_t offset, uint64_t word, const char *call);

/* nic_directory.c */
int ferry_modex_refresh(ferry_target_t *target, const char *call);
void ferry_modex_release(ferry_window_t *window);

#endif
