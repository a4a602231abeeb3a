#!/bin/sh
# Builds Stackreel, records the sample shop under load, and finds its five faults with SQL.
#
#     samples/demo.sh [FOLDER]      where the results go; build/demo by default
#
# Set STACKREEL_BUILD to use a finished build as it is.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=samples/common.sh
. "$STACKREEL_ROOT/samples/common.sh"

ask() {
    heading "$1"
    show stackreel query run.db "$2"
}

record_under_load() {
    rm -f address
    mkfifo address
    echo '$ stackreel record -o run.reel -- shop &'
    stackreel record -o run.reel -- shop >address &
    recorder=$!
    trap 'kill "$recorder" 2>/dev/null' EXIT
    trap 'exit 130' INT TERM
    read -r url <address || { echo "The shop did not start." >&2; exit 1; }
    rm address
    echo "\$ samples/load.sh $url run.reel"
    "$STACKREEL_ROOT/samples/load.sh" "$url" run.reel
    curl --silent --noproxy '*' "$url/quit"
    wait "$recorder"
    trap - EXIT
}

use_stackreel
results=${1:-$STACKREEL_BUILD/demo}
mkdir -p "$results"
cd "$results"

heading "Record the shop under load"
record_under_load

heading "Analyze"
show stackreel analyze run.reel -o run.db

ask "The hot spot: where does the CPU time go?" "
    select function, self / 1000000 as self_ms, total / 1000000 as total_ms
    from function_totals where kind = 'cpu' order by self desc limit 3"

ask "The leak: what was still allocated at the end?" "
    select leaf, sum(value) / 1024 as kib from totals join stacks using (stack_id)
    where kind = 'inuse' group by leaf order by kib desc limit 3"

ask "The spike: what was allocated when the heap was largest?" "
    select leaf, sum(value) / 1024 as kib from totals join stacks using (stack_id)
    where kind = 'peak' group by leaf order by kib desc limit 3"

ask "The contended lock: who waits, and in which phase?" "
    select leaf, phase, cast(sum(count) as integer) as waits, sum(value) / 1000000 as ms
    from events join stacks using (stack_id)
    where kind = 'mutex' group by leaf, phase order by ms desc limit 3"

ask "The shop's own events: how long does each route take?" "
    select label.value as route, count(*) as requests, sum(e.value) / count(*) / 1000 as mean_us
    from events e join event_labels label using (event_id)
    where kind = 'request' and key = 'route' group by route order by mean_us desc"

heading "The bad p99: what did the slowest 1% of the requests do that the others did not?"
show stackreel query run.db slow-spans --phase delivery limit=3

heading "Export"
show stackreel export run.db --kind cpu -o cpu.pb.gz
show stackreel report run.db -o report.html

cat <<END

The results are in $PWD:
  report.html   open it in a browser
  cpu.pb.gz     go tool pprof -top cpu.pb.gz
  run.db        stackreel query run.db --list, or any SQLite client
The command is $programs/stackreel
END
