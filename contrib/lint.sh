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

# One set of flags serves all files: the build's include paths together.
lint_c_analysis() {
    local flags
    read -ra flags < <(make -s --no-print-directory -C "$BUILD" print-lint-flags)
    select_files '\.c$'
    printf '%s\n' "${FILES[@]/#/$SOURCE/}" |
        env -C "$BUILD" xargs -P "$(nproc)" -I {} clang-tidy --quiet {} -- "${flags[@]}" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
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
