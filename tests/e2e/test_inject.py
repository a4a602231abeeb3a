"""`record --pid -e heap,mutex,block` loads the recorder into a running process, or says why not."""

import json
import os
import signal
import time
from pathlib import Path

from harness import LIBRARY_DIR, LINK_SHARED, LINK_STATIC, MACHINE, STACKREEL, state_of
from injecting import EVENTS, EXACT, INTACT, Injecting, Serving, children_of, maps_of
from truth import denying

AS_ROOT = [] if os.getuid() == 0 else ["sudo"]
WITHOUT_ADMIN = ["setpriv", "--bounding-set", "-sys_admin", "--inh-caps", "-sys_admin"]


class Server(Serving):
    def shared_memory_kib(self, pid):
        [line] = [line for line in maps_of(pid).splitlines() if "memfd:stackreel" in line]
        return int(self.execute(*AS_ROOT, "stat", "-Lc", "%b", f"/proc/{pid}/map_files/{line.split()[0]}").stdout) // 2

    def test_a_leak_is_found_in_a_loaded_server_and_again_after_a_kill(self):
        pid = self.serve()
        self.compile("inject/plugin.c", "-shared", "-fPIC", output="plugin.so")
        self.ask("leak 50")
        self.stackreel("record", "--pid", pid, "--duration", "10ms")
        self.assertNotIn("libstackreel", maps_of(pid))

        recorder = self.attach(pid, *EXACT, events=EVENTS + ",cpu,wall")
        self.ask("leak 200", "plugin", "fork", "exec")
        self.assertIn("being recorded already", self.stackreel(
            "record", "-o", "second.reel", "-e", "heap", "--pid", pid, status=1).stderr)
        self.leave(recorder)
        leaks = self.stackreel("query", "run.db", "leaks", "--format", "json")
        self.assertIn("remember_session", json.dumps(json.loads(leaks.stdout)[0]))
        self.assertIn("before the attach are unknown", leaks.stderr)
        self.assertEqual(self.total("inuse", "remember_session"), 200_000)
        self.assertLessEqual(self.total("inuse", "handle_request"), 200_000 + 3 * 3037)
        for function, size in (("leak_in_plugin", 777), ("leak_in_child", 4321), ("leak_after_exec", 1234)):
            self.assertEqual(self.total("alloc", function), size, function)
        for kind, function in (("mutex", "handle_request"), ("block", "await_sessions"), ("wall", "work")):
            self.assertGreater(self.total(kind, function), 0, kind)
        self.assertEqual(self.value("select count(*) from processes where pid = ?", pid), 1)

        self.ask("leak 30")
        killed = self.attach(pid, *EXACT)
        self.assertGreater(self.shared_memory_kib(pid), 30_000)
        killed.kill()
        self.ask("leak 30")
        self.wait_until(lambda: self.shared_memory_kib(pid) < 1024, "it to leave, and give the memory back")
        recorder = self.attach(pid, *EXACT)
        self.ask("leak 40")
        self.leave(recorder)
        self.assertEqual(self.total("inuse", "remember_session"), 40_000)
        self.assertEqual(maps_of(pid).count("memfd:stackreel"), 1)

    def test_a_shared_allocator_in_a_program_that_is_not_position_independent(self):
        recorder = self.attach(self.serve("-no-pie", "-fno-pie", "-l:libjemalloc.so.2"), *EXACT)
        self.ask("leak 20")
        self.leave(recorder)
        self.assertEqual(self.total("inuse", "remember_session"), 20_000)
        self.assertLessEqual(self.total("inuse", "handle_request"), 20_000 + 3 * 3037)

    def test_own_events_labels_and_spans(self):
        for name, link in (("shared", LINK_SHARED), ("static", [*LINK_STATIC, "-Wl,--gc-sections", "-s"])):
            pid = self.serve("-DOWN_EVENTS", *link)
            for events in (EVENTS, "none"):
                with self.subTest(library=name, events=events):
                    recorder = self.attach(pid, events=events)
                    self.ask("leak 10")
                    self.assertNotIn("older static", self.leave(recorder))
                    self.assertEqual(self.rows(
                        "select count(*), sum(value), count(span_id) from events where kind = 'rows'"), [(10, 70, 10)])
                    self.assertEqual(self.value("select count(*) from spans where name = 'login'"), 10)
                    self.assertIn("70", self.stackreel("top", "run.db", "-k", "rows", "--label", "tenant=acme").stdout)
            self.server.kill()

        # The first release's static library is like this one without its note.
        self.execute("objcopy", "-R", ".note.stackreel", "server", "old")
        old = self.start("./old")
        self.assertEqual(old.stdout.readline(), "ok\n")
        self.assertIn("older static libstackreel", self.leave(self.attach(old.pid)))
        self.assertEqual(self.losses()["inject_old_static_library"], 1)

    def test_namespaces_that_hide_the_library(self):
        hide = f'mount -t tmpfs none {LIBRARY_DIR} && exec "$0"'
        outer = self.serve(prefix=["unshare", "-Urmnpf", "--mount-proc", "--kill-child", "sh", "-c", hide])
        [pid] = children_of(outer)
        recorder = self.attach(pid, *EXACT)
        self.ask("leak 20")
        os.kill(pid, signal.SIGKILL)
        self.assertEqual(recorder.wait(timeout=60), 0)
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertEqual(self.total("alloc", "remember_session"), 20_000)


