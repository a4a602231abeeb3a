#!/bin/sh
# Runs libFuzzer targets under ASan and UBSan, as many at once as there are processors.
#
# Usage: tests/fuzz/run.sh SECONDS [NAME...]     each NAME is a fuzz_NAME.c; all if none is given
#
# A target may have, in this folder:
#   seeds/NAME/      a few tiny inputs
#   seeds/NAME.sh    a script that writes inputs into the folder that it is given
#   NAME.dict        a libFuzzer dictionary
#   NAME.options     more flags for libFuzzer, such as -max_len=65536
#
# The corpus grows in build-sanitize/fuzz/NAME.corpus. An input that fails is saved beside it, and
# `build-sanitize/fuzz/fuzz_NAME INPUT` runs it again.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
build=${STACKREEL_SANITIZE_BUILD:-$here/../../build-sanitize}

case ${1:-} in
'' | 0 | *[!0-9]*)
    echo "usage: $0 SECONDS [NAME...]" >&2
    exit 2
    ;;
esac
seconds=$1
shift
[ $# -gt 0 ] || set -- "$here"/fuzz_*.c

names='' targets=''
for word; do
    name=$(basename "$word" .c)
    name=${name#fuzz_}
    if [ ! -f "$here/fuzz_$name.c" ]; then
        echo "$0: there is no $here/fuzz_$name.c" >&2
        exit 2
    fi
    names="$names $name" targets="$targets fuzz_$name"
done
# shellcheck disable=SC2086 # a list of words
[ -n "${FUZZERS_ARE_BUILT:-}" ] || "$here/build.sh" "$build" $targets

fuzz() {
    work=$build/fuzz/$1
    mkdir -p "$work.corpus"
    [ ! -d "$here/seeds/$1" ] || cp "$here/seeds/$1"/* "$work.corpus" || return
    [ ! -f "$here/seeds/$1.sh" ] || sh "$here/seeds/$1.sh" "$work.corpus" || return
    options=$(cat "$here/$1.options" 2>/dev/null || true)
    dictionary=$here/$1.dict
    [ -f "$dictionary" ] || dictionary=
    # shellcheck disable=SC2086 # a list of words
    "$build/fuzz/fuzz_$1" -max_total_time="$seconds" -timeout=25 -rss_limit_mb=2048 \
        -artifact_prefix="$work." ${dictionary:+"-dict=$dictionary"} $options "$work.corpus"
}

if [ $# -gt 1 ]; then
    echo "$names" | FUZZERS_ARE_BUILT=1 xargs -n 1 -P "$(nproc)" "$0" "$seconds" || exit 1
    exit 0
fi

log=$build/fuzz/$name.log
if fuzz "$name" >"$log" 2>&1; then
    echo "fuzz_$name: $(grep DONE "$log" | tail -n 1)"
else
    tail -n 60 "$log"
    echo "fuzz_$name: FAILED; see $log"
    exit 1
fi
