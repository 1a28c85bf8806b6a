# shellcheck shell=bash
# The hosts that contrib/check tests on. Source it after setup.sh, then call use_host.
#
#     debian-12   this machine's Open MPI and UCX
#     debian-13   Open MPI 5.0 and UCX 1.18, in a root of their own
#     conda-ucx   this machine's Open MPI, with conda-forge's newest UCX
#
# All that the last two need lies in build/hosts/NAME.

# shellcheck source=contrib/debian-root.sh
. "$SOURCE/contrib/debian-root.sh"

# shellcheck disable=SC2034 # contrib/check reads it.
ALL_HOSTS=(debian-12 conda-ucx debian-13)

# use_host NAME: sets HOST, its folder HOST_FILES, its BUILD and PREFIX, and the HOST_LABEL of its results.
# shellcheck disable=SC2034 # contrib/check reads the label.
use_host() {
    HOST=$1
    HOST_FILES=$SOURCE/build/hosts/$HOST
    if [[ $HOST == debian-12 ]]; then
        BUILD=$SOURCE/build PREFIX=$SOURCE/install HOST_LABEL=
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
    elif [[ $HOST == conda-ucx ]] && ! command -v micromamba >/dev/null; then
        echo "micromamba is not on PATH, and conda-forge's UCX is installed with it"
    fi
}

# fetch_host PACKAGE_LIST...: all that needs the network. It keeps what it has already.
fetch_host() {
    case $HOST in
    conda-ucx) fetch_from_conda "$HOST_FILES/ucx" 'ucx>=1.22' ;;
    debian-13)
        # shellcheck disable=SC2016 # The inner shell expands them.
        make_debian_root trixie "$HOST_FILES/root" &&
            on_host bash -c '. "$0"; install_packages "$@" <(echo dpkg-dev)' \
                "$SOURCE/contrib/setup.sh" "$@" &&
            retry fetch_ompi_source
        ;;
    esac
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
build_for_host() {
    local -A option=([conda-ucx]=--with-ucx=$HOST_FILES/ucx
        [debian-13]=--with-ompi-source=$HOST_FILES/ompi-source)
    mkdir -p "$BUILD"
    on_host env -C "$BUILD" "$SOURCE/configure" --quiet --prefix="$PREFIX" --enable-werror \
        --disable-lto CFLAGS="-O2 -g1" "${option[$HOST]}"
    on_host make -s -C "$BUILD" -j "$(nproc)" test-programs
    on_host make -s -C "$BUILD" install
}

# The body of a check: the build did not slip back to this machine's libraries.
expect_host_versions() {
    local -A ompi=([conda-ucx]='4\.1' [debian-13]='5\.0')
    local -A ucx=([conda-ucx]='1\.(2[2-9]|[3-9][0-9])' [debian-13]='1\.18')
    # shellcheck source=/dev/null
    . "$BUILD/test/config.sh"
    on_host "$OMPI_INFO" --version | grep -E "^Open MPI v${ompi[$HOST]}\."
    on_host "$UCX_INFO" -v | grep -E "^# Library version: ${ucx[$HOST]}\."
}
