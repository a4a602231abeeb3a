"""stackreel diff: its sums, its sense of noise, and its use as a gate."""

import json
import random
import re
import shutil

from harness import LINK_SHARED, Scenario
from made_profiles import write_cpu_profile


class DiffScenario(Scenario):
    def diff(self, *arguments, status=0):
        """The JSON answer, with its functions by name."""
        result = self.stackreel("diff", *arguments, "--format", "json", "-n", "0", status=status)
        answer = json.loads(result.stdout)
        return {**answer, "functions": {row["name"]: row for row in answer["functions"]}}


class RecordedTest(DiffScenario):
    def setUp(self):
        super().setUp()
        self.program = self.compile("report/scripted.c", *LINK_SHARED)

    def record(self, log, script, *options):
        self.stackreel("record", "-o", log, *options, "--", self.program, *script.split())

    def test_gate_passes_on_the_same_program_and_fails_on_a_regression(self):
        self.record("old.reel", "steady=250 planted=25", "-e", "cpu")
        self.record("same.reel", "steady=250 planted=25", "-e", "cpu")
        self.record("slow.reel", "steady=250 planted=250", "-e", "cpu")
        self.assertIn("Passed", self.stackreel("diff", "old.reel", "same.reel", "--fail-above", "5").stdout)
        failed = self.stackreel("diff", "old.reel", "slow.reel", "--fail-above", "5%", status=3).stdout
        self.assertRegex(failed, r"regressed +planted\n")
        self.assertNotRegex(failed, r"regressed +steady\n")
        self.stackreel("diff", "old.reel", "slow.reel")
        self.stackreel("diff", "slow.reel", "old.reel", "--fail-above", "5")

    def test_the_limit_is_a_share_of_the_old_grand_total(self):
        self.record("old.reel", "parse=900 render=100", "-e", "none")
        self.record("new.reel", "parse=800 render=200", "-e", "none")
        answer = self.diff("old.reel", "new.reel", "--fail-above", "10")
        self.assertEqual(answer["functions"]["render"], dict(
            name="render", old=100, new=200, self_change=100, noise=0, verdict="grew"))
        self.assertEqual(self.diff("old.reel", "new.reel", "--fail-above", "9.9", status=3)["regressions"], 1)

    def test_phases_per_request_and_per_second(self):
        self.record("run.reel", "mark=a request=10 parse=70 sleep=50 mark=b request=30 parse=210 render=3 sleep=150",
                    "-e", "none")
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        phases = ["run.db", "--old-phase", "a", "--new-phase", "b", "--kind", "work"]
        self.stackreel("diff", *phases, "--fail-above", "5", status=3)
        functions = self.diff(*phases, "--per", "request", "--fail-above", "5")["functions"]
        self.assertEqual([functions["parse"][key] for key in ("old", "new", "verdict")], [7, 7, ""])
        self.assertEqual(functions["render"]["new"], 0.1)
        self.assertEqual(self.diff(*phases, "--requests", "10:30")["functions"], functions)

        seconds = dict(self.rows("select name, (end_ns - start_ns) / 1e9 from phases"))
        parse = self.diff("run.db", *phases, "--per", "second")["functions"]["parse"]
        self.assertWithin(parse["old"], 70 / seconds["a"], 1e-6)
        self.assertWithin(parse["new"], 210 / seconds["b"], 1e-6)

    def test_heap_noise_follows_the_chance_of_being_sampled(self):
        self.record("old.reel", "churn=100000 hold=64", "-e", "heap")
        self.record("new.reel", "churn=100000 hold=80", "-e", "heap")
        functions = self.diff("old.reel", "new.reel", "--kind", "alloc", "--fail-above", "5", status=3)["functions"]
        self.assertEqual(functions["hold"]["verdict"], "regressed", "one block, but it is always seen")
        deviation = (2 * 100e6 * (512 << 10)) ** 0.5
        self.assertWithin(functions["churn"]["noise"], 3.7 * deviation, 0.25)

    def test_a_stripped_program_that_was_rebuilt_has_not_regressed(self):
        for log, flags in [("old.reel", []), ("new.reel", ["-falign-functions=256"])]:
            self.program = self.compile("report/scripted.c", "-s", *flags, *LINK_SHARED, output=log + ".exe")
            self.record(log, "parse=10 render=20", "-e", "none")
        unnamed = self.diff("old.reel", "new.reel", "--fail-above", "5")["functions"]["[functions without symbols]"]
        self.assertEqual((unnamed["old"], unnamed["new"]), (30, 30))
        self.stackreel("analyze", "old.reel", "--tag", "build=a")
        self.stackreel("analyze", "run.db", "new.reel", "--tag", "build=b")
        by_tags = self.diff("run.db", "--old-tag", "build=a", "--new-tag", "build=b", "--fail-above", "5")
        self.assertEqual(by_tags["functions"]["[functions without symbols]"], unnamed)
        shutil.copy(self.dir / "old.reel", self.dir / "same.reel")
        self.assertNotIn("[functions without symbols]", self.diff("old.reel", "same.reel")["functions"])

    def test_mistakes_are_named(self):
        self.record("run.reel", "mark=steady parse=1 mark=later request=1", "-e", "none")
        write_cpu_profile(self.dir / "cpu.pb.gz", {("main",): 1})
        for arguments, status, words in [
            ("run.reel", 2, "two profiles"),
            ("run.reel run.reel --fail-above lots", 2, "a percentage"),
            ("run.reel run.reel --fail-above -5", 2, "a percentage"),
            ("run.reel run.reel -o diff.txt", 2, ".html"),
            ("run.reel run.reel --requests 5:0", 2, "two counts"),
            ("run.reel run.reel --requests 5:6 --per second", 2, "exclude"),
            ("run.reel gone.db", 1, "gone.db"),
            ("run.reel cpu.pb.gz --kind work", 1, "cpu.pb.gz"),
            ("run.reel run.reel --new-phase stedy", 1, "steady"),
            ("run.reel run.reel --per reqest", 1, "request"),
            ("run.reel run.reel --per seconds", 1, "'second'"),
            ("run.reel run.reel --phase steady --per request", 1, "no such event"),
            ("cpu.pb.gz cpu.pb.gz --per second", 1, "no duration"),
            ("cpu.pb.gz cpu.pb.gz -o cpu.pb.gz", 1, "cpu.pb.gz"),
        ]:
            with self.subTest(arguments):
                self.assertIn(words, self.stackreel("diff", *arguments.split(), status=status).stderr)


