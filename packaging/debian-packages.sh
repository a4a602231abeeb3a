# shellcheck shell=sh
# What a Debian machine needs to build Stackreel, and how to get it. Source this file after
# setting STACKREEL_ROOT to the top of the checkout.

BUILD_PACKAGES="cmake gcc libc6-dev ninja-build pkg-config protobuf-c-compiler
libcurl4-openssl-dev libdeflate-dev libdw-dev libelf-dev libiberty-dev liblz4-dev liblzma-dev
libprotobuf-c-dev libsqlite3-dev libxxhash-dev libzstd-dev zlib1g-dev"

# Their names and the names that they provide, since Debian 13 renamed many libraries.
installed_packages() {
    dpkg-query --show --showformat '${db:Status-Status} ${Package},${Provides}\n' |
        sed -n 's/^installed //p' | tr , '\n' | awk '{ print $1 }'
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_missing PACKAGE...
install_missing() (
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian. Going on; these packages' equivalents are needed: $*" >&2
        return 0
    fi
    installed=$(installed_packages) missing=
    for package in "$@"; do
        echo "$installed" | grep -qxF "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
        echo "Packages are missing and there is no sudo. As root, run: apt-get install$missing" >&2
        return 1
    fi
    echo "Installing:$missing" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq >&2 || echo "apt-get update failed; trying the lists at hand" >&2
    # shellcheck disable=SC2086 # a list of words
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 $missing </dev/null >/dev/null
)

install_test_packages() {
    # shellcheck disable=SC2046,SC2086 # lists of words
    install_missing $BUILD_PACKAGES $(sed 's/#.*//' "$STACKREEL_ROOT/tests/packages.txt")
}

# build_stackreel DIR [CMAKE_ARGUMENT...]: installs BUILD_PACKAGES, configures and builds.
build_stackreel() (
    directory=$1
    shift
    # shellcheck disable=SC2086 # a list of words
    install_missing $BUILD_PACKAGES || return
    # A folder that is already configured keeps its generator.
    [ -f "$directory/CMakeCache.txt" ] || set -- -G Ninja "$@"
    cmake -S "${STACKREEL_ROOT:?must name the checkout}" -B "$directory" --log-level=WARNING "$@" &&
        cmake --build "$directory" --parallel "$(nproc)"
)
