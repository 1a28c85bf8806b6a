# shellcheck shell=bash
# Runs checks and counts their results. test/README.md describes the functions.
# The caller sets LOGS (a folder), TALLY (a file, one word per result) and SUITE.

# record passed|failed|skipped NAME [DETAIL]
record() {
    local -A label=([passed]=PASS [failed]=FAIL [skipped]=SKIP)
    echo "$1" >>"$TALLY"
    printf '%s %s: %s%s\n' "${label[$1]}" "$SUITE" "$2" "${3:+ ($3)}"
}

running_checks=()

# How many checks may run at once.
overlap() {
    if ${SERIAL:-false}; then echo 1; else echo "${OVERLAP:-1}"; fi
}

# await_checks COUNT: until no more than that many are running.
await_checks() {
    local index
    while ((${#running_checks[@]} > $1)); do
        sleep 0.03
        for index in "${!running_checks[@]}"; do
            kill -0 "${running_checks[index]}" 2>/dev/null || unset "running_checks[index]"
        done
    done
}

# check NAME COMMAND...
# Never call it as a condition or beside && or ||: bash would then ignore the set -e of run_check.
check() {
    [[ $1 =~ ${ONLY:-} ]] || return 0
    local limit
    limit=$(overlap)
    await_checks $((limit - 1))
    if ((limit == 1)); then
        run_check "$@"
    else
        # One write keeps the lines of a result together.
        cat <<<"$(run_check "$@")" &
        running_checks+=($!)
    fi
}

run_check() {
    local name=$1
    shift
    local folder=$LOGS/$SUITE/${name//[^[:alnum:]_.=-]/_}
    local SKIPS=$folder/skips OUTPUT=$folder/output
    rm -rf "$folder"
    mkdir -p "$folder/work"
    # Launchers that share a folder race to make and remove the top of their session directories.
    local temporary
    temporary=$(mktemp -d)
    local start=${EPOCHREALTIME//[!0-9]/}
    (
        set -eE -o pipefail
        export TMPDIR=$temporary
        trap 'echo "failed with status $?: $BASH_COMMAND" >&2' ERR
        cd "$folder/work"
        "$@"
    ) >"$folder/log" 2>&1 </dev/null
    local status=$?
    local tenths=$(((${EPOCHREALTIME//[!0-9]/} - start) / 100000))
    local seconds="$((tenths / 10)).$((tenths % 10)) s"
    rm -rf --one-file-system "$temporary"

    if ((status == 0)); then
        record passed "$name" "$seconds"
        rm -rf "$folder/work"
    elif ((status == 77)) && [[ -s $folder/reason ]]; then
        record skipped "$name" "$(<"$folder/reason")"
    else
        record failed "$name" "$seconds"
        [[ ! -s $OUTPUT ]] || tail -n 40 "$OUTPUT" | sed 's/^/    | /'
        tail -n 40 "$folder/log" | sed 's/^/    /'
        echo "    (all of it is in $folder)"
    fi
    if [[ -s $SKIPS ]]; then
        local part
        while IFS= read -r part; do
            record skipped "$name: ${part%%: *}" "${part#*: }"
        done <"$SKIPS"
    fi
}

# The next four are for use inside a check.

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*" >"${SKIPS%/*}/reason"
    exit 77
}

# skip_part NAME REASON: counts a skip, and the check goes on.
skip_part() {
    echo "$1: $2" >>"$SKIPS"
}

need_root() {
    ((EUID != 0)) || return 0
    [[ ${CI:-} != true ]] || fail "this needs root, and CI may not skip it"
    skip "needs root"
}

# Prints the closing line. Succeeds if something ran and nothing failed.
summarize() {
    local passed failed skipped
    passed=$(grep -c passed "$TALLY")
    failed=$(grep -c failed "$TALLY")
    skipped=$(grep -c skipped "$TALLY")
    if ((skipped > 0)); then
        echo "$passed passed, $failed failed, $skipped skipped"
    else
        echo "$passed passed, $failed failed"
    fi
    ((failed == 0 && passed + skipped > 0))
}
