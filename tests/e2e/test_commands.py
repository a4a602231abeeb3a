"""The command line's habits, and what its commands do with bad input and failing outputs."""

import contextlib
import os
import pty
import random
import re
import resource
import shlex
import signal
import sqlite3

from harness import ROOT, STACKREEL, drain
from scripted import MS, Script, ScriptedScenario

READERS = (["info"], ["top"], ["query", "select 1"], ["export", "-o", "out"])


class Commands(ScriptedScenario):
    def setUp(self):
        super().setUp()
        self.script = Script().builtin_kinds()
        self.script.thread(0, 101, "worker", {"route": "/search"})
        self.script.mark(0, "steady")
        self.script.add("loss", b"events_dropped".hex(), 1234)
        generator = random.Random(1)
        for time in range(5000):
            self.script.event("cpu", "ab", time * 4 * MS + generator.randrange(MS), 4 * MS, 1)
        self.summary = self.analyze(self.script, 20000 * MS)

    def files(self):
        return {path.name: path.read_bytes() for path in self.dir.iterdir() if path.is_file()}

    def test_every_command_has_help_with_examples_and_a_place_in_the_manual(self):
        commands = re.findall(r"^  (\w+)  +\w", self.stackreel("--help").stdout, re.M)
        self.assertLessEqual({"record", "info", "analyze", "query", "top", "export"}, set(commands))
        manual = (ROOT / "docs" / "commands.md").read_text()
        for command in commands:
            text = self.stackreel(command, "--help").stdout
            self.assertRegex(text, rf"(?s)^Usage:.*Examples?:.*stackreel {command}")
            self.assertEqual(self.stackreel("help", command).stdout, text)
            self.assertIn(f"| `{command}` |", manual)
            if command in ("info", "analyze", "query", "top", "export"):
                options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.M)
                self.assertTrue(options, command)
                for option in options:
                    self.assertIn(option, manual)
        self.assertRegex(self.stackreel("--version").stdout, r"^stackreel \d+\.\d+\.\d+\n$")

    def test_the_examples_of_the_manual_run(self):
        manual = (ROOT / "docs" / "commands.md").read_text()
        examples = re.findall(r"^\$ stackreel (.*)", manual, re.M)
        self.assertGreater(len(examples), 5)
        self.script.wall("blocked", "ac", 0, MS, "read")
        self.analyze(self.script, 20000 * MS)
        for example in examples:
            self.stackreel(*shlex.split(example, comments=True))

    def test_wrong_usage_exits_2_with_one_message(self):
        for words, message in (
                ("anlyze", "did you mean 'analyze'"),
                ("help tpo", "did you mean 'top'"),
                ("top", "expected a database or a log"),
                ("top run.db extra", "unexpected argument 'extra'"),
                ("top run.db --phse x", "did you mean '--phase'"),
                ("top run.db -kind cpu", "did you mean '--kind'"),
                ("top run.db --kind", "--kind needs a value"),
                ("top run.db --from soon", "needs a time such as"),
                ("top run.db --from 2s --to 1s", "after that of --from"),
                ("top run.db --to 0", "above zero"),
                ("top run.db --label route", "needs KEY=VALUE"),
                ("top run.db --pid 0", "a process id"),
                ("export run.db", "expected -o FILE"),
                ("export run.db -o x --every 0", "above zero"),
                ("export run.db -o - --every 1s", "several files"),
                ("analyze run.reel --base run.reel", "--base is for"),
                ("analyze run.reel --explain=yes", "takes no value")):
            self.assertRefused(*words.split(), status=2, saying=message)
        self.assertIn("Commands:", self.stackreel(status=2).stderr)

    def test_analyze_sums_up_and_names_the_next_command(self):
        self.assertEqual(self.summary.stdout, "")
        self.assertRegex(self.summary.stderr, r"cpu +5,000 samples +20.0 s")
        self.assertIn("warning: run.reel: events_dropped (1,234)", self.summary.stderr)
        self.assertNotRegex(self.summary.stderr, "[\x1b\r]")
        said = self.stackreel("analyze", "run.reel", "-o", "it's mine.db").stderr
        self.stackreel(*shlex.split(re.search("Next: stackreel (.*)", said)[1]))
        self.assertNotIn("Wrote", self.stackreel("analyze", "run.reel", "-q").stderr)
        self.assertIn("fn_b", self.stackreel("analyze", "run.reel", "--explain").stdout)

    def test_info_gives_rates_losses_and_completeness(self):
        for name in ("run.reel", "run.db"):
            text = self.stackreel("info", name).stdout
            self.assertIn("1000 Hz asked, 250 Hz achieved", text)
            self.assertRegex(text, r"events_dropped: 1,234\n +\w.*--lossless")
            self.assertIn("complete from the start", text)
            self.assertIn("2023-11-14 22:13:20 UTC", text)

    def test_damaged_and_unfinished_logs_get_a_warning(self):
        self.write_log(self.script, 20000 * MS, name="damaged.reel", size=256 << 10)
        data = bytearray((self.dir / "damaged.reel").read_bytes())
        data[len(data) // 3] ^= 0xFF
        (self.dir / "damaged.reel").write_bytes(data)
        self.write_log(self.script, 20000 * MS, name="cut.reel", last="flush")
        for name, warning in (("damaged.reel", "damaged"), ("cut.reel", "has no end")):
            for command in ("info", "analyze", "top"):
                self.assertRegex(self.stackreel(command, name).stderr, f"warning: {name}.*{warning}")

    def test_a_log_can_be_read_while_it_is_written(self):
        writer = self.start(self.writer, "live.reel", "web1", 1 << 20)
        writer.stdin.write("".join(self.script.lines) + f"flush {20000 * MS}\n")
        writer.stdin.flush()
        self.wait_until(lambda: "5,000" in self.stackreel("top", "live.reel", status=None).stdout,
                        "the flush")
        self.assertIn("still being written", self.stackreel("analyze", "live.reel").stderr)
        self.assertEqual(self.rows("select state from recordings"), [("running",)])
        self.assertNotIn("log_not_finished", self.losses())

    def test_files_that_are_not_ours_are_refused(self):
        (self.dir / "notes.txt").write_text("hello\n")
        (self.dir / "empty").touch()
        (self.dir / "folder").mkdir()
        database = (self.dir / "run.db").read_bytes()
        (self.dir / "cut.db").write_bytes(database[:len(database) // 2])
        (self.dir / "newer.db").write_bytes(database)
        for name, sql in (("newer.db", "pragma user_version = 2"), ("other.db", "create table t(x)")):
            with contextlib.closing(sqlite3.connect(self.dir / name)) as connection:
                connection.execute(sql)
        for name, message in (("absent", "No such file"), ("notes.txt", ""), ("empty", "empty"),
                              ("folder", "directory"), ("cut.db", "damaged"),
                              ("newer.db", "schema version 2, newer"),
                              ("other.db", "not one that Stackreel made")):
            for command, *rest in READERS:
                self.assertRefused(command, name, *rest, saying=f"{name}.*{message}")

    def test_tables_that_do_not_fit_together_are_refused(self):
        for sql in ("update stack set frames = x'ffffff7f'", "update total set stack_id = 99",
                    "update location set function_id = 99", "update location set module_id = 9",
                    "update label set label_set_id = 7", "delete from function where rowid = 0"):
            (self.dir / "bad.db").write_bytes((self.dir / "run.db").read_bytes())
            self.execute("sqlite3", "bad.db", sql)
            self.assertRefused("top", "bad.db", saying="bad.db is damaged")

    def test_a_failed_command_leaves_earlier_output_whole(self):
        self.stackreel("export", "run.db", "-o", "cpu.pb.gz")
        (self.dir / "notes.txt").write_text("hello\n")
        (self.dir / "older.reel").write_bytes((self.dir / "run.reel").read_bytes())
        before = self.files()
        for words, message in (
                ("analyze run.reel notes.txt -o run.db", "notes.txt"),
                ("analyze run.reel -o run.reel", "also an input"),
                ("analyze run.reel -o older.reel", "holds a recording"),
                ("analyze run.reel -o absent/run.db", "cannot write absent/run.db: No such file"),
                ("analyze run.reel -o .", "cannot write .: Is a directory"),
                ("export run.db -o ./run.db", "also an input"),
                ("export run.db -o /dev/full", "No space left"),
                ("export run.db --every 1us -o cpu.pb.gz", "would write 20,000,000 files"),
                ("export run.db --phase absent -o cpu.pb.gz", "no phase")):
            self.assertRefused(*words.split(), saying=message)
        whole = len(before["run.db"])
        for limit, words in ((0, "analyze run.reel"), (whole // 2, "analyze run.reel"),
                             (whole - 1, "analyze run.reel"), (50, "export run.db -o cpu.pb.gz")):
            self.assertRefused(
                *words.split(), saying="cannot write .*: File too large",
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        self.assertEqual(self.files(), before)
        with open("/dev/full", "w") as full:
            self.assertIn("No space", self.stackreel("top", "run.db", stdout=full, status=1).stderr)

    def test_an_interrupted_analyze_leaves_nothing(self):
        before = self.files()
        os.mkfifo(self.dir / "slow")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            process = self.start(STACKREEL, "analyze", "run.reel", "slow",
                                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
            with open(self.dir / "slow", "w"):  # it has stored the log, and waits for this input
                process.send_signal(number)
                self.assertEqual(process.wait(30), -number)
            self.assertEqual(self.files(), before)

    def test_outputs_keep_links_and_modes_and_may_be_pipes(self):
        (self.dir / "link.db").symlink_to("run.db")
        (self.dir / "run.db").chmod(0o640)
        self.stackreel("analyze", "run.reel", "-o", "link.db")
        self.assertTrue((self.dir / "link.db").is_symlink())
        self.assertEqual((self.dir / "run.db").stat().st_mode & 0o777, 0o640)
        with open(self.dir / "piped.db", "w") as piped:
            self.stackreel("analyze", "run.reel", "-o", "-", stdout=piped)
        self.assertEqual(self.totals("cpu", database="piped.db"), self.totals("cpu"))

    def test_a_terminal_gets_progress_and_no_binary(self):
        controller, terminal = pty.openpty()
        refusal = self.stackreel("export", "run.db", "-o", "-", stdout=terminal, status=1)
        self.assertIn("will not write binary data to a terminal", refusal.stderr)
        self.stackreel("export", "run.db", "-o", "cpu.pb.gz")
        self.execute("sh", "-c", '(sleep 1; cat cpu.pb.gz) | "$0" analyze -q run.reel -', STACKREEL,
                     stderr=terminal, env={"TERM": "xterm"})
        os.close(terminal)
        self.assertRegex(drain(controller), rb"(?s)\r\x1b\[K\w+.*\r\x1b\[Kstackreel: warn")
