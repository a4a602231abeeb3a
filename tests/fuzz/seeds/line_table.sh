#!/bin/sh
# The line tables that the compilers write for a small program.
set -eu
source=$(dirname "$0")/../../programs/stacks/clock.c
for compiler in gcc clang; do
    for version in 4 5; do
        "$compiler" -O2 "-gdwarf-$version" "$source" -o "$1/program"
        objcopy --dump-section ".debug_line=$1/$compiler-$version" "$1/program"
    done
done
rm "$1/program"
