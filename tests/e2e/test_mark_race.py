"""`record ... & stackreel mark ...`, with the mark first."""

from harness import STACKREEL, Scenario


class MarkFirst(Scenario):
    def test_a_mark_waits_for_the_recording_that_replaces_the_last(self):
        self.stackreel("record", "--", "true")
        mark = self.start(STACKREEL, "mark", "run.reel", "warm-up")
        record = self.start(STACKREEL, "record", "--", "cat")
        self.assertEqual(mark.communicate(timeout=30), ("", ""))
        record.communicate(timeout=30)
        self.stackreel("analyze", "run.reel")
        self.assertIn(("warm-up",), self.rows("select name from phases"))
