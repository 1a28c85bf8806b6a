# shellcheck shell=bash
# The hosts that contrib/check tests on. Source it after setup.sh, then call use_host.
#
#     debian-12     this machine's Open MPI and UCX
#     conda-4.1.4   conda-forge's Open MPI and its newest UCX; ferry comes from "make dist"
#     conda-5.0.7   conda-forge's Open MPI; ferry comes from a git URL, through contrib/quickstart
#     debian-13     Open MPI 5.0 and UCX 1.18, in a root of their own
#
# All that the last three need lies in build/hosts/NAME. For conda's, which have no internal headers,
# "ferry" there is a link to a temporary folder: the source, its build and its installation.

# shellcheck source=contrib/debian-root.sh
. "$SOURCE/contrib/debian-root.sh"

# shellcheck disable=SC2034 # contrib/check reads it.
ALL_HOSTS=(debian-12 conda-4.1.4 conda-5.0.7 debian-13)

# use_host NAME: sets HOST, its folder HOST_FILES, its BUILD and PREFIX, and the HOST_LABEL of its results.
# shellcheck disable=SC2034 # contrib/check reads the label.
use_host() {
    HOST=$1
    HOST_FILES=$SOURCE/build/hosts/$HOST
    if [[ $HOST == debian-12 ]]; then
        BUILD=$SOURCE/build PREFIX=$SOURCE/install HOST_LABEL=
    elif [[ $HOST == conda-* ]]; then
        BUILD=$HOST_FILES/ferry/build PREFIX=$HOST_FILES/ferry/install HOST_LABEL=$HOST/
    else
        BUILD=$HOST_FILES/build PREFIX=$HOST_FILES/install HOST_LABEL=$HOST/
    fi
}

on_host() {
    if [[ $HOST == debian-13 ]]; then
        in_debian_root "$HOST_FILES/root" --bind "$SOURCE" "$@"
    else
        "$@"
    fi
}

# Prints why the host cannot be had here, or nothing.
host_obstacle() {
    if [[ $HOST == debian-13 ]] && ((EUID != 0)); then
        echo "needs root"
    elif [[ $HOST == conda-* ]] && ! command -v micromamba >/dev/null; then
        echo "micromamba is not on PATH, and conda-forge's Open MPI is installed with it"
    fi
}

# fetch_host PACKAGE_LIST...: all that needs the network. It keeps what it has already.
fetch_host() {
    case $HOST in
    # The UCX by itself is for the suite tarball.
    conda-4.1.4) fetch_conda_host bookworm 'ucx>=1.22' && fetch_from_conda "$HOST_FILES/ucx" 'ucx>=1.22' ;;
    conda-5.0.7) fetch_conda_host trixie ucx=1.18 ;;
    debian-13)
        # shellcheck disable=SC2016 # The inner shell expands them.
        make_debian_root trixie "$HOST_FILES/root" &&
            on_host bash -c '. "$0"; install_packages "$@" <(echo dpkg-dev)' \
                "$SOURCE/contrib/setup.sh" "$@" &&
            retry fetch_ompi_source
        ;;
    esac
}

# fetch_conda_host DEBIAN_SUITE [PACKAGE...]: that suite has the source of the same release.
fetch_conda_host() {
    # The pattern leaves out the stubs that stand for an external Open MPI.
    fetch_from_conda "$HOST_FILES/env" "openmpi=${HOST#conda-}=h*" mpi4py numpy "${@:2}" &&
        retry fetch_orig_tarball "$1"
}

orig_tarball() {
    echo "$HOST_FILES/openmpi_${HOST#conda-}.orig.tar.xz"
}

# fetch_orig_tarball DEBIAN_SUITE: from this machine's mirror, with package lists of its own.
fetch_orig_tarball() {
    [[ ! -f $(orig_tarball) ]] || return 0
    local download=$HOST_FILES/download mirror
    local apt_get=(env -C "$download" apt-get -q -o "Dir::Etc::SourceList=$download/sources.list"
        -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$download/lists" -o "Dir::Cache=$download")
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' 'Component: main')
    rm -rf "$download"
    mkdir -p "$download/lists/partial"
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror%%$'\n'*} $1 main" \
        >"$download/sources.list"
    "${apt_get[@]}" --error-on=any update && "${apt_get[@]}" source --download-only openmpi &&
        mv "$download/$(basename "$(orig_tarball)")" "$HOST_FILES" && rm -r "$download"
}

fetch_ompi_source() {
    [[ ! -d $HOST_FILES/ompi-source ]] || return 0
    local apt=$HOST_FILES/root/etc/apt download=$HOST_FILES/download
    sed -n 's/^deb /deb-src /p' "$apt/sources.list" >"$apt/sources.list.d/source.list"
    rm -rf "$download"
    mkdir "$download"
    on_host env -C "$download" sh -c 'apt-get -q update && apt-get -q source openmpi' &&
        mv "$download"/openmpi-*/ "$HOST_FILES/ompi-source" && rm -r "$download"
}

