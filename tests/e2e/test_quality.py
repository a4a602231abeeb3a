"""Each answer comes with what bears on it, and the gate weighs that."""

import json
import re

from made_profiles import write_cpu_profile
from scripted import HEAP, MS, OPEN, Script, ScriptedScenario


def work(count=1000, size=1, cpu_ms=100):
    """A second in two phases, with events of each sort spread over both."""
    script = Script().builtin_kinds().kind("work", "count").kind("request", "count")
    script.mark(0, "first")
    script.mark(500 * MS, "second")
    for kind, stack, number, value in (("work", "ab", count, size), ("request", "a", 100, 1),
                                       ("cpu", "ac", cpu_ms, MS), ("alloc", "ad", 100, 1000)):
        for index in range(number):
            script.event(kind, stack, (index * 1000 * MS) // number + len(stack), value)
    return script


def wrapping(count):
    """Events at a steady rate for a log of 64 KiB, while another thread waits."""
    script = Script().builtin_kinds().kind("work", "count")
    for index in range(count):
        script.event("work", "ab", index * MS + index**3 % 997, 1000 + index**2 % 13)
    script.mark(0, "steady")  # as the collector carries it
    script.event("block", "ah", 0, count * MS, thread=script.thread(0, 101, "idle"), flags=OPEN)
    return script


class Warnings(ScriptedScenario):
    def said(self, name, *rest):
        answers = {self.stackreel(name, source, *rest).stderr.replace(source, "FILE")
                   for source in ("run.db", "run.reel")}
        self.assertEqual(len(answers), 1, "a database and its log say different things")
        return answers.pop()

    def test_a_loss_is_told_with_the_kinds_that_it_touches(self):
        self.analyze(work().loss("frees_dropped", 7).loss("cpu_unsampled_ns", 2000 * MS), 1000 * MS)
        frees, cpu = "frees_dropped (7)", "cpu_unsampled_ns (2.00 s)"
        for command, expected in (
                ("top -k inuse", {frees}), ("top -k alloc", set()), ("top", {cpu}),
                ("top -k work --format csv", set()), ("query hot-lines peak", {frees}),
                ("query leaks", {frees}), ("query by-thread", {cpu}), ("query select(1)", {frees, cpu}),
                ("export -k heap -o out.pb.gz", {frees}), ("export --every 200ms -o out.pb.gz", {cpu}),
                ("report", {frees, cpu})):
            with self.subTest(command):
                warnings = [line for line in self.said(*command.split()).splitlines() if "warning" in line]
                self.assertEqual(len(warnings), len(expected), warnings)
                self.assertEqual({text for text in expected if text in "".join(warnings)}, expected)

    def test_an_idle_rule_is_told_with_its_side(self):
        for name, stack in (("old.reel", "ab"), ("new.reel", "ac")):
            script = Script().kind("work", "count")
            script.event("work", stack, 1, 1)
            self.write_log(script, MS, name)
        (self.dir / "my.rules").write_text("drop fn_b\ndrop fn_c\n")
        said = self.stackreel("diff", "old.reel", "new.reel", "--rules", "my.rules").stderr
        self.assertEqual(re.findall(r"(\S+): my.rules:(\d): this rule", said),
                         [("old.reel", "2"), ("new.reel", "1")])

    def test_drops_are_told_with_the_times_that_they_touch(self):
        self.analyze(work().loss("events_dropped", 7, 100 * MS, 200 * MS), 1000 * MS)
        for flags, is_told in (("-k work", True), ("-k work --phase first", True),
                               ("-k work --phase second", False), ("-k work --to 50ms", False),
                               ("-k inuse --phase second", True), ("-k inuse --to 50ms", False)):
            self.assertEqual("events_dropped" in self.said("top", *flags.split()), is_told, flags)

    def test_waits_and_rates_are_clipped_to_what_a_wrapped_log_covers(self):
        self.analyze(wrapping(40000), 40000 * MS, size=64 << 10)
        covered = self.value("select duration_ns - complete_from_ns from recordings")
        self.assertLess(covered, 30000 * MS)
        self.assertEqual(self.exported("-k", "block"), {"fn_a;fn_h": covered})
        self.assertEqual(self.exported("-k", "block", "--phase", "steady"), {"fn_a;fn_h": covered})
        for query in ("by-phase", "by-host"):
            [row] = json.loads(self.stackreel("query", "run.db", query, "kind=block", "--format",
                                              "json").stdout)
            self.assertAlmostEqual(row["value_per_second"], 1e9, delta=1, msg=query)
        for flags, is_told in (("-k work", True), ("-k work --from 39s", False), ("-k inuse", False),
                               ("-k inuse --to 1s", True), ("-k peak --to 39s", True)):
            self.assertEqual("wrapped" in self.said("top", *flags.split()), is_told, flags)

    def test_a_question_without_data_says_so(self):
        script = Script().kind("work", "count")
        script.event("work", "a", 1, 1)
        self.analyze(script, 10)
        for query, lack in (("leaks", "heap was not recorded"), ("heap-trend", "heap was not recorded"),
                            ("short-lived", "heap was not recorded"), ("growth", "no phase was marked"),
                            ("by-phase", "no phase was marked"), ("by-label", "no event has a label"),
                            ("select * FROM recordings r, main.waits", "waits were not recorded")):
            self.assertIn(lack, self.said("query", query))
        for query in ("by-thread", "select 'from waits' as phases -- from allocations"):
            self.assertEqual(self.said("query", query), "")
        self.assertIn("no samples", self.said("top", "--from", "5ns", "--format", "json"))

    def test_code_without_names_is_told(self):
        for unnamed, is_told in ((900, True), (10, False)):
            write_cpu_profile(self.dir / "cpu.pb.gz", {("main", "0x7f00"): unnamed, ("main",): 100})
            self.stackreel("analyze", "cpu.pb.gz")
            for name, *rest in (("top",), ("query", "hot-functions"), ("export", "-o", "out.pb.gz")):
                said = self.stackreel(name, "run.db", *rest).stderr
                self.assertEqual("Code without names: 90% of cpu" in said, is_told, name)
                self.assertEqual(bool(said), is_told)

    def test_a_fleets_losses_are_told_once(self):
        for host in "abc":
            self.write_log(work(10).loss("events_dropped", 2), 1000 * MS, name=host)
        self.stackreel("analyze", *"abc")
        self.assertRegex(self.stackreel("top", "run.db").stderr, r"\A[^\n]*events_dropped \(6\).*\n\Z")

    def test_one_name_in_two_units_is_two_kinds(self):
        script = Script().kind("sent", "bytes").kind("sent", "count")
        script.event("sent", "a", 1, 100)
        script.add("event", 1, 0, "b", 2, 3, 0, 0, 0)
        self.assertIn("kinds_renamed", self.analyze(script, 10).stderr)
        self.assertEqual(self.rows("select kind, unit from kinds order by 1"),
                         [("sent:bytes", "bytes"), ("sent:count", "count")])
        self.assertEqual((self.totals("sent:bytes"), self.totals("sent:count")),
                         ({"fn_a": 100}, {"fn_b": 3}))


class Gate(ScriptedScenario):
    def gate(self, old, new, *flags, kind="work", status, last="finish"):
        self.write_log(old, 1000 * MS, name="old.reel")
        self.write_log(new, 1000 * MS, name="new.reel", last=last)
        return self.compare(*flags, kind=kind, status=status)

    def compare(self, *flags, kind="work", status):
        return self.stackreel("diff", "old.reel", "new.reel", "-k", kind, "--fail-above", 5, *flags,
                              status=status)

    def test_drops_matter_once_they_could_cross_the_limit(self):
        """The limit is 50 events above the old side's 1,000."""
        for old_drops, count, new_drops, status in (
                (0, 1000, 50, 0), (0, 1000, 51, 4), (0, 1040, 10, 0), (0, 1040, 11, 4),
                (5000, 1000, 0, 0), (0, 1100, 5000, 3), (40, 1100, 0, 3), (60, 1100, 0, 4)):
            with self.subTest(old_drops=old_drops, count=count, new_drops=new_drops):
                self.gate(work().loss("events_dropped", old_drops),
                          work(count).loss("events_dropped", new_drops), status=status)

    def test_the_answer_says_why_and_can_be_overruled(self):
        table = self.gate(work(), work(800).loss("events_dropped", 2000), status=4).stdout
        self.assertRegex(table, r"Inconclusive: .*new side.*events_dropped: 2,000")
        self.assertNotIn("Passed", table)
        answer = json.loads(self.compare("--format", "json", status=4).stdout)
        self.assertEqual(answer["outcome"], "inconclusive")
        allowed = self.compare("--allow-incomplete", status=0)
        self.assertIn("new.reel: events_dropped", allowed.stderr)
        self.stackreel("diff", "old.reel", "new.reel", "-k", "work")

    def test_drops_in_another_phase_do_not_matter(self):
        self.gate(work(), work().loss("events_dropped", 2000, MS, 100 * MS), "--phase", "second", status=0)
        self.compare("--phase", "first", status=4)

    def test_dropped_requests_may_explain_a_failure_per_request(self):
        self.gate(work(size=100), work(size=120).loss("events_dropped", 1), "--per", "request", status=3)
        self.gate(work(size=100), work(size=120).loss("events_dropped", 20), "--per", "request", status=4)

    def test_dropped_frees_may_hide_growth(self):
        self.gate(work().loss("frees_dropped", 50), work(), kind="inuse", status=4)
        self.compare(kind="alloc", status=0)

    def test_cpu_time_without_samples(self):
        for missing_ms, status in ((4, 0), (6, 4)):
            self.gate(work(), work().loss("cpu_unsampled_ns", missing_ms * MS), kind="cpu", status=status)

    def test_a_gap_that_both_runs_have_is_no_part_of_the_comparison(self):
        for missing_ms, status in ((55, 0), (80, 4)):
            self.gate(work().loss("cpu_unsampled_ns", 50 * MS),
                      work().loss("cpu_unsampled_ns", missing_ms * MS), kind="cpu", status=status)

    def test_dropped_cpu_samples_are_at_most_what_the_kernel_misses(self):
        for used_ms, status in ((102, 0), (110, 4)):
            new = work().loss("events_dropped", 9000)
            new.add("used", used_ms * MS)
            self.gate(work(), new, kind="cpu", status=status)

    def test_a_leak_outside_the_heap(self):
        def grown(size):
            script = work()
            script.usage(0, anonymous=1 << 20)
            script.usage(999 * MS, anonymous=size << 20)
            return script

        self.assertIn("outside", self.gate(grown(2), grown(32), kind="inuse", status=4).stdout)
        self.gate(grown(30), grown(32), kind="inuse", status=0)

    def test_without_cpu_samples_the_clocks_tell_who_worked(self):
        def leaking(size, cpu_ms):
            script = Script().kind("alloc", "bytes", HEAP, 1)
            if size:
                script.event("alloc", "a", 1, size)
            if cpu_ms:
                script.usage(0)
                script.usage(999 * MS, cpu=cpu_ms * MS)
            return script

        for cpu_ms in (200, None):
            self.gate(leaking(0, cpu_ms), leaking(99, cpu_ms), kind="inuse", status=3)
            self.gate(leaking(99, cpu_ms), leaking(0, cpu_ms), kind="inuse", status=0)
        self.gate(leaking(99, 200), leaking(0, 1), kind="inuse", status=4)

    def test_a_wrap_spoils_totals_but_not_rates(self):
        for name, count in (("old.reel", 30000), ("new.reel", 60000)):
            self.write_log(wrapping(count), count * MS, name=name, size=64 << 10)
        self.assertIn("wrapped", self.compare(status=4).stdout)
        self.compare("--requests", "30000:60000", status=4)
        self.compare("--per", "second", status=0)
        self.compare("--per", "second", kind="block", status=0)
        self.compare("--per", "work", kind="inuse", status=4)
        self.write_log(wrapping(30000), 30000 * MS, name="old.reel")
        self.compare("--per", "second", status=4)

    def test_a_cut_log_spoils_what_reaches_its_end(self):
        self.gate(work(), work(), last="flush", status=4)
        self.compare("--phase", "first", status=0)

    def test_damage(self):
        self.gate(work(), work().loss("damaged_log_blocks", 1), "--per", "second", status=4)

    def test_what_could_not_be_recorded(self):
        unseen = work().loss("exec_not_followed", 1)
        self.gate(unseen, unseen, status=0)
        self.gate(work(), unseen, status=4)
        linked_in = work().loss("heap_not_interposed", 1)
        self.gate(linked_in, linked_in, kind="alloc", status=4)

    def test_a_missing_kind(self):
        self.assertIn("no kind 'work'", self.gate(work(), Script().builtin_kinds(), status=4).stderr)
        self.compare("--per", "request", kind="cpu", status=4)
        self.compare("--allow-incomplete", status=1)
        self.compare(kind="wrok", status=1)

    def test_a_side_that_did_almost_no_work(self):
        idle = work(5, cpu_ms=1)
        for kind in ("work", "cpu"):
            self.assertIn("new side did almost no work", self.gate(work(), idle, kind=kind, status=4).stdout)
            self.assertIn("old side", self.gate(idle, work(), kind=kind, status=4).stdout)
        self.gate(idle, idle, kind="cpu", status=4)

    def test_a_busy_side_may_have_none_of_a_kind(self):
        self.gate(work(), work(0), status=0)
        self.gate(work(0), work(), status=3)
        self.compare(kind="mutex", status=0)
