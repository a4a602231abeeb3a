#!/bin/sh
# Runs the README's two commands on a copy of the checkout, in a minimal Debian 13.
#
# Usage: tests/matrix/debian13.sh full|short [CTEST_ARGUMENT...]
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/../.." && pwd -P)
# shellcheck source=tests/matrix/common.sh
. "$STACKREEL_ROOT/tests/matrix/common.sh"
# shellcheck source=tests/matrix/debian.sh
. "$MATRIX/debian.sh"
root=$CACHE/debian13

make_root() {
    install_missing debian-archive-keyring mmdebstrap mount
    mirror=$(debian_mirror)
    # A file that lists mirrors would be missing in the root. mmdebstrap has a default.
    case $mirror in mirror*) mirror='' ;; esac
    mkdir -p "$CACHE"
    apt-config dump --no-empty Acquire::http Acquire::https Acquire::Check-Date \
        Acquire::Check-Valid-Until >"$CACHE/apt.conf"
    as_root rm -rf --one-file-system "$root.new"
    as_root mmdebstrap --quiet --mode=root --variant=apt \
        --aptopt="$CACHE/apt.conf" --dpkgopt=force-unsafe-io --keyring="$DEBIAN_KEYRING" \
        trixie "$root.new" ${mirror:+"$mirror"}
    # The servers that the tests install must not start by themselves.
    printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin "$root.new/usr/sbin/policy-rc.d"
    as_root mv -T "$root.new" "$root"
}

# Files keep their times and the build stays, so a second run builds only what has changed.
copy_checkout() {
    as_root mkdir -p "$root/stackreel"
    as_root find "$root/stackreel" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
    tar -C "$STACKREEL_ROOT" --anchored --exclude='./build*' --exclude=./.git \
        --exclude="./${BUILD#"$STACKREEL_ROOT"/}" --exclude="./${CACHE#"$STACKREEL_ROOT"/}" -c . |
        as_root tar -C "$root/stackreel" --no-same-owner -x
}

[ -d "$root" ] || make_root
copy_checkout
as_root "$MATRIX/enter.sh" "$root" /stackreel/tests/matrix/in-debian13.sh "$@"
