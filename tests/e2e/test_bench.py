"""The benchmark harness runs and verifies its data. No figure is judged here."""

import unittest

from harness import BUILD, ROOT, Scenario


class Harness(Scenario):
    def bench(self, build, *rows, status=0):
        result = self.execute("/usr/bin/python3", "-B", ROOT / "tests" / "bench" / "run.py",
                              "--build", build, "--rounds", 1, "--scale", 0.01, *rows,
                              status=status)
        return [[cell.strip(" *") for cell in line.split("|")[1:]]
                for line in result.stdout.splitlines() if line.startswith("|")][2:]

    def test_rows_run_and_verify(self):
        table = self.bench(BUILD, "event", "malloc", "queries")
        self.assertEqual([cells[0] for cells in table], ["event", "malloc"] + ["queries"] * 3)
        self.assertLessEqual({cells[6] for cells in table}, {"met", "missed"})

    def test_a_recorder_that_cuts_stacks_gets_no_figure(self):
        (self.dir / "lib").symlink_to(BUILD / "lib")
        cheat = self.dir / "bin" / "stackreel"
        cheat.parent.mkdir()
        cheat.write_text('#!/bin/sh\n'
                         '[ "$1" != record ] || { shift; set -- record --max-depth 8 "$@"; }\n'
                         f'exec "{BUILD}/bin/stackreel" "$@"\n')
        cheat.chmod(0o755)
        (cells,) = self.bench(self.dir, "event", status=1)
        self.assertEqual(cells[6], "failed")
        self.assertRegex(cells[7], "was recorded as|has losses")


if __name__ == "__main__":
    unittest.main()
