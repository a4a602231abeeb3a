"""A process lives on, and fails no request, wherever `record` is killed.

STACKREEL_INJECT_STEPS is at how many of the tracer's steps it is killed (there are about 400).
STACKREEL_INJECT_CYCLES is how often each server is attached to."""

import os
import random
import re
import signal
import socket
import threading
import time
from pathlib import Path

from harness import STACKREEL, accepts, free_port, state_of
from injecting import EVENTS, INTACT, Injecting, children_of, maps_of
from truth import build, denying

STEPS = int(os.environ.get("STACKREEL_INJECT_STEPS", 6))
CYCLES = int(os.environ.get("STACKREEL_INJECT_CYCLES", 4))


class EveryStep(Injecting):
    def setUp(self):
        super().setUp()
        self.compile("inject/patient.c")
        self.compile("inject/saboteur.c", "-shared", "-fPIC", output="saboteur.so")

    def sabotage(self, process, step, victim, **env):
        """The tracer has record's pipes, so this returns only once both have ended."""
        return self.stackreel("record", "-e", EVENTS, "--pid", process.pid, "--duration", "1ms", status=None,
                              env={"LD_PRELOAD": "./saboteur.so", "STEP": str(step), "VICTIM": str(victim), **env})

    def steps(self, place):
        process = self.patient(place)
        self.assertEqual(self.sabotage(process, 0, "both").returncode, 0)
        self.discharge(process)
        count = int((self.dir / "steps").read_text())
        if STEPS >= count:
            print(f"{place}: {count} steps", flush=True)
            return range(1, count + 1)
        # The first and last steps differ most from each other.
        return sorted({round(1 + (count - 1) * (i / (STEPS - 1)) ** 3) for i in range(STEPS)} | {count - 2})

    def check(self, place, victim, expected):
        for step in self.steps(place):
            with self.subTest(step=step):
                process = self.patient(place)
                self.sabotage(process, step, victim)
                if place != "spin":
                    self.wait_until(lambda: state_of(process.pid) in "SZ", "it to go back")
                self.assertEqual(self.discharge(process), f"{expected} {INTACT}")

    def test_a_running_thread_restores_itself(self):
        self.check("spin", "both", "0 EDOM")

    def test_a_sleep_goes_on(self):
        self.check("sleep", "both", "-1 EINTR")

    def test_a_poll_does_not_fail(self):
        self.check("epoll", "record", "-1 EINTR")

    def test_a_signal_during_the_detour_ends_the_call(self):
        for place in ("read", "sigsuspend"):
            with self.subTest(place):
                process = self.patient(place)
                self.sabotage(process, 40, process.pid)
                self.assertEqual(process.communicate(timeout=60)[0].strip(), f"-1 EINTR {INTACT}")


class LateCalls(Injecting):
    """A thread wakes between the tracer's last look and its request to stop, and makes a long call."""

    CALLS = ("write", "recv", "lowat", "sendmmsg")

    def race(self, *arguments, **env):
        """Gives how far the thread came before the request, and how its call ended."""
        saboteur = build("inject/saboteur.c", "-shared", "-fPIC")
        process = self.start(build("inject/latecomer.c"), *arguments)
        self.assertEqual(process.stdout.readline(), "ready\n")
        tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
        self.wait_until(lambda: all(state_of(task.name) == "S" for task in tasks), "it to sleep")
        woken = self.dir / "woken"
        woken.unlink(missing_ok=True)
        recorder = self.start("env", f"LD_PRELOAD={saboteur}", STACKREEL, "record", "-o", "run.reel", "-e", EVENTS,
                              "--pid", process.pid, "--duration", "1ms", env={"WAKE": str(process.pid), **env})
        self.wait_until(lambda: woken.exists() and "TracerPid:\t0" in Path(f"/proc/{process.pid}/status").read_text(),
                        "the stop to be over")
        process.send_signal(signal.SIGUSR1)
        outcome = process.stdout.readline().strip()
        self.said = recorder.communicate(timeout=60)[1]
        self.assertEqual(recorder.returncode, -signal.SIGKILL if "VICTIM" in env else 0, self.said)
        process.communicate(timeout=60)
        self.assertEqual(process.returncode, 0)
        return woken.read_text(), outcome

    def test_the_thread_is_held_before_its_call(self):
        for arguments in (*([call] for call in self.CALLS), ["write", "with all signals blocked"]):
            with self.subTest(arguments):
                self.assertEqual(self.race(*arguments), ("held", "whole"))
                self.assertNotIn("cut short", self.said)

    def test_the_tracer_may_die_while_it_is_held(self):
        for step in range(1, 5):
            with self.subTest(step=step):
                self.assertEqual(self.race("write", "with all signals blocked", STEP=str(step), VICTIM="both"),
                                 ("held", "whole"))

    def test_a_call_that_began_before_the_breakpoint_is_left_alone(self):
        for call in self.CALLS:
            with self.subTest(call):
                self.assertEqual(self.race(call, EARLY="1"), ("in its call", "whole"))
                self.assertNotIn("cut short", self.said)

    def test_an_ignored_signal_that_ends_such_a_call_is_told_of(self):
        self.assertEqual(self.race("write", EARLY="1", NUDGE="1"), ("in its call", "short"))
        self.assertRegex(self.said, "a signal that it ignores.*cut short")
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertEqual(self.losses()["inject_calls_cut_short"], 1)


