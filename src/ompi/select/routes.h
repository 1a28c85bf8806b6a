#ifndef FERRY_OMPI_SELECT_ROUTES_H
#define FERRY_OMPI_SELECT_ROUTES_H

/* Says so if this rank and another have opened different transports, and must use a slower one than
 * either would alone. For a rank that uses ferry, after the host's fence. */
void ferry_routes_compare(void);

#endif
