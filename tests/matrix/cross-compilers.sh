#!/bin/bash
# Does the work of stand-in.sh with this machine's cross compilers. It reads the names of jobs, and
# answers each with the name and the exit status.
#
# Usage: cross-compilers.sh JOBS
# $STACKREEL_AARCH64_FLAGS, from there or else from here, goes to the compilers of C and C++.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/../.." && pwd -P)
# shellcheck source=tests/matrix/common.sh
. "$STACKREEL_ROOT/tests/matrix/common.sh"
# shellcheck source=tests/matrix/aarch64-root.sh
. "$MATRIX/aarch64-root.sh"
target=aarch64-linux-gnu

# cross TOOL ARGUMENT...
cross() {
    local tool=$1 flags resources=("$ARM_ROOT"/usr/lib/llvm-*/lib/clang/*)
    read -ra flags <<<"--sysroot=$ARM_ROOT ${STACKREEL_AARCH64_FLAGS:-}"
    shift
    case $tool in
    cc) cross gcc "$@" ;;
    gcc | g++) "$target-$tool" "${flags[@]}" "$@" ;;
    clang | clang++)
        [ ! -d "${resources[0]}" ] || set -- -resource-dir "${resources[0]}" "$@"
        "$tool" --target=$target --gcc-toolchain=/usr "${flags[@]}" "$@"
        ;;
    go)
        GOARCH=arm64 CC="$target-gcc ${flags[*]}" CXX="$target-g++ ${flags[*]}" \
            GOCACHE=$CACHE/aarch64-go go "$@"
        ;;
    rustc)
        /usr/bin/rustc --target aarch64-unknown-linux-gnu --sysroot "$ARM_ROOT/usr" \
            -Clinker=$target-gcc "$@"
        ;;
    llvm-profdata) llvm-profdata "$@" ;;
    *) fail "there is no cross compiler for $tool" ;;
    esac
}

# In a mount namespace of its own, where the machine's files can have their own paths.
run_job() {
    local job=$1 words variable status=0
    mount -t tmpfs none /run
    mkdir /run/scratch
    tar --absolute-names --no-same-owner -xf "$job/inputs"
    find /run/scratch -exec touch -h -d @1 {} +
    mapfile -d '' words <"$job/command"
    while IFS= read -r -d '' variable; do
        case $variable in CGO_* | GO[A-Z]* | STACKREEL_AARCH64_FLAGS) export "${variable?}" ;; esac
    done <"$job/environment"
    (cd "${words[0]}" && cross "${words[@]:1}") <"$job/stdin" >"$job/stdout" 2>"$job/stderr" ||
        status=$?
    find /run/scratch ! -type d -newermt @1 |
        tar --absolute-names --files-from - -cf "$job/outputs"
    return $status
}

if [ "$1" = --job ]; then
    run_job "$2"
    exit
fi
while read -r name; do
    status=0
    case $name in *[!A-Za-z0-9]* | '') continue ;; esac
    as_root env "STACKREEL_MATRIX_CACHE=$CACHE" "STACKREEL_AARCH64_FLAGS=${STACKREEL_AARCH64_FLAGS:-}" \
        unshare --mount "$0" --job "$1/$name" </dev/null >&2 || status=$?
    echo "$name $status"
done
