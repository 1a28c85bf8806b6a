#include "transport/cma.h"

#include "transport/address.h"

bool ferry_cma_copy_blocks(const ferry_peer_t *peer, void *here, struct iovec *blocks, size_t count,
                           bool reads)
{
    struct iovec local = {here, 0};
    for (size_t i = 0; i < count; i++) {
        local.iov_len += blocks[i].iov_len;
    }
    /* One call moves at most 2 GiB. */
    while (local.iov_len > 0) {
        ssize_t copied = (reads ? process_vm_readv : process_vm_writev)(peer->address->pid, &local,
                                                                        1, blocks, count, 0);
        if (copied <= 0) {
            return false;
        }
        size_t rest = (size_t)copied;
        local = (struct iovec){(char *)local.iov_base + rest, local.iov_len - rest};
        for (; count > 1 && rest >= blocks->iov_len; blocks++, count--) {
            rest -= blocks->iov_len;
        }
        *blocks =
            (struct iovec){(void *)((uintptr_t)blocks->iov_base + rest), blocks->iov_len - rest};
    }
    return true;
}

bool ferry_cma_read(const ferry_peer_t *peer, void *to, uint64_t from, size_t length)
{
    return ferry_cma_copy_blocks(peer, to, &(struct iovec){(void *)(uintptr_t)from, length}, 1,
                                 true);
}

bool ferry_cma_write(const ferry_peer_t *peer, uint64_t to, const void *from, size_t length)
{
    return ferry_cma_copy_blocks(peer, (void *)from, &(struct iovec){(void *)(uintptr_t)to, length},
                                 1, false);
}

bool ferry_cma_probe(const ferry_peer_t *peer)
{
    const ferry_address_t *address = peer->address;
    uint64_t nonce;
    return address->pid_namespace == ferry_pid_namespace() &&
           ferry_cma_read(peer, &nonce, address->nonce_address, sizeof(nonce)) &&
           nonce == address->nonce;
}
