"""What every end-to-end test needs: the built product, a scratch folder and a watchdog."""

import contextlib
import os
import platform
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STACKREEL_BUILD", ROOT / "build")).resolve()
STACKREEL = BUILD / "bin" / "stackreel"
LIBRARY_DIR = BUILD / "lib"
INCLUDE_DIR = ROOT / "recorder" / "include"
PROGRAMS = ROOT / "tests" / "programs"
LINK_SHARED = [f"-L{LIBRARY_DIR}", f"-Wl,-rpath,{LIBRARY_DIR}", "-lstackreel"]
LINK_STATIC = [LIBRARY_DIR / "libstackreel.a", "-llz4", "-lz", "-lm"]
MACHINE = platform.machine()
LOADER = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}[MACHINE]
# Lines of a test's name and the reason why the matrix leaves it out.
LEFT_OUT = dict(line.split(None, 1) for line in os.environ.get("STACKREEL_LEFT_OUT", "").splitlines() if " " in line)
PERF_LEVEL = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def state_of(pid):
    """The kernel's letter for a process's main thread: R runs, S sleeps, T is stopped, Z has ended."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def drain(controller):
    """All that a terminal shows until it is closed. The kernel passes it on late and in pieces."""
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(controller, 4096):
            shown += piece
    os.close(controller)
    return shown


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with contextlib.suppress(BrokenPipeError):
                stream.close()


class Scenario(unittest.TestCase):
    """Each test has its own folder, `self.dir`, in which all its commands run."""

    def setUp(self, parent=None):
        if self.id() in LEFT_OUT:
            self.skipTest(LEFT_OUT[self.id()])
        self.dir = Path(tempfile.mkdtemp(prefix="stackreel-test-", dir=parent))
        self.addCleanup(shutil.rmtree, self.dir, ignore_errors=True)

    def start(self, *command, env=None, **options):
        """Starts a command in a process group of its own, which ends with the test."""
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(env or {})},
            start_new_session=True,
            **{"cwd": self.dir, "text": True, "errors": "replace", **pipes, **options},
        )
        self.addCleanup(end_group, process)
        return process

    def execute(self, *command, status=0, input=None, timeout=120, **options):
        """Runs a command under a watchdog and checks its exit status, unless that is None."""
        process = self.start(*command, **options)
        out, err = process.communicate(input, timeout=timeout)
        if status is not None:
            self.assertEqual(process.returncode, status, f"{process.args}\n{out}\n{err}")
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def stackreel(self, *arguments, **options):
        return self.execute(STACKREEL, *arguments, **options)

    def compile(self, source, *flags, compiler="gcc", output=None):
        """Builds a file of tests/programs. Later flags override the default -O2 -g."""
        program = self.dir / (output or Path(source).stem)
        self.execute(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{INCLUDE_DIR}",
                     f"-I{ROOT}", PROGRAMS / source, "-o", program, *flags)
        return program

    def profile(self, *command, record=(), analyze=(), **options):
        """Records a command into run.reel and analyzes it into run.db. Returns record's result."""
        result = self.stackreel("record", "-o", "run.reel", *record, "--", *command, **options)
        self.stackreel("analyze", "run.reel", "-o", "run.db", *analyze)
        return result

    def rows(self, sql, *parameters, database="run.db"):
        uri = f"file:{self.dir / database}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute(sql, parameters).fetchall()

    def value(self, sql, *parameters, **options):
        return self.rows(sql, *parameters, **options)[0][0]

    def losses(self, **options):
        """But for those that any recording may have if the machine is busy."""
        return dict(self.rows("select reason, sum(count) from losses where reason not in"
                              " ('wall_coarse_ns', 'wall_inferred_ns', 'wall_unseen_ns') group by 1", **options))

    def wait_until(self, condition, what, timeout=30):
        deadline = time.monotonic() + timeout
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"gave up waiting for {what}")
            time.sleep(0.01)

    def assertWithin(self, measured, truth, share, what=""):
        self.assertAlmostEqual(measured, truth, delta=abs(truth) * share, msg=what)
