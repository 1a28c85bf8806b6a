/* The allow-list: every transport of UCX 1.11 to 1.22, and UCX's aliases for them. */
#ifndef FERRY_SELECT_TRANSPORTS_H
#define FERRY_SELECT_TRANSPORTS_H

#include <ferry/select.h>

#include "select/text.h"

#define FERRY_UCX(major, minor) (100u * (major) + (minor))

typedef enum ferry_role {
    FERRY_ROLE_SELF,
    FERRY_ROLE_SHARED_MEMORY,
    FERRY_ROLE_TCP,
    FERRY_ROLE_RDMA,
    FERRY_ROLE_NETWORK, /* an unlisted network transport that cannot read remote memory */
    /* These carry no messages; they only speed up the transports that do. */
    FERRY_ROLE_SINGLE_COPY,
    FERRY_ROLE_GPU,
    FERRY_ROLE_OFFLOAD
} ferry_role_t;

enum {
    FERRY_TRAIT_NEEDS_WIREUP = 1 << 0, /* connects endpoints with the help of another transport */
    FERRY_TRAIT_RELIABLE = 1 << 1, /* RC or DC: the card reads and writes remote memory itself */
    FERRY_TRAIT_CMA = 1 << 2,      /* copies by cross-memory attach */
    FERRY_TRAIT_MAPS = 1 << 3      /* reaches a local peer's memory through a kernel module */
};

typedef struct ferry_transport {
    const char *name;
    ferry_role_t role;
    ferry_device_type_t type;
    unsigned traits;
} ferry_transport_t;

typedef struct ferry_alias {
    const char *name;
    const char *members[9]; /* ends with NULL; "x:aux" serves wire-up only */
} ferry_alias_t;

/* Both end with a NULL name. */
extern const ferry_transport_t ferry_transports[];
extern const ferry_alias_t ferry_aliases[];

const ferry_transport_t *ferry_transport_find(const char *name);
const ferry_alias_t *ferry_alias_find(const char *name);
ferry_use_t ferry_alias_use(const ferry_alias_t *alias, const char *transport);
/* How `word` names `name`: as it is, with ":aux", or not at all. */
ferry_use_t ferry_word_use(const char *word, const char *name);

/* A bit for each entry of ferry_transports. Ranks exchange these. */
typedef uint64_t ferry_transport_set_t;

/* Empty for a transport that is not listed. */
FERRY_INTERNAL ferry_transport_set_t ferry_transport_set_of(const char *name);
FERRY_INTERNAL const char *ferry_transport_set_text(ferry_arena_t *arena,
                                                    ferry_transport_set_t set);
/* Whether two processes must use another network, although one has a transport in the role. */
FERRY_INTERNAL bool ferry_transport_sets_miss(ferry_transport_set_t a, ferry_transport_set_t b,
                                              ferry_role_t role);

#endif
