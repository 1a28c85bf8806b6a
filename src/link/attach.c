#include "link/attach.h"

#include <sys/uio.h>

#include "link/card.h"

typedef ssize_t copy_call_t(pid_t pid, const struct iovec *local, unsigned long local_count,
                            const struct iovec *remote, unsigned long remote_count,
                            unsigned long flags);

/* One call moves at most 2 GiB. */
static bool copy(copy_call_t *call, const ferry_peer_t *peer, char *here, uint64_t there,
                 size_t length)
{
    while (length > 0) {
        struct iovec local = {here, length};
        struct iovec remote = {(void *)(uintptr_t)there, length};
        ssize_t copied = call(peer->card->pid, &local, 1, &remote, 1, 0);
        if (copied <= 0) {
            return false;
        }
        here += copied;
        there += copied;
        length -= copied;
    }
    return true;
}

bool ferry_attach_read(const ferry_peer_t *peer, void *to, uint64_t from, size_t length)
{
    return copy(process_vm_readv, peer, to, from, length);
}

bool ferry_attach_write(const ferry_peer_t *peer, uint64_t to, const void *from, size_t length)
{
    return copy(process_vm_writev, peer, (char *)from, to, length);
}

bool ferry_attach_probe(const ferry_peer_t *peer)
{
    const ferry_card_t *card = peer->card;
    uint64_t nonce;
    return card->pid_namespace == ferry_pid_namespace() &&
           ferry_attach_read(peer, &nonce, card->nonce_address, sizeof(nonce)) &&
           nonce == card->nonce;
}
