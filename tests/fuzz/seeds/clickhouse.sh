#!/bin/sh
# Addresses, the exceptions of an old and of a new server, and a row.
set -eu
printf 'clickhouses://a%%40b@[::1]:8443/load-tests' >"$1/tls"
printf 'clickhouse://me:word@db.example/x?password=y STACKREEL_CLICKHOUSE_PASSWORD=z' >"$1/password"
printf 'Code: 81, e.displayText() = DB::Exception: db \001secret, e.what() = DB::Exception\n' >"$1/old"
printf 'Code: 241. DB::Exception: Memory limit\nexceeded. (version 24.8.1)\n' >"$1/new"
printf '\001\000\001a\002\001b\000WORD\001EIGHT...\001\002ok' >"$1/row"
