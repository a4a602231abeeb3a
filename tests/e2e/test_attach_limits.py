"""Sampling from outside when descriptors or memory run short."""

from harness import STACKREEL, Scenario

SPIN = ["/bin/sh", "-c", "i=0; while [ $i -lt $0 ]; do i=$((i+1)); done; echo ran"]


class Shortages(Scenario):
    def setUp(self):
        super().setUp()
        self.crowd = self.compile("attach/crowd.c", "-static")

    def test_new_processes_take_no_descriptors(self):
        self.execute("prlimit", "--nofile=256:256", STACKREEL, "record", "--", self.crowd, 300,
                     *SPIN, 200000)
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertEqual(self.value("select count(*) from processes where end_ns is not null"), 303)
        self.assertNotIn("attach_file_unreadable", self.losses())

    def test_no_failed_allocation_crashes_the_recorder_or_harms_the_command(self):
        shim = self.compile("format/fail_nth.c", "-shared", "-fPIC", output="fail_nth.so")

        def record(**settings):
            env = {"LD_PRELOAD": str(shim), **{key: str(n) for key, n in settings.items()}}
            return self.stackreel("record", "--hz", 10000, "--", self.crowd, 0, *SPIN, 2000,
                                  env=env, status=None)

        self.assertEqual(record(FAIL_COUNTS="counts").returncode, 0)
        allocations = int((self.dir / "counts").read_text().split()[0])
        stopped = 0
        for nth in range(1, min(allocations, 500)):
            result = record(FAIL_ALLOCATION=nth)
            with self.subTest(nth=nth):
                self.assertEqual(result.stdout, "" if result.returncode else "ran\n", result.stderr)
                if result.returncode:
                    self.assertIn(result.returncode, (1, 126), result.stderr)
                    self.assertIn("memory", result.stderr)
                stopped += "the recording has stopped" in result.stderr
        self.assertGreater(stopped, 20)
