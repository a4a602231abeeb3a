"""Fails the Nth allocation and the Nth write of `analyze`. It must then say why it failed and leave
the old database whole, or else give the right one.

Each write is tried, and a spread of the allocations; STACKREEL_SWEEP_STEP=1 tries them all."""

import os
import unittest

from harness import LINK_SHARED, Scenario

RELATIONS = ["select kind, folded, samples, value from totals join stacks using (stack_id)",
             "select kind, time_ns, thread, phase, value from events",
             "select size, alloc_ns, free_ns from allocations",
             "select key, value from event_labels",
             "select reason, count from losses"]


class AnalyzeFaults(Scenario):
    def setUp(self):
        super().setUp()
        self.shim = self.compile("format/fail_nth.c", "-shared", "-fPIC", output="fail_nth.so")
        program = self.compile("format/everything.c", *LINK_SHARED)
        self.stackreel("record", "-o", "run.reel", "--heap-interval", 1, "--", program, 20)
        self.assertEqual(self.analyze(FAIL_COUNTS="counts").returncode, 0)
        self.allocations, self.writes = map(int, (self.dir / "counts").read_text().split())
        self.truth = self.content()
        self.old = (self.dir / "run.db").read_bytes()
        self.files = set(self.dir.iterdir())

    def analyze(self, **settings):
        env = {"LD_PRELOAD": str(self.shim), **{key: str(n) for key, n in settings.items()}}
        return self.stackreel("analyze", "run.reel", "-o", "run.db", env=env, status=None)

    def content(self):
        return [sorted(self.rows(sql), key=repr) for sql in RELATIONS]

    def sweep(self, setting, calls, cause):
        failures = 0
        for nth in calls:
            with self.subTest(**{setting: nth}):
                (self.dir / "run.db").unlink()
                (self.dir / "run.db").write_bytes(self.old)
                result = self.analyze(**{setting: nth})
                self.assertIn(result.returncode, (0, 1), result.stderr)
                self.assertEqual(set(self.dir.iterdir()), self.files)
                if result.returncode:
                    failures += 1
                    self.assertRegex(result.stderr, cause)
                    self.assertEqual((self.dir / "run.db").read_bytes(), self.old)
                else:
                    self.assertEqual(self.content(), self.truth)
        self.assertGreater(failures, len(calls) // 4)

    def test_each_write(self):
        self.sweep("FAIL_WRITE", range(1, self.writes + 1), "run.db.*(full|space|I/O)")

    def test_allocations(self):
        step = int(os.environ.get("STACKREEL_SWEEP_STEP", self.allocations // 150))
        self.sweep("FAIL_ALLOCATION", range(1, self.allocations + 1, step), "memory")


if __name__ == "__main__":
    unittest.main()