class Patients(Injecting):
    def setUp(self):
        super().setUp()
        self.compile("inject/patient.c")

    def test_calls_and_registers_are_as_they_were(self):
        for place in ("spin", "epoll", "poll", "sleep", "sigsuspend", "read", "socket", "pause"):
            with self.subTest(place):
                process = self.patient(place)
                self.assertNotIn("cut short", self.leave(self.attach(process.pid), analyze=False))
                self.assertEqual(self.discharge(process), f"{'0 EDOM' if place == 'spin' else '-1 EINTR'} {INTACT}")

    def test_without_perf_events_only_a_thread_that_pauses_is_traced(self):
        without_perf = denying("perf_event_open")
        for place in ("pause", "sigsuspend"):
            with self.subTest(place):
                process = self.patient(place)
                self.execute(*without_perf, STACKREEL, "record", "-o", "paused.reel", "-e", EVENTS, "--pid", process.pid,
                             "--duration", "1ms")
                self.assertIn("libstackreel", maps_of(process.pid))
                self.assertEqual(self.discharge(process), f"-1 EINTR {INTACT}")
        for place in ("spin", "epoll", "sleep", "read"):
            with self.subTest(place):
                process = self.patient(place)
                self.assertRegex(self.refusal(process, *without_perf, *denying("ptrace", "kill")),
                                 "it is unchanged, since without a breakpoint.*perf")
                self.assertIn(INTACT, self.discharge(process))

    def test_a_thread_with_little_stack_left(self):
        self.compile("inject/cramped.c", "-Wl,-z,now")
        for room, allocated in ((1024 if MACHINE == "x86_64" else 1536, None), (3072, 555)):
            with self.subTest(room):
                process = self.patient(room, program="./cramped")
                recorder = self.attach(process.pid, *EXACT)
                self.assertEqual(process.communicate("x", timeout=60)[0], "done\n")
                self.assertEqual(recorder.wait(timeout=60), 0)
                self.stackreel("analyze", "run.reel", "-o", "run.db")
                self.assertEqual(self.value("select sum(value) from events where kind = 'alloc' and value = 555"), allocated)

    def test_a_timeout_does_not_start_again(self):
        began = time.monotonic()
        process = self.patient("epoll")
        time.sleep(0.2)
        self.leave(self.attach(process.pid), analyze=False)
        self.wait_until(lambda: state_of(process.pid) == "S", "it to sleep again")
        left_ms = int(Path(f"/proc/{process.pid}/syscall").read_text().split()[4], 16)
        self.assertLess(left_ms, 600_000)
        self.assertGreaterEqual(left_ms, 600_000 - 1000 * (time.monotonic() - began))

    def refusal(self, process, *prefix, stackreel=STACKREEL):
        before = maps_of(process.pid)
        said = self.execute(*prefix, stackreel, "record", "-e", EVENTS, "--pid", process.pid, status=1).stderr
        self.assertIn(f"cannot load the recorder into process {process.pid}", said)
        self.assertEqual(maps_of(process.pid), before)
        self.assertFalse((self.dir / "run.reel").exists())
        return said

    def test_it_gives_up_where_there_is_no_safe_point(self):
        reasons = {"loader": "loader's lock", "handler": "signal handler", "masked_poll": "no breakpoint", **dict.fromkeys(
            ("write", "timed_socket", "half_read_socket", "sigtimedwait"), "must not be interrupted")}
        processes = {place: self.patient(place) for place in reasons}
        reasons["cramped"] = "at the end of its stack"
        processes["cramped"] = self.patient(256, program=self.compile("inject/cramped.c", "-Wl,-z,now"))
        recorders = {place: self.start(STACKREEL, "record", "-o", f"{place}.reel", "-e", EVENTS, "--pid", process.pid)
                     for place, process in processes.items()}
        for place, process in processes.items():
            with self.subTest(place):
                self.assertRegex(recorders[place].communicate(timeout=60)[1], f"no thread came to a safe.*{reasons[place]}")
                self.assertEqual(recorders[place].returncode, 1)
                self.assertNotIn("libstackreel", maps_of(process.pid))
                if place == "cramped":
                    self.assertEqual(process.communicate("x", timeout=60)[0], "done\n")
                else:
                    self.assertIn(INTACT, self.discharge(process))

    def test_a_socket_keeps_its_traffic_class(self):
        """Only what `record` reads of the process's cgroups is changed."""
        process = self.patient("socket")
        (self.dir / "cgroup").write_text("4:net_cls,net_prio:/throttled\n0::/\n")
        pretend = f'mount --bind cgroup /proc/{process.pid}/cgroup && exec "$@"'
        self.assertIn("net_cls and net_prio", self.refusal(process, *AS_ROOT, "unshare", "-m", "sh", "-c", pretend, "sh"))
        self.assertIn(INTACT, self.discharge(process))

    def test_a_stopped_process(self):
        process = self.patient("pause")
        process.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: state_of(process.pid) == "T", "it to stop")
        self.assertIn("it is stopped", self.refusal(process))
        self.assertEqual(state_of(process.pid), "T")

    def test_rights(self):
        """In a user namespace of its own, not even root may trace what is outside."""
        self.assertIn("no right to trace", self.refusal(self.patient("undumpable"), "unshare", "-U"))

    def test_seccomp(self):
        process = self.patient("harsh_filter")
        self.assertIn("seccomp filter does not plainly allow socketpair", self.refusal(process, *AS_ROOT))
        self.assertIn(INTACT, self.discharge(process))
        process = self.patient("mild_filter")
        self.assertIn("only root", self.refusal(process, *([] if AS_ROOT else WITHOUT_ADMIN)))
        said = self.execute(*AS_ROOT, STACKREEL, "record", "-e", EVENTS, "--pid", process.pid, "--duration", "50ms").stderr
        self.assertNotIn("seccomp", said)
        self.assertIn("libstackreel", maps_of(process.pid))
        self.assertIn(INTACT, self.discharge(process))

    def test_a_static_program_and_another_c_library(self):
        self.compile("inject/patient.c", "-static", "-w", output="static")
        self.assertIn("statically linked", self.refusal(self.patient("pause", program="./static")))
        (self.dir / "musl.c").write_text('#include <unistd.h>\nint main() { write(1, "ready\\n", 6); pause(); }')
        self.execute("musl-gcc", "musl.c", "-o", "musl")
        self.assertIn("not glibc", self.refusal(self.patient("pause", program="./musl")))

    def test_another_build_of_the_library(self):
        library = (LIBRARY_DIR / "libstackreel.so.1").read_bytes()
        at = library.index(b"\x03\0\0\0GNU\0") + 8
        (self.dir / "other.so").write_bytes(library[:at] + bytes([library[at] ^ 1]) + library[at + 1:])
        self.assertIn("another build", self.refusal(self.patient("pause", "env", "LD_PRELOAD=./other.so")))

    def test_descendants_join_or_are_counted(self):
        self.compile("inject/patient.c", "-static", "-w", output="static")
        parent = self.start("sh", "-c", "./static pause & ./patient pause & exec ./patient pause")
        self.assertEqual([parent.stdout.readline() for _ in range(3)], ["ready\n"] * 3)
        dynamic = [pid for pid in children_of(parent.pid) if "libc.so" in maps_of(pid)]
        said = self.leave(self.attach(parent.pid, others=dynamic))
        self.assertIn("statically linked", said)
        losses = self.losses()
        self.assertEqual((losses["heap_before_attach"], losses["inject_processes_refused"]), (2, 1))
