/* A program of libferry's users, built with what pkg-config says. */
#include <stdio.h>
#include <stdlib.h>

#include <ferry/select.h>

int main(void)
{
    ferry_settings_t *settings = ferry_settings_read();
    ferry_inventory_t *inventory = ferry_inventory_probe(settings);
    ferry_verdict_t *verdict = ferry_judge(inventory, settings);
    printf("priority %d\n", verdict->priority);
    ferry_verdict_free(verdict);
    ferry_inventory_free(inventory);
    ferry_settings_free(settings);
    return EXIT_SUCCESS;
}
