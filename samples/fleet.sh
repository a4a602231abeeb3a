#!/bin/sh
# Plays two nights of a load test on four hosts, each an instance of the sample shop. It pushes the
# recordings to a ClickHouse cluster of two shards on loopback, and finds the host that differs.
#
#     samples/fleet.sh [--wait]     --wait keeps the cluster up at the end, until Enter is pressed
#
# All files are in a scratch folder, which is removed. Set STACKREEL_BUILD to use a finished build.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=samples/common.sh
. "$STACKREEL_ROOT/samples/common.sh"
cluster=$STACKREEL_ROOT/samples/cluster.sh
hosts="web1 web2 web3 web4"

# A recorder passes the signal on to its shop.
clean_up() {
    trap '' HUP INT PIPE TERM
    jobs -p >"$scratch/jobs"
    while read -r job; do
        # One that has only just been forked still has the shell's handler, and misses the signal.
        while kill "$job" 2>/dev/null; do sleep 0.2; done
    done <"$scratch/jobs"
    wait
    [ ! -d "$scratch/cluster" ] || "$cluster" stop "$scratch/cluster"
    rm -rf "$scratch"
}

# begin_host NAME [SHOP'S OPTION]: starts a recorded shop, and returns once it listens.
begin_host() {
    name=$1
    shift
    rm -f "$name.reel" "$name.pipe"
    mkfifo "$name.pipe"
    echo "\$ stackreel record -o $name.reel -- shop $* &"
    stackreel record -o "$name.reel" -- shop "$@" >"$name.pipe" 2>"$name.log" &
    started="$started $!"
    read -r url <"$name.pipe" || { cat "$name.log" >&2; exit 1; }
    echo "$url" >"$name.url"
}

# Gives each shop the same requests, and ends it.
load_hosts() {
    for name in $hosts; do
        read -r url <"$name.url"
        curl --fail --silent --show-error --noproxy '*' \
            "$url/{search,product,product,product}?[1-600]" "$url/quit" >/dev/null
    done
    for job in $started; do
        wait "$job"
    done
}

case $* in
'' | --wait) ;;
*) echo "usage: $0 [--wait]" >&2; exit 2 ;;
esac
"$cluster" install
use_stackreel

scratch=$(mktemp -d "${TMPDIR:-/tmp}/stackreel-fleet-XXXXXX")
trap clean_up EXIT
trap 'exit 130' HUP INT PIPE TERM
cd "$scratch"

heading "Start two shards in $scratch"
# A signal waits until both are noted down, so that clean_up can find them.
(trap '' HUP INT TERM && "$cluster" start cluster)
first=127.0.0.1:$(sed -n 's/^HTTP_PORT_1=//p' cluster/ports)
second=127.0.0.1:$(sed -n 's/^HTTP_PORT_2=//p' cluster/ports)
address=clickhouse://$first/shop
unset STACKREEL_CLICKHOUSE_PASSWORD STACKREEL_CLICKHOUSE_PASSWORD_FILE

heading "The first night: record, then push. The first push makes the tables on both shards"
started=
for host in $hosts; do
    begin_host "$host" --tuned
done
load_hosts
for host in $hosts; do
    show stackreel push "$host.reel" --to "$address" --cluster fleet --server "$second" \
        --host "$host" --tag run=1 --quiet
done

heading "The second night: push while recording. One host was set up without --tuned"
started=
for host in $hosts; do
    if [ "$host" = web3 ]; then begin_host "$host"; else begin_host "$host" --tuned; fi
    echo "\$ stackreel push $host.reel --to $address --host $host --tag run=2 --follow --quiet &"
    stackreel push "$host.reel" --to "$address" --host "$host" --tag run=2 --follow --quiet &
    started="$started $!"
done
load_hosts

heading "Which host differs from the rest?"
show stackreel query "$address" outliers --tag run=2
found=$(stackreel query "$address" outliers --tag run=2 --format tsv --no-header 2>/dev/null | head -n 1)
[ -n "$found" ] || { echo "No host stands out." >&2; exit 1; }
odd_host=$(echo "$found" | cut -f 1) odd_function=$(echo "$found" | cut -f 2)

heading "What changed there since the first night?"
show stackreel diff "$address" --host "$odd_host" --old-tag run=1 --new-tag run=2 --limit 3

heading "How has that function moved over the runs, in the whole fleet?"
show stackreel query "$address" trend "$odd_function"

printf '\nThe odd one is %s, in %s.\n' "$odd_host" "$odd_function"
if [ $# = 1 ]; then
    echo "Try: $programs/stackreel top $address --tag run=2"
    echo "Press Enter to stop the cluster."
    read -r _ || true
fi
