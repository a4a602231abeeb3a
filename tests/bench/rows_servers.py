"""redis-server and nginx under load on loopback. The server and its collector share one processor,
and the load generator has another."""

import contextlib
import csv
import os
import re
import signal
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import Bench, Command, Failed, check, check_close
from rows_python import bytes_per_sample, perf_recorder, perf_sample_count
from table import Figure, typical

NGINX_CONFIGURATION = """
daemon off;
worker_processes 1;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    keepalive_requests 1000000000;
    client_body_temp_path nginx; proxy_temp_path nginx; fastcgi_temp_path nginx;
    uwsgi_temp_path nginx; scgi_temp_path nginx;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


@dataclass
class Load:
    requests: int
    p99_ms: float
    cpu_ns: int = 0  # of the server and its recorder, while under load
    server_cpu_ns: int = 0  # of the server alone, since it started


@dataclass
class Server:
    command: Callable[[Bench, int], Command]
    load: Callable[[Bench, int], Load]


def on_processor(index: int) -> list[object]:
    return ["taskset", "-c", sorted(os.sched_getaffinity(0))[index]]


def redis_command(bench: Bench, port: int) -> Command:
    return ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", "."]


def redis_load(bench: Bench, port: int) -> Load:
    each = bench.scaled(100_000)
    run = bench.run(*on_processor(-1), "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", each,
                    "-r", 10_000, "-t", "set,get", "--csv")
    tests = list(csv.DictReader(run.output.read_text().splitlines()))
    check(len(tests) == 2, "redis-benchmark did not finish both tests")
    return Load(2 * each, max(float(test["p99_latency_ms"]) for test in tests))


def nginx_command(bench: Bench, port: int) -> Command:
    bench.folder.chmod(0o755)  # root's workers run as another user
    (bench.folder / "page.html").write_text("x" * 1024)
    (bench.folder / "page.html").chmod(0o644)
    (bench.folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port))
    return ["/usr/sbin/nginx", "-p", bench.folder, "-c", "nginx.conf", "-e", "stderr"]


def nginx_load(bench: Bench, port: int) -> Load:
    report = bench.run(*on_processor(-1), "wrk", "-t1", "-c50", f"-d{bench.scaled(2)}s",
                       "--latency", f"http://127.0.0.1:{port}/page.html").output.read_text()
    requests = re.search(r"(\d+) requests in", report)
    p99 = re.search(r"99%\s+([\d.]+)(us|ms|s)", report)
    if not requests or not p99 or "Non-2xx" in report or "Socket errors" in report:
        raise Failed(f"wrk met errors: {report}")
    return Load(int(requests[1]), float(p99[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[p99[2]])


REDIS = Server(redis_command, redis_load)
NGINX = Server(nginx_command, nginx_load)


def session_cpu_ns(session: int) -> dict[int, int]:
    """The scheduler's account of each process in the session."""
    used = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            if os.getsid(int(process.name)) == session:
                used[int(process.name)] = sum(int(task.read_text().split()[0])
                                              for task in process.glob("task/*/schedstat"))
    return used


def wait_for_port(port: int) -> None:
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise Failed("the server did not start")


def serve(bench: Bench, server: Server, recorder: Command = (), loads: int = 1) -> Load:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*on_processor(0), *recorder, *server.command(bench, port)]
    with bench.started(command, bench.folder / "server.out") as process:
        wait_for_port(port)
        for _ in range(loads):
            before = session_cpu_ns(process.pid)
            load = server.load(bench, port)
            after = session_cpu_ns(process.pid)
        load.cpu_ns = sum(after.values()) - sum(before.values())
        if recorder:
            del after[process.pid]
        load.server_cpu_ns = sum(after.values())
        for pid in after:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        process.wait(60)
    return load


def serve_recorded(bench: Bench, server: Server, *options: object, loads: int = 1) -> Load:
    load = serve(bench, server, bench.recorder(*options), loads)
    bench.analyze()
    check_close("the profile's CPU time", bench.total("cpu"), load.server_cpu_ns,
                0.05 + 3e7 / load.server_cpu_ns)
    bench.check_rooted("cpu")
    return load


def overhead(bench: Bench, server: Server) -> list[Figure]:
    ours, theirs = bench.interleave(lambda: serve_recorded(bench, server),
                                    lambda: serve(bench, server))
    check(bench.total("block", "samples") > 0, "no waits were recorded")
    per_request = [[load.cpu_ns / load.requests / 1e3 for load in side] for side in (ours, theirs)]
    p99 = [typical([load.p99_ms for load in side], "ms") for side in (ours, theirs)]
    return [Figure("CPU per request with the collector, all events", "µs", per_request[0],
                   "unrecorded", per_request[1], 1.03,
                   also=f"p99 latency: {p99[0]} against {p99[1]}")]


def redis(bench: Bench) -> list[Figure]:
    """redis-server with all default events, against the unrecorded server"""
    return overhead(bench, REDIS)


def nginx(bench: Bench) -> list[Figure]:
    """the same for nginx"""
    return overhead(bench, NGINX)


def size_redis(bench: Bench) -> list[Figure]:
    """the same for redis-server"""
    serve_recorded(bench, REDIS, "-e", "cpu", loads=3)
    serve(bench, REDIS, perf_recorder("redis.data"), loads=3)
    theirs = (bench.folder / "redis.data").stat().st_size / perf_sample_count(bench, "redis.data")
    return [Figure("file size per CPU sample", "B", [bytes_per_sample(bench, "run.reel")],
                   "`perf record -z`", [theirs], 0.2)]
