/* What dladdr tells, without the loader's lock. dlopen holds that while it runs constructors, and
 * one that calls MPI waits for the worker, so no thread may wait for it under the worker's lock. */
#ifndef FERRY_DIAG_SYMBOL_H
#define FERRY_DIAG_SYMBOL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ferry_symbol {
    const char *object; /* its path; "" for the program */
    const char *name;   /* of an exported function; "" for any other */
    uintptr_t offset;   /* of the address in the object */
} ferry_symbol_t;

/* False if no object holds the address. The strings last while that stays loaded. */
bool ferry_symbol_at(uintptr_t address, ferry_symbol_t *symbol);

#endif
