#!/bin/sh
# Runs the unit tests, and end-to-end tests of the analyzer and the collector, under ASan and UBSan,
# and the analyzer's threads under TSan.
# A sanitized libstackreel cannot be preloaded, so the libraries come from an ordinary build.
#
# Usage: tests/sanitize.sh [ORDINARY_BUILD [TEST...]]     a TEST is a name such as test_journal
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
ordinary=$(cd "${1:-$root/build}" && pwd)
build=${STACKREEL_SANITIZE_BUILD:-$root/build-sanitize}
[ $# -eq 0 ] || shift

scenarios="analyzer_tsan
    test_commands test_diff test_export test_fixtures test_import_formats test_live_log
    test_import_producers test_import_quality.Cuts test_import_folded test_perf_data_made
    test_log_format test_query test_stacks_steps test_store.Filters test_symbol_sources
    test_debug_forms test_spans test_wall_answers test_managed_frames test_speedscope
    test_merging test_tags
    test_follow.Follow.test_folding_many_stacks_changes_no_figure
    test_compat.Releases.test_0_1_0_commands test_compat.Releases.test_0_1_0_sql"
# shellcheck disable=SC2046,SC2086 # lists of words
[ $# -gt 0 ] || set -- $scenarios $(basename -s .c "$root"/tests/unit/test_*.c)

targets=stackreel
for name; do
    [ ! -f "$root/tests/unit/$name.c" ] || targets="$targets $name"
done
# shellcheck disable=SC2086 # a list of words
"$root/tests/fuzz/build.sh" "$build" $targets

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/bin" "$stage/reports"
cp "$build/bin/stackreel" "$stage/bin"
ln -s "$ordinary/lib" "$stage/lib"
mkdir -p "$ordinary/tsan"
ln -s "$ordinary/tsan" "$stage/tsan"

# Reports go to files, so that none hides in a command that a test expects to fail.
export ASAN_OPTIONS="log_path=$stage/reports/asan:allocator_may_return_null=1:exitcode=99"
export UBSAN_OPTIONS="log_path=$stage/reports/ubsan:print_stacktrace=1:exitcode=99"
export STACKREEL_BUILD="$stage"

for name; do
    if [ -f "$root/tests/unit/$name.c" ]; then
        echo "add_test(unit/$name \"$(cd "$build" && pwd)/tests/$name\")"
    else
        echo "add_test(e2e/$name /usr/bin/python3 -B -m unittest -v $name)"
        echo "set_tests_properties(e2e/$name PROPERTIES WORKING_DIRECTORY \"$root/tests/e2e\")"
    fi
done >"$stage/CTestTestfile.cmake"

status=0
(cd "$stage" && ctest --parallel "$(nproc)" --timeout 600 --output-on-failure) || status=1
for report in "$stage"/reports/*; do
    [ -f "$report" ] || continue
    # The unwinder's tests run on fibers, of which ASan always warns.
    if grep -v "ASan doesn't fully support makecontext" "$report"; then status=1; fi
done
exit $status
