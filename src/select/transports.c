#include "select/transports.h"

#include <string.h>

const ferry_transport_t ferry_transports[] = {
    {"self", FERRY_ROLE_SELF, FERRY_DEVICE_LOOPBACK, false},
    {"posix", FERRY_ROLE_SHARED_MEMORY, FERRY_DEVICE_INTRA_NODE, false},
    {"sysv", FERRY_ROLE_SHARED_MEMORY, FERRY_DEVICE_INTRA_NODE, false},
    {"xpmem", FERRY_ROLE_SHARED_MEMORY, FERRY_DEVICE_INTRA_NODE, false},
    {"cma", FERRY_ROLE_SINGLE_COPY, FERRY_DEVICE_INTRA_NODE, false},
    {"knem", FERRY_ROLE_SINGLE_COPY, FERRY_DEVICE_INTRA_NODE, false},
    {"tcp", FERRY_ROLE_TCP, FERRY_DEVICE_NETWORK, false},
    {"rc_verbs", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, true},
    {"rc_mlx5", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, true},
    {"ud_verbs", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, false},
    {"ud_mlx5", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, false},
    {"dc_mlx5", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, false},
    {"srd", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, false},
    {"ugni_smsg", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, false},
    {"ugni_udt", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, false},
    {"ugni_rdma", FERRY_ROLE_OFFLOAD, FERRY_DEVICE_NETWORK, false},
    {"gga_mlx5", FERRY_ROLE_OFFLOAD, FERRY_DEVICE_NETWORK, false},
    {"rc_gda", FERRY_ROLE_GPU, FERRY_DEVICE_NETWORK, false},
    {"cuda_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"cuda_ipc", FERRY_ROLE_GPU, FERRY_DEVICE_INTRA_NODE, false},
    {"gdr_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"rocm_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"rocm_ipc", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"rocm_gdr", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"ze_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"ze_ipc", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"ze_gdr", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {"gaudi_gdr", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, false},
    {0},
};

/* The order matters: UCX 1.13 stops at the first alias that names a transport. */
const ferry_alias_t ferry_aliases[] = {
    {"mm", {"posix", "sysv", "xpmem"}},
    {"sm", {"posix", "sysv", "xpmem", "knem", "cma"}},
    {"shm", {"posix", "sysv", "xpmem", "knem", "cma"}},
    {"ib", {"rc_verbs", "ud_verbs", "rc_mlx5", "ud_mlx5", "dc_mlx5", "gga_mlx5", "srd", "rc_gda"}},
    {"ud_v", {"ud_verbs"}},
    {"ud_x", {"ud_mlx5"}},
    {"ud", {"ud_mlx5", "ud_verbs"}},
    {"rc_v", {"rc_verbs", "ud_verbs:aux"}},
    {"rc_x", {"rc_mlx5", "ud_mlx5:aux"}},
    {"rc", {"rc_mlx5", "ud_mlx5:aux", "rc_verbs", "ud_verbs:aux"}},
    {"dc", {"dc_mlx5", "ud_mlx5:aux"}},
    {"dc_x", {"dc_mlx5", "ud_mlx5:aux"}},
    {"ugni", {"ugni_smsg", "ugni_udt:aux", "ugni_rdma"}},
    {"cuda", {"cuda_copy", "cuda_ipc", "gdr_copy"}},
    {"rocm", {"rocm_copy", "rocm_ipc", "rocm_gdr"}},
    {"ze", {"ze_copy", "ze_ipc", "ze_gdr"}},
    {"gaudi", {"gaudi_gdr"}},
    {"gga", {"gga_mlx5"}},
    {0},
};

const ferry_transport_t *ferry_transport_find(const char *name)
{
    for (const ferry_transport_t *known = ferry_transports; known->name != NULL; known++) {
        if (strcmp(known->name, name) == 0) {
            return known;
        }
    }
    return NULL;
}

const ferry_alias_t *ferry_alias_find(const char *name)
{
    for (const ferry_alias_t *alias = ferry_aliases; alias->name != NULL; alias++) {
        if (strcmp(alias->name, name) == 0) {
            return alias;
        }
    }
    return NULL;
}

ferry_use_t ferry_word_use(const char *word, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(word, name, length) != 0) {
        return FERRY_USE_NONE;
    }
    if (word[length] == '\0') {
        return FERRY_USE_TRAFFIC;
    }
    return strcmp(word + length, ":aux") == 0 ? FERRY_USE_WIREUP : FERRY_USE_NONE;
}

ferry_use_t ferry_alias_use(const ferry_alias_t *alias, const char *transport)
{
    for (const char *const *member = alias->members; *member != NULL; member++) {
        ferry_use_t use = ferry_word_use(*member, transport);
        if (use != FERRY_USE_NONE) {
            return use;
        }
    }
    return FERRY_USE_NONE;
}
