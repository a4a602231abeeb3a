"""Futex waits are `mutex` only if they are for a lock. Each program names a thread after its wait."""

import re
import shutil

from harness import PROGRAMS
from truth import Truth, build

RUST_LOCKS = {"mutex", "reader", "writer", "late_reader"}
RUST_IDLE = {"channel", "park", "condition0", "condition1", "condition2", "late_condition", "once"}
CXX_IDLE = {"future", "latch", "atomic", "semaphore"}


class IdleWaits(Truth):
    def waiters(self, program, events="mutex,block"):
        """The named threads that have a wait of each kind."""
        self.profile(program, record=("-e", events, "--wait-threshold", "0"))
        return [{thread for (thread,) in self.rows(
            "select thread from events where kind = ? and tid != pid", kind)}
                for kind in ("mutex", "block")]

    def test_rust(self):
        self.execute("/usr/bin/rustc", "-g", "--edition=2021", PROGRAMS / "truth/idle_waits.rs")
        self.assertEqual(self.waiters("./idle_waits"), [RUST_LOCKS, RUST_IDLE])
        self.assertEqual(self.waiters("./idle_waits", "mutex"), [RUST_LOCKS, set()])
        self.assertEqual(self.waiters("./idle_waits", "block"), [set(), RUST_IDLE])

        self.execute("strip", "--strip-debug", "idle_waits")
        self.assertEqual(self.waiters("./idle_waits"), [RUST_LOCKS, RUST_IDLE])
        self.assertEqual(self.losses(), {})

        # Without names, only the value that the call expects is left to go by.
        self.execute("strip", "idle_waits")
        unknowable = {"writer", "late_reader", "late_condition", "once"}
        self.assertEqual([threads - unknowable for threads in self.waiters("./idle_waits")],
                         [RUST_LOCKS - unknowable, RUST_IDLE - unknowable])
        self.assertGreaterEqual(self.losses()["wait_kind_guessed"], len(RUST_LOCKS | RUST_IDLE))

    def test_cxx(self):
        for compiler in ("g++", "clang++"):  # the matrix's clang++ uses libc++
            with self.subTest(compiler):
                program = self.compile("truth/idle_waits.cpp", "-std=c++20", compiler=compiler)
                self.assertEqual(self.waiters(program), [{"mutex"}, CXX_IDLE])
                locks = self.stackreel("query", "run.db", "lock-waits", "--no-header").stdout
                self.assertEqual(len(locks.splitlines()), 1, locks)
                self.assertEqual(self.losses(), {})

    def test_only_futex_waits_are_guesses_when_the_binary_is_gone(self):
        program = build("truth/idle_waits.cpp", "-std=c++20")
        shutil.copy(program, self.dir / "gone")
        self.waiters("./gone")
        self.assertRegex(self.stackreel("info", "run.reel").stdout, "Losses: +none")
        (self.dir / "gone").unlink()
        said = self.stackreel("info", "run.reel").stdout
        # The future waits in libstdc++, and the rest are no futex calls. Before GCC 16, the latch,
        # the atomic and the semaphore make their futex calls in the program itself.
        calls_futex = " U syscall" in self.execute("nm", "-D", program).stdout
        self.assertEqual(re.findall(r"wait_kind_guessed: (\d+)", said), ["3"] if calls_futex else [])
        self.assertNotIn("Modules", said)
