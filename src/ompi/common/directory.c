#include "ompi/common/directory.h"

#include "ompi/compat/compat.h"

#include "link/card.h"
#include "link/say.h"

/* Without a version, so that a rank with another release is found, and told so. */
#define CARD_KEY "pml.ferry.card"

static ucs_status_t publish(bool for_neighbours)
{
    size_t size;
    ferry_card_t *card = ferry_card_make(for_neighbours, &size);
    if (card == NULL) {
        return UCS_ERR_NO_MEMORY;
    }
    bool published = ferry_modex_send(for_neighbours, CARD_KEY, card, size);
    free(card);
    return published ? UCS_OK : UCS_ERR_IO_ERROR;
}

/* Other nodes get only network addresses: they are shorter, and UCX cannot then take two hosts
 * with the same machine id for one. */
ucs_status_t ferry_directory_publish(void)
{
    ucs_status_t status = publish(false);
    return status == UCS_OK ? publish(true) : status;
}

void *ferry_directory_fetch_card(ferry_name_t name, size_t *size)
{
    void *card = ferry_modex_recv(name, CARD_KEY, size);
    if (card == NULL) {
        ferry_say(
            "the run-time has no UCX address for %s. Every process must use pml/ferry, and "
            "jobs that connect must share one run-time (mpirun --ompi-server, or --dvm in 5.0).",
            ferry_directory_label(name).text);
    }
    return card;
}

bool ferry_directory_shares_cache(ferry_name_t name)
{
    const opal_proc_t *process = ompi_proc_lookup(ferry_host_process_name(name));
    return process != NULL && OPAL_PROC_ON_LOCAL_L3CACHE(process->proc_flags);
}

ferry_label_t ferry_directory_label(ferry_name_t name)
{
    char *host = NULL;
    const char *shown = opal_process_info.nodename;
    if (!ferry_same_name(name, ferry_host_name(OPAL_PROC_MY_NAME))) {
        shown = host = ferry_modex_hostname(name);
    }
    char job[32] = "";
    if (name.job != OPAL_PROC_MY_NAME.jobid) {
        snprintf(job, sizeof(job), " of job %u", name.job);
    }
    ferry_label_t label;
    snprintf(label.text, sizeof(label.text), "rank %u%s on %.64s", name.rank, job,
             shown == NULL ? "an unknown host" : shown);
    free(host);
    return label;
}
