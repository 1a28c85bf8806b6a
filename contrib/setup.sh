# shellcheck shell=bash
# The set-up that contrib/quickstart and contrib/check share. Source it, then call:
#
#     install_packages "$SOURCE/contrib/packages.txt" [MORE_LISTS...]
#     build_and_install [CONFIGURE_OPTION...]
#
# The build goes to $BUILD and the installation to $PREFIX, both under the checkout.

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$SOURCE/build
PREFIX=$SOURCE/install

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# quietly TITLE COMMAND...: shows the command's output only if it fails, and then exits.
quietly() {
    local output
    echo "$1"
    output=$("${@:2}" 2>&1 </dev/null) || {
        tail -n 60 <<<"$output" >&2
        die "this failed: ${*:2}"
    }
}

# retry COMMAND...: for what needs the network.
retry() {
    "$@" || { sleep 5 && "$@"; } || { sleep 30 && "$@"; }
}

# fetch_from_conda PREFIX PACKAGE...: keeps an environment that is complete.
fetch_from_conda() {
    [[ -f $1/.complete ]] || retry make_conda_environment "$@"
}

make_conda_environment() {
    rm -rf "$1"
    micromamba create --yes --quiet --prefix "$1" --override-channels -c conda-forge "${@:2}" &&
        touch "$1/.complete"
}

# install_packages LIST...: a list has Debian package names, and comments after #.
install_packages() {
    command -v apt-get >/dev/null ||
        die "this script is for Debian 12. Elsewhere, install what $1 lists and run configure"
    local package missing=()
    while read -r package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ ^installed ]] ||
            missing+=("$package")
    done < <(sed 's/#.*//' "$@" | xargs -n 1 | sort -u)
    ((${#missing[@]} > 0)) || return 0

    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300
        -o Acquire::Retries=5)
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "run this as root, or have root install: ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    quietly "Updating the package lists" retry "${apt[@]}" update
    quietly "Installing ${missing[*]}" \
        retry "${apt[@]}" install --no-install-recommends "${missing[@]}"
}

# build_and_install [CONFIGURE_OPTION...]
build_and_install() {
    [[ $SOURCE != *[[:space:]]* ]] ||
        die "libtool cannot build under a path with a space in it; move the checkout from $SOURCE"
    mkdir -p "$BUILD"
    # A tarball has its configure, and its user may have no autotools.
    [[ -x $SOURCE/configure && ! -e $SOURCE/.git ]] || quietly "Generating configure" autoreconf -i "$SOURCE"
    quietly "Configuring in $BUILD" env -C "$BUILD" "$SOURCE/configure" --prefix="$PREFIX" "$@"
    quietly "Building" make -C "$BUILD" -j "$(nproc)"
    quietly "Installing in $PREFIX" make -C "$BUILD" install
}
