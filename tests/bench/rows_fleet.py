"""A fleet's recordings in a ClickHouse cluster, against the same in SQLite."""

import contextlib
import os
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from bench import ROOT, Bench, Run, check
from table import Figure, rounded

RECORDINGS = 200
EVENTS = 100_000_000
STACKS = 10_000
RUNS = 4
MEGABYTE = 1e6
FILTERS = (["--phase", "steady"], ["--label", "route=/api/1"], ["--from", "10m", "--to", "40m"],
           ["--span", "request", "--slower-than", "p99"], ["--tag", f"run={RUNS}"])


@dataclass
class Cluster:
    folder: Path
    servers: list[str]

    @property
    def address(self) -> str:
        return f"clickhouse://{self.servers[0]}/bench"

    def total(self, statement: str) -> int:
        """Of the number that each server gives."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return sum(int(opener.open(f"http://{server}/", statement.encode(), 60).read()) for server in self.servers)

    def cpu(self) -> float:
        """The seconds that the servers have used."""
        pids = [(self.folder / shard / "pid").read_text().strip() for shard in "12"]
        fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split() for pid in pids]
        return sum(int(own[11]) + int(own[12]) for own in fields) / os.sysconf("SC_CLK_TCK")

    def settle(self) -> None:
        """Waits for the servers' merges, which would slow whichever side is measured next."""
        while self.total("select count() from system.merges"):
            time.sleep(0.2)


@contextlib.contextmanager
def started_cluster(bench: Bench) -> Iterator[Cluster]:
    script, folder = ROOT / "samples" / "cluster.sh", bench.folder / "cluster"
    bench.run(script, "install")
    try:
        bench.run(script, "start", folder)
        ports = dict(line.split("=") for line in (folder / "ports").read_text().split())
        yield Cluster(folder, [f"127.0.0.1:{ports[f'HTTP_PORT_{shard}']}" for shard in "12"])
    finally:
        bench.run(script, "stop", folder)


def write_logs(bench: Bench) -> list[list[str]]:
    """Their names, run by run."""
    writer = bench.compile("synthetic_server.c", "-lformat", "-lcommon", "-llz4", "-lz", "-lm")
    count = max(RUNS, bench.scaled(RECORDINGS))
    names = [f"fleet-{number}.reel" for number in range(count)]

    def write(number: int) -> int:
        command = [writer, names[number], bench.scaled(EVENTS) // count, STACKS, number]
        with bench.started(command, bench.folder / f"fleet-{number}.out") as process:
            return process.wait()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        check(not any(list(pool.map(write, range(count)))), "a log could not be written")
    return [names[run::RUNS] for run in range(RUNS)]


def store_runs(bench: Bench, cluster: Cluster, runs: list[list[str]]) -> tuple[list[Run], list[Run]]:
    """Pushes and analyzes each run's logs, in the opposite order each time."""
    pushes: list[Run] = []
    analyses: list[Run] = []
    for number, logs in enumerate(runs, 1):
        sides = [(pushes, ["push", "--to", cluster.address, "--cluster", "fleet", "--server", cluster.servers[1]]),
                 (analyses, ["analyze", "-o", f"night-{number}.db"])]
        for results, words in sides if number % 2 else sides[::-1]:
            results.append(bench.run(bench.stackreel, *words, *logs, "--tag", f"run={number}"))
            cluster.settle()
        bench.remove(*logs)
    return pushes, analyses


def compare_top(bench: Bench, cluster: Cluster, filter: list[str]) -> Figure:
    def top(source: str) -> Run:
        return bench.run(bench.stackreel, "top", source, "--kind", "cpu", "--limit", 0, "--format", "tsv", *filter)

    ours, theirs = top(cluster.address), top("run.db")
    answer = theirs.output.read_text().splitlines()
    check(len(answer) > 100, f"`top {' '.join(filter)}` lists only {len(answer)} functions")
    for found, wanted in zip_longest(ours.output.read_text().splitlines(), answer):
        check(found == wanted, f"`top {' '.join(filter)}` has {found} from the cluster, and {wanted} from SQLite")
    return Figure(f"wall time of `top {' '.join(filter)}`", "s", [ours.wall], "one SQLite file", [theirs.wall], 0.2)


def count_events(bench: Bench, cluster: Cluster, recordings: int) -> int:
    statement = "select kind, sum(samples), sum(value), count(*) from recording_totals group by kind order by kind"
    answers = [bench.run(bench.stackreel, "query", source, statement, "--format", "tsv", "--no-header")
               .output.read_text() for source in (cluster.address, "run.db")]
    check(answers[0] == answers[1], "the cluster has other totals than SQLite")
    check(bench.value("select count(*) from recordings") == recordings, "a recording is missing")
    events = int(bench.value("select max(event_id) from event"))
    check(cluster.total("select count() from bench.event") == events >= bench.scaled(EVENTS), "events are missing")
    bench.check_no_losses()
    return events


def fleet(bench: Bench) -> list[Figure]:
    """`push` and `top` for 200 recordings with 100 million events, against SQLite"""
    runs = write_logs(bench)
    recordings, nights = sum(map(len, runs)), [f"night-{number + 1}.db" for number in range(RUNS)]
    with started_cluster(bench) as cluster:
        pushes, analyses = store_runs(bench, cluster, runs)
        server_cpu = cluster.cpu()
        merge, peak = bench.run_with_memory(bench.stackreel, "analyze", *nights, "-o", "run.db")
        bench.remove(*nights)
        events = count_events(bench, cluster, recordings)
        size = cluster.total("select sum(bytes_on_disk) from system.parts where active and database = 'bench'")
        os.sync()  # or the writing of that file would slow what follows
        tops = [compare_top(bench, cluster, filter) for filter in FILTERS]
    pushing, analyzing = (sum(run.wall for run in side) for side in (pushes, analyses))
    file_size = (bench.folder / "run.db").stat().st_size
    bench.remove("run.db")
    return [Figure(f"wall time of `push`, {recordings} recordings with {events:,} events", "s", [pushing],
                   "`analyze`", [analyzing], 1,
                   also=f"{rounded(events / pushing / 1e6)} million events a second; "
                        f"{rounded(size / events)} bytes an event, against {rounded(file_size / events)} in SQLite; "
                        f"CPU: {rounded(sum(run.cpu for run in pushes))} s and the servers' {rounded(server_cpu)} s, "
                        f"against {rounded(sum(run.cpu for run in analyses))} s"),
            Figure("wall time of merging those databases", "s", [merge.wall], "`analyze` of the logs", [analyzing], 1,
                   also=f"peak memory: {rounded(peak / MEGABYTE)} MB"),
            *tops]
