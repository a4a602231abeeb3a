#!/bin/sh
# Runs the tests that need a ClickHouse cluster, tests/e2e/fleet_*.py. Each file starts its own.
# They are not part of tests/run.sh, because Debian 13 has no clickhouse-server.
#
# Usage: tests/fleet.sh [--sanitize] [TEST...]     a TEST is a name such as fleet_queries
# It needs the build that tests/run.sh makes. --sanitize runs them under ASan and UBSan.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "${STACKREEL_BUILD:-$root/build}" && pwd)
sanitize=
[ "${1:-}" != --sanitize ] || { sanitize=yes; shift; }
# The largest files start first, so that none is left to run alone at the end.
# shellcheck disable=SC2012,SC2046 # a list of plain names
[ $# -gt 0 ] || set -- $(ls -S "$root"/tests/e2e/fleet_*.py | sed 's|.*/||; s|\.py$||')

"$root/samples/cluster.sh" install
cmake --build "$build" >/dev/null

# A test that is killed cannot stop its cluster.
TMPDIR=$(mktemp -d)
export TMPDIR
chmod 755 "$TMPDIR"
clean_up() {
    for folder in "$TMPDIR"/stackreel-cluster-*; do
        [ ! -d "$folder" ] || "$root/samples/cluster.sh" stop "$folder"
    done
    rm -rf "$TMPDIR"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

if [ -n "$sanitize" ]; then
    "$root/tests/sanitize.sh" "$build" "$@"
    exit
fi
for name; do
    echo "add_test(e2e/$name /usr/bin/python3 -B -m unittest -v $name)"
    echo "set_tests_properties(e2e/$name PROPERTIES WORKING_DIRECTORY \"$root/tests/e2e\")"
done >"$TMPDIR/CTestTestfile.cmake"
cd "$TMPDIR"
STACKREEL_BUILD=$build STACKREEL_PROGRAM_CACHE=$build/programs \
    ctest --parallel 2 --timeout 600 --no-tests=error --output-on-failure
