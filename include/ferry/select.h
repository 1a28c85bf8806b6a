/* Would ferry run on this machine, and why?
 *
 * An *inventory* says what a machine has: *resources* (one UCX transport on one device), ports
 * and limits. *Settings* say what the user asked for. The *verdict* is a pure function of the
 * two. It gives a reason for every resource, and *notices*: what is wrong, and how to fix it.
 *
 *     ferry_settings_t *settings = ferry_settings_read();
 *     ferry_inventory_t *inventory = ferry_inventory_probe(settings);
 *     ferry_verdict_t *verdict = ferry_judge(inventory, settings);
 *
 * Each of the three owns its strings and may be freed in any order. None of these calls returns
 * without memory: they abort with a message instead. */
#ifndef FERRY_SELECT_H
#define FERRY_SELECT_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FERRY_API __attribute__((visibility("default")))

/* The longest listing that ferry_inventory_parse() takes. */
#define FERRY_LISTING_MAX_BYTES ((size_t)4 << 20)

enum {
    FERRY_PRIORITY_DECLINED = -1,
    FERRY_PRIORITY_YIELDING = 10, /* below pml/ob1, at 20 */
    FERRY_PRIORITY_BASIC = 21,    /* shared memory and TCP */
    FERRY_PRIORITY_RDMA = 60      /* above pml/ucx, at 51 */
};

/* UCX filters each type of device by a variable of its own. */
typedef enum ferry_device_type {
    FERRY_DEVICE_NETWORK,
    FERRY_DEVICE_INTRA_NODE,
    FERRY_DEVICE_ACCELERATOR,
    FERRY_DEVICE_LOOPBACK,
    FERRY_DEVICE_TYPES
} ferry_device_type_t;

typedef struct ferry_setting {
    const char *value; /* NULL if it is not set */
    const char *name;  /* the variable that gave the value, such as MPI_UCX_TLS */
    const char *file;  /* NULL for the environment */
} ferry_setting_t;

/* Zero is the default of every field. */
typedef struct ferry_settings {
    ferry_setting_t ucx_tls;
    ferry_setting_t ucx_devices[FERRY_DEVICE_TYPES];
    const char *unread_variable; /* set in the environment under a name that UCX does not read */

    /* What only Open MPI knows; the caller fills these in. */
    const char *tls;     /* pml_ferry_tls */
    const char *devices; /* pml_ferry_devices */
    const char *silence; /* pml_ferry_silence */
    int priority;        /* pml_ferry_priority, if priority_set */
    bool priority_set;
    bool named;           /* pml=ferry */
    bool openib;          /* the host may start btl/openib */
    unsigned ranks;       /* in the job; 0 outside one */
    unsigned local_ranks; /* of those, on this node */
} ferry_settings_t;

typedef struct ferry_inventory ferry_inventory_t;

typedef enum ferry_use {
    FERRY_USE_NONE,
    FERRY_USE_WIREUP, /* only to set up the connections of another transport */
    FERRY_USE_TRAFFIC
} ferry_use_t;

typedef struct ferry_ruling {
    const char *transport;
    const char *device;
    ferry_use_t use; /* what UCX opens it for */
    bool allowed;    /* whether it counts in ferry's favour */
    const char *reason;
} ferry_decision_t;

typedef ferry_decision_t ferry_ruling_t; /* its name in release 0.1 */

typedef struct ferry_notice {
    const char *code; /* stable across releases; see docs/troubleshooting.md */
    const char *message;
    const char *fix;
    bool local; /* about this node, not the whole job */
} ferry_notice_t;

typedef enum ferry_outcome {
    FERRY_DECLINES, /* cannot run */
    FERRY_YIELDS,   /* can run, but leaves the job to another PML */
    FERRY_RUNS
} ferry_outcome_t;

/* What to change in UCX's configuration to avoid resources that would break the job. */
typedef struct ferry_fallback {
    const char *tls;         /* NULL to leave UCX_TLS alone */
    const char *net_devices; /* likewise */
    bool posix_by_name;      /* UCX_POSIX_USE_PROC_LINK=n */
    bool hopeless;           /* do not start UCX at all */
} ferry_fallback_t;

typedef struct ferry_verdict {
    ferry_outcome_t outcome;
    int priority;
    const char *summary;
    __extension__ union {
        ferry_decision_t *decisions; /* one for each resource */
        ferry_ruling_t *rulings;     /* its name in release 0.1 */
    };
    __extension__ union {
        size_t decision_count;
        size_t ruling_count;
    };
    ferry_notice_t *notices;
    size_t notice_count;
    ferry_fallback_t fallback;
} ferry_verdict_t;

/* UCX's variables, from the environment and the ucx.conf files. */
FERRY_API ferry_settings_t *ferry_settings_read(void);
FERRY_API void ferry_settings_free(ferry_settings_t *settings);

/* This machine. Starts UCX for a moment, to learn what it really opens under the settings. */
FERRY_API ferry_inventory_t *ferry_inventory_probe(const ferry_settings_t *settings);
/* The machine that `ucx_info -d` printed this for. On bad input, returns NULL and sets *error to
 * a message that the caller frees. */
FERRY_API ferry_inventory_t *ferry_inventory_parse(const char *text, size_t length, char **error);
FERRY_API void ferry_inventory_free(ferry_inventory_t *inventory);

FERRY_API ferry_verdict_t *ferry_judge(const ferry_inventory_t *inventory,
                                       const ferry_settings_t *settings);
FERRY_API void ferry_verdict_free(ferry_verdict_t *verdict);

#ifdef __cplusplus
}
#endif

#endif
