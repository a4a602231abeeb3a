#!/bin/sh
# Cross-builds for AArch64, and runs the scenarios under Debian's arm64 kernels.
#
# Usage: tests/matrix/aarch64.sh full|short [TEST...]
# A TEST is a name such as test_cpu or test_cpu.CpuTime.test_user_bound.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/../.." && pwd -P)
# shellcheck source=tests/matrix/common.sh
. "$STACKREEL_ROOT/tests/matrix/common.sh"
form=$1
shift
[ "$form" = full ] || export STACKREEL_AARCH64_BUILD="$BUILD/aarch64-short"
# shellcheck source=tests/matrix/kernel.sh
. "$MATRIX/kernel.sh"
status=0

# scenarios KERNEL LIST SETTINGS [TEST...]
scenarios() {
    kernel=$1 list=$MATRIX/$2.txt settings=${STACKREEL_MATRIX_SETTINGS:-$3}
    shift 3
    # cpack writes to the build.
    "$MATRIX/vm.sh" --counted --timeout "$timeout" --write "$ARM_BUILD" "$kernel" \
        env STACKREEL_CLOCKS=auto STACKREEL_TIMEOUT=600 \
        STACKREEL_CHILDREN=50 STACKREEL_THREADS=500 STACKREEL_SEEDS=2 \
        STACKREEL_MATRIX_SETTINGS="$settings" "$MATRIX/in-linux.sh" "$list" "$@" || status=1
}

# What tests/run.sh would install on such a machine.
check_packages() {
    # shellcheck disable=SC2046,SC2086 # lists of words
    debian_apt "$ARM_SUITE" apt-get install --simulate --no-install-recommends $BUILD_PACKAGES \
        $(sed 's/#.*//' "$STACKREEL_ROOT/tests/packages.txt") >/dev/null
}

run_units() {
    # shellcheck disable=SC2016 # for the inner shell
    "$MATRIX/vm.sh" --timeout "$timeout" aarch64 sh -c 'failed=0
        for unit in "$STACKREEL_BUILD"/tests/test_*; do
            "$unit" >/tmp/output 2>&1 && echo "passed: $unit" || { cat /tmp/output; failed=1; }
        done; exit $failed' || status=1
}

install_missing clang lld qemu-user
cd "$STACKREEL_ROOT/tests/e2e"
if [ "$form" = short ]; then
    # Compiling is most of the cost. The library is optimised in any case.
    timeout=900
    configure_for_arm -DCMAKE_BUILD_TYPE=None
    cmake --build "$ARM_BUILD" --target stackreel
    scenarios aarch64 aarch64-short 'root+pac user3' "$@"
else
    timeout=36000
    install_test_packages
    configure_for_arm
    # shellcheck disable=SC2046 # a list of words
    install_for_arm $(sed 's/#.*//' "$MATRIX/aarch64-packages.txt")
    cmake --build "$ARM_BUILD"
    scenarios aarch64 aarch64-full 'root root+pac user2 user2+pac user3 user3+pac' "$@"
    [ $# = 0 ] || exit $status
    check_packages || status=1
    run_units
    scenarios aarch64-16k aarch64-16k 'root+pac user3'
fi
[ $# = 0 ] || exit $status
STACKREEL_BUILD=$ARM_BUILD QEMU_LD_PREFIX=$ARM_ROOT /usr/bin/python3 -B -m unittest -v cross_built ||
    status=1
[ "$form" = full ] || exit $status
build_stackreel "$BUILD"
STACKREEL_BUILD=$BUILD STACKREEL_AARCH64_BUILD=$ARM_BUILD STACKREEL_AARCH64_ROOT=$ARM_ROOT \
    /usr/bin/python3 -B -m unittest -v two_builds || status=1
exit $status