class Client(threading.Thread):
    """Sends requests over one connection until it is stopped, and checks every answer."""

    def __init__(self, port, exchange):
        super().__init__(daemon=True)
        self.link = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.exchange, self.count, self.failure, self.is_wanted = exchange, 0, None, True
        self.start()

    def run(self):
        try:
            with self.link, self.link.makefile("rwb") as stream:
                while self.is_wanted:
                    self.exchange(stream, f"{self.name}-{self.count}".replace(" ", "").encode())
                    self.count += 1
                    time.sleep(0.0005)
        except (OSError, AssertionError) as failure:
            self.failure = failure


class Servers(Injecting):
    def cycle(self, port, exchange, pid, others=()):
        """First without perf events. Then one cycle in three has record killed as it attaches, and one has it killed as it
        records."""
        seed = random.randrange(1 << 32)
        chance = random.Random(seed)
        clients = [Client(port, exchange) for _ in range(3)]
        for _ in range(CYCLES):  # Only nginx's master pauses.
            said = self.execute(*denying("perf_event_open"), STACKREEL, "record", "-o", "run.reel", "-e", EVENTS, "--pid", pid,
                                "--duration", "1ms", status=0 if others else 1).stderr
            self.assertEqual(re.findall(r"process (\d+): it is unchanged", said), [str(one) for one in others or [pid]])
        self.assertNotIn("libstackreel", "".join(map(maps_of, others or [pid])))
        attaching_s = 0.05
        for number in range(CYCLES):
            if number % 3 == 0:
                recorder = self.start(STACKREEL, "record", "-e", EVENTS, "--pid", pid)
                time.sleep(chance.uniform(0, attaching_s))
                for tracer in children_of(recorder.pid) if chance.random() < 0.5 else ():
                    try:
                        os.kill(tracer, signal.SIGKILL)
                    except ProcessLookupError:
                        pass
            else:
                began = time.monotonic()
                recorder = self.attach(pid, "--heap-interval", 64, events=EVENTS + ",cpu,wall", others=others)
                attaching_s = time.monotonic() - began
                before = sum(client.count for client in clients)
                self.wait_until(lambda: sum(client.count for client in clients) > before + 50, f"requests, seed {seed}")
            if number % 3 == 1 or number == CYCLES - 1 and number % 3:
                self.leave(recorder)
                self.assertGreater(self.value("select count(*) from events where kind = 'alloc'"), 0)
            else:
                recorder.kill()
                recorder.communicate(timeout=60)
        for client in clients:
            client.is_wanted = False
            client.join()
        self.assertEqual([client.failure for client in clients], [None] * 3, f"seed {seed}")
        for one in (pid, *others):
            self.assertLessEqual(maps_of(one).count("memfd:stackreel"), 1)
        if CYCLES > 10:
            print(f"{CYCLES} cycles, {sum(client.count for client in clients)} requests, none failed")

    def test_redis(self):
        def exchange(stream, text):
            stream.write(b"SET %s %s\r\nGETDEL %s\r\n" % (text, text, text))
            stream.flush()
            assert [stream.readline() for _ in range(3)] == [b"+OK\r\n", b"$%d\r\n" % len(text), text + b"\r\n"]

        port = free_port()
        server = self.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "redis.log")
        self.wait_until(lambda: accepts(port), "redis")
        self.cycle(port, exchange, server.pid)
        self.assertIsNone(server.poll())

    def test_nginx(self):
        """Under root its workers are another user's."""
        def exchange(stream, text):
            stream.write(b"GET /%s HTTP/1.1\r\nHost: test\r\n\r\n" % text)
            stream.flush()
            assert stream.readline() == b"HTTP/1.1 200 OK\r\n"
            while stream.readline().strip():
                pass
            assert stream.readline() == b"/%s\n" % text

        port = free_port()
        folders = "".join(f"{name}_temp_path .;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.dir / "nginx.conf").write_text(
            f"daemon off; worker_processes 2; pid nginx.pid; events {{}} http {{ access_log off; {folders}"
            f" keepalive_requests 1000000000; keepalive_time 10h;"
            f" server {{ listen 127.0.0.1:{port}; return 200 '$uri\\n'; }} }}")
        server = self.start("/usr/sbin/nginx", "-p", self.dir, "-c", "nginx.conf", "-e", "error.log")
        self.wait_until(lambda: accepts(port) and len(children_of(server.pid)) == 2, "nginx")
        workers = children_of(server.pid)
        self.cycle(port, exchange, server.pid, workers)
        self.assertEqual(children_of(server.pid), workers)
        self.assertFalse(re.search(r"\[(alert|crit|emerg)\]", (self.dir / "error.log").read_text()))
