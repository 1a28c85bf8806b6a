#ifndef FERRY_EXPORT_H
#define FERRY_EXPORT_H

/* A symbol of libferry that ferry's own components and programs use. Unlike include/ferry, it
 * may change in any release. */
#define FERRY_INTERNAL __attribute__((visibility("default")))

#endif
