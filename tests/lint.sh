#!/bin/sh
# Checks the format and the types of all code, tests included, and the direction of includes and
# calls, and runs the linters.
#
# Usage: tests/lint.sh [FILE...]     all tracked files if none is given; named ones are analyzed deeper
#        tests/lint.sh --install     only installs the linters
# It needs the build that tests/run.sh makes, for its flags, generated headers and objects.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/.." && pwd)
build=${STACKREEL_BUILD:-$STACKREEL_ROOT/build}
# shellcheck source=packaging/debian-packages.sh
. "$STACKREEL_ROOT/packaging/debian-packages.sh"
case $(uname -m) in
aarch64) other=x86_64 other_headers=libc6-dev-amd64-cross ;;
*) other=aarch64 other_headers=libc6-dev-arm64-cross ;;
esac
install_missing clang-format clang-tidy git $other_headers libunwind-dev mypy node-typescript shellcheck
[ "${1:-}" != --install ] || exit 0
cd "$STACKREEL_ROOT"

# What earlier releases left in tests/compat never changes.
files=$(git ls-files -- "$@" | grep -v "^tests/compat/.*\.[ch]$" || true)
matching() {
    printf '%s\n' "$files" | grep -E "$1" || true
}
status=0
check() {
    xargs --no-run-if-empty "$@" || {
        echo "lint: FAILED: $*" >&2
        return 1
    }
}

in_build() {
    for file in $(matching '\.(c|cpp)$'); do
        if grep -qF "\"$STACKREEL_ROOT/$file\"" "$build/compile_commands.json"; then
            [ "$1" = no ] || echo "$file"
        else
            [ "$1" = yes ] || echo "$file"
        fi
    done
}

matching '\.(c|h|cpp)$' | check clang-format --dry-run -Werror || status=1
matching '\.sh$|^\.ci/run$' | check shellcheck -x || status=1
matching '\.bash$' | check shellcheck -s bash || status=1
matching '\.py$' | grep -vE '^tests/(e2e|programs/python)/' | check /usr/bin/python3 -m mypy --strict \
    --cache-dir "$build/mypy" --no-error-summary || status=1
matching '^analyzer/.*\.js$' | check tsc --allowJs --checkJs --noEmit --strict --target es2021 \
    --lib es2021,dom,dom.iterable || status=1
cmake --build "$build" >/dev/null || {
    echo "lint: FAILED: cmake --build $build" >&2
    status=1
}
# shellcheck disable=SC2086 # a list of words
/usr/bin/python3 -B tests/structure.py . "$build" ${1:+$files} || {
    echo "lint: FAILED: tests/structure.py" >&2
    status=1
}

tidy="clang-tidy --quiet --extra-arg=-fno-caret-diagnostics"
# The static analyzer would take ten minutes over all files, so it then follows fewer paths.
[ $# -gt 0 ] || for word in -Xclang -analyzer-config -Xclang max-nodes=5000; do
    tidy="$tidy --extra-arg=$word"
done
# shellcheck disable=SC2086 # a list of words
in_build yes | check -n 4 -P "$(nproc)" $tidy -p "$build" || status=1
outside=$(in_build no)
# Programs that the tests compile for themselves, and the fuzzers.
# shellcheck disable=SC2086 # a list of words
echo "$outside" | grep -v "^common/arch/$other/" | check -I '{}' -P "$(nproc)" $tidy '{}' -- -D_GNU_SOURCE \
    -I"$STACKREEL_ROOT" -I"$STACKREEL_ROOT/recorder/include" -isystem "$build/schema" || status=1
# The files of the processor that this machine does not have.
# shellcheck disable=SC2086 # a list of words
echo "$outside" | grep "^common/arch/$other/" | check -I '{}' -P "$(nproc)" $tidy '{}' -- -D_GNU_SOURCE \
    --target=$other-linux-gnu -I"$STACKREEL_ROOT" -isystem "/usr/$other-linux-gnu/include" || status=1
exit $status
