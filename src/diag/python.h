/* The line of the Python script that this thread is running, through the interpreter's public API.
 */
#ifndef FERRY_DIAG_PYTHON_H
#define FERRY_DIAG_PYTHON_H

#include "diag/call_site.h"

/* Leaves `script` as it is unless this is the only thread of a Python 3.10 or later. */
void ferry_python_line(ferry_script_line_t *script);

#endif
