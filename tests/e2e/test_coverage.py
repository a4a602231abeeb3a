"""Totals are checked against the kernel's accounts."""

import gzip

from harness import LINK_SHARED, LINK_STATIC, ROOT, STACKREEL
from scripted import MS, Script, ScriptedScenario
from truth import MIB, Truth, build

SECOND = 1000 * MS


def growth():
    return build("truth/growth.c", *LINK_SHARED)


class Recorded(Truth):
    def coverage(self, kind):
        [row] = self.rows("select recorded, expected from coverage where kind = ?", kind)
        return row

    def test_each_process_is_read_every_second(self):
        for flags in ((), ("--cpu-clock", "timer")):
            with self.subTest(flags):
                facts = self.measure(growth(), "with_threads", record=flags)
                rows = self.rows("select cpu_ns, threads from process_stats order by time_ns")
                self.assertEqual((rows[0][1], rows[-1][1]), (1, None))
                self.assertLessEqual(len(rows), self.value("select duration_ns / 1e9 + 6 from recordings"))
                self.assertGreaterEqual([threads for _, threads in rows].count(4), 2)
                self.assertWithin(rows[-1][0], facts["cpu"], 0.05)
                recorded, expected = self.coverage("cpu")
                self.assertEqual(recorded, self.total("cpu"))
                self.assertWithin(expected, facts["cpu"], 0.1)

    def test_an_attached_process_is_read(self):
        process = self.start("sleep", "60")
        self.stackreel("record", "--pid", process.pid, "--duration", "200ms")
        self.analyze()
        with open(f"/proc/{process.pid}/statm") as file:
            resident = int(file.read().split()[1]) * 4096
        [(pid, size)] = self.rows("select pid, rss_bytes from process_stats"
                                  " order by time_ns desc limit 1")
        self.assertEqual(pid, process.pid)
        self.assertWithin(size, resident, 0.1)

    def test_a_heap_that_explains_the_growth_gets_no_warning(self):
        for scenario in ("freed_but_kept", "by_malloc"):
            facts = self.measure(growth(), scenario, record=("--heap-interval", "4K"))
            for figure in self.coverage("inuse"):
                self.assertWithin(figure, 40 * MIB, 0.1, scenario)
            self.assertNotIn("resident", self.stackreel("query", "run.db", "leaks").stderr)
        self.assertWithin(self.value("select max(rss_bytes) from process_stats"), facts["resident"], 0.05)

    def test_memory_outside_the_heap_is_told_by_every_command(self):
        self.measure(growth(), "by_mmap", record=("--heap-interval", "4K"))
        told = r"the heap explains 3\.0\d? MiB of 4[2-5]\.\d MiB growth"
        for source in ("run.db", "run.reel"):
            for name, *rest in (("top", "-k", "inuse"), ("query", "leaks"), ("report",),
                                ("export", "-k", "heap", "-o", "heap.pb.gz"),
                                ("diff", source, "-k", "peak")):
                said = self.stackreel(name, source, *rest).stderr
                self.assertEqual(len([line for line in said.splitlines() if "explains" in line]), 1)
                self.assertRegex(said, told)
            overview = self.stackreel("info", source).stdout
            self.assertRegex(overview, told)
            self.assertNotRegex(overview, "Losses: +none")
        self.assertNotIn("explains", self.stackreel("top", "run.db", "-k", "cpu").stderr)

    def test_the_peak_of_a_short_command_is_not_all_growth(self):
        (self.dir / "large").write_bytes(b"\1" * 200 * MIB)
        self.measure(growth(), "reads_a_file_and_records")
        self.assertGreater(self.value("select max(rss_bytes) from process_stats"), 210 * MIB)
        self.assertNotIn("resident", self.stackreel("top", "run.reel", "-k", "alloc").stderr)
        self.assertLess(self.coverage("inuse")[1], 8 * MIB)

    def test_the_peak_of_a_child_that_is_not_followed_is_not_its_parents(self):
        child = build("truth/growth.c", "-static", *LINK_STATIC)
        self.measure(growth(), "spawns", child, record=("-e", "heap"))
        self.assertEqual(self.losses(), {"exec_not_followed": 1})
        self.assertEqual(self.coverage("inuse"), (0, 0))

    def test_a_process_whose_memory_cannot_be_read_is_not_read_more_often(self):
        self.measure(growth(), "outlives_main")
        self.assertLessEqual(self.value("select count(*) from process_stats"),
                             self.value("select duration_ns / 1e9 + 5 from recordings"))

    def test_drops_bear_only_on_their_own_time(self):
        recorder = self.start(STACKREEL, "record", "-e", "none", "--", growth(), "drops_then_works")
        recorder.stdout.readline()

        def has_counted():
            return "events_dropped" in self.stackreel("info", "run.reel").stdout

        self.wait_until(has_counted, "the drops to be counted")
        recorder.communicate("\n", timeout=60)
        self.analyze()
        for phase, status in (("burst", 4), ("calm", 0)):
            said = self.stackreel("diff", "run.db", "run.db", "--phase", phase, "--fail-above", 5,
                                  status=status).stderr
            self.assertEqual("events_dropped" in said, status == 4)


