# shellcheck shell=bash
# Starts MPI jobs and judges their output, inside a check. test/README.md describes the functions.

# shellcheck disable=SC2034 # For the suites.
FROM_RANK=$SOURCE/test/harness/from-rank

# launcher_interface NAME: prints the setting that keeps mpirun's own traffic there.
launcher_interface() {
    if [[ ${OMPI_SERIES:-4.1} == 4.1 ]]; then
        echo "OMPI_MCA_oob_tcp_if_include=$1"
    elif [[ $1 == lo ]]; then
        # 5.0 refuses lo for its daemons if there is another interface; on one machine they reach
        # that by loopback too. This one is for the ranks' connection to them.
        echo PMIX_MCA_ptl_base_if_include=lo
    else
        echo "PRTE_MCA_prte_if_include=$1"
    fi
}

# path_settings PATH: prints the environment that steers traffic, one setting per line.
path_settings() {
    local ring=(UCX_TLS="self,sm" OMPI_MCA_pml_ferry_ring_after=1
        OMPI_MCA_pml_ferry_ring_eager_limit=16384)
    case $1 in
    default) printf '%s\n' UCX_NET_DEVICES=lo ;;
    ring) printf '%s\n' "${ring[@]}" ;;
    ring-nocopy) printf '%s\n' "${ring[@]}" OMPI_MCA_pml_ferry_shared_copy=0 ;;
    ucp) printf '%s\n' UCX_TLS=self,sm OMPI_MCA_pml_ferry_ring=0 OMPI_MCA_pml_ferry_shared_copy=0 ;;
    tcp) printf '%s\n' UCX_TLS=tcp,self UCX_NET_DEVICES=lo ;;
    ud_verbs) printf '%s\n' UCX_TLS=self,ud_verbs ;;
    rc_verbs) printf '%s\n' UCX_TLS=self,rc_verbs,ud_verbs ;;
    self) printf '%s\n' UCX_TLS=self ;;
    stress)
        printf '%s\n' UCX_TLS=self,sm
        printf 'OMPI_MCA_pml_ferry_%s\n' ring_after=2 ring_size=8192 ring_budget=20000 \
            ring_fragment=1000 ring_eager_limit=1500 ucp_eager_limit=700 copy_chunk=4096 \
            credit_allowance=4096 credit_budget=16384
        ;;
    mixed) printf '%s\n' UCX_TLS=self,sm,tcp UCX_NET_DEVICES=lo FERRY_TEST_MIXED=1 ;;
    mixed-stress) path_settings stress && path_settings mixed ;;
    mixed-verbs) printf '%s\n' UCX_TLS=self,sm,rc_verbs,ud_verbs FERRY_TEST_MIXED=1 ;;
    *) fail "there is no path named $1" ;;
    esac
}

# nproc would answer with OpenMP's settings.
count_cores() {
    env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc
}

need_cores() {
    (($(count_cores) >= $1)) || skip "it needs $1 cores"
}

# mpi_command PATH [RANKS]: sets the array MPI_COMMAND to an mpirun that lacks only -np and the program.
# It starts with MPI_ENVIRONMENT, an env command, so --mca and -x arguments override the settings.
mpi_command() {
    local settings components=SYSTEM_DEFAULT
    # The host stops reading its component path at a folder that is missing.
    [[ ! -d ${FERRY_COMPONENTS%%:*} ]] || components=$FERRY_COMPONENTS:$components
    settings=$(path_settings "$1")
    mapfile -t settings <<<"$settings"
    # Yielding switches ferry's fast waits off. Open MPI would decide by its slots, which know
    # nothing of test hosts, threads or a second job on the same cores.
    (($# < 2)) ||
        settings+=("OMPI_MCA_mpi_yield_when_idle=$((${BUSY_THREADS:-$2} * ${OVERLAP:-1} > $(count_cores)))")
    MPI_ENVIRONMENT=(env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        "OMPI_MCA_opal_mca_base_component_path=$components"
        "OMPI_MCA_pml=${FERRY_TEST_PML:-ferry}" OMPI_MCA_btl_tcp_if_include=lo
        "$(launcher_interface lo)" "FERRY_TEST_PATH=$1" "${settings[@]}")
    MPI_COMMAND=("${MPI_ENVIRONMENT[@]}" "$MPIRUN" --oversubscribe --bind-to "${BIND_TO:-none}")
    if [[ $1 == mixed* ]]; then
        need_root
        MPI_COMMAND+=(--mca plm_rsh_agent "$SOURCE/test/harness/enter-node" --mca if_base_do_not_resolve 1
            --host "a:$((($2 + 1) / 2)),b:$(($2 / 2))")
    fi
}

# capture COMMAND...: runs it under the time limit; sets STATUS and fills the file $OUTPUT.
capture() {
    local limit=$((${TIMEOUT:-120} * ${FERRY_TEST_SLOWDOWN:-1})) start=$SECONDS
    [[ ${LAUNCHER_HANGS_IN:-none} != "${OMPI_SERIES:-}" ]] || set -- "$SOURCE/test/harness/end-launcher" "$@"
    echo "+$(printf ' %q' "$@")"
    STATUS=0
    timeout --kill-after=10 "$limit" "$@" >"$OUTPUT" 2>&1 || STATUS=$?
    # The launcher says this when its ssh is quicker than itself.
    sed -i '/plm:[rs]sh: Warning: setpgid(.*) failed in parent/d' "$OUTPUT"
    ((STATUS == 124 || STATUS == 137)) || return 0
    ((SECONDS - start >= limit)) || fail "killed"
    fail "still running after $limit s"
}

# mpi_run PATH RANKS [MPIRUN_OPTION...] PROGRAM [ARGUMENT...]
mpi_run() {
    mpi_command "$1" "$2"
    capture "${MPI_COMMAND[@]}" -np "${@:2}"
}

# mpi_test PATH RANKS [MPIRUN_OPTION...] PROGRAM [CASE...]: a healthy job of a harness program.
mpi_test() {
    mpi_run "$@"
    expect_cases_passed
}

expect_cases_passed() {
    local case_line='^(ok [[:alnum:]_]+ [0-9.]+|skip [[:alnum:]_]+: .+)$'
    expect_status 0
    expect_output "$case_line"
    expect_only "$case_line"
    sed -n 's/^skip //p' "$OUTPUT" >>"$SKIPS"
}

expect_status() {
    ((STATUS == $1)) || fail "the exit status is $STATUS, expected $1"
}

expect_failure() {
    ((STATUS != 0)) || fail "the exit status is 0, expected a failure"
}

# The patterns below are extended regular expressions, matched against each line of $OUTPUT.

expect_output() {
    grep -aEq -- "$1" "$OUTPUT" || fail "no line matches: $1"
}

reject_output() {
    ! grep -aE -m 5 -- "$1" "$OUTPUT" || fail "the lines above should not match: $1"
}

expect_only() {
    ! grep -aEv -m 5 -- "$1" "$OUTPUT" || fail "the lines above were not expected"
}

# For a job that may fail: no wrong data and no crash in a rank. (mpirun itself sometimes crashes
# while it ends a job.)
expect_no_crash() {
    reject_output '^FAILED|Assertion|Caught signal|exited on signal (4|6|7|8|11) '
}

expect_silence() {
    [[ ! -s $OUTPUT ]] || fail "expected no output"
}
