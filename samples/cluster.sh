#!/bin/sh
# Runs a ClickHouse cluster of two shards on loopback, with all its files in one folder.
#
#     samples/cluster.sh install               gets the server, if there is none
#     samples/cluster.sh start FOLDER [SHARD]  makes the cluster if it is new, and waits until it answers
#     samples/cluster.sh stop FOLDER [SHARD]   kills the servers; what they have acknowledged is kept
#     samples/cluster.sh restart FOLDER [SHARD]
#
# SHARD is 1 or 2. The cluster's name is `fleet`. The user `default` has no password; `writer`, and
# `reader`, who is read-only, have the one in FOLDER/password. FOLDER/ports sets HTTP_PORT_1,
# HTTPS_PORT_1, HTTP_PORT_2 and so on. FOLDER/server.crt is a self-signed certificate for 127.0.0.1.
set -eu
STACKREEL_ROOT=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=packaging/debian-packages.sh
. "$STACKREEL_ROOT/packaging/debian-packages.sh"
PATH=$PATH:/usr/sbin

fail() {
    echo "cluster.sh: $*" >&2
    exit 1
}

install_server() {
    install_missing curl openssl
    ! command -v clickhouse-server >/dev/null || return 0
    if command -v apt-cache >/dev/null; then
        is_packaged || as_root apt-get update -qq >&2 || true
    fi
    is_packaged || fail "this system has no package clickhouse-server. Put that program on PATH:" \
        "https://clickhouse.com/docs/install has packages, and one binary that may be linked to by that name"
    install_missing clickhouse-server
    # The package starts a service, which nobody asked for. The cluster works beside it too.
    { as_root update-rc.d clickhouse-server disable && as_root invoke-rc.d clickhouse-server stop; } >&2 ||
        echo "cluster.sh: the package's own service could not be turned off; going on" >&2
}

is_packaged() {
    apt-cache policy clickhouse-server 2>/dev/null | grep -q '^  .*: [0-9]'
}

# Prints the first of six free ports. They lie below those that the kernel gives to outgoing
# connections, so that none is taken while a shard is down.
free_ports() {
    while :; do
        first=$((20000 + $(od -An -N2 -tu2 /dev/urandom) % 2000 * 6))
        pattern=$(seq "$first" $((first + 5)) | xargs printf ':%04X |')
        grep -qsE "${pattern%|}" /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$first"
}

create() (
    umask 077
    cd "$folder"
    [ -z "$(ls -A)" ] || fail "$folder holds other files; give a new or empty folder"
    od -An -N12 -tx1 /dev/urandom | tr -d ' \n' >password
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 -subj /CN=fleet \
        -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt 2>openssl.log ||
        fail "$(cat openssl.log)"
    digest=$(sha256sum <password | cut -d ' ' -f 1)
    first=$(free_ports)
    for shard in 1 2; do
        http=$((first + shard - 1)) https=$((first + shard + 1)) tcp=$((first + shard + 3))
        mkdir -p "$shard"
        sed "s/@DIGEST@/$digest/" "$STACKREEL_ROOT/samples/cluster/users.xml" >"$shard/users.xml"
        sed "s/@HTTP@/$http/; s/@HTTPS@/$https/; s/@TCP@/$tcp/; s/@NAME@/$(name_of "$shard")/
             s/@TCP_1@/$((first + 4))/; s/@TCP_2@/$((first + 5))/" \
            "$STACKREEL_ROOT/samples/cluster/config.xml" >"$shard/config.xml"
        echo "HTTP_PORT_$shard=$http"
        echo "HTTPS_PORT_$shard=$https"
    done >ports.new
    mv ports.new ports
)

# What a shard answers at /, by which it is told from any other server on that port.
name_of() {
    echo "shard $1 of $(cksum <"$folder/server.crt")"
}

# The process must be in the shard's folder, since its id may have been given out again.
is_running() {
    pid=$(cat "$folder/$1/pid" 2>/dev/null) && [ "$(readlink "/proc/$pid/cwd")" = "$folder/$1" ]
}

launch() {
    ! is_running "$1" || return 0
    cd "$folder/$1"
    CLICKHOUSE_WATCHDOG_ENABLE=0 setsid clickhouse-server --config-file="$PWD/config.xml" \
        </dev/null >>server.log 2>&1 &
    echo $! >pid
    cd /
}

await() {
    port=$(sed -n "s/^HTTP_PORT_$1=//p" "$folder/ports")
    deadline=$(($(date +%s) + 120))
    until [ "$(curl --silent --max-time 5 --noproxy '*' "http://127.0.0.1:$port/")" = "$(name_of "$1")" ]; do
        if ! is_running "$1" || [ "$(date +%s)" -gt $deadline ]; then
            tail -n 20 "$folder/$1/server.log" >&2
            return 1
        fi
        sleep 0.05
    done
}

start() {
    command -v clickhouse-server >/dev/null || fail "no clickhouse-server; run: $0 install"
    [ -f "$folder/ports" ] || create
    for shard in $shards; do launch "$shard"; done
    for shard in $shards; do
        await "$shard" || { stop; fail "the cluster in $folder did not start"; }
    done
}

stop() {
    for shard in $shards; do
        is_running "$shard" || continue
        kill -KILL "$pid" || ! is_running "$shard"
        # The ports are free once the last thread has gone.
        while grep -qsE '^State:.[^Z]|^Threads:.([2-9]|..)' "/proc/$pid/status"; do sleep 0.02; done
    done
}

case $#:${1:-}:${3:-1} in
1:install:1) install_server; exit ;;
[23]:start:[12]) mkdir -p "$2" ;;
[23]:stop:[12] | [23]:restart:[12]) [ -d "$2" ] || fail "no cluster in $2" ;;
*) fail "usage: $0 install | start|stop|restart FOLDER [1|2]" ;;
esac
folder=$(cd "$2" && pwd -P) shards=${3:-1 2}
[ "$1" = start ] || stop
[ "$1" = stop ] || start
