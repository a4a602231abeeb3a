"""Exports as Go's pprof reads them."""

import gzip
import math
import re

from scripted import MS, Script, ScriptedScenario, folded


class Export(ScriptedScenario):
    def test_types_periods_and_labels_are_those_of_go(self):
        script = Script().builtin_kinds(heap_interval=512 << 10).kind("sent", "bytes")
        labelled = script.thread(0, 101, "worker", {"route": "/a"})
        for time, kind in enumerate(script.kinds):
            script.event(kind, "ab", time, 64 * MS, labelled)
        self.analyze(script, 2000 * MS)
        waits = ("contentions/count delay/nanoseconds[dflt]", "contentions count", 1)
        expected = {
            "cpu": ("samples/count cpu/nanoseconds[dflt]", "cpu nanoseconds", MS),
            "heap": ("alloc_objects/count alloc_space/bytes inuse_objects/count"
                     " inuse_space/bytes[dflt]", "space bytes", 524288),
            "peak": ("peak_objects/count peak_space/bytes[dflt]", "space bytes", 524288),
            "mutex": waits,
            "block": waits,
            "sent": ("sent_events/count sent/bytes[dflt]", "sent bytes", 1),
        }
        for kind, (types, period_type, period) in expected.items():
            self.stackreel("export", "run.db", "--kind", kind, "-o", "out.pb.gz")
            text, found, rows = self.pprof("out.pb.gz")
            self.assertEqual(found, types.split())
            self.assertEqual(rows, [[1, 64 * MS] * (len(found) // 2)])
            self.assertIn(f"PeriodType: {period_type}\nPeriod: {period}\n", text)
            self.assertIn("Duration: 2s", text)
            self.assertIn("route:[/a]", text)
            self.assertEqual(f"bytes:[{64 * MS}]" in text, kind in ("heap", "peak"))
            self.assertRegex(text, r"Mappings\n1: .*scripted_log .*\[FN\]\[FL\]\[LN\]\[IN\]")
            self.assertEqual(self.raw_fields("out.pb.gz", 7), [], "drop_frames")

    def test_no_beginning_of_an_export_passes_for_the_whole(self):
        script = Script().builtin_kinds()
        for time, stack in enumerate(("a", "ab", "b")):
            script.event("cpu", stack, time, MS)
        self.analyze(script, 5000)
        self.stackreel("export", "run.db", "--kind", "cpu", "-o", "out.pb.gz")
        whole = gzip.decompress((self.dir / "out.pb.gz").read_bytes())
        for size in range(1, len(whole) + 1):
            (self.dir / "cut.pb").write_bytes(whole[:size])
            self.stackreel("info", "cut.pb", status=0 if size == len(whole) else 1)

    def test_rounded_counts_keep_their_sum(self):
        script = Script().builtin_kinds(heap_interval=4096)
        sizes = range(4000, 4200)
        for size in sizes:
            script.event("alloc", "a", size, size)
        self.analyze(script, 5000)
        self.stackreel("export", "run.db", "--kind", "alloc", "-o", "out.pb.gz")
        self.assertEqual(sum(row[0] for row in self.pprof("out.pb.gz")[2]),
                         round(sum(1 / (1 - math.exp(-size / 4096)) for size in sizes)))

    def test_stacks_equal_after_the_skip_are_one_sample(self):
        script = Script().kind("unlock", "calls")
        other = script.thread(0, 101, "worker")
        script.event("unlock", "abc", 1, 10, skip=1)
        script.event("unlock", "abde", 2, 20, other, skip=2)
        script.event("unlock", "abc", 3, 5)
        self.analyze(script, 10)
        self.stackreel("export", "run.db", "-o", "out.pb.gz")
        self.assertEqual(len(self.raw_fields("out.pb.gz", 2)), 2)
        self.assertEqual(self.exported(), {folded("ab"): 30, folded("abc"): 5})

    def test_a_hostile_function_name_stays_one_frame(self):
        self.execute("objcopy", "--strip-debug", "--redefine-sym", "fn_b=x;y\n\x1b[2J", self.writer,
                     "hostile")
        script = Script().builtin_kinds()
        script.event("cpu", "abc", 1, 9)
        self.analyze(script, 10, writer="./hostile")
        self.assertEqual(self.exported(), {r"fn_a;x:y\n\x1b[2J;fn_c": 9})
        self.assertIn(r"x;y\n\x1b[2J", self.stackreel("top", "run.db").stdout)

    def test_pprof_and_sql_agree_on_a_real_program_without_its_binary(self):
        program = self.compile("data/inlined_spin.c")
        self.profile(program, record=["-e", "cpu"])
        self.stackreel("export", "run.db", "--kind", "cpu", "-o", "cpu.pb.gz")
        program.unlink()
        text = self.execute("go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0",
                            "cpu.pb.gz").stdout
        rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(\S+)", text, re.M)
        self.assertCountEqual(
            [(function, int(flat), int(total)) for flat, total, function in rows],
            self.rows("select function, self, total from function_totals where kind = 'cpu'"))
        self.assertIn("mix (inline)", text)
