"""Logs and a database of version 1 open whole. The expected values come from everything.c; the
program itself is long gone, so only the database has its functions' names."""

import gzip
import unittest

from harness import ROOT, Scenario

FIXTURES = ROOT / "tests" / "fixtures"


class Fixtures(Scenario):
    def check_common(self):
        self.assertEqual(self.rows("select host from recordings"), [("example",)])
        self.assertEqual(self.rows("select name from phases order by start_ns"),
                         [("warm-up",), ("load",)])
        self.assertEqual(self.rows("select size, free_ns is null from allocations"
                                   " where size >= 70000 order by size"),
                         [(70000, 1), (3000000, 0)])
        self.assertEqual(self.value("select sum(value) from totals where kind = 'peak'"), 3070000)
        self.assertWithin(self.value("select sum(value) from totals where kind = 'cpu'"), 40e6, 0.5)
        self.assertGreater(self.value("select sum(value) from events"
                                      " where kind = 'block' and thread = 'sleeper'"), 550e6)
        self.assertEqual(self.rows("select distinct ending from stacks"), [("root",)])
        self.assertEqual(self.losses()["calls_refused"], 1)
        self.assertFalse([reason for reason in self.losses() if "log" in reason])

    def check_short_run(self):
        self.check_common()
        self.assertEqual(self.value("select complete_from_ns from recordings"), 0)
        self.assertEqual(self.value("select count(*) from processes"), 2)
        self.assertEqual(
            self.rows("select l.value, sum(e.value) from events e left join event_labels l"
                      " using (event_id) where kind = 'request' group by 1 order by 1"),
            [(None, -5), ("/even", 30), ("/odd", 25)])
        self.assertWithin(self.value("select sum(value) from totals where kind = 'mutex'"),
                          50e6, 0.5)

    def test_the_log(self):
        self.stackreel("analyze", FIXTURES / "version-1.reel", "-o", "run.db")
        self.check_short_run()

    def test_the_wrapped_log(self):
        self.stackreel("analyze", FIXTURES / "version-1-wrapped.reel", "-o", "run.db")
        self.check_common()
        rounds = [row[0] for row in self.rows("select value from events where kind = 'request'"
                                              " order by time_ns")]
        self.assertGreater(rounds[0], 1)
        self.assertEqual(rounds, list(range(rounds[0], 6001)))

    def test_the_database(self):
        packed = (FIXTURES / "version-1.db.gz").read_bytes()
        (self.dir / "run.db").write_bytes(gzip.decompress(packed))
        self.check_short_run()

        self.assertIn("./everything 10", self.stackreel("info", "run.db").stdout)
        self.assertIn("spin", self.stackreel("top", "run.db", "--kind", "cpu").stdout)
        answer = self.stackreel("query", "run.db", "--format", "csv", "--no-header",
                                "select function, self from function_totals"
                                " where kind = 'peak' and self > 0 order by self")
        self.assertEqual(answer.stdout.split(), ["leak,70000", "spike,3000000"])
        folded = self.stackreel("export", "run.db", "--kind", "request", "--format", "folded",
                                "--phase", "load", "--label", "route=/odd", "-o", "-")
        self.assertRegex(folded.stdout, r"\A_start;\S*;main;serve 25\n\Z")
        self.stackreel("export", "run.db", "--kind", "heap", "-o", "heap.pb.gz")
        self.assertIn(b"leak", gzip.decompress((self.dir / "heap.pb.gz").read_bytes()))
        self.stackreel("report", "run.db", "-o", "report.html")
        self.assertIn("contend_then_sleep", self.stackreel("top", "run.db", "--kind", "mutex").stdout)
        self.stackreel("diff", "run.db", "run.db", "--fail-above", 1)


if __name__ == "__main__":
    unittest.main()
