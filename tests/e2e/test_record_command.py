"""What `stackreel record` promises about the command that it runs, and about its own failures."""

import fcntl
import os
import pty
import re
import select
import shlex
import shutil
import signal
import stat
import termios

from harness import STACKREEL
from truth import AS_ROOT, Facts, Truth, build

RECORD = ("record", "-o", "run.reel")


class RecordCommand(Truth):
    def test_streams_and_arguments_are_the_commands_own(self):
        data = bytes(range(256)) * 1000
        result = self.stackreel(*RECORD, "--", "sh", "-c", 'cat; printf "[%s]" "$@" >&2', "sh",
                                "-o", "", "a b", "--", "--help",
                                input=data, text=False, errors=None)
        self.assertEqual(result.stdout, data)
        self.assertIn(b"[-o][][a b][--][--help]", result.stderr)

    def test_closed_streams_stay_closed(self):
        probe = "for n in 0 1 2; do test -e /proc/$$/fd/$n && exit 1; done; exit 4"
        self.execute("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", STACKREEL, *RECORD, "--", "sh",
                     "-c", probe, status=4)
        self.assertNotIn("damaged", self.analyze().stderr)

    def test_a_reader_sees_the_end_of_output_when_the_command_closes_it(self):
        record = self.start(STACKREEL, *RECORD, "--", "sh", "-c", "exec >&-; read line")
        self.assertTrue(select.select([record.stdout], [], [], 20)[0])
        self.assertEqual(record.stdout.read(), "")

    def test_signal_state_is_inherited(self):
        show = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
        for state in ((), ("--ignore-signal=HUP,INT,PIPE,CHLD", "--block-signal=USR1,TERM")):
            self.assertEqual(self.execute("env", *state, STACKREEL, *RECORD, "--", *show).stdout,
                             self.execute("env", *state, *show).stdout)

    def test_the_users_preload_is_kept(self):
        result = self.stackreel(*RECORD, "--", "cat", "/proc/self/maps",
                                env={"LD_PRELOAD": "libjemalloc.so.2"})
        self.assertIn("libjemalloc", result.stdout)
        self.assertIn("libstackreel", result.stdout)

    def test_exit_status(self):
        for status in (0, 1, 2, 42, 127, 255):
            self.stackreel(*RECORD, "--", "sh", "-c", f"exit {status}", status=status)

    def test_signals_are_forwarded(self):
        for name in ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "WINCH"):
            with self.subTest(name):
                script = f"trap 'exit 33' {name}; echo ready; while :; do sleep 0.02; done"
                record = self.start("env", "--default-signal", STACKREEL, *RECORD, "--", "sh", "-c",
                                    script)
                record.stdout.readline()
                record.send_signal(signal.Signals["SIG" + name])
                self.assertEqual(record.wait(30), 33)

    def test_control_c_arrives_once(self):
        script = """if True:
            import signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            print("ready", flush=True)
            signal.sigwait([signal.SIGINT])
            print("again" if signal.sigtimedwait([signal.SIGINT], 0.5) else "once")"""
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        record = self.start(STACKREEL, *RECORD, "--", "/usr/bin/python3", "-c", script,
                            stdin=terminal,
                            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        record.stdout.readline()
        os.write(keyboard, b"\x03")
        self.assertEqual(record.communicate(timeout=30)[0], "once\n")
        self.assertEqual(record.returncode, 0)

    def test_a_signal_reaches_the_daemon_once_the_command_has_gone(self):
        daemon = """(trap 'echo stopped; exit' TERM; while kill -0 $$; do sleep 0.02; done
                     echo ready; while :; do sleep 0.02; done) & exit 3"""
        record = self.start(STACKREEL, *RECORD, "--", "sh", "-c", daemon)
        self.assertEqual(record.stdout.readline(), "ready\n")
        record.terminate()
        self.assertEqual(record.communicate(timeout=30)[0], "stopped\n")
        self.assertEqual(record.returncode, 3)

    def assertRefused(self, *arguments, naming, statuses):
        """One message, the command not run, and the earlier log as it was."""
        (self.dir / "run.reel").write_text("an earlier log")
        before = sorted(self.dir.iterdir())
        result = self.stackreel("record", *arguments, status=None)
        self.assertIn(result.returncode, statuses, result.stderr)
        self.assertEqual(result.stdout, "")
        lines = [line for line in result.stderr.splitlines() if "--help" not in line]
        self.assertLessEqual(len(lines), 1, result.stderr)
        self.assertRegex(result.stderr, naming)
        self.assertEqual((self.dir / "run.reel").read_bytes(), b"an earlier log")
        self.assertEqual(sorted(self.dir.iterdir()), before)

    def test_a_command_that_cannot_run(self):
        (self.dir / "plain").write_text("echo ran\n")
        (self.dir / "orphan").write_text("#!/no/such/shell\n")
        (self.dir / "orphan").chmod(0o755)
        for command, status in (("no-such-command", 127), ("./no-such-command", 127),
                                ("./plain", 126), ("./orphan", 127), ("/usr", 126)):
            with self.subTest(command):
                self.assertRefused("--", command, naming=command, statuses=(status,))

    def test_the_earlier_log_comes_back_whatever_its_name(self):
        (self.dir / "orphan").write_text("#!/no/such/shell\n")
        (self.dir / "orphan").chmod(0o755)
        (self.dir / "latest").symlink_to("run.reel")
        self.assertRefused("-o", "latest", "--", "./orphan", naming="orphan", statuses=(127,))
        self.assertTrue((self.dir / "latest").is_symlink())
        # No longer name can be made from this one.
        longest = self.dir / ("x" * 245)
        longest.write_text("an earlier log")
        self.assertRefused("-o", longest, "--", "./orphan", naming="orphan", statuses=(127,))
        self.assertEqual(longest.read_bytes(), b"an earlier log")

    def test_the_log_has_the_command_as_it_could_be_typed(self):
        command = ["true", "--save", "", "two words", "it's", "$HOME"]
        self.profile(*command)
        self.assertEqual(shlex.split(self.value("select command from recordings")), command)
        self.profile("true", "x" * 100000)
        self.assertRegex(self.value("select command from recordings"), "^true x{4000,4095}$")

    def test_an_output_that_cannot_be_written(self):
        (self.dir / "folder").mkdir()
        for output in ("absent/run.reel", "folder", "run.reel/inside"):
            with self.subTest(output):
                self.assertRefused("-o", output, "--", "echo", "ran", naming=output, statuses=(1,))

    def test_an_output_that_is_no_regular_file_is_not_replaced(self):
        os.mkfifo(self.dir / "pipe")
        self.assertRefused("-o", "pipe", "--", "echo", "ran", naming="pipe", statuses=(1,))
        self.assertTrue((self.dir / "pipe").is_fifo())

    def test_bad_options(self):
        for option, *value in (
                ("--hz", "0"), ("--hz", "-5"), ("--hz", "fast"), ("--hz", "99999999999999999999"),
                ("--size", "1"), ("--size", "64Q"), ("--size", ""), ("--max-depth", "0"),
                ("--max-depth", "65537"), ("--heap-interval", "0"), ("--wait-threshold", "soon"),
                ("--wait-threshold", "-1ms"), ("--cpu-clock", "sundial"), ("--colour",),
                ("-e", "cpu,disk"), ("-e", "")):
            with self.subTest(option=option, value=value):
                self.assertRefused(option, *value, "--", "echo", "ran", statuses=(2,),
                                   naming="event|-e" if option == "-e" else option)
        self.assertRefused(naming="(?i)command", statuses=(2,))
        self.assertRefused("--", naming="(?i)command", statuses=(2,))

    def test_sizes_and_times_as_people_type_them(self):
        for size, time in (("64M", "1.5s"), ("64MiB", "200ms"), ("1g", "50us")):
            self.stackreel(*RECORD, "--size", size, "--wait-threshold", time, "--", "true")

    def test_a_new_log_is_private_and_does_not_touch_the_old_file(self):
        (self.dir / "run.reel").write_text("an earlier log")
        os.link(self.dir / "run.reel", self.dir / "kept")
        result = self.stackreel("record", "--", "sh", "-c", "umask", umask=0)
        self.assertEqual(result.stdout, "0000\n")
        self.assertIn("stackreel analyze", result.stderr)
        self.assertEqual((self.dir / "kept").read_text(), "an earlier log")
        self.assertEqual(stat.S_IMODE((self.dir / "run.reel").stat().st_mode), 0o600)

    def test_only_the_events_asked_for(self):
        program = build("hosts/processes.c")
        for events, kinds in (("none", set()), ("cpu", {"cpu"}), ("heap,block", {"alloc", "block"}),
                              ("mutex", set())):
            self.profile(program, "witness", record=("-e", events))
            self.assertEqual({kind for (kind,) in self.rows("select kind from events")}, kinds)

    def test_a_static_program_is_named_as_such(self):
        result = self.profile(build("hosts/processes.c", "-static"), "witness")
        self.assertIn("static", result.stderr)

    def test_a_warning_without_memory_is_cut_short_and_the_program_runs(self):
        folder = self.dir.joinpath(*["x" * 250] * 5)  # a long message needs an allocation
        folder.mkdir(parents=True)
        program = shutil.copy(build("hosts/processes.c", "-static"), folder)
        shim = self.compile("format/fail_nth.c", "-shared", "-fPIC", output="fail_nth.so")
        for nth in range(1, 200):
            result = self.stackreel(*RECORD, "--", program, "brief_child", status=None,
                                    env={"LD_PRELOAD": str(shim), "FAIL_ALLOCATION": str(nth)})
            if re.search(r"(?m)^stackreel: warning: /.*x$", result.stderr):
                break
        else:
            self.fail("no failed allocation reached the warning")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("stackreel: recorded", result.stderr)

    def test_a_static_program_further_down_is_counted(self):
        self.profile("sh", "-c", '"$0" brief_child; true', build("hosts/processes.c", "-static"))
        self.assertEqual(self.losses().get("exec_not_followed"), 1)

    def test_a_setuid_program_is_named_as_such(self):
        shutil.copy("/usr/bin/true", self.dir / "special")
        self.execute(*AS_ROOT, "chown", "65533", "special")
        self.execute(*AS_ROOT, "chmod", "4755", "special")
        self.assertRegex(self.stackreel(*RECORD, "--", "./special").stderr, "setuid|set-user-ID")

    def test_record_inside_record(self):
        result = self.profile(STACKREEL, "record", "-o", "inner.reel", "--",
                              build("hosts/processes.c"), "witness")
        self.analyze("inner.reel")
        self.assertWitnessed(Facts(result.stdout))
