#!/bin/sh
# Small files with each kind of record and of stack, and beside the fuzzer a program for AArch64.
set -eu
tests=$(dirname "$0")/../..
python3 -B "$tests/e2e/perf_files.py" "$1"
tar -xzOf "$tests/fixtures/aarch64.tar.gz" app >"$1/../aarch64-app"
