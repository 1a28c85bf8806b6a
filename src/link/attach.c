#include "link/attach.h"

#include "link/card.h"

bool ferry_attach_copy(const ferry_peer_t *peer, void *here, struct iovec *blocks, size_t count,
                       bool reads)
{
    struct iovec local = {here, 0};
    for (size_t i = 0; i < count; i++) {
        local.iov_len += blocks[i].iov_len;
    }
    /* One call moves at most 2 GiB. */
    while (local.iov_len > 0) {
        ssize_t copied = (reads ? process_vm_readv : process_vm_writev)(peer->card->pid, &local, 1,
                                                                        blocks, count, 0);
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

bool ferry_attach_read(const ferry_peer_t *peer, void *to, uint64_t from, size_t length)
{
    return ferry_attach_copy(peer, to, &(struct iovec){(void *)(uintptr_t)from, length}, 1, true);
}

bool ferry_attach_write(const ferry_peer_t *peer, uint64_t to, const void *from, size_t length)
{
    return ferry_attach_copy(peer, (void *)from, &(struct iovec){(void *)(uintptr_t)to, length}, 1,
                             false);
}

bool ferry_attach_is_permitted(const ferry_peer_t *peer)
{
    return peer->attachable || (peer->shares_memory &&
                                (peer->card->abilities & ferry_link.abilities & FERRY_CAN_ATTACH) &&
                                ferry_attach_probe(peer));
}

bool ferry_attach_probe(const ferry_peer_t *peer)
{
    const ferry_card_t *card = peer->card;
    uint64_t nonce;
    return card->pid_namespace == ferry_pid_namespace() &&
           ferry_attach_read(peer, &nonce, card->nonce_address, sizeof(nonce)) &&
           nonce == card->nonce;
}
