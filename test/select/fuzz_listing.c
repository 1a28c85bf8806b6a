#include "fuzz_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *error = NULL;
    ferry_inventory_t *inventory = ferry_inventory_parse((const char *)data, size, &error);
    if (inventory == NULL) {
        require_one_line(error);
        free(error);
        return 0;
    }
    ferry_settings_t settings = {.openib = true};
    if (size % 2 == 1) {
        settings.ucx_tls = (ferry_setting_t){.name = "UCX_TLS", .value = "sm,tcp,rc_verbs,zz"};
        settings.ucx_devices[0] =
            (ferry_setting_t){.name = "UCX_NET_DEVICES", .value = "mlx5_0,eth0"};
    }
    check_verdict(inventory, &settings);
    return 0;
}