class MadeTest(DiffScenario):
    def compare(self, old, new, *options, status=0, periods=(10**6, 10**6)):
        for name, counts, period in zip(("old.pb.gz", "new.pb.gz"), (old, new), periods):
            write_cpu_profile(self.dir / name, {("main", f): n for f, n in counts.items() if n}, period)
        return self.diff("old.pb.gz", "new.pb.gz", *options, status=status)

    def test_among_thousands_of_functions_chance_fails_none(self):
        chance = random.Random(7)
        names = [f"f{i}" for i in range(3000)]

        def run():
            return {name: sum(chance.random() < 0.05 for _ in range(400)) for name in names}

        old, new = run(), run()
        lone_test_alarms = sum(new[f] - old[f] > 2.33 * (new[f] + old[f]) ** 0.5 for f in names)
        self.assertGreater(lone_test_alarms, 5)
        self.compare(old, new, "--fail-above", "0", "--drift", "0")
        answer = self.compare(old, {**new, "f9": 100}, "--fail-above", "0", status=3)
        self.assertEqual([f for f, row in answer["functions"].items() if row["verdict"]], ["f9"])

    def test_a_few_heavy_samples_weigh_as_few(self):
        self.compare({"f": 100}, {"f": 4}, "--fail-above", "5", periods=(10**6, 10**8))
        self.compare({"f": 100}, {"f": 400}, "--fail-above", "5", status=3)

    def test_a_coarse_profile_may_have_missed_a_function(self):
        answer = self.compare({"f": 10}, {"f": 950, "g": 50}, "--fail-above", "1", periods=(10**8, 10**6))
        self.assertEqual(answer["functions"]["g"]["verdict"], "")

    def test_drift_is_what_most_functions_share_and_has_a_limit(self):
        old = {"a": 100_000, "b": 100_000, "c": 100_000}
        slower = {name: 108_000 for name in old}
        self.assertAlmostEqual(self.compare(old, slower, "--fail-above", "2")["drift"], 0.08)
        self.compare(old, slower, "--fail-above", "2", "--drift", "0", status=3)
        self.compare(old, {**old, "a": 108_000}, "--fail-above", "2", status=3)
        self.compare(old, {name: 115_000 for name in old}, "--fail-above", "2", status=3)

    def test_pprof_reads_the_difference(self):
        self.compare({"grew": 10, "same": 5, "gone": 7}, {"grew": 40, "same": 5, "came": 2}, "-o", "diff.pb.gz")
        traces = self.execute("go", "tool", "pprof", "-traces", "-unit=ms", "diff.pb.gz").stdout
        self.assertCountEqual(re.findall(r"(-?\d+)ms +(\w+)\n +main", traces),
                              [("30", "grew"), ("-7", "gone"), ("2", "came")])

    def test_recursion_counts_once(self):
        write_cpu_profile(self.dir / "cpu.pb.gz", {("main", "f", "g", "f"): 3, ("main", "f", "g"): 4})
        self.assertEqual(self.diff("cpu.pb.gz", "cpu.pb.gz")["functions"]["f"]["new"], 7e6)

    def test_names_cannot_control_the_terminal(self):
        self.compare({"main": 100}, {"\x1b[2Jname": 500})
        table = self.stackreel("diff", "old.pb.gz", "new.pb.gz", "--fail-above", "1", status=3).stdout
        self.assertIn(r"Failed: \x1b[2Jname", table)
        self.assertNotIn("\x1b", table)
