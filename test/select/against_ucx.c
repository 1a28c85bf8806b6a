/* Compares ferry's reading of generated settings with what the real UCX opens.
 *
 * This program stands in for the call with which UCP lists a memory domain's resources, so UCP
 * filters a machine with RDMA cards and GPUs. ucp_init() opens no interface, and never notices.
 * To try another release, put its lib folder in LD_LIBRARY_PATH. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ucs/config/global_opts.h>
#include <uct/api/uct.h>

#include "select/probe.h"

enum {
    ENVIRONMENT_ROUNDS = 1500,
    FILE_ROUNDS = 60 /* each is a process: UCX reads its files once */
};

static const struct {
    const char *transport;
    const char *device;
    unsigned since;
} offered[] = {{"self", "memory0", 0},
               {"posix", "memory", 0},
               {"sysv", "memory", 0},
               {"xpmem", "memory", 0},
               {"cma", "memory", 0},
               {"knem", "memory", 0},
               {"tcp", "lo", 0},
               {"tcp", "eth0", 0},
               {"rc_verbs", "mlx5_0:1", 0},
               {"ud_verbs", "mlx5_0:1", 0},
               {"rc_mlx5", "mlx5_0:1", 0},
               {"ud_mlx5", "mlx5_0:1", 0},
               {"dc_mlx5", "mlx5_0:1", 0},
               {"rc_verbs", "mlx5_1:1", 0},
               {"ud_verbs", "mlx5_1:1", 0},
               {"ugni_smsg", "nic", 0},
               {"ugni_udt", "nic", 0},
               {"ugni_rdma", "nic", 0},
               {"cuda_copy", "cuda", 0},
               {"cuda_ipc", "cuda", 0},
               {"gdr_copy", "cuda", 0},
               {"rocm_copy", "rocm", 0},
               {"rocm_ipc", "rocm", 0},
               {"zz_novel", "nic", 0},
               {"ze_copy", "ze", 118},
               {"gga_mlx5", "mlx5_0:1", 122},
               {"srd", "nic", 122},
               {"rc_gda", "gda", 122},
               {"gaudi_gdr", "gaudi", 122}};

static const char *const transport_words[] = {
    "all",     "self",    "sm",   "shm",      "mm",       "posix",    "sysv",
    "cma",     "tcp",     "ib",   "rc",       "rc_v",     "rc_x",     "ud",
    "ud_v",    "ud_x",    "dc",   "dc_x",     "rc_verbs", "ud_verbs", "rc_mlx5",
    "ud_mlx5", "dc_mlx5", "ugni", "ugni_udt", "cuda",     "cuda_ipc", "cuda_copy",
    "rocm",    "ze",      "gga",  "gaudi",    "srd",      "zz_novel", "TCP",
    " rc",     "sm.ud",   "rc*",  "^tcp",     "",         NULL};
static const char *const device_words[] = {
    "all",   "lo",     "eth0",    "mlx5_0:1",     "mlx5_1:1", "mlx5_0",
    "nic",   "memory", "memory0", "cuda",         " eth0",    "MLX5_0:1",
    "mlx5*", "^lo",    "",        "mlx5_[0-1]:1", NULL};
static const char *const variables[] = {
    "UCX_TLS",         "MPI_UCX_TLS",     "UCX_NET_DEVICES", "MPI_UCX_NET_DEVICES",
    "UCX_SHM_DEVICES", "UCX_ACC_DEVICES", "UCX_SELF_DEVICES"};

static ferry_inventory_t *machine;
static ferry_arena_t arena;
static unsigned seed;
static bool listed; /* one domain gets all the resources */

