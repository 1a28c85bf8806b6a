/* Tells a device's network by its PCI id or, in a listing, by its name. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "select/inventory.h"

enum {
    PCI_VENDOR_CISCO = 0x1137
};

/* The first PCI id that matches counts. The names are those that the kernel and rdma-core give. */
static const struct {
    ferry_fabric_t fabric;
    const char *pci_ids;
    const char *names;
} fabrics[] = {
    {{"Omni-Path", "pml/cm with mtl/psm2 or mtl/ofi"},
     "@(8086:24f[01]|434e:*)",
     "@(hfi1_*|opap[0-9]*)"},
    {{"EFA", "pml/cm with mtl/ofi"}, "1d0f:efa?", "@(efa_*|rdmap[0-9]*)"},
    {{"Slingshot", "pml/cm with mtl/ofi"}, "@(17db:0501|1590:0371)", "@(cxi[0-9_]*|hsn[0-9]*)"},
    {{"usNIC", "pml/ob1 with btl/usnic"}, "1137:00cf", "usnic_*"},
    {{"uGNI", "pml/ob1 with btl/ugni"}, "17db:*", "@(aries*|gemini*|kgni[0-9]*)"},
};

const ferry_fabric_t *ferry_fabric_of(const ferry_device_t *device)
{
    char pci_id[32];
    snprintf(pci_id, sizeof(pci_id), "%04x:%04x", device->pci_vendor, device->pci_device);
    /* A usNIC's verbs device hangs off the card's Ethernet function, which has another id. */
    bool by_name = device->pci_vendor == 0 || device->pci_vendor == PCI_VENDOR_CISCO;
    const ferry_fabric_t *named = NULL;
    ferry_for_each (known, fabrics, FERRY_COUNT(fabrics)) {
        if (ferry_matches(pci_id, known->pci_ids)) {
            return &known->fabric;
        }
        /* For a time, udev called every card rdmap... EFA has no RC. */
        if (by_name && ferry_matches(device->name, known->names) &&
            !(device->opens_rc && strcmp(known->fabric.name, "EFA") == 0)) {
            named = &known->fabric;
        }
    }
    return named;
}

bool ferry_device_is_infiniband(const ferry_device_t *device)
{
    if (device->link_layer != NULL) {
        return strcmp(device->link_layer, "InfiniBand") == 0;
    }
    /* A listing has only names. An mlx card may be either, and gets the benefit of the doubt. */
    return fnmatch("@(mlx[0-9]_[0-9]*|mlx[0-9]_ib*|ib*|qib[0-9]*)", device->name, FNM_EXTMATCH) ==
           0;
}
