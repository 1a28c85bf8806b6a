#include "select/transports.h"

#include <string.h>

const ferry_transport_t ferry_transports[] = {
    {"self", FERRY_ROLE_SELF, FERRY_DEVICE_LOOPBACK, 0},
    {"posix", FERRY_ROLE_SHARED_MEMORY, FERRY_DEVICE_INTRA_NODE, 0},
    {"sysv", FERRY_ROLE_SHARED_MEMORY, FERRY_DEVICE_INTRA_NODE, 0},
    {"xpmem", FERRY_ROLE_SHARED_MEMORY, FERRY_DEVICE_INTRA_NODE, FERRY_TRAIT_MAPS},
    {"cma", FERRY_ROLE_SINGLE_COPY, FERRY_DEVICE_INTRA_NODE, FERRY_TRAIT_CMA},
    {"knem", FERRY_ROLE_SINGLE_COPY, FERRY_DEVICE_INTRA_NODE, FERRY_TRAIT_MAPS},
    {"tcp", FERRY_ROLE_TCP, FERRY_DEVICE_NETWORK, 0},
    {"rc_verbs", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK,
     FERRY_TRAIT_RELIABLE | FERRY_TRAIT_NEEDS_WIREUP},
    {"rc_mlx5", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK,
     FERRY_TRAIT_RELIABLE | FERRY_TRAIT_NEEDS_WIREUP},
    {"ud_verbs", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, 0},
    {"ud_mlx5", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, 0},
    {"dc_mlx5", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, FERRY_TRAIT_RELIABLE},
    {"srd", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, 0},
    {"ugni_smsg", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, 0},
    {"ugni_udt", FERRY_ROLE_RDMA, FERRY_DEVICE_NETWORK, 0},
    {"ugni_rdma", FERRY_ROLE_OFFLOAD, FERRY_DEVICE_NETWORK, 0},
    {"gga_mlx5", FERRY_ROLE_OFFLOAD, FERRY_DEVICE_NETWORK, 0},
    {"rc_gda", FERRY_ROLE_GPU, FERRY_DEVICE_NETWORK, 0},
    {"cuda_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"cuda_ipc", FERRY_ROLE_GPU, FERRY_DEVICE_INTRA_NODE, 0},
    {"gdr_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"rocm_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"rocm_ipc", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"rocm_gdr", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"ze_copy", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"ze_ipc", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"ze_gdr", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
    {"gaudi_gdr", FERRY_ROLE_GPU, FERRY_DEVICE_ACCELERATOR, 0},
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

_Static_assert(FERRY_COUNT(ferry_transports) <= 8 * sizeof(ferry_transport_set_t),
               "each transport has a bit");

ferry_transport_set_t ferry_transport_set_of(const char *name)
{
    const ferry_transport_t *known = ferry_transport_find(name);
    return known != NULL ? (ferry_transport_set_t)1 << (known - ferry_transports) : 0;
}

const char *ferry_transport_set_text(ferry_arena_t *arena, ferry_transport_set_t set)
{
    ferry_names_t names = {0};
    for (size_t i = 0; ferry_transports[i].name != NULL; i++) {
        if (set >> i & 1) {
            ferry_names_add(arena, &names, ferry_transports[i].name);
        }
    }
    return ferry_names_join(arena, &names, ",");
}

static ferry_transport_set_t with_role(ferry_role_t role)
{
    ferry_transport_set_t set = 0;
    for (size_t i = 0; ferry_transports[i].name != NULL; i++) {
        set |= (ferry_transport_set_t)(ferry_transports[i].role == role) << i;
    }
    return set;
}

bool ferry_transport_sets_miss(ferry_transport_set_t a, ferry_transport_set_t b, ferry_role_t role)
{
    return ((a | b) & with_role(role)) && !(a & b & with_role(role)) &&
           (a & b & (with_role(FERRY_ROLE_TCP) | with_role(FERRY_ROLE_RDMA)));
}