__attribute__((visibility("default"))) ucs_status_t
uct_md_query_tl_resources(uct_md_h md, uct_tl_resource_desc_t **resources_p,
                          unsigned *num_resources_p)
{
    static const uct_device_type_t types[] = {UCT_DEVICE_TYPE_NET, UCT_DEVICE_TYPE_SHM,
                                              UCT_DEVICE_TYPE_ACC, UCT_DEVICE_TYPE_SELF};
    (void)md;
    *resources_p = ferry_must(calloc(FERRY_COUNT(offered), sizeof(**resources_p)));
    *num_resources_p = listed ? 0 : machine->resource_count;
    listed = true;
    for (size_t i = 0; i < *num_resources_p; i++) {
        uct_tl_resource_desc_t *resource = &(*resources_p)[i];
        snprintf(resource->tl_name, sizeof(resource->tl_name), "%s",
                 machine->resources[i].transport);
        snprintf(resource->dev_name, sizeof(resource->dev_name), "%s",
                 machine->resources[i].device);
        resource->dev_type = types[machine->resources[i].type];
        resource->sys_device = UCS_SYS_DEVICE_ID_UNKNOWN;
    }
    return UCS_OK;
}

static ferry_inventory_t *ask_ucx(const ferry_fallback_t *fallback)
{
    ferry_inventory_t *opened = ferry_inventory_new();
    ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_AM};
    ucp_config_t *config;
    ucp_context_h context;
    listed = false;
    ferry_ucx_errors_hold();
    if (ucp_config_read("MPI", NULL, &config) == UCS_OK) {
        if ((fallback->tls == NULL || ucp_config_modify(config, "TLS", fallback->tls) == UCS_OK) &&
            ucp_init(&parameters, config, &context) == UCS_OK) {
            ferry_probe_context(opened, context);
            ucp_cleanup(context);
        }
        ucp_config_release(config);
    }
    ferry_ucx_errors_release(&arena);
    return opened;
}

static bool agrees(bool *started)
{
    ferry_settings_t *settings = ferry_settings_read();
    ferry_verdict_t *verdict = ferry_judge(machine, settings);
    ferry_inventory_t *opened = ask_ucx(&verdict->fallback);
    /* Releases differ in how little they will start with, but that is never enough for ferry. */
    bool both_refuse = !opened->ucx_started && verdict->outcome == FERRY_DECLINES;
    bool same = true;
    for (size_t i = 0; i < verdict->decision_count && same; i++) {
        const ferry_decision_t *decision = &verdict->decisions[i];
        ferry_use_t real =
            ferry_inventory_resource(opened, decision->transport, decision->device)->opened;
        same = real == decision->use || both_refuse;
        if (!same) {
            printf("%s/%s: ferry says %d (%s), UCX %d\n", decision->transport, decision->device,
                   decision->use, decision->reason, real);
        }
    }
    *started = opened->ucx_started;
    ferry_inventory_free(opened);
    ferry_verdict_free(verdict);
    ferry_settings_free(settings);
    return same;
}

static bool chance(int one_in)
{
    return rand_r(&seed) % one_in == 0;
}

static const char *pick(const char *const *words)
{
    size_t count = 1;
    while (words[count] != NULL) {
        count++;
    }
    return words[(size_t)rand_r(&seed) % count];
}

static const char *random_value(const char *variable)
{
    bool of_tls = strstr(variable, "TLS") != NULL;
    const char *value = chance(of_tls ? 3 : 8) ? "^" : "";
    for (int words = 1 + rand_r(&seed) % 5; words > 0; words--) {
        const char *prefix = of_tls && chance(6) ? "\\" : "";
        const char *suffix = of_tls && chance(5) ? ":aux" : "";
        value = ferry_format(&arena, "%s%s%s%s%s", value, prefix,
                             pick(of_tls ? transport_words : device_words), suffix,
                             words > 1 ? "," : "");
    }
    return value;
}

static void randomise_environment(int rarity)
{
    for (size_t i = 0; i < FERRY_COUNT(variables); i++) {
        unsetenv(variables[i]);
        if (chance(rarity * (i == 0 ? 1 : i == 2 ? 2 : 8))) {
            setenv(variables[i], random_value(variables[i]), 1);
        }
    }
}

