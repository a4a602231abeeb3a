#!/bin/sh
# Runs the unit tests, and the end-to-end tests of the analyzer and the collector, under ASan and
# UBSan. A sanitized libstackreel cannot be preloaded, so that comes from an ordinary build.
#
# Usage: tests/sanitize.sh [ORDINARY_BUILD [TEST...]]     a TEST is a name such as test_journal
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
ordinary=$(cd "${1:-$root/build}" && pwd)
build=${STACKREEL_SANITIZE_BUILD:-$root/build-sanitize}
[ $# -eq 0 ] || shift

scenarios="test_commands test_diff test_export test_fixtures test_import_formats test_live_log
    test_log_format test_query test_store"
# shellcheck disable=SC2046,SC2086 # lists of words
[ $# -gt 0 ] || set -- $(basename -s .c "$root"/tests/unit/test_*.c) $scenarios

targets=stackreel pattern=''
for name; do
    [ ! -f "$root/tests/unit/$name.c" ] || targets="$targets $name"
    pattern="${pattern:+$pattern|}$name"
done
# shellcheck disable=SC2086 # a list of words
"$root/tests/fuzz/build.sh" "$build" $targets
cp -P "$ordinary"/lib/libstackreel.* "$build/lib"

# Reports go to files, so that none hides in a command that a test expects to fail.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
chmod 1777 "$reports"
export ASAN_OPTIONS="log_path=$reports/asan:allocator_may_return_null=1:exitcode=99"
export UBSAN_OPTIONS="log_path=$reports/ubsan:print_stacktrace=1:exitcode=99"

status=0
(cd "$build" && ctest -j "$(nproc)" --output-on-failure --no-tests=error -R "/($pattern)\$") ||
    status=1
for report in "$reports"/*; do
    [ -f "$report" ] || continue
    cat "$report"
    status=1
done
exit $status
