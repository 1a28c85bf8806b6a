# shellcheck shell=bash
# shellcheck disable=SC2034 # For the suites.
# Runs test/select/job, and judges what ferry says in it.

JOB=$BUILD/test/select/job
PRETEND=(-x "LD_PRELOAD=$BUILD/test/select/.libs/pretend.so")
# Ranks that leave it to another to explain and end the job give up after ten seconds. With this they
# never do, so a job that only ends that way hangs, and no check has to race against that time.
ENDLESS_SLEEP=("${PRETEND[@]}" -x PRETEND_ENDLESS_SLEEP=1)
# The harness names ferry. This is Debian's own default, under which ferry must compete.
UNNAMED=(--mca pml ^ucx)

job() {
    TIMEOUT=${TIMEOUT:-30} mpi_run default "$@"
}

# stopping_job RANKS [OPTION...] PROGRAM: a job that must be ended by the rank that explains why.
stopping_job() {
    TIMEOUT=120 job "$1" "${ENDLESS_SLEEP[@]}" "${@:2}"
}

expect_done_on() {
    expect_status 0
    expect_output "^done on pml/$1\$"
}

expect_healthy_on() {
    expect_done_on "$1"
    expect_only '^done on'
}

expect_count() {
    local count
    count=$(grep -aEc -- "$2" "$OUTPUT" || true)
    ((count == $1)) || fail "$count lines match, expected $1: $2"
}

# expect_one_message CODE...: one block from ferry, with just these notices, each with a fix.
expect_one_message() {
    expect_count 1 '^ferry: '
    local code
    for code; do
        expect_count 1 "^  \[$code\] "
    done
    expect_count $# '^    Fix: .'
    reject_output 'UCX +(WARN|ERROR)|No components were able'
}

expect_stopped() {
    expect_failure
    reject_output '^done on|Caught signal|Segmentation'
}

host_version() {
    "$OMPI_INFO" --version | sed -n 's/^Open MPI v//p'
}
