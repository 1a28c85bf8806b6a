/* What a job prints at its end: messages that were never received, and on request its traffic.
 * Ranks with something to tell send it to rank 0, so that there is one account, not one each. */
#ifndef FERRY_OMPI_PML_SUMMARY_H
#define FERRY_OMPI_PML_SUMMARY_H

#include <stdbool.h>

void ferry_summary_listen(void);
/* Before the first fence of the shutdown, which must wait while ferry_summary_is_in_transit. */
void ferry_summary_submit(void);
bool ferry_summary_is_in_transit(void);
/* After the last. */
void ferry_summary_print(void);

#endif
