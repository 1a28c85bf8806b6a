# shellcheck shell=bash
# A fresh Debian in a folder. It needs root, and the packages debootstrap, mount and util-linux.
# Source it, then call:
#
#     make_debian_root SUITE DIR
#     in_debian_root DIR [--bind PATH]... COMMAND...
#
# Nothing is ever mounted where the caller could see it, so "rm -rf DIR" is always safe.

# make_debian_root SUITE DIR: keeps a complete root of that suite that is there already. Its apt
# has package lists, and retries downloads.
make_debian_root() {
    local suite=$1 root=$2 attempt
    [[ ! -f $root/.complete-$suite ]] || return 0
    if [[ ! -d $root/.outside && -n $(ls -A "$root" 2>/dev/null) ]]; then
        echo "make_debian_root: $root holds other files; name a new folder" >&2
        return 1
    fi
    for attempt in 0 1 2; do
        sleep $((attempt * 10))
        rm -rf --one-file-system "$root"
        if configure_debian_root "$root" &&
            unshare --mount debootstrap --variant=minbase "$suite" "$root" &&
            configure_debian_root "$root" && # again, since debootstrap deletes policy-rc.d
            in_debian_root "$root" apt-get -q --error-on=any update; then
            touch "$root/.complete-$suite"
            return
        fi
    done
    return 1
}

# The root is thrown away, so it needs no fsync, no documentation and no running daemon.
configure_debian_root() {
    mkdir -p "$1"/{.outside,etc/dpkg/dpkg.cfg.d,etc/apt/apt.conf.d,usr/sbin} || return
    printf '%s\n' force-unsafe-io path-exclude=/usr/share/{doc,info,locale}/\* \
        'path-include=/usr/share/doc/*ferry*' >"$1/etc/dpkg/dpkg.cfg.d/throwaway"
    {
        printf '%s\n' 'Acquire::Retries "5";' 'Acquire::Languages "none";'
        apt-config dump Acquire::http Acquire::https | grep -i ::proxy || true
    } >"$1/etc/apt/apt.conf.d/throwaway"
    printf '%s\n' '#!/bin/sh' 'exit 101' >"$1/usr/sbin/policy-rc.d"
    chmod +x "$1/usr/sbin/policy-rc.d" && cp /etc/hosts "$1/etc/hosts"
}

# in_debian_root DIR [--bind PATH]... COMMAND...: each PATH appears under its own name. The command
# starts in the caller's folder if the root has it, with the caller's environment less its PATH,
# TMPDIR and locale, and with an empty /dev/shm.
in_debian_root() {
    unshare --mount bash -euc "$(declare -f enter_debian_root)"'; enter_debian_root "$@"' \
        in_debian_root "$@"
}

# After a chroot, the command could not make or enter namespaces of its own; hence pivot_root.
enter_debian_root() {
    local root path folder=$PWD
    export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    root=$(realpath -e "$1")
    shift
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs tmpfs "$root/dev/shm"
    while [[ $1 == --bind ]]; do
        path=$(realpath -es "$2")
        mkdir -p "$root${path%/*}"
        if [[ -d $path ]]; then
            mkdir -p "$root$path"
        else
            touch "$root$path"
        fi
        mount --bind "$path" "$root$path"
        shift 2
    done
    cd "$root" || return
    pivot_root . .outside
    hash -r
    umount --lazy /.outside
    cd "$folder" 2>/dev/null || cd /
    unset TMPDIR LANGUAGE "${!LC_@}"
    LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive exec "$@"
}
