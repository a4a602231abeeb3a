#!/bin/sh
# What debian13.sh runs in its root. The demo goes first, when only its own packages are there.
#
# Usage: in-debian13.sh full|short [CTEST_ARGUMENT...]
set -eu
cd "$(dirname "$0")/../.."
form=$1
shift
grep -q '^13\.' /etc/debian_version

# The short form has what the C library, elfutils, binutils and Python bear on most.
short='^unit/|/test_(heap|python|real_programs|symbol_sources)$'
short="$short|/test_hosts_(libraries|pidfd_spawn|sandboxes)$"
if [ "$form" = full ]; then
    export STACKREEL_FULL=1
else
    set -- -R "$short" "$@"
fi

# With the tests' compiler flags from the start, they can keep what the demo has built.
mkdir -p build
[ -f build/CMakeCache.txt ] || echo STACKREEL_WERROR:BOOL=ON >build/CMakeCache.txt
CMAKE_GENERATOR=Ninja samples/demo.sh

if [ "$form" = short ]; then
    # All packages must be on offer, but the largest take minutes and none of these tests uses them.
    # shellcheck disable=SC2046 # a list of words
    apt-get install --simulate --no-install-recommends $(sed 's/#.*//' tests/packages.txt) >/dev/null
    for package in chromium-driver chromium default-jdk-headless firefox-esr gccgo gfortran nodejs \
        postgresql python3-selenium valgrind; do
        sed -i "s/\b$package\b//" tests/packages.txt
    done
fi
tests/run.sh --all "$@"
