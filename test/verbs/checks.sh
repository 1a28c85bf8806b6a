# shellcheck shell=bash
# The checks of verbs.suite, which runs this inside the guest.
set -u

SOURCE=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=test/harness/results.sh
. "$SOURCE/test/harness/results.sh"
# shellcheck source=test/harness/jobs.sh
. "$SOURCE/test/harness/jobs.sh"

export FERRY_TEST_SLOWDOWN=${FERRY_TEST_SLOWDOWN:-20}
# The guest's setting for UD is unused in a job that cannot use the port.
export UCX_WARN_UNUSED_ENV_VARS=n
# The harness multiplies this by the slowdown.
TIMEOUT=20

hello=$BUILD/test/mpi/hello
remap=$BUILD/test/verbs/remap

# Selection

chosen_with_no_flag() {
    capture "$MPIRUN" --host a,b "$hello"
    expect_cases_passed
    capture "$FERRY_BIN/ferry-info"
    expect_status 0
    expect_output '^rc_verbs +rxe0:1 +yes'
    expect_output '^ud_verbs +rxe0:1 +yes'
}
check "chosen with no flag, in silence" chosen_with_no_flag

# Loading components is most of an emulated job's time, so from here on the host has only these.
hide_unused_components() {
    local folder name
    folder=$("$OMPI_INFO" --parsable --path pkglibdir)
    folder=${folder#path:pkglibdir:}
    mkdir /run/components
    for name in allocator_{basic,bucket} bml_r2 btl_self coll_{basic,inter,libnbc,self,tuned} \
        errmgr_default_{app,hnp,orted} ess_{env,hnp,pmi} filem_raw grpcomm_direct iof_{hnp,orted} \
        odls_default oob_tcp op_avx osc_{sm,ucx} patcher_overwrite plm_rsh pmix_ext3x \
        pml_{ob1,ucx} reachable_weighted regx_fwd rmaps_round_robin rml_oob routed_{direct,radix} \
        schizo_{ompi,orte} shmem_mmap state_{app,hnp,orted} topo_basic; do
        echo "$folder/mca_$name.so"
    done | xargs cp -t /run/components && mount --bind /run/components "$folder"
    export HWLOC_PLUGINS_PATH=/run/none
}
# 5.0 has them inside its libraries.
[[ $OMPI_SERIES != 4.1 ]] || hide_unused_components

expect_one_notice() {
    (($(grep -c "\\b$1\\b" "$OUTPUT") == 1)) || fail "expected the notice $1 once"
    reject_output 'UCX +(WARN|ERROR)|[Ss]ignal\b'
}

# Root is exempt from the limit until it gives up CAP_IPC_LOCK.
low_memlock_is_explained() {
    capture setpriv --bounding-set -ipc_lock prlimit --memlock=65536 "$MPIRUN" -np 2 "$hello"
    expect_status 0
    expect_output '^ok '
    expect_one_notice memlock-low
    expect_output '\b64 KiB'
    expect_output 'ulimit -l unlimited'
}
check "a low memlock limit is explained, and the job runs" low_memlock_is_explained

# The node b leaves its card out for that reason.
tcp_fallback_is_found() {
    local limited=(setpriv --bounding-set -ipc_lock prlimit --memlock=65536)
    capture "${limited[@]}" "$FERRY_BIN/ferry-info"
    expect_output '\[memlock-low\]'
    capture "$MPIRUN" --host a,b sh -c "[ \$OMPI_COMM_WORLD_RANK = 0 ] || set -- ${limited[*]} \"\$@\"; exec \"\$@\"" \
        sh "$FERRY_BIN/ferry-check" --timeout 300
    expect_status 1
    expect_output '^  TCP +1 '
    expect_output '\[tcp-fallback\] Messages to and from b go over TCP'
    expect_output '\[memlock-low\] On b: .*64 KiB'
}
check "ferry-check names a node that fell back to TCP" tcp_fallback_is_found

# Point-to-point

# The program takes its sizes from the thresholds of every lane, and these lanes are not in use.
point_to_point() {
    export OMPI_MCA_pml_ferry_{{ring,tcp}_{eager_limit,fragment},copy_chunk}=8192
    # Unless these are set, they follow the card.
    export OMPI_MCA_pml_ferry_ucp_eager_limit=8192 OMPI_MCA_pml_ferry_ucp_blocking_eager_limit=131072
    mpi_test "$1" 2 "$BUILD/test/mpi/p2p/p2p"
}
for path in ud_verbs rc_verbs; do
    check "point-to-point, $path" point_to_point "$path"
done

# So short a job would end before it had rings.
check "point-to-point, rings and rc_verbs" mpi_test mixed-verbs 4 --mca pml_ferry_ring_after 2 \
    "$BUILD/test/mpi/p2p/p2p" seeded_random_traffic
# The helper thread

helper_cases=(--host "a,b" --mca osc_ferry_mode message "$BUILD/test/mpi/progress/helper"
    a_computing_receiver_matches a_computing_owner_serves_its_window)

# lanes on|off ARGUMENT...: prints what UCP chooses for each purpose, given both transports.
lanes() {
    mpi_run rc_verbs 2 --mca pml_ferry_progress "$1" -x UCX_LOG_LEVEL=info "${@:2}" >&2
    expect_status 0
    grep -aoE '\b(am|am_bw|rma|rma_bw|amo|tag)\([^)]*\)' "$OUTPUT" | sort -u
}

helper_keeps_the_transport() {
    lanes on "${helper_cases[@]}" >with
    expect_output '^ok a_computing_owner_serves_its_window'
    lanes off --host a,b "$hello" >without
    grep -q '^am(.*rc_verbs/rxe0' with || fail "active messages do not go by rc_verbs: $(<with)"
    diff without with
}
check "the helper thread wakes, and costs no transport, rc_verbs" helper_keeps_the_transport
check "the helper thread wakes, ud_verbs" mpi_test ud_verbs 2 "${helper_cases[@]}"

# packets_match_stock MTU
packets_match_stock() {
    local program=$BUILD/test/verbs/packets style bytes ours theirs
    ip link set dummy0 mtu "$1"
    echo 0 >/sys/class/infiniband/rxe0/ports/1/hw_counters/lifespan
    FERRY_TEST_PML=ucx mpi_run rc_verbs 2 --host a,b --mca opal_common_ucx_tls any \
        --mca opal_common_ucx_devices any "$program"
    expect_status 0
    cp "$OUTPUT" stock
    mpi_run rc_verbs 2 --host a,b "$program"
    expect_status 0
    expect_only '^[a-z]+ [0-9]+ [1-9][0-9]*$'
    expect_output '^isend 4194304 '
    paste "$OUTPUT" stock
    while read -r style bytes ours; do
        theirs=$(awk -v row="$style $bytes" '$1 " " $2 == row { print $3 }' stock)
        ((100 * ours <= 105 * ${theirs:-0})) || fail "$style of $bytes: $ours packets against $theirs"
    done <"$OUTPUT"
}
for mtu in 1500 9000; do
    check "packets beside pml/ucx, MTU $mtu" packets_match_stock "$mtu"
done
ip link set dummy0 mtu 9000

progress=$BUILD/test/mpi/progress/progress
check "large messages need no sender" mpi_test rc_verbs 2 --host a,b --mca pml_ferry_progress off \
    "$progress" large_messages_arrive_while_their_sender_is_away
check "large messages with no credit need no sender" mpi_test rc_verbs 2 --host a,b \
    --mca pml_ferry_credit_allowance 4096 --mca pml_ferry_credit_budget 16384 \
    "$progress" large_messages_outlast_their_credit
check "a first message on UD needs no sender" mpi_test ud_verbs 2 --host a,b \
    --mca pml_ferry_progress off "$progress" a_first_message_arrives_while_its_sender_is_away

# The registration cache

# Current UCX would copy on so slow a device, and register nothing.
export UCX_RNDV_SCHEME=get_zcopy

check "remapped buffers" mpi_test rc_verbs 2 "$remap"

a_stale_registration_shows() {
    mpi_run rc_verbs 2 "$remap" after_an_unseen_munmap
    expect_failure
    expect_output 'FAILED after_an_unseen_munmap.* byte 0 of .* round 1$'
}
check "remapped buffers: the check can fail" a_stale_registration_shows

# remap_beside_ucx OSC_LIST UCX_COMPONENTS: Debian's configuration keeps both UCX components from being opened.
remap_beside_ucx() {
    mpi_run rc_verbs 2 --mca pml ^cm --mca osc "$1" --mca pml_base_verbose 10 \
        --mca osc_base_verbose 10 "$remap"
    expect_status 0
    expect_output 'initializing pml component ucx'
    expect_output 'unloading component ucx'
    (($(grep -c 'component ucx open function successful' "$OUTPUT") == 2 * $2)) ||
        fail "expected each rank to open $2 of the UCX components"
    expect_output '^ok after_free'
}
check "remapped buffers, pml/ucx lost, without osc/ucx" remap_beside_ucx sm 1
check "remapped buffers, pml/ucx lost, with osc/ucx" remap_beside_ucx sm,ucx 2
unset UCX_RNDV_SCHEME

# One-sided

rma=$BUILD/test/mpi/rma/rma

# Only RDMA mode lets the first cases pass, so they also show that it was chosen with no flag.
check "one-sided, RDMA mode, rc_verbs" mpi_test rc_verbs 2 --host a,b "$rma" \
    an_allocated_target_may_sleep a_created_target_may_sleep a_dynamic_target_may_sleep \
    transfers random_epochs active_target locks atomicity every_shape_meets_every_shape \
    compare_and_swap_every_type dynamic liveness

# The owner, its neighbours and remote ranks meet on the same memory.
check "one-sided, RDMA mode, 5 ranks on 2 nodes" mpi_test rc_verbs 5 --host a:3,b:2 \
    -x UCX_TLS=self,sm,rc_verbs,ud_verbs "$rma" an_exclusive_lock_excludes_everyone \
    bulk_and_single_updates_lose_nothing compare_and_swap_has_one_winner

# UD has no RDMA, and its frames are the smallest.
check "one-sided, message mode, ud_verbs" mpi_test ud_verbs 2 --host a,b "$rma" \
    transfers random_epochs descriptions_may_have_any_size

# A round trip is 4 packets: a request, its answer and their acknowledgements. A stopped target can
# answer nothing, and osc/ucx would hang, so ferry's row is set against that of a running one.
# osc/ucx's mean counts, since its unlock returns before the last packet.
window_packets_are_few() {
    local program=$BUILD/test/verbs/window_packets window call ours theirs
    echo 0 >/sys/class/infiniband/rxe0/ports/1/hw_counters/lifespan
    mpi_run rc_verbs 2 --host a,b --mca pml ucx --mca osc ucx --mca opal_common_ucx_tls any \
        --mca opal_common_ucx_devices any -x FERRY_TEST_PML=ucx "$program"
    expect_status 0
    tee stock <"$OUTPUT"
    mpi_run rc_verbs 2 --host a,b "$program"
    expect_status 0
    expect_only '^[a-z]+ [a-z0-9_]+ [0-9]+ [0-9.]+$'
    while read -r window call ours _; do
        theirs=$(awk -v row="${window/stopped/default} $call" '$1 " " $2 == row { print int($4 + 0.5) }' stock)
        ((${theirs:-0} > 0 && ours <= theirs)) || fail "$window $call: $ours packets against $theirs"
    done <"$OUTPUT"
    for call in {default,intrinsic}\ {fetch_and_op,compare_and_swap,accumulate} 'default 64_doubles'; do
        expect_output "^$call [1-4] "
    done
    for window in default stopped; do
        expect_output "^$window lock_all_unused 0 "
    done
}
check "one-sided, packets beside osc/ucx" window_packets_are_few

# As in a job of more than 256 ranks with no DC.
emulation_is_not_taken_for_rdma() {
    mpi_run rc_verbs 2 --host a,b -x UCX_RC_MAX_NUM_EPS=1 --mca pml_ferry_verbose 1 "$rma" \
        compare_and_swap_has_one_winner
    expect_status 0
    expect_output 'gets message mode\. UCX would emulate RDMA'
}
check "one-sided, message mode where UCX would emulate RDMA" emulation_is_not_taken_for_rdma

bad_input_is_refused() {
    mpi_run rc_verbs 2 --host a,b "$BUILD/test/mpi/rma/errors"
    expect_status 0
    expect_output '^ok mismatched_arguments_are_refused'
    reject_output '^skip|UCX +(WARN|ERROR)'
}
check "one-sided, RDMA mode, bad input" bad_input_is_refused

# Last, because they take the port down.

port_down() {
    ip link set dummy0 down
    capture "$@" -np 2 "$hello"
    expect_one_notice port-down
    expect_output 'rxe0:1: the port is down'
}

job_runs_without_the_port() {
    port_down "$MPIRUN"
    expect_status 0
    expect_output '^ok '
}
check "a port that is down is explained, and the job runs" job_runs_without_the_port

job_needs_the_port() {
    port_down env UCX_TLS=self,rc_verbs,ud_verbs "$MPIRUN" --mca pml ferry
    expect_failure
    reject_output '^ok '
}
check "a port that is down is explained, and a job that needs it ends" job_needs_the_port
