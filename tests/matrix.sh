#!/bin/sh
# Runs the tests on other machines than this one. It installs what it needs, and needs root or sudo.
#
# Usage: tests/matrix.sh [--short] [NAME [ARGUMENT...]]     all if no NAME is given
#   debian13     the README's two commands in a minimal Debian 13
#   toolchains   conda-forge's gcc, clang, libc++, Go, elfutils and SQLite; needs micromamba
#   pythons      conda-forge's CPython 3.11 to 3.15, with and without the GIL; needs micromamba
#   jits         conda-forge's Node.js and OpenJDK; needs micromamba
#   speedscope   exports in speedscope's own viewer, from npm
#   linux6.1, linux6.12
#                the host and CPU scenarios under Debian's kernels, in an emulator
#   aarch64      a cross-build, and the scenarios under Debian's arm64 kernels, in an emulator
#   processors   --cgroup and --system under both, on two processors that run at once
# --short runs a few tests of each but jits and processors.
# An ARGUMENT is for ctest, or for a kernel a test's name.
# Downloads and builds are kept in $STACKREEL_MATRIX_CACHE, by default build/matrix.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/.." && pwd -P)
# shellcheck source=tests/matrix/common.sh
. "$STACKREEL_ROOT/tests/matrix/common.sh"
# shellcheck source=tests/matrix/kernel.sh
. "$MATRIX/kernel.sh"

# prepare_kernels NAME...
prepare_kernels() {
    install_test_packages
    build_stackreel "$BUILD"
    for kernel; do
        prepare_kernel "$kernel"
    done
}

# run NAME [ARGUMENT...]
run() {
    name=$1 began=$(date +%s) verdict=passed
    shift
    case $name in
    linux*) "$MATRIX/linux.sh" "$name" "$form" "$@" ;;
    *) "$MATRIX/$name.sh" "$form" "$@" ;;
    esac || verdict=FAILED
    echo "== $name, $form form: $verdict in $(($(date +%s) - began)) s" >>"$results/summary"
}

# An emulator uses one core, and its clocks do not feel the other's load.
run_both_kernels() {
    prepare_kernels linux6.1 linux6.12
    run linux6.12 >"$results/output" 2>&1 &
    run linux6.1
    wait
    cat "$results/output"
}

run_userlands() {
    run debian13
    run toolchains
    run pythons
    [ "$form" = short ] || run jits
    run speedscope
}

# Downloading and unpacking take most of the userlands' short forms, and leave a core for an emulator.
run_short_forms() {
    prepare_kernels linux6.1 linux6.12
    { run linux6.1 && run linux6.12 && run aarch64; } >"$results/output" 2>&1 &
    run_userlands
    wait
    cat "$results/output"
}

run_full_forms() {
    run_userlands
    run_both_kernels
    run aarch64
    run processors
}

form=full
if [ "${1:-}" = --short ]; then
    form=short
    shift
fi
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
trap 'exit 130' HUP INT TERM

case ${1:-} in
'') "run_${form}_forms" ;;
processors)
    prepare_kernels linux6.1 linux6.12
    run "$@"
    ;;
aarch64 | debian13 | toolchains | pythons | jits | speedscope) run "$@" ;;
linux6.1 | linux6.12)
    prepare_kernels "$1"
    run "$@"
    ;;
-h | --help)
    sed -n '2,/^set/s/^# \{0,1\}//p' "$0"
    exit
    ;;
*) fail "'$1' is not one of debian13, toolchains, pythons, jits, speedscope, linux6.1, linux6.12, aarch64 and processors" ;;
esac
cat "$results/summary"
! grep -q FAILED "$results/summary"
