"""Sampling from outside: `record --pid`, and static and Go commands."""

import os
import re
import shutil
import signal

from harness import MACHINE, PROGRAMS, STACKREEL, Scenario, accepts, free_port

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Attached(Scenario):
    def attach(self, pid, *options, command=(STACKREEL,)):
        """Returns once the log names its kind, which is written after sampling has begun."""
        (self.dir / "run.reel").unlink(missing_ok=True)
        recorder = self.start(*command, "record", "-o", "run.reel", "--pid", pid, *options)

        def is_sampling():
            if recorder.poll() is not None:
                self.assertEqual(recorder.returncode, 0, recorder.stderr.read())
                return True
            return re.search(r"\bcpu\b", self.stackreel("info", "run.reel", status=None).stdout)

        self.wait_until(is_sampling, "the recorder")
        return recorder

    def finish(self, recorder, *analyze):
        _, messages = recorder.communicate(timeout=60)
        self.assertEqual(recorder.returncode, 0, messages)
        self.stackreel("analyze", "run.reel", "-o", "run.db", *analyze)
        return messages

    def samples(self, condition="1"):
        return self.value(f"select coalesce(sum(samples), 0) from totals join stacks "
                          f"using (stack_id) where kind = 'cpu' and ({condition})")

    def check_rooted(self, least=300):
        self.assertGreater(self.samples(), least)
        short = self.rows("select samples, folded from totals join stacks using (stack_id) "
                          "where ending != 'root' order by 1 desc limit 5")
        # On AArch64, Go's system stack need not lead back to the goroutine.
        beyond_reach = self.samples("ending != 'root' and (folded like '%runtime.systemstack;%' or folded like "
                                    "'%runtime.nanotime1%' or folded like '%runtime.walltime%')") * (MACHINE == "aarch64")
        self.assertGreaterEqual(self.samples("ending = 'root'"), 0.99 * (self.samples() - beyond_reach), short)


