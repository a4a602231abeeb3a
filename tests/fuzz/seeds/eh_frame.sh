#!/bin/sh
# The tables and the code of the single-stepped test program, whose frames are of every sort.
set -eu
root=$(dirname "$0")/../../..
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
for tables in -fasynchronous-unwind-tables -fno-asynchronous-unwind-tables; do
    gcc -O1 -g "$tables" -shared -fPIC -D_GNU_SOURCE -I"$root" -o "$work/program" \
        "$root/tests/programs/unwind/single_step.c"
    for section in .eh_frame .eh_frame_hdr .debug_frame .init .plt .note.gnu.build-id; do
        objcopy --dump-section "$section=$1/seed$tables$section" "$work/program" 2>/dev/null || true
    done
done
