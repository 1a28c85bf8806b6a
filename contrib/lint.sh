# shellcheck shell=bash
# The linters of contrib/check. Each function is the body of a check (test/harness/results.sh).

# Prints the project's files, committed or new, from the top of the checkout.
project_files() {
    find . -name .git -prune -o -path './build*' -prune -o -path ./install -prune -o \
        -path ./autom4te.cache -prune -o -type f ! -name configure ! -name '*~' -printf '%P\n' | sort
}

# Sets FILES to the project's files whose names match, and moves to the top of the checkout.
select_files() {
    cd "$SOURCE" || exit
    mapfile -t FILES < <(project_files | grep -E "$1")
}

# Adds to FILES the scripts whose first line names a matching interpreter.
add_scripts() {
    local file
    while IFS= read -r file; do
        if [[ -x $file && ${file##*/} != *.* && $(head -n 1 "$file") =~ ^#!.*$1 ]]; then
            FILES+=("$file")
        fi
    done < <(project_files)
}

lint_c_format() {
    select_files '\.[ch]$'
    clang-format --dry-run --Werror "${FILES[@]}"
}

# One set of flags serves all files: the build's include paths together. With its default of 225,000
# nodes for each function, the static analyzer takes four times as long.
lint_c_analysis() {
    local flags
    read -ra flags < <(make -s --no-print-directory -C "$BUILD" print-lint-flags)
    flags+=(-Xclang -analyzer-config -Xclang "max-nodes=${FERRY_TEST_ANALYZER_NODES:-40000}")
    select_files '\.c$'
    printf '%s\n' "${FILES[@]/#/$SOURCE/}" |
        env -C "$BUILD" xargs -P "$(nproc)" -I {} clang-tidy --quiet {} -- "${flags[@]}" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

# Prints "FILE HEADER" for each include under the current folder. A header in that tree gets its path
# from here, as ./core/worker.h.
list_includes() {
    local file header
    while read -r file header; do
        if [[ -f ${file%/*}/$header ]]; then
            header=./$(realpath --relative-to . "${file%/*}/$header")
        elif [[ -f $header ]]; then
            header=./$header
        fi
        echo "$file $header"
    done < <(grep -rE --include='*.[ch]' '^\s*#\s*include' . |
        sed -nE 's/^([^:]+):[^"<]*["<]([^">]+)[">].*/\1 \2/p')
}

# report_cycles INCLUDES: names the folders of each cycle, and one include for each step among them.
report_cycles() {
    local steps cycles
    steps=$(awk '$2 ~ /^\.\// {
        from = $1; to = $2; sub("/[^/]*$", "", from); sub("/[^/]*$", "", to)
        if (from != to && !seen[from, to]++) print from, to, $1 " includes " $2
    }' <<<"$1")
    cycles=$(cut -d ' ' -f 1,2 <<<"$steps" | LC_ALL=C tsort 2>&1 >/dev/null) && return
    echo "These folders include each other:"
    awk 'NR == FNR { in_cycle[$2]; next } $1 in in_cycle && $2 in in_cycle { print "  " $3, $4, $5 }' \
        <(echo "$cycles") - <<<"$steps"
}

report_host_headers() {
    awk '$1 !~ /^\.\/ompi\// && $2 ~ /^(openmpi\/)?(ompi|opal|orte|prte|pmix)/ {
        print $1 " includes " $2 ", which only src/ompi may" }' <<<"$1"
}

report_private_words() {
    local words='(^|[^a-z])(parcel|inlet|outlet|berth|muster|star(e|ing)|enquir|glanc)'
    {
        find . -name '*.[ch]' | grep -iE "$words" || true
        grep -rnIiE --include='*.[ch]' --include='*.mk' "$words" . || true
    } | sed "s/^/not a word of MPI, Open MPI or UCX: /"
}

# lint_layout FOLDER: the rules of CONTRIBUTING.md for src. A subfolder counts as a folder.
lint_layout() {
    local includes
    cd "$1" || exit
    includes=$(list_includes)
    [[ -n $includes ]] || fail "found no include under $1"
    ! { report_cycles "$includes"; report_host_headers "$includes"; report_private_words; } | grep . ||
        fail "see \"Keeps the layers\" in CONTRIBUTING.md"
}

# with_fault FILE LINE PATTERN: the tree "right" with that line added fails, and the report matches.
with_fault() {
    rm -rf wrong
    cp -r right wrong
    echo "$2" >>"wrong/$1"
    ! (lint_layout wrong) >"$OUTPUT" 2>&1 || fail "$2 in $1 was not reported"
    grep -E "$3" "$OUTPUT" || fail "no line matches: $3"
}

lint_reports_a_wrong_layout() {
    mkdir -p right/{core,transport/shm,ompi}
    echo '#include <stddef.h>' >right/core/worker.h
    echo '#include "core/worker.h"' >right/transport/transport.h
    echo '#include "transport/transport.h"' >right/transport/shm/ring.h
    printf '#include %s\n' '"transport/shm/ring.h"' '<opal/util/output.h>' >right/ompi/pml.h
    (lint_layout right)

    with_fault core/log.c '#include "ompi/pml.h"' 'core/log.c includes ./ompi/pml.h'
    with_fault transport/open.c '#include "shm/ring.h"' 'open.c includes ./transport/shm/ring.h'
    with_fault core/log.c '#  include <ompi_config.h>' 'only src/ompi may'
    with_fault core/log.c 'int ferry_Parcels;' 'not a word.*log.c:1:'
    with_fault core/inlet.c '' 'not a word.*inlet.c'
}

lint_shell() {
    select_files '\.(sh|suite)$'
    add_scripts 'sh\b'
    shellcheck --external-sources "${FILES[@]}"
}

select_python() {
    select_files '\.py$'
    add_scripts python
    ((${#FILES[@]} > 0)) || skip "there is no Python"
}

lint_python_types() {
    select_python
    mypy --cache-dir "$BUILD/mypy-cache" --ignore-missing-imports --scripts-are-modules \
        --check-untyped-defs "${FILES[@]}"
}

# Debian 12 has no ruff.
lint_python_style() {
    select_python
    PATH=$PATH:$BUILD/ruff/bin
    if ! command -v ruff; then
        command -v micromamba || skip "ruff is not on PATH, nor is micromamba, which could install it"
        fetch_from_conda "$BUILD/ruff" ruff
    fi
    ruff check --no-cache "${FILES[@]}"
    ruff format --no-cache --diff "${FILES[@]}"
}