class Scripted(ScriptedScenario):
    def cpu_script(self, sampled_ms):
        script = Script().builtin_kinds()
        for index in range(sampled_ms):
            script.event("cpu", "ab", (index + 1) * SECOND // sampled_ms, MS)
        script.usage(0, cpu=7 * SECOND)
        script.usage(SECOND, cpu=8 * SECOND)
        return script

    def test_cpu_time_may_be_off_either_way(self):
        for sampled_ms, is_off in ((990, False), (600, True), (1500, True)):
            self.analyze(self.cpu_script(sampled_ms), SECOND)
            self.assertEqual(self.rows("select * from coverage where kind = 'cpu'"),
                             [(1, "cpu", sampled_ms * MS, SECOND)])
            said = self.stackreel("top", "run.db").stderr
            self.assertEqual("of the 1.00 s that the kernel counted" in said, is_off, said)

    def test_the_account_of_the_whole_recording_comes_first(self):
        script = self.cpu_script(1000)
        script.add("used", 3 * SECOND)
        self.analyze(script, SECOND)
        self.assertEqual(self.rows("select recorded, expected from coverage where kind = 'cpu'"),
                         [(SECOND, 3 * SECOND)])

    def test_a_wrapped_log_is_checked_over_the_time_that_it_has(self):
        script = Script().builtin_kinds()
        for step in range(1, 60001):
            script.event("cpu", "abcdefgh"[:1 + step * step % 7], step * 2 * MS + step**3 % 999, MS)
            if step % 500 == 0:
                script.usage(step * 2 * MS + 1000, cpu=step * MS)
        script.add("used", 60 * SECOND)
        self.analyze(script, 121 * SECOND, size=64 << 10)
        [(recorded, expected)] = self.rows("select recorded, expected from coverage where kind = 'cpu'")
        self.assertEqual(recorded, expected)
        self.assertLess(expected, 50 * SECOND)

    def test_one_process_does_not_hide_anothers_gap_and_small_ones_make_none(self):
        script = Script().builtin_kinds()
        script.event("alloc", "a", 1, 50 * MIB)  # from before the first reading
        script.event("alloc", "a", 3, 500 * MIB)  # mostly untouched
        grown = [10, 30] + [2] * 20
        for process, size in enumerate(grown):
            if process:
                script.process(100 + process)
            script.usage(2, anonymous=MIB, process=process)
            script.usage(9, anonymous=(1 + size) * MIB, process=process)
        self.analyze(script, 10)
        self.assertEqual(self.rows("select kind, recorded, expected from coverage where kind = 'inuse'"),
                         [("inuse", 10 * MIB, 40 * MIB)])

    def test_the_heap_is_compared_only_while_memory_was_read(self):
        script = Script().builtin_kinds()
        script.usage(2, anonymous=MIB)
        script.usage(5, anonymous=41 * MIB)
        script.event("alloc", "a", 7, 50 * MIB)
        script.usage(9, cpu=1)
        self.analyze(script, 10)
        self.assertEqual(self.rows("select recorded, expected from coverage where kind = 'inuse'"),
                         [(0, 40 * MIB)])

    def test_a_reading_after_its_process_has_ended_is_dropped(self):
        script = Script(end=50).builtin_kinds()
        for time in (10, 50, 51):
            script.usage(time, cpu=time)
        self.analyze(script, 100)
        self.assertEqual(self.rows("select time_ns from process_stats"), [(10,), (50,)])

    def test_an_earlier_database_has_the_relations_and_says_why_they_are_empty(self):
        packed = (ROOT / "tests" / "fixtures" / "version-1.db.gz").read_bytes()
        (self.dir / "old.db").write_bytes(gzip.decompress(packed))
        self.analyze(Script().builtin_kinds(), 1)
        for relation in ("coverage", "process_stats"):
            old, new = (self.stackreel("query", name, f"select * from {relation}")
                        for name in ("old.db", "run.db"))
            self.assertEqual(old.stdout, new.stdout)
            self.assertIn(f"has no {relation} to answer from", old.stderr)
