/* Whether pml/ferry runs in this process, and whether its peers came to the same verdict. */
#ifndef FERRY_OMPI_SELECT_SELECTION_H
#define FERRY_OMPI_SELECT_SELECTION_H

#include "ompi/common/process.h"
#include "select/probe.h"

/* What selection needs of the PML. */
typedef struct ferry_selection_pml {
    ferry_ucp_start_t open; /* may be called again after a failure */
    void *open_argument;
    void (*close)(void); /* also if it is not open */
    bool params_are_valid;
    void (*review_params)(ferry_verdict_t *verdict); /* declines if they are not */
    bool verbose;                                    /* on this rank */
} ferry_selection_pml_t;

/* The component calls these from the hooks of the same names, in this order. */

/* False in an Open MPI that ferry was not built for. */
bool ferry_selection_open(void);
/* Opens the PML and sets the priority, or declines. With pml=ferry, declining aborts the job. */
bool ferry_selection_init(const ferry_selection_pml_t *pml, int *priority);
/* After the modex. Aborts the job if its ranks selected different PMLs. */
void ferry_selection_enable(void);
/* Straight after the selection if ferry lost or declined, and otherwise in MPI_Finalize. */
void ferry_selection_close(void);

/* Before the first contact with a peer. If false, it is unreachable, and that has been reported. */
bool ferry_selection_check_peer(ferry_name_t name);

#endif
