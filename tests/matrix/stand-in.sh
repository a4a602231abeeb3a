#!/bin/sh
# Stands in for a compiler in the emulated AArch64 machine, where the real one would take twenty
# times as long. It sends the command and its files to cross-compilers.sh, and gets the results.
#
# Usage: stand-in.sh --install JOBS     links it under each compiler's name; JOBS is a shared folder
set -eu
port=/dev/ttyS3

if [ "${1:-}" = --install ]; then
    for tool in cc gcc g++ clang clang++ go llvm-profdata rustc; do
        ln -sf "$0" "/usr/bin/$tool"
    done
    ln -s "$2" /run/jobs
    mkdir -m 1777 /run/scratch
    chmod 666 $port
    /run/busybox stty raw -echo <$port
    exit
fi

# The other side sees the checkout and the build, but of /run/scratch only what it is sent.
list_inputs() {
    case $PWD in /run/scratch/*) find "$PWD" -type d -o -size -64k -type f ;; esac
    for word; do
        case $word in
        -[IL]*) word=${word#-?} ;;
        -*) word=${word##*[=,]} ;;
        esac
        case $word in /*) ;; *) word=$PWD/$word ;; esac
        case $word in /run/scratch/*) ;; *) continue ;; esac
        [ ! -d "${word%/*}" ] || echo "${word%/*}"
        [ ! -e "$word" ] || [ "$word" = "$PWD/" ] || find "$word"
    done
}

job=$(mktemp -d /run/jobs/XXXXXXXX)
printf '%s\0' "$PWD" "${0##*/}" "$@" >"$job/command"
env -0 >"$job/environment"
list_inputs "$@" | tar --absolute-names --no-recursion --files-from - -cf "$job/inputs"
case " $* " in *" - "*) cat ;; *) : ;; esac >"$job/stdin"
{
    flock 3
    echo "${job##*/}" >&3
    # A stand-in that was killed has left its answer behind.
    while read -r answered status && [ "$answered" != "${job##*/}" ]; do :; done <&3
} 3<>$port
tar --absolute-names --no-same-owner --touch -xf "$job/outputs"
[ ! -s "$job/stdout" ] || cat "$job/stdout"
[ ! -s "$job/stderr" ] || cat "$job/stderr" >&2
rm -rf "$job"
exit "$status"
