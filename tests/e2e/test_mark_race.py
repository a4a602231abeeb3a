"""`record ... & stackreel mark ...`, with the mark first."""

import signal
import time

from harness import STACKREEL, Scenario, state_of


class MarkFirst(Scenario):
    def mark_then_record(self):
        # `mark` sleeps only between two looks at the log, so by then its first has failed. It is
        # held there, so that `record` may take any time to start.
        mark = self.start(STACKREEL, "mark", "run.reel", "warm-up")
        self.wait_until(lambda: state_of(mark.pid) in "SZ", "mark to look at the log")
        mark.send_signal(signal.SIGSTOP)
        self.assertIsNone(mark.poll(), "mark did not wait")
        record = self.start(STACKREEL, "record", "--", "sh", "-c", "echo started; cat")
        self.assertEqual(record.stdout.readline(), "started\n")
        mark.send_signal(signal.SIGCONT)
        self.assertEqual((*mark.communicate(timeout=30), mark.returncode), ("", "", 0))
        record.communicate(timeout=30)
        self.stackreel("analyze", "run.reel")
        self.assertIn(("warm-up",), self.rows("select name from phases"))

    def test_a_mark_waits_for_the_first_recording(self):
        self.mark_then_record()

    def test_a_mark_waits_for_the_recording_that_replaces_the_last(self):
        self.stackreel("record", "--", "true")
        self.mark_then_record()

    def test_a_mark_waits_a_whole_second(self):
        began = time.monotonic()
        self.stackreel("mark", "run.reel", "warm-up", status=1)
        self.assertGreaterEqual(time.monotonic() - began, 1)
