/* The input is a ucx.conf. Its length picks the release of UCX and the host's limits. */
#include "fuzz_checks.h"

#include "select/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char listing[] = "Transport: self\nDevice: memory0\n"
                                  "Transport: posix\nDevice: memory\n"
                                  "Transport: tcp\nDevice: eth0\nDevice: docker0\n"
                                  "Transport: rc_verbs\nDevice: mlx5_0:1\n"
                                  "Transport: ud_verbs\nDevice: mlx5_0:1\nDevice: hfi1_0:1\n"
                                  "< failed to open memory domain mlx5_1 >\n";
    FILE *stream = size > 0 ? fmemopen((void *)data, size, "r") : NULL;
    if (stream == NULL) {
        return 0;
    }
    ferry_settings_t *settings = ferry_settings_from_conf(stream, "ucx.conf");
    fclose(stream);
    /* Two of the variables stand in for MCA parameters, and the whole input for the environment,
     * whose values may be longer and hold any byte. */
    char *raw = ferry_must(strndup((const char *)data, size));
    settings->tls = settings->ucx_devices[FERRY_DEVICE_ACCELERATOR].value;
    settings->devices = settings->ucx_devices[FERRY_DEVICE_LOOPBACK].value;
    if (settings->ucx_tls.value == NULL) {
        settings->ucx_tls = (ferry_setting_t){.name = "UCX_TLS", .value = raw};
        settings->ucx_devices[FERRY_DEVICE_NETWORK] =
            (ferry_setting_t){.name = "UCX_NET_DEVICES", .value = raw};
    }

    char *error;
    ferry_inventory_t *inventory = ferry_inventory_parse(listing, strlen(listing), &error);
    inventory->ucx_version = FERRY_UCX(1, size % 2 == 0 ? 13 : 22);
    inventory->limits.memlock_known = size % 3 == 0;
    check_verdict(inventory, settings);
    free(raw);
    ferry_settings_free(settings);
    return 0;
}
