/* The transport from a process to itself. */
#ifndef FERRY_TRANSPORT_SELF_SELF_H
#define FERRY_TRANSPORT_SELF_SELF_H

#include "transport/transport.h"

extern FERRY_INTERNAL const ferry_transport_ops_t ferry_self_transport;

#endif
