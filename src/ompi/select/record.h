/* The record that every rank publishes of its verdict, also when it does not use ferry. */
#ifndef FERRY_OMPI_SELECT_RECORD_H
#define FERRY_OMPI_SELECT_RECORD_H

#include "link/link.h"
#include "select/inventory.h"

typedef struct ferry_record {
    ferry_transport_set_t transports; /* that UCX opened for traffic */
    uint32_t job_notices; /* digests, so that like ranks do not all print the same; 0 for none */
    uint32_t local_notices;
    uint32_t network_stack; /* the same for processes that share their IP addresses by right */
    uint8_t uses_ferry;
    uint8_t stops; /* ferry was named and cannot run, so this rank never leaves MPI_Init */
    char text[]; /* why it does not use ferry; then "eth0=10.0.0.1,..." if TCP is the only way in */
} ferry_record_t;

/* A later call replaces the record. `excuse` is NULL if this rank uses ferry. */
void ferry_record_publish(const ferry_inventory_t *inventory, const ferry_verdict_t *verdict,
                          const char *excuse, bool stops);
/* What a rank on another node would fetch. It lasts until ferry_record_forget. */
const ferry_record_t *ferry_record_own(void);
void ferry_record_forget(void);
/* To be freed. NULL if that process never tried ferry. */
ferry_record_t *ferry_record_fetch(ferry_name_t name);

const char *ferry_record_addresses(const ferry_record_t *record);

#endif
