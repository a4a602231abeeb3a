"""A kind is treated by its type, which goes from the log through the database to every answer."""

import gzip
import json
import os

from harness import ROOT
from scripted import MS, Script, ScriptedScenario

FIXTURES = ROOT / "tests" / "fixtures"


class Kinds(ScriptedScenario):
    def namesakes(self):
        """Kinds of the program's own, with the names and units of built-in ones."""
        script = Script().kind("cpu", "nanoseconds").kind("mutex", "nanoseconds")
        script.kind("block", "bytes").kind("apples", "count")
        script.event("cpu", "a", 10, 5 * MS)
        script.event("mutex", "b", 20, 100)
        return script

    def test_a_built_in_name_does_not_make_a_built_in_kind(self):
        self.analyze(self.namesakes(), 1000)
        self.assertEqual(self.rows("select count(*) from waits"), [(0,)])
        # A wait would be cut to 10 at the window's edge.
        self.assertEqual(self.exported("-k", "mutex", "--to", "30ns"), {"fn_b": 100})
        self.stackreel("export", "run.db", "-k", "mutex", "-o", "out.pb.gz")
        self.assertEqual(self.pprof("out.pb.gz")[1],
                         ["mutex_events/count", "mutex/nanoseconds[dflt]"])
        # Every event of a program's own is recorded, so nothing is left to chance.
        answer = self.stackreel("diff", "run.db", "run.db", "-k", "cpu", "--format", "json")
        self.assertEqual([row["noise"] for row in json.loads(answer.stdout)["functions"]], [0])
        info = self.stackreel("info", "run.db").stdout
        self.assertNotIn("CPU time by stack", info)
        self.assertRegex(info, r"Kinds:\n  apples .*\n  block .*\n  cpu .*\n  mutex .*\n")

    def test_a_built_in_kind_is_not_added_to_its_namesake(self):
        self.write_log(self.namesakes(), 1000, name="own.reel")
        self.write_log(Script().builtin_kinds(), 1000, name="built-in.reel")
        self.assertRefused("analyze", "own.reel", "built-in.reel",
                           saying="'cpu' is both built in and a program's own")

    def test_a_go_profile_with_a_built_in_name_is_its_own_kind_in_either_layout(self):
        (self.dir / "cpu.txt").write_text("cpu profile: total 3\n3 @ 0x10 0x20\n")
        self.stackreel("analyze", "cpu.txt", "-o", "run.db")
        typed = self.stackreel("info", "run.db").stdout
        self.assertRegex(typed, r"cpu +3 samples +3  count\n")
        self.assertNotIn("CPU time by stack", typed)
        self.execute("sqlite3", "run.db", "alter table kind drop column sampling;"
                                          "alter table kind drop column shape")
        self.assertEqual(self.stackreel("info", "run.db").stdout, typed)

    def test_kinds_line_up_when_a_name_is_escaped(self):
        self.analyze(Script().kind("a\tb\tc\td", "count").kind("apples", "count"), 1000)
        lines = [line for line in self.stackreel("info", "run.db").stdout.splitlines()
                 if " samples " in line]
        self.assertEqual(len(lines), 2)
        self.assertEqual(len({line.index(" samples ") for line in lines}), 1, lines)

    def test_a_database_without_types_gets_them_and_stays_as_it_is(self):
        content = gzip.decompress((FIXTURES / "version-1.db.gz").read_bytes())
        folder = self.dir / "old"
        folder.mkdir()
        (folder / "run.db").write_bytes(content)
        (folder / "run.db").chmod(0o444)
        self.stackreel("analyze", FIXTURES / "version-1.reel", "-o", "run.db")
        self.assertEqual(self.rows("select count(*) from pragma_table_info('kind')"
                                   " where name = 'shape'", database="old/run.db"), [(0,)])
        for kind in ("cpu", "alloc", "inuse", "peak", "mutex", "block", "request"):
            answers = []
            for database in ("old/run.db", "run.db"):
                self.stackreel("export", database, "-k", kind, "--from", "30ms", "--to", "700ms",
                               "-o", "out.pb.gz")
                _, types, rows = self.pprof("out.pb.gz")
                answers.append((types, sum(row[-1] for row in rows)))
            self.assertEqual(*answers, kind)
            self.assertNotEqual(answers[0][1], 0, kind)
        self.assertEqual(os.listdir(folder), ["run.db"])
        self.assertEqual((folder / "run.db").read_bytes(), content)

    def test_sql_and_the_commands_agree_on_each_recording_s_peak(self):
        for host, scale in (("web1", 1), ("web2", 1000)):
            script = Script().builtin_kinds()
            child = script.thread(script.process(200, end=30), 200, "child")
            script.event("alloc", "a", 10, scale)
            script.free(script.event("alloc", "b", 11, 2 * scale), 12)
            script.event("alloc", "c", 20, 4 * scale, child)  # its process ends as the peak begins
            script.free(script.event("alloc", "d", 30, 8 * scale), 40)
            script.event("cpu", "e", 41, 1)
            script.event("alloc", "f", 50, scale)
            self.write_log(script, 60, name=f"{host}.reel", host=host)
        self.stackreel("analyze", "web1.reel", "web2.reel")
        expected = {"fn_a": 1001, "fn_d": 8008}
        self.assertEqual(self.totals("peak"), expected)
        self.assertEqual(self.exported("-k", "peak", "--from", "1ns"), expected)
        self.assertEqual(dict(self.rows("select folded, sum(value) from costs join stacks"
                                        " using (stack_id) where kind = 'peak' group by 1")),
                         expected)
