#!/bin/sh
# Builds targets with clang, ASan, UBSan and libFuzzer's coverage. The fuzzers and tests/sanitize.sh
# share this build.
#
# Usage: tests/fuzz/build.sh DIRECTORY [TARGET...]
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$1
shift

# CI begins this build in its spare time, and may need it before that has ended.
mkdir -p "$build"
exec 9<"$build"
flock 9

launcher=$(command -v ccache || true)
cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=clang -DCMAKE_C_COMPILER_LAUNCHER="$launcher" \
    -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O1 -gline-tables-only -fno-omit-frame-pointer" \
    -DCMAKE_PROJECT_stackreel_INCLUDE="$root/tests/fuzz/targets.cmake" \
    -DSTACKREEL_SANITIZE=address,undefined,fuzzer-no-link -DSTACKREEL_TESTS=ON >/dev/null
[ $# -eq 0 ] || NINJA_STATUS='' ninja --quiet -C "$build" "$@"
