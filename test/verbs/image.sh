# shellcheck shell=bash
# Makes the guest's kernel and initramfs from Debian's packages.

GUEST_MODULES=(virtio_pci 9pnet_virtio 9p crc32_generic dummy ib_uverbs rdma_rxe)

# Prints why this machine cannot run the guest, or nothing.
guest_obstacle() {
    local tool
    [[ $(uname -m) == x86_64 ]] || echo "the guest runs this machine's programs, and needs x86-64"
    for tool in qemu-system-x86_64 busybox cpio depmod rdma apt-get xz; do
        if ! PATH=$PATH:/usr/sbin command -v "$tool" >/dev/null; then
            echo "$tool is missing; install the packages in test/verbs/packages.txt"
            return
        fi
    done
}

# unpack_kernel FOLDER: the package is unpacked, never installed.
unpack_kernel() {
    local package
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image-/ { print $2; exit }')
    if [[ -z $package ]] || ! env -C "$1" apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"; then
        echo "cannot download the kernel that linux-image-amd64 names; run apt-get update" >&2
        return 1
    fi
    dpkg-deb -x "$1"/*.deb "$1"
}

# make_image FOLDER: leaves vmlinuz and initramfs there, unless it has them already.
make_image() (
    set -e -o pipefail
    mkdir -p "$1"
    exec 9>"$1/lock"
    flock 9
    [[ ! $1/initramfs -nt ${BASH_SOURCE[0]} ]] || exit 0

    PATH=$PATH:/usr/sbin
    work=$(mktemp -d "$1/work.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    unpack_kernel "$work"
    [[ -d $work/lib/modules ]] || ln -s usr/lib "$work/lib"
    release=$(ls "$work/lib/modules")
    depmod -b "$work" "$release"

    root=$work/root
    mkdir -p "$root"/{modules,job}
    cp "$(command -v busybox)" "$root/busybox"
    {
        echo '#!/busybox sh'
        modprobe -d "$work" -S "$release" -C /dev/null --show-depends -a "${GUEST_MODULES[@]}" |
            awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
            while read -r module; do
                name=$(basename "$module" .xz)
                xz -dcf "$module" >"$root/modules/$name"
                echo "/busybox insmod /modules/$name"
            done
        echo '/busybox mount -t 9p -o trans=virtio job /job'
        echo 'exec /busybox sh /job/boot.sh'
    } >"$root/init"
    chmod +x "$root/init"
    mv "$work/boot/vmlinuz-$release" "$1/vmlinuz"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs"
    mv "$work/initramfs" "$1/initramfs"
)
