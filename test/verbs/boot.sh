# shellcheck shell=sh
# The guest's first process, under busybox. test/verbs/guest has put these in /job:
# shares (a tag, mount options and a path on each line) and command (a bash script).

set_up() {
    cd /
    /busybox mkdir -p proc sys dev tmp run root
    /busybox mount -t proc proc /proc
    /busybox mount -t sysfs sysfs /sys
    /busybox mount -t devtmpfs devtmpfs /dev
    /busybox mkdir /dev/shm /dev/pts
    /busybox mount -t tmpfs tmpfs /dev/shm
    /busybox mount -t devpts devpts /dev/pts
    /busybox ln -s /proc/self/fd /dev/fd
    /busybox ln -s usr/bin usr/sbin usr/lib usr/lib64 .
    while read -r tag options path; do
        /busybox mkdir -p "$path"
        /busybox mount -t 9p -o "trans=virtio,msize=512000,$options" "$tag" "$path"
    done </job/shares

    /busybox hostname guest
    /busybox ip link set lo up
    /busybox ip address add 192.0.2.1/24 dev dummy0
    /busybox ip link set dummy0 mtu 9000 up
    /usr/bin/env PATH=/usr/bin:/usr/sbin rdma link add rxe0 type rxe netdev dummy0
}

set -e
set_up
set +e
# The second serial port is the caller's standard output. The pipe hides that it is a terminal.
exec 3>/dev/ttyS1
/busybox stty -F /dev/ttyS1 raw
{
    /usr/bin/prlimit --memlock=unlimited /usr/bin/bash /job/command </dev/null 2>&1 3>&-
    echo $? >/job/status
} | /busybox cat >&3
exec 3>&-
/busybox sync
/busybox reboot -f
