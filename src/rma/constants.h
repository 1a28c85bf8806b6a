/* The constants of MPI that one-sided communication uses. Their values are the host's, which
 * src/ompi/osc checks at compile time, so no call pays for a translation. */
#ifndef FERRY_RMA_CONSTANTS_H
#define FERRY_RMA_CONSTANTS_H

/* Error classes. A function of src/rma that returns an int returns one of these, or whatever a
 * collective of the host has returned. */
enum {
    FERRY_RMA_OK = 0,
    FERRY_RMA_ERR_BUFFER = 1,
    FERRY_RMA_ERR_RANK = 6,
    FERRY_RMA_ERR_OTHER = 16,
    FERRY_RMA_ERR_BASE = 24,
    FERRY_RMA_ERR_NO_MEM = 39,
    FERRY_RMA_ERR_SYNC = 47,
    FERRY_RMA_ERR_SIZE = 49,
    FERRY_RMA_ERR_WIN = 53,
    FERRY_RMA_ERR_RANGE = 68,
    FERRY_RMA_ERR_ATTACH = 69,
    FERRY_RMA_ERR_FLAVOR = 70,
    FERRY_RMA_ERR_SHARED = 71
};

enum {
    FERRY_FLAVOR_CREATE = 1,
    FERRY_FLAVOR_ALLOCATE,
    FERRY_FLAVOR_DYNAMIC,
    FERRY_FLAVOR_SHARED
};

/* Assertions */
enum {
    FERRY_MODE_NOCHECK = 1,
    FERRY_MODE_NOPRECEDE = 2,
    FERRY_MODE_NOSUCCEED = 16
};

#define FERRY_RMA_PROC_NULL (-2)

static inline int ferry_first_error(int earlier, int later)
{
    return earlier != FERRY_RMA_OK ? earlier : later;
}

#endif
