# shellcheck shell=bash
# Test hosts in namespaces, for use inside a check. test/README.md describes the functions.
#
#     mpirun ---- control bridge ----+-- ctl0  host1  eth0 --+---- data bridge
#                                    +-- ctl0  host2  eth0 --+
#
# Faults are laid on the data bridge, so that mpirun still hears from every host.

# with_hosts COUNT COMMAND...: the outer namespaces have no way out, and all in them ends with it.
with_hosts() {
    need_root
    {
        declare -p SOURCE HERE BUILD OUTPUT SKIPS MPIRUN OMPI_SERIES FERRY_BIN FERRY_COMPONENTS
        declare -f
        # shellcheck disable=SC2016
        echo 'set -eE -o pipefail; trap "echo failed with status \$?: \$BASH_COMMAND >&2" ERR'
        printf 'build_hosts %q\n' "$1"
        printf '%q ' "${@:2}"
        printf '\nexpect_nothing_left\n'
    } >on-hosts.sh
    unshare --net --uts --ipc --pid --fork --kill-child --mount-proc bash on-hosts.sh
}

# on HOST COMMAND...
on() {
    "$SOURCE/test/hosts/enter" "$1" "$(printf '%q ' "${@:2}")"
}

# plug HOST_NUMBER INTERFACE BRIDGE SUBNET
plug() {
    ip link add name "$3$1" up master "$3" type veth peer name "$2" netns "$(<"/run/host$1.pid")"
    on "host$1" sh -ec "ip address add $4.$1/24 dev $2; ip link set $2 up"
}

# A sleeping process keeps the host's namespaces.
build_host() {
    unshare --net --uts --ipc --mount sh -ec "hostname host$1; ip link set lo up
        mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /dev/shm
        sleep infinity & echo \$! >/run/host$1.pid"
    plug "$1" ctl0 control 10.1.0
    plug "$1" eth0 data 10.2.0
    echo "10.1.0.$1 host$1" >>/etc/hosts
    HOSTS+=("host$1")
}

build_hosts() {
    hostname head
    mount -t tmpfs tmpfs /run
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /dev/shm
    printf '%s\n' "127.0.0.1 localhost" "10.1.0.254 head" >/run/hosts
    mount --bind /run/hosts /etc/hosts
    export TMPDIR=/run
    ip -batch - <<END
link set lo up
link add name control up type bridge
link add name data up type bridge
address add 10.1.0.254/24 dev control
END
    HOSTS=()
    local number
    for ((number = 1; number <= $1; number++)); do
        build_host "$number"
    done
    for number in "${HOSTS[@]}"; do
        await "the links of $number to come up" links_are_up "$number"
    done
}

# UCX leaves out an interface that is not yet running.
links_are_up() {
    [[ $(on "$1" cat /sys/class/net/{ctl0,eth0}/operstate) == $'up\nup' ]]
}

# hosts_command RANKS_PER_HOST: sets MPI_COMMAND to an mpirun that fills the hosts in order.
hosts_command() {
    local slots=("${HOSTS[@]/%/:$1}")
    mpi_command default $(($1 * ${#HOSTS[@]}))
    MPI_COMMAND=("${MPI_ENVIRONMENT[@]}" FERRY_TEST_PATH=hosts UCX_NET_DEVICES=eth0
        "$(launcher_interface 10.1.0.0/24)" OMPI_MCA_btl_tcp_if_include=10.2.0.0/24
        "OMPI_MCA_plm_rsh_agent=$SOURCE/test/hosts/enter" OMPI_MCA_plm_rsh_no_tree_spawn=1
        "PRTE_MCA_plm_ssh_agent=$SOURCE/test/hosts/enter" PRTE_MCA_plm_ssh_no_tree_spawn=1
        "$MPIRUN" --bind-to none --host "$(IFS=, && echo "${slots[*]}")")
}

# hosts_run RANKS_PER_HOST [MPIRUN_OPTION...] PROGRAM [ARGUMENT...]
hosts_run() {
    hosts_command "$1"
    # When a rank is killed mpirun exits with 137, which capture would take for its own doing.
    # shellcheck disable=SC2016
    capture sh -c '"$@" || exit $(($? == 137 ? 9 : $?))' sh "${MPI_COMMAND[@]}" "${@:2}"
}

hosts_test() {
    hosts_run "$@"
    expect_cases_passed
}

# The same in the background. hosts_finish waits for it and sets STATUS.
hosts_start() {
    {
        hosts_run "$@"
        echo "$STATUS" >status
    } &
    JOB=$!
}

hosts_finish() {
    local start=${EPOCHREALTIME//[!0-9]/}
    wait "$JOB"
    STATUS=$(<status)
    echo "the job ended $(((${EPOCHREALTIME//[!0-9]/} - start) / 1000)) ms later, status $STATUS"
}

# await WHAT COMMAND...: repeats the command until it succeeds.
await() {
    local deadline=$((SECONDS + 60 * ${FERRY_TEST_SLOWDOWN:-1}))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "gave up waiting for $1"
        sleep 0.05
    done
}

# filter HOST RULE: an nftables rule for what the host receives on its data link.
filter() {
    on "$1" nft -f - <<END
table inet fault {
    chain input {
        type filter hook input priority 0;
        iifname eth0 $2
    }
}
END
}

# Fails if the rule, which needs a counter, never met a packet.
unfilter() {
    on "$1" nft list table inet fault | grep 'counter packets [1-9]' || fail "the fault did nothing"
    on "$1" nft delete table inet fault
}

job_has_ended() {
    ! grep -qsz ^FERRY_TEST_PATH=hosts /proc/[0-9]*/environ
}

expect_nothing_left() {
    # The daemons end a moment after mpirun.
    await "the job's processes to end" job_has_ended
    local host
    for host in "${HOSTS[@]}"; do
        ! on "$host" sh -c 'ls -A /dev/shm; tail -n +2 /proc/sysvipc/shm' | grep . ||
            fail "the shared memory above was left on $host"
    done
}