class Target(Attached):
    def setUp(self):
        super().setUp()
        self.target = self.compile("attach/target.c")
        self.library = self.compile("attach/library.c", "-shared", "-fPIC", output="library.so")

    def start_target(self, *command):
        target = self.start(*command)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def release(self, target):
        """Gives the CPU time of each function, by the program's own clock."""
        output, _ = target.communicate("\n", timeout=60)
        self.assertEqual(target.returncode, 0)
        return {name: int(time) for name, time in map(str.split, output.splitlines())}

    def total(self, function):
        return self.value("select coalesce(sum(total), 0) from function_totals "
                          "where function = ? and kind = 'cpu'", function)

    def check_times(self, truth, count):
        self.assertEqual(len(truth), count)
        for function, time in truth.items():
            self.assertWithin(self.total(function), time, 0.1, function)

    def test_follows_threads_children_libraries_and_exec(self):
        target = self.start_target(self.target, "old", "thread", self.library, "child", "exec",
                                   "main", "orphan")
        recorder = self.attach(target.pid)
        truth = self.release(target)
        self.finish(recorder)
        self.check_times(truth, 7)
        self.check_rooted()
        places = dict((leaf, rest) for leaf, *rest in self.rows(
            "select distinct leaf, thread, pid = ? from events join stacks using (stack_id)",
            target.pid))
        self.assertEqual(places["in_old_thread"], ["old", 1])
        self.assertEqual(places["in_new_thread"], ["new", 1])
        self.assertEqual(places["in_new_child"], ["target", 0])
        commands = self.rows("select command from processes where pid = ? order by start_ns",
                             target.pid)
        self.assertEqual(commands, [(" ".join(target.args),), ("exec main orphan",)])

    def test_an_exec_that_is_seen_before_its_arguments_are_in_place(self):
        """The kernel takes milliseconds over so many arguments."""
        target = self.start_target("/usr/bin/python3", "-uc", """if True:
            import subprocess
            input("ready\\n")
            children = [subprocess.Popen(["cat", "-", *["/"] * 100_000], stdin=-1, stdout=-1) for _ in range(20)]
            for child in children:
                child.stdin.write(b"."), child.stdin.flush(), child.stdout.read(1)
            input("started\\n")
            for child in children:
                child.kill()""")
        recorder = self.attach(target.pid, "-e", "cpu")
        print(file=target.stdin, flush=True)
        self.assertEqual(target.stdout.readline(), "started\n")
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.release(target)
        self.assertEqual(self.rows("select substr(command, 1, 9), count(*) from processes "
                                   "where command like 'cat%' group by 1"), [("cat - / /", 20)])

    def test_a_library_in_the_place_of_another(self):
        other = self.compile("attach/library.c", "-shared", "-fPIC", "-O0", output="other.so")
        target = self.start_target(self.target, self.library, other)
        recorder = self.attach(target.pid)
        self.release(target)
        self.finish(recorder)
        self.check_rooted()
        shares = dict(self.rows("select module, sum(value) from totals join stack_frames using "
                                "(stack_id) where kind = 'cpu' and function = 'in_library' group by 1"))
        self.assertEqual(len(shares), 2)
        self.assertWithin(*shares.values(), 0.15)

    def test_kernel_time_is_charged_to_its_call(self):
        self.assertEqual(os.geteuid(), 0, "these tests change user, and so run as root")
        target = self.start_target(self.target, "kernel")
        recorder = self.attach(target.pid)
        truth = self.release(target)
        self.finish(recorder)
        self.check_times(truth, 1)
        self.assertGreater(self.samples("folded like '%;in_kernel;syscall'"), self.samples() / 2)

    def as_nobody(self):
        self.dir.chmod(0o777)
        return [*NOBODY, shutil.copy(STACKREEL, self.dir)]

    def test_an_ordinary_user_gets_user_time_and_a_count_of_the_rest(self):
        command = self.as_nobody()
        target = self.start_target(*NOBODY, self.target, "thread", self.library, "kernel")
        recorder = self.attach(target.pid, command=command)
        truth = self.release(target)
        messages = self.finish(recorder)
        self.check_rooted()
        in_kernel = truth.pop("in_kernel")
        self.check_times(truth, 2)
        missing = self.losses().get("cpu_unsampled_ns", 0)
        # In a virtual machine the count is an estimate.
        self.assertGreater(self.total("in_kernel") + missing, 0.6 * in_kernel)
        self.assertLess(missing, 2 * in_kernel)
        with open("/proc/sys/kernel/perf_event_paranoid") as level:
            self.assertEqual("perf_event_paranoid" in messages, int(level.read()) > 1)

    def test_a_refusal_says_what_is_needed_and_spares_the_old_log(self):
        command = [*self.as_nobody(), "record", "-o", "run.reel", "--pid"]
        (self.dir / "run.reel").write_text("earlier")
        target = self.start_target(self.target)
        message = self.execute(*command, target.pid, status=1).stderr
        self.assertRegex(message, f"process {target.pid}: .*another user.*as root")
        self.release(target)
        self.assertIn("no such process", self.execute(*command, target.pid, status=1).stderr)
        self.assertEqual((self.dir / "run.reel").read_text(), "earlier")

    def test_a_sandbox_that_forbids_perf_events_is_named(self):
        sandbox = (self.compile("truth/deny.c"), "perf_event_open", "refuse")
        target = self.start_target(self.target)
        result = self.execute(*sandbox, STACKREEL, "record", "--pid", target.pid, status=1)
        self.assertIn("PERFMON", result.stderr)

    def test_what_an_ordinary_user_may_not_read_is_counted(self):
        command = self.as_nobody()
        # The shell's first child stays root's, and the library is deleted once it is loaded.
        script = f"sleep 100 >&- 2>&- & exec {' '.join(NOBODY)} ./target ./library.so"
        target = self.start_target("env", "LD_PRELOAD=./library.so", "sh", "-c", script)
        self.library.unlink()
        recorder = self.attach(target.pid, command=command)
        self.release(target)
        self.finish(recorder)
        self.assertEqual(self.losses()["attach_processes_refused"], 1)
        self.assertGreater(self.losses()["attach_file_unreadable"], 150)

    def test_files_are_found_through_the_targets_root(self):
        hidden = self.dir / "hidden"
        hidden.mkdir()
        script = (f"mount -t tmpfs none {hidden} && mv target library.so {hidden} && "
                  f"exec {hidden}/target main {hidden}/library.so pause")
        target = self.start_target("unshare", "-rm", "sh", "-c", script)
        recorder = self.attach(target.pid)
        print(file=target.stdin, flush=True)
        truth = dict(target.stdout.readline().split() for _ in range(3))
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.check_times({name: int(truth[name]) for name in ("in_main", "in_library")}, 2)
        self.check_rooted()
        self.assertIsNone(target.poll(), "the target goes on")

        self.stackreel("bundle", "run.reel", "-o", "bundle")
        shutil.copytree(f"/proc/{target.pid}/root{hidden}", f"{self.dir}/sysroot{hidden}")
        self.release(target)
        for option, folder in (("--debug-dir", "bundle"), ("--sysroot", "sysroot")):
            self.stackreel("analyze", "run.reel", "-o", "run.db", option, folder)
            self.check_times({"in_library": int(truth["in_library"])}, 1)

    def test_a_deleted_program_is_still_unwound(self):
        target = self.start_target(self.target, "main", "pause")
        kept = shutil.copy(self.target, self.dir / "kept")
        self.target.unlink()
        recorder = self.attach(target.pid)
        truth = self.release(target)
        self.finish(recorder, "--binary", kept)
        self.check_times({"in_main": truth["in_main"]}, 1)
        self.check_rooted(least=150)

    def test_what_is_cut_short_is_marked_and_counted(self):
        target = self.start_target(self.target, "large")
        recorder = self.attach(target.pid)
        self.release(target)
        self.finish(recorder)
        cut = self.samples("folded like 'use_large_frame;in_large_frame%' and ending = 'unwind'")
        self.assertGreater(cut, 150)
        self.assertWithin(self.losses()["attach_stack_too_large"], cut, 0.05)

        target = self.start_target(self.target, "main")
        recorder = self.attach(target.pid, "--max-depth", "2", "--hz", "250")
        self.release(target)
        self.finish(recorder)
        self.assertWithin(self.samples("ending = 'depth'"), 50, 0.2)

    def test_samples_missed_by_a_stopped_recorder_are_counted(self):
        target = self.start_target(self.target, *["main"] * 4, "pause", "main")
        recorder = self.attach(target.pid, "--hz", "4000")
        recorder.send_signal(signal.SIGSTOP)
        print(file=target.stdin, flush=True)
        used = sum(int(target.stdout.readline().split()[1]) for _ in range(5))
        before = self.stackreel("info", "run.reel").stdout
        recorder.send_signal(signal.SIGCONT)
        # The kernel reports an overflow with the first record that fits again.
        self.wait_until(lambda: self.stackreel("info", "run.reel").stdout != before, "a drain")
        used += self.release(target)["in_main"]
        self.finish(recorder)
        lost = self.losses()["attach_samples_lost"]
        self.assertWithin((self.samples() + lost) * 250_000, used, 0.1)

    def test_an_overflow_that_no_record_follows_is_counted(self):
        target = self.start_target(self.target, *["main"] * 4, "pause")
        recorder = self.attach(target.pid, "--hz", "4000")
        recorder.send_signal(signal.SIGSTOP)
        output, _ = target.communicate("\n\n", timeout=60)
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        used = sum(int(line.split()[1]) for line in output.splitlines())
        self.assertWithin((self.samples() + self.losses()["attach_samples_lost"]) * 250_000, used, 0.1)

    def test_a_static_command_is_sampled_from_outside(self):
        program = self.compile("attach/target.c", "-static", "-DSTATIC", output="static")
        result = self.profile(program, "main", "thread", "child", input="\n")
        self.assertRegex(result.stderr, "(?i)static.*CPU")
        lines = result.stdout.splitlines()[1:]
        self.check_times({name: int(time) for name, time in map(str.split, lines)}, 3)
        self.check_rooted()


