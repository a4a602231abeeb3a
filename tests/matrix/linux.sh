#!/bin/sh
# Runs the host and CPU scenarios under one of Debian's kernels.
#
# Usage: tests/matrix/linux.sh linux6.1|linux6.12 full|short [TEST...]
# A TEST is a name such as test_cpu or test_cpu.CpuTime.test_user_bound.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/../.." && pwd -P)
# shellcheck source=tests/matrix/common.sh
. "$STACKREEL_ROOT/tests/matrix/common.sh"
kernel=$1 form=$2
shift 2

[ "$form" = short ] && timeout=900 || timeout=36000

mkdir -p "$BUILD/programs"
cd "$STACKREEL_ROOT/tests/e2e"
exec "$MATRIX/vm.sh" --counted --timeout "$timeout" --write "$BUILD/programs" "$kernel" \
    env STACKREEL_PROGRAM_CACHE="$BUILD/programs" STACKREEL_TIMEOUT=600 STACKREEL_CHILDREN=200 \
    STACKREEL_THREADS=2000 STACKREEL_SEEDS=8 \
    STACKREEL_MATRIX_SETTINGS="${STACKREEL_MATRIX_SETTINGS:-}" \
    "$MATRIX/in-linux.sh" "$MATRIX/linux-$form.txt" "$@"
