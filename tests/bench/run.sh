#!/bin/sh
# Installs the peers, builds Stackreel and compares the two. `--help` lists the rows and options.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=packaging/debian-packages.sh
. "$STACKREEL_ROOT/packaging/debian-packages.sh"
build=${STACKREEL_BUILD:-$STACKREEL_ROOT/build/bench}

install_missing python3
case " $* " in
*" --help "* | *" -h "*) ;;
*)
    python=$(basename "$(readlink -f /usr/bin/python3)")
    install_missing binutils heaptrack libc6-dbg libunwind-dev linux-perf llvm nginx "$python-dbg" \
        redis-server redis-tools time util-linux wrk zstd
    build_stackreel "$build" >&2
    ;;
esac
exec /usr/bin/python3 -B "$STACKREEL_ROOT/tests/bench/run.py" --build "$build" "$@"
