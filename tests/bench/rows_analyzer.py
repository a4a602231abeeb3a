"""Symbolizing, and large logs and databases."""

import random
import re
from pathlib import Path

from bench import Bench, Failed, Run, check, check_close
from table import Figure, typical

EVENTS = 10_000_000
STACKS = 200_000
MEGABYTE = 1e6


def random_addresses(bench: Bench, binary: Path, count: int) -> Path:
    sections = bench.run("readelf", "--wide", "--sections", binary).output.read_text()
    text = re.search(r" \.text\s+PROGBITS\s+(\w+) \w+ (\w+)", sections)
    if not text:
        raise Failed(f"{binary} has no .text section")
    start, size = int(text[1], 16), int(text[2], 16)
    addresses = random.Random(1).sample(range(start, start + size), count)
    path = bench.folder / "addresses"
    path.write_text("".join(f"{address:#x}\n" for address in addresses))
    return path


def check_inline_depths(ours: Run, theirs: Run, count: int) -> None:
    depths: list[int] = []
    for line in ours.output.read_text().splitlines():
        if line.split("\t")[1] == "0":
            depths.append(0)
        depths[-1] += 1
    wanted = [len(frames.splitlines()) // 2
              for frames in theirs.output.read_text().strip().split("\n\n")]
    check(len(depths) == len(wanted) == count, "not every address was answered")
    check(max(wanted) > 1, "the binary has no debug information")
    check_close("the number of addresses with llvm-symbolizer's inline depth",
                sum(a == b for a, b in zip(depths, wanted)), count, 0.001)


def symbolize(bench: Bench) -> list[Figure]:
    """100,000 random addresses of python3, against llvm-symbolizer"""
    binary, count = Path("/usr/bin/python3").resolve(), bench.scaled(100_000)
    addresses = random_addresses(bench, binary, count)
    ours, theirs = bench.interleave(
        lambda: bench.run_with_memory(bench.stackreel, "symbolize", binary, stdin=addresses),
        lambda: bench.run_with_memory("llvm-symbolizer", "--inlines", f"--obj={binary}",
                                      stdin=addresses))
    check_inline_depths(ours[-1][0], theirs[-1][0], count)
    cpu = [typical([run.cpu for run, _ in side], "s") for side in (ours, theirs)]
    return [Figure(f"wall time, {count:,} addresses", "s", [run.wall for run, _ in ours],
                   "`llvm-symbolizer`", [run.wall for run, _ in theirs], 0.5,
                   also=f"CPU: {cpu[0]} against {cpu[1]}"),
            Figure("peak memory", "MB", [peak / MEGABYTE for _, peak in ours],
                   "`llvm-symbolizer`", [peak / MEGABYTE for _, peak in theirs], 0.6)]


def analyze_synthetic(bench: Bench, events: int, stacks: int) -> tuple[Run, int]:
    log = bench.folder / f"synthetic-{events}.reel"
    if not log.exists():
        writer = bench.compile("synthetic_log.c", "-lformat", "-lcommon", "-llz4", "-lz", "-lm")
        bench.run(writer, log, events, stacks)
    bench.remove("run.db")
    result = bench.run_with_memory(bench.stackreel, "analyze", log, "-o", "run.db")
    bench.check_no_losses()
    check_close("the number of events", bench.value("select count(*) from events"), events, 0)
    check_close("the number of stacks", bench.value("select count(*) from stacks"), stacks, 0)
    return result


def scale(bench: Bench) -> list[Figure]:
    """`analyze` of 10 million events over 200,000 stacks, against a tenth of both"""
    events, stacks = bench.scaled(EVENTS), bench.scaled(STACKS)
    large, small = bench.interleave(lambda: analyze_synthetic(bench, events, stacks),
                                    lambda: analyze_synthetic(bench, events // 10, stacks // 10),
                                    most=3)
    rate = typical([events / run.wall for run, _ in large], "million events a second", 1e-6)
    return [Figure(f"wall time, {events:,} events over {stacks:,} stacks", "s",
                   [run.wall for run, _ in large], "a tenth of both",
                   [run.wall for run, _ in small], 11, also=rate),
            Figure("peak memory", "MB", [peak / MEGABYTE for _, peak in large], "the limit",
                   [512] * len(large), 1)]


def check_answers(bench: Bench, answers: dict[str, Run], function: str) -> None:
    hottest = bench.rows("select function from function_totals where kind = 'cpu' "
                         "order by self desc limit 1")[0][0]
    check(hottest in answers["top"].output.read_text(), "top lacks the hottest function")
    caller = bench.rows("select caller from call_totals where kind = 'cpu' and callee = ? "
                        "order by total desc limit 1", function)[0][0]
    check(caller in answers["callers"].output.read_text(), "the heaviest caller is not listed")
    total = bench.total("cpu")
    bench.run(bench.stackreel, "analyze", "out.pb.gz", "-o", "run.db")
    check_close("the export's total", bench.total("cpu"), total, 0)


def queries(bench: Bench) -> list[Figure]:
    """`top`, `export` and a function's callers on that database, against its `analyze`"""
    events, stacks = bench.scaled(EVENTS), bench.scaled(STACKS)

    def one_round() -> dict[str, Run]:
        analysis, _ = analyze_synthetic(bench, events, stacks)
        function = bench.rows("select function from function_totals where kind = 'cpu' and self "
                              "order by total desc limit 1")[0][0]
        commands = {"top": ["top", "run.db", "--kind", "cpu"],
                    "export": ["export", "run.db", "--kind", "cpu", "-o", "out.pb.gz"],
                    "callers": ["query", "run.db", "callers", function]}
        answers = {name: bench.run(bench.stackreel, *words) for name, words in commands.items()}
        check_answers(bench, answers, function)
        return {**answers, "analyze": analysis}

    (rounds,) = bench.interleave(one_round, most=3)
    return [Figure(f"wall time of `{name}`", "s", [runs[name].wall for runs in rounds], "`analyze`",
                   [runs["analyze"].wall for runs in rounds], 0.1)
            for name in ("top", "export", "callers")]
