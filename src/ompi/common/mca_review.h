#ifndef FERRY_OMPI_COMMON_MCA_REVIEW_H
#define FERRY_OMPI_COMMON_MCA_REVIEW_H

#include <ferry/select.h>

/* Adds a notice for each setting that is meant for ferry and has not taken effect. Both components
 * must have registered their parameters, if the host loads them. */
void ferry_mca_review(ferry_verdict_t *verdict);

#endif
