#include "watch/watch.h"

void ferry_watch_open(const ferry_watch_host_t *host, const ferry_watch_settings_t *settings)
{
    (void)host, (void)settings;
}

void ferry_watch_close(void)
{
}
