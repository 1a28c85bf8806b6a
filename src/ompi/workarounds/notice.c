#include "ompi/workarounds/notice.h"

#include <ompi_config.h>

#include <opal/util/proc.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Not through the worker's log: there is no worker if another PML has won. */
void ferry_workaround_left_out(bool reports, const char *format, ...)
{
    if (!reports) {
        return;
    }
    char text[500];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "ferry: rank %u on %s: %s\n", OPAL_PROC_MY_NAME.vpid,
            opal_process_info.nodename, text);
}
