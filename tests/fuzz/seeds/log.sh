#!/bin/sh
# The fixtures, as files and as the records of each chunk.
set -eu
tests=$(dirname "$0")/../..
for log in "$tests"/fixtures/*.reel; do
    cp "$log" "$1"
    /usr/bin/python3 -B "$tests/e2e/log_format.py" "$log" "$1"
done
