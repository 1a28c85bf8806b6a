# shellcheck shell=bash
# What the suites of this folder share.

# documented HEADING: prints the first block of commands under that heading of docs/installing.md.
documented() {
    awk -v heading="$1" '
        /^#+ / && !inside { sub(/^#+ /, ""); under = $0 == heading }
        inside && /^```/ { exit }
        inside { print; found = 1 }
        under && /^```sh/ { inside = 1 }
        END { exit !found }' "$SOURCE/docs/installing.md" ||
        fail "docs/installing.md has no commands under \"$1\""
}

# Keeps jobs on loopback, and says nothing of ferry.
plain_environment() {
    unset "${!OMPI_MCA_@}" "${!UCX_@}"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 UCX_NET_DEVICES=lo \
        OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
}

# Sets up the current folder as the manual's reader has it: a home, mpirun, and ./your-program,
# which fails unless its PML is ferry.
as_a_reader() {
    plain_environment
    mkdir home bin
    printf '#!/bin/sh\nexec %q --oversubscribe --bind-to none "$@"\n' "$MPIRUN" >bin/mpirun
    chmod +x bin/mpirun
    ln -s "$OMPI_INFO" bin/ompi_info
    cp "$BUILD/test/mpi/hello" your-program
    export HOME=$PWD/home PATH=$PWD/bin:$PATH
}

# on_ferry COMMANDS, on_ob1 COMMANDS: their job passes on that PML, and prints nothing else.
on_ferry() {
    capture bash -ec "$1"
    expect_cases_passed
}

on_ob1() {
    FERRY_TEST_PML=ob1 on_ferry "$1"
}

# Moves to a new folder outside the checkout, which goes when the check ends.
leave_the_checkout() {
    OUTSIDE=$(mktemp -d)
    trap 'chmod -R u+w "$OUTSIDE"; rm -rf "$OUTSIDE"' EXIT
    cd "$OUTSIDE" || exit
}

# Sets TARBALL to a fresh one.
make_tarball() {
    make -s -C "$BUILD" dist
    TARBALL=$BUILD/ferry-$("$FERRY_BIN/ferry-info" --version | grep -oE '[0-9][0-9.]+' | sed -n 1p).tar.gz
    [[ -f $TARBALL ]] || fail "make dist did not make $TARBALL"
}

# unpack_tarball FOLDER
unpack_tarball() {
    make_tarball
    mkdir -p "$1"
    tar -xf "$TARBALL" -C "$1" --strip-components=1 --no-same-owner
}

# Skips outside a git checkout. CI may run as another user than the checkout's owner.
need_git() {
    [[ -e $SOURCE/.git ]] || skip "the source is not a git checkout"
    export GIT_CONFIG_GLOBAL=$PWD/gitconfig
    git config --global --add safe.directory "$SOURCE"
    git config --global --add safe.directory "$SOURCE/.git"
}