class Servers(Attached):
    def sample_under_load(self, server, port, *load):
        self.wait_until(lambda: accepts(port), "the server")
        recorder = self.attach(server.pid, "--hz", "2000")
        client = self.start(*load)
        ticks = os.sysconf("SC_CLK_TCK")

        def has_worked():
            self.assertIsNone(client.poll())
            with open(f"/proc/{server.pid}/stat") as stat:
                return sum(map(int, stat.read().split()[13:15])) > 1.5 * ticks

        self.wait_until(has_worked, "the load", timeout=90)
        recorder.send_signal(signal.SIGTERM)
        client.kill()
        self.finish(recorder)
        self.assertTrue(accepts(port), "the server goes on")
        self.check_rooted(least=2000)

    def test_redis(self):
        port = free_port()
        server = self.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                            "--logfile", "redis.log")
        self.sample_under_load(server, port, "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q",
                               "-l", "-P", "8", "-n", "50000", "-t", "set,get,lpush,zadd,lrange_100")
        self.assertGreater(self.samples("folded like '%;main;aeMain;%'"), 0.95 * self.samples())

    def build_go(self, *flags):
        self.execute("go", "build", *flags, "-o", "server", PROGRAMS / "attach/server.go")
        return self.dir / "server"

    def check_go_stacks(self):
        in_leaf = self.samples("leaf = 'main.leaf'")
        self.assertGreater(in_leaf, 50)
        self.assertEqual(self.samples("folded like '%;main.callerOfLeaf;main.leaf' "
                                      "and ending = 'root'"), in_leaf)
        deep = "main.answer;" + "main.descend;" * 61 + "main.callerOfLeaf;"
        self.assertEqual(self.samples(f"folded like '%{deep}main.leaf'"),
                         self.samples("leaf = 'main.leaf' and folded like '%descend%'"))
        self.assertGreater(self.samples(f"folded like '%{deep}%'"), in_leaf / 4)
        descents = [folded.count("main.descend") for folded, in self.rows("select folded from stacks")]
        self.assertEqual(max(descents), 61)
        # A sample in Go's handler for preemption has only the signal stack. Busy machines have more.
        self.assertLessEqual(self.losses().get("attach_stack_too_large", 0), 1 + in_leaf / 20)
        # Work on the system stack is charged to the goroutine that asked for it.
        worker = "runtime.systemstack;runtime.gcBgMarkWorker.func"
        self.assertEqual(self.samples(f"folded like '%runtime.gcBgMarkWorker;{worker}%'"),
                         self.samples(f"folded like '%{worker}%' and ending = 'root'"))
        if MACHINE != "aarch64":  # docs/attaching.md says why
            self.assertGreater(self.samples("folded like '%;runtime.systemstack;%' "
                                            "and ending = 'root'"), 0)

    def test_go_server(self):
        program, port = self.build_go(), free_port()
        self.sample_under_load(self.start(program, "serve", port), port, program, "load", port)
        self.check_go_stacks()

    def test_a_stripped_go_command(self):
        program = self.build_go("-ldflags=-s -w")
        result = self.profile(program, "work", status=7, record=["--hz", "2000"])
        self.assertRegex(result.stderr, "Go.*only cpu and wall")
        self.check_rooted()
        self.check_go_stacks()

    def test_duration_ends_the_recording_of_an_idle_process(self):
        sleeper = self.start("sleep", "100")
        self.stackreel("record", "-o", "run.reel", "--pid", sleeper.pid, "--duration", "300ms")
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertGreaterEqual(self.value("select duration_ns from recordings"), 300e6)
        self.assertIsNone(sleeper.poll())
