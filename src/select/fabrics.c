#include "select/fabrics.h"

#include <fnmatch.h>
#include <string.h>

static const ferry_fabric_t omni_path = {"Omni-Path", "pml/cm with mtl/psm2 or mtl/ofi"};
static const ferry_fabric_t efa = {"EFA", "pml/cm with mtl/ofi"};
static const ferry_fabric_t slingshot = {"Slingshot", "pml/cm with mtl/ofi"};
static const ferry_fabric_t usnic = {"usNIC", "pml/ob1 with btl/usnic"};
static const ferry_fabric_t ugni = {"uGNI", "pml/ob1 with btl/ugni"};

/* The first match counts. */
static const struct {
    unsigned vendor;
    unsigned first_device;
    unsigned last_device;
    const ferry_fabric_t *fabric;
} by_pci_id[] = {
    {0x8086, 0x24f0, 0x24f1, &omni_path}, {0x434e, 0x0000, 0xffff, &omni_path},
    {0x1d0f, 0xefa0, 0xefaf, &efa},       {0x17db, 0x0501, 0x0501, &slingshot},
    {0x1590, 0x0371, 0x0371, &slingshot}, {0x1137, 0x00cf, 0x00cf, &usnic},
    {0x17db, 0x0000, 0xffff, &ugni},
};

/* For listings, which have no PCI ids: the names that the kernel and rdma-core give. */
static const struct {
    const char *pattern;
    const ferry_fabric_t *fabric;
} by_name[] = {
    {"hfi1_*", &omni_path}, {"opap[0-9]*", &omni_path}, {"efa_*", &efa},
    {"rdmap[0-9]*", &efa},  {"cxi[0-9_]*", &slingshot}, {"hsn[0-9]*", &slingshot},
    {"usnic_*", &usnic},    {"aries*", &ugni},          {"gemini*", &ugni},
    {"kgni[0-9]*", &ugni},
};

const ferry_fabric_t *ferry_fabric_of(const ferry_device_t *device)
{
    for (size_t i = 0; i < FERRY_COUNT(by_pci_id); i++) {
        if (device->pci_vendor == by_pci_id[i].vendor &&
            device->pci_device >= by_pci_id[i].first_device &&
            device->pci_device <= by_pci_id[i].last_device) {
            return by_pci_id[i].fabric;
        }
    }
    /* A usNIC's verbs device hangs off the card's Ethernet function, which has another id. */
    bool named_only = device->pci_vendor == 0 || device->pci_vendor == 0x1137;
    for (size_t i = 0; i < FERRY_COUNT(by_name) && named_only; i++) {
        /* For a time, udev called every card rdmap... EFA has no RC. */
        if (fnmatch(by_name[i].pattern, device->name, FNM_CASEFOLD) == 0 &&
            !(by_name[i].fabric == &efa && device->opens_rc)) {
            return by_name[i].fabric;
        }
    }
    return NULL;
}

bool ferry_device_is_infiniband(const ferry_device_t *device)
{
    if (device->link_layer != NULL) {
        return strcmp(device->link_layer, "InfiniBand") == 0;
    }
    /* A listing has only names. An mlx card may be either, and gets the benefit of the doubt. */
    static const char *const patterns[] = {"mlx[0-9]_[0-9]*", "mlx[0-9]_ib*", "ib*", "qib[0-9]*"};
    for (size_t i = 0; i < FERRY_COUNT(patterns); i++) {
        if (fnmatch(patterns[i], device->name, 0) == 0) {
            return true;
        }
    }
    return false;
}