static void write_random_file(const char *folder)
{
    static const char *const layouts[] = {
        "%s=%s\n",   "%s = %s \r\n", "%s: %s\n",       "#%s=%s\n",           "%s=%s ; why\n",
        "  %s=%s\n", "%s=\"%s\"\n",  "export %s=%s\n", "[section]\n%s=%s\n", NULL};
    FILE *stream = ferry_must(fopen(ferry_format(&arena, "%s/ucx.conf", folder), "w"));
    fputs(chance(4) ? "\xef\xbb\xbf" : "", stream);
    for (int lines = rand_r(&seed) % 3; lines > 0; lines--) {
        const char *variable = variables[rand_r(&seed) % 4];
        const char *layout = pick(layouts);
        fprintf(stream, layout, variable, random_value(variable));
    }
    fclose(stream);
}

static int fail(const char *where)
{
    for (size_t i = 0; i < FERRY_COUNT(variables); i++) {
        if (getenv(variables[i]) != NULL) {
            printf("%s='%s'\n", variables[i], getenv(variables[i]));
        }
    }
    const char *first_seed = getenv("FERRY_TEST_SEED");
    printf("%s; FERRY_TEST_SEED=%s\n", where, first_seed != NULL ? first_seed : "1");
    return 1;
}

static int compare_environments(void)
{
    int starts = 0;
    for (int round = 0; round < ENVIRONMENT_ROUNDS; round++) {
        randomise_environment(1);
        /* Sometimes the fallback rewrites UCX_TLS, and UCX must read that as ferry meant it. */
        machine->limits = (ferry_limits_t){
            .shm_folder = chance(6) ? "/dev/shm" : NULL, .cores = 1, .memlock_known = chance(6)};
        bool started;
        if (!agrees(&started)) {
            return fail(machine->limits.shm_folder || machine->limits.memlock_known
                            ? "with a fallback"
                            : "without a fallback");
        }
        starts += started;
    }
    printf("UCX 1.%u started under %d of %d environments\n", machine->ucx_version % 100, starts,
           ENVIRONMENT_ROUNDS);
    return starts < ENVIRONMENT_ROUNDS / 2 ? fail("too few to prove anything") : 0;
}

static int compare_files(void)
{
    char folder[] = "ucx-conf-XXXXXX";
    static const char *const places[] = {"home", "named", "."};
    if (mkdtemp(folder) == NULL || chdir(folder) != 0 || mkdir(places[0], 0700) != 0 ||
        mkdir(places[1], 0700) != 0) {
        return fail("cannot make folders");
    }
    setenv("HOME", places[0], 1);
    setenv("UCX_CONFIG_DIR", places[1], 1);
    for (int round = 0; round < FILE_ROUNDS; round++) {
        randomise_environment(4);
        for (size_t i = 0; i < FERRY_COUNT(places); i++) {
            write_random_file(places[i]);
        }
        char *arguments[] = {"against_ucx", "once", NULL};
        pid_t child;
        int status;
        if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) != 0 ||
            waitpid(child, &status, 0) != child || status != 0) {
            return fail(ferry_format(&arena, "with the files in %s", folder));
        }
    }
    for (size_t i = 0; i < FERRY_COUNT(places); i++) {
        remove(ferry_format(&arena, "%s/ucx.conf", places[i]));
        remove(places[i]);
    }
    return chdir("..") != 0 || remove(folder) != 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    ucs_global_opts_set_value("LOG_LEVEL", "fatal");
    const char *first_seed = getenv("FERRY_TEST_SEED");
    seed = first_seed != NULL ? (unsigned)strtoul(first_seed, NULL, 10) : 1;
    machine = ferry_inventory_new();
    for (size_t i = 0; i < FERRY_COUNT(offered); i++) {
        if (offered[i].since <= machine->ucx_version) {
            ferry_inventory_resource(machine, offered[i].transport, offered[i].device);
        }
    }
    ferry_inventory_device(machine, "mlx5_0:1")->rdma = true;

    bool started;
    int status = argc > 1 ? !agrees(&started) : compare_environments() || compare_files();
    ferry_inventory_free(machine);
    ferry_arena_free(&arena);
    return status;
}