# Link-time optimisation and full debug information are slow, and the build for debian-12 has them.
QUICK_BUILD=(--enable-werror --disable-lto CFLAGS="-O2 -g1")

build_for_host() {
    case $HOST in
    debian-13)
        mkdir -p "$BUILD"
        on_host env -C "$BUILD" "$SOURCE/configure" --quiet --prefix="$PREFIX" "${QUICK_BUILD[@]}" \
            --with-ompi-source="$HOST_FILES/ompi-source"
        on_host make -s -C "$BUILD" -j "$(nproc)" test-programs
        on_host make -s -C "$BUILD" install
        ;;
    conda-4.1.4) outside_the_checkout build_from_tarball ;;
    conda-5.0.7) outside_the_checkout build_from_git ;;
    esac
}

# outside_the_checkout COMMAND: runs it in a new folder, which stays until the next run. It may not
# change the host.
outside_the_checkout() {
    local folder
    folder=$(readlink "$HOST_FILES/ferry" || true)
    [[ $folder != */ferry-check.* ]] || rm -rf "$folder"
    folder=$(mktemp -d "$LASTING_TMPDIR/ferry-check.XXXXXX")
    ln -sfn "$folder" "$HOST_FILES/ferry"
    touch "$HOST_FILES/unchanged-since"
    cd "$folder" || return
    "$@"
    ! find "$HOST_FILES/env" -newer "$HOST_FILES/unchanged-since" ! -name '*.pyc' ! -type d | grep . ||
        fail "the build changed these files of the host"
}
# Each check has a TMPDIR that goes with it.
LASTING_TMPDIR=${TMPDIR:-/tmp}

# Unpacks the tarball of "make dist" in the current folder.
unpack_dist() {
    local build=$SOURCE/build
    if [[ ! -f $build/Makefile ]]; then
        build=$TMPDIR
        env -C "$build" "$SOURCE/configure" --quiet
    fi
    make -s -C "$build" dist
    tar -xf "$build/ferry-$(sed -n 's/^PACKAGE_VERSION = //p' "$build/Makefile").tar.gz" --strip-components=1
}

build_from_tarball() {
    unpack_dist
    mkdir build
    env -C build ../configure --prefix="$PWD/install" "${QUICK_BUILD[@]}" \
        --with-ompi="$HOST_FILES/env" --with-ompi-source="$(orig_tarball)"
    make -s -C build -j "$(nproc)" test-programs
    make -s -C build install
}

# Only the programs of its suites are built, and it runs no "make check": debian-13 has this release too.
build_from_git() {
    if [[ -e $SOURCE/.git ]]; then
        # CI may run as another user than the checkout's owner.
        printf '[safe]\ndirectory = %s\n' "$SOURCE" "$SOURCE/.git" >"$TMPDIR/gitconfig"
        GIT_CONFIG_GLOBAL=$TMPDIR/gitconfig git clone --quiet --depth 1 "file://$SOURCE" .
    else
        skip_part "a git URL" "the source is not a git checkout, so it is built from a tarball"
        unpack_dist
    fi
    PATH=$HOST_FILES/env/bin:$PATH UCX_NET_DEVICES=lo contrib/quickstart "$(orig_tarball)" "${QUICK_BUILD[@]}" |
        tee "$OUTPUT"
    grep -Eq 'ferry.*\bselected\b' "$OUTPUT" || fail "the job of contrib/quickstart did not select ferry"
    make -s -C build -j "$(nproc)" test/config.sh test/mpi/{hello,p2p/p2p,rma/{rma,errors,threads}} \
        test/mpi/ompi5/{extended,sessions,partitioned} test/select/{job,pretend.la}
}

# The body of a check: the build did not slip back to this machine's libraries.
expect_host_versions() {
    local -A ompi=([conda-4.1.4]='4\.1\.4' [conda-5.0.7]='5\.0\.7' [debian-13]='5\.0\.')
    local -A ucx=([conda-4.1.4]='1\.(2[2-9]|[3-9][0-9])' [conda-5.0.7]='1\.18' [debian-13]='1\.18')
    # shellcheck source=/dev/null
    . "$BUILD/test/config.sh"
    [[ $HOST != conda-* || $OMPI_INFO == "$HOST_FILES"/env/* ]] || fail "the build is for $OMPI_INFO"
    on_host "$OMPI_INFO" --version | grep -E "^Open MPI v${ompi[$HOST]}"
    on_host "$UCX_INFO" -v | grep -E "^# Library version: ${ucx[$HOST]}\."
}
