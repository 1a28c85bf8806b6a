#include "ompi/compat/compat.h"

#include "ompi/check/host.h"

#include "ompi/common/mca.h"
#include "ompi/common/worker.h"
#include "ompi/select/record.h"
#include "transport/connect.h"
#include "transport/ucp/resources.h"

void ferry_check_fence(void)
{
    ferry_fence_job();
}

void ferry_check_publish(const char *key, void *data, size_t size)
{
    if (size > 0) { /* if this fails, the lookup does */
        ferry_modex_send(false, key, data, size);
        ferry_modex_send(true, key, data, size);
    }
    ferry_fence_job(); /* the next one makes no progress */
    ferry_modex_exchange(true);
}

void *ferry_check_lookup(ferry_arena_t *arena, int rank, const char *key, size_t *size)
{
    void *data = ferry_modex_recv(ferry_name_of_rank(rank), key, size);
    if (data == NULL) {
        return NULL;
    }
    void *copy = memcpy(ferry_arena_calloc(arena, *size, 1), data, *size);
    free(data);
    return copy;
}

const char *ferry_check_transports(ferry_arena_t *arena, int rank)
{
    ferry_worker_lock(&ferry_ompi_worker);
    const ferry_peer_t *peer = ferry_peer_find(&ferry_ompi_worker, ferry_name_of_rank(rank));
    const char *words = peer != NULL && peer->status == UCS_OK
                            ? ferry_strdup(arena, ferry_peer_transports(peer).text)
                            : "";
    ferry_worker_unlock(&ferry_ompi_worker);
    ferry_names_t distinct = ferry_split(arena, words, " "); /* several lanes may be alike */
    return ferry_names_join(arena, &distinct, " ");
}

bool ferry_check_names_rdma(ferry_arena_t *arena, const char *transports)
{
    ferry_names_t words = ferry_split(arena, transports, " ");
    ferry_for_each (word, words.items, words.count) {
        const char *slash = strchr(*word, '/');
        if (slash != NULL && (ferry_resource_abilities(ferry_before(arena, *word, "/"), slash + 1) &
                              FERRY_CAN_RDMA)) {
            return true;
        }
    }
    return false;
}

bool ferry_check_has_rdma(void)
{
    return ferry_ompi_worker.abilities & FERRY_CAN_RDMA;
}

/* The host forgets the parameters of a component that it has unloaded. */
bool ferry_check_has_osc(void)
{
    int index;
    return mca_base_var_find_by_name("osc_ferry_priority", &index) == OPAL_SUCCESS;
}

static const char *string_or_null(const char *name)
{
    const char *value = ferry_mca_string(name);
    return *value != '\0' ? value : NULL;
}

void ferry_check_read_parameters(ferry_settings_t *settings)
{
    settings->tls = string_or_null("pml_ferry_tls");
    settings->devices = string_or_null("pml_ferry_devices");
    settings->silence = string_or_null("pml_ferry_silence");
    settings->named = true; /* it has won, so its priority is of no interest */
}

ferry_setting_t *ferry_check_mca_settings(ferry_arena_t *arena, size_t *count)
{
    return ferry_mca_settings(arena, count);
}
