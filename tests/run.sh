#!/bin/sh
# Installs what is missing, builds, and runs the unit and end-to-end tests.
#
# Usage: tests/run.sh [--all | CTEST_ARGUMENT...]     for example -R heap, or -L unit
# With no argument it leaves out those that have the label `long`.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/.." && pwd)
build=${STACKREEL_BUILD:-$STACKREEL_ROOT/build}
# shellcheck source=packaging/debian-packages.sh
. "$STACKREEL_ROOT/packaging/debian-packages.sh"

install_test_packages
build_stackreel "$build" -DSTACKREEL_TESTS=ON -DSTACKREEL_WERROR=ON

case ${1:-} in
'') set -- -LE long ;;
--all) shift ;;
esac
cd "$build"
exec ctest --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
