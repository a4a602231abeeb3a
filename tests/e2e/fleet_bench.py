"""The benchmark's row for a fleet runs, and finds the same answers in both stores. No figure is judged."""

from harness import BUILD, ROOT, Scenario


class Row(Scenario):
    def test_it_runs_and_verifies(self):
        table = self.execute("/usr/bin/python3", "-B", ROOT / "tests" / "bench" / "run.py", "--build", BUILD,
                             "--scale", 0.01, "fleet", timeout=500).stdout
        self.assertEqual(table.count("| fleet | wall time of "), 7, table)
        self.assertIn("bytes an event", table)
