"""The analyzer's two threads under ThreadSanitizer: one decodes a log, the other stores its events.

Each log has many times more events than the threads' queue holds, so that they work side by side.
It needs a build of its own, so tests/sanitize.sh runs it and tests/run.sh does not."""

import os
import pty
import shutil
import subprocess
import threading

from harness import BUILD, LINK_SHARED, ROOT, Scenario, drain

TSAN_BUILD = (BUILD / "tsan").resolve()  # sanitize.sh links it to a folder that outlives the run
MANY_EVENTS = 100_000


def setUpModule():
    for command in (["-S", ROOT, "-B", TSAN_BUILD, "-G", "Ninja", "-DCMAKE_C_COMPILER=clang",
                     f"-DCMAKE_C_COMPILER_LAUNCHER={shutil.which('ccache') or ''}",
                     "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O0 -gline-tables-only",
                     "-DSTACKREEL_SANITIZE=thread"],
                    ["--build", TSAN_BUILD, "--target", "stackreel", "--parallel", "2"]):
        subprocess.run(["cmake", *command], check=True)


class AnalyzerThreads(Scenario):
    def sanitized(self, *arguments, status=0, wrapper=(), **options):
        # ThreadSanitizer's fixed layout does not survive every kernel's address randomisation.
        # TSan also reads UBSAN_OPTIONS, where a log_path would override the one below.
        result = self.execute("setarch", "-R", *wrapper, TSAN_BUILD / "bin" / "stackreel",
                              *arguments, status=None, **options,
                              env={"TSAN_OPTIONS": "log_path=tsan verbosity=1", "UBSAN_OPTIONS": "",
                                   "TERM": "xterm"})
        (log,) = self.dir.glob("tsan.*")
        report = log.read_text()
        log.unlink()
        self.assertIn("Running under ThreadSanitizer", report)
        self.assertFalse("WARNING: ThreadSanitizer" in report, report)
        self.assertEqual(result.returncode, status, f"{result.stderr}\n{report}")
        return result

    def record_everything(self, log, *options):
        self.stackreel("record", "-o", log, "--heap-interval", 1, "--lossless", *options, "--",
                       self.compile("format/everything.c", *LINK_SHARED), MANY_EVENTS)

    def test_every_kind_in_a_whole_and_a_wrapped_log(self):
        self.record_everything("whole.reel")
        self.record_everything("wrapped.reel", "--size", "512K")
        self.sanitized("analyze", "whole.reel", "wrapped.reel", "--explain")
        self.assertEqual(self.rows("select complete_from_ns > 0 from recordings"), [(0,), (1,)])
        self.assertGreater(self.value("select count(*) from events"), 2 * MANY_EVENTS)
        self.sanitized("info", "wrapped.reel")
        self.sanitized("analyze", "run.db", "-o", "merged.db")

    def test_a_damaged_log(self):
        self.record_everything("run.reel", "--size", "4M")
        log = bytearray((self.dir / "run.reel").read_bytes())
        log[len(log) // 2] ^= 0xFF
        (self.dir / "run.reel").write_bytes(log)
        self.sanitized("analyze", "run.reel")
        self.assertIn("damaged_log_blocks", self.losses())

    def test_a_store_that_fails_in_the_middle(self):
        self.record_everything("run.reel")
        small_files = ("sh", "-c", "trap '' XFSZ; exec prlimit --fsize=200000 \"$@\"", "sh")
        result = self.sanitized("analyze", "run.reel", wrapper=small_files, status=1)
        self.assertIn("run.db", result.stderr)

    def test_new_stacks_and_modules_with_progress_on_a_terminal(self):
        self.stackreel("record", "--heap-interval", 1, "--lossless", "--", "/usr/bin/python3", "-c",
                       "import asyncio, decimal, json, sqlite3", env={"PYTHONMALLOC": "malloc"})
        terminal, its_other_end = pty.openpty()
        threading.Thread(target=drain, args=(terminal,), daemon=True).start()
        self.addCleanup(os.close, its_other_end)
        self.sanitized("analyze", "run.reel", stderr=its_other_end)
        self.assertGreater(self.value("select count(*) from events"), MANY_EVENTS)
        self.assertGreater(self.value("select count(*) from stacks"), 5000)
