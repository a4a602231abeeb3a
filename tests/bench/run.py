"""Compares Stackreel with its peers, and prints a Markdown table (see docs/benchmarks.md).
Exits 1 if a row failed to run or to verify its data; a missed target is only reported."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import rows_analyzer
import rows_events
import rows_fleet
import rows_follow
import rows_managed
import rows_python
import rows_report
import rows_servers
from bench import Bench, Failed
from table import HEADING, Figure, failure_markdown

ROWS: dict[str, Callable[[Bench], list[Figure]]] = {
    row.__name__.replace("_", "-"): row
    for row in (rows_events.event, rows_events.shuffled, rows_events.threads, rows_events.malloc,
                rows_events.linked,
                rows_events.mmap, rows_events.lock, rows_events.span, rows_events.idle,
                rows_python.python, rows_managed.python_frames, rows_python.heaptrack, rows_servers.redis,
                rows_servers.nginx, rows_python.startup, rows_python.size_python,
                rows_servers.size_redis, rows_follow.follow,
                rows_analyzer.symbolize, rows_python.analyze,
                rows_analyzer.scale, rows_analyzer.queries, rows_fleet.fleet, rows_report.report)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run.sh", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {name:15}{row.__doc__}" for name, row in ROWS.items()))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run (default: all)")
    parser.add_argument("--rounds", type=int, default=15,
                        help="runs of each side (default: 15; the slowest rows stop at 3)")
    parser.add_argument("--scale", type=float, default=1,
                        help="the share of the full work to do, for a quick trial (default: 1)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")
    if arguments.rounds < 1 or not 0.01 <= arguments.scale <= 1:
        parser.error("--rounds must be 1 or more, and --scale from 0.01 to 1")
    return arguments


def describe_run(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    trial = f" **A trial at {bench.scale:g} of the full work.**" if bench.scale != 1 else ""
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {platform.release()}, {'root' if os.geteuid() == 0 else 'an ordinary user'}, "
            f"load {os.getloadavg()[0]:.1f} at the start. Rounds: {bench.rounds}.{trial}")


def run_row(bench: Bench, name: str) -> bool:
    try:
        figures = ROWS[name](bench)
    except (Failed, OSError, subprocess.TimeoutExpired) as failure:
        print(failure_markdown(name, str(failure)), flush=True)
        return False
    print("\n".join(figure.markdown(name) for figure in figures), flush=True)
    return True


def main() -> int:
    arguments, began = parse_arguments(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="stackreel-bench-") as folder:
        bench = Bench(arguments.build.resolve(), Path(folder), arguments.rounds, arguments.scale)
        print(f"{describe_run(bench)}\n\n{HEADING}", flush=True)
        verified = [run_row(bench, name) for name in arguments.rows or ROWS]
    print(f"\nThis took {time.monotonic() - began:.0f} seconds.", file=sys.stderr)
    return 0 if all(verified) else 1


if __name__ == "__main__":
    sys.exit(main())
