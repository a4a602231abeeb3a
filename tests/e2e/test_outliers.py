"""The ready queries `outliers` and `trend`, on hosts whose samples are drawn from known shares."""

import collections
import json
import random

from scripted import MS, Script, ScriptedScenario

SHARES = {"ab": 40, "ac": 25, "acd": 20, "ae": 10, "af": 5}


class Fleet(ScriptedScenario):
    def setUp(self):
        super().setUp()
        self.random = random.Random(18)

    def draw(self, shares, samples):
        return collections.Counter(self.random.choices(list(shares), list(shares.values()), k=samples))

    def record(self, name, counts, host=None, seconds=1, kind="cpu"):
        script = Script().builtin_kinds()
        for stack, count in counts.items():
            for _ in range(count):
                script.event(kind, stack, MS, MS)
        self.write_log(script, seconds * 1000 * MS, name=f"{name}.reel", host=host or name)
        return f"{name}.reel"

    def ask(self, *words):
        return json.loads(self.stackreel("query", "run.db", *words, "--format", "json").stdout)


class Outliers(Fleet):
    def among_logs(self, hosts, *words, **options):
        logs = [self.record(f"web{n}", counts, **options) for n, counts in enumerate(hosts)]
        self.stackreel("analyze", *logs, "-o", "run.db")
        return self.ask("outliers", *words)

    def among_imports(self, hosts, *words):
        """(number, function) of each outlier. An import costs no process to write."""
        for n, counts in enumerate(hosts):
            (self.dir / str(n)).write_text("".join(f"main;{leaf} {count}\n" for leaf, count in counts.items()))
        self.stackreel("analyze", *map(str, range(len(hosts))), "-o", "run.db")
        return [(int(row["host"]), row["function"]) for row in self.ask("outliers", *words)]

    def test_it_names_the_odd_hosts_and_their_functions(self):
        hosts = [self.draw(SHARES, 1000 + 300 * n) for n in range(7)]
        hosts[2] = self.draw({**SHARES, "ag": 50}, 1500)
        hosts[5] = self.draw({**SHARES, "acd": 0}, 1500)
        odd, lacking = self.among_logs(hosts)
        self.assertEqual((odd["host"], odd["function"], odd["typical_percent"]), ("web2", "fn_g", 0))
        self.assertAlmostEqual(odd["percent"], hosts[2]["ag"] / 15, delta=0.051)
        self.assertEqual((lacking["host"], lacking["function"], lacking["percent"]), ("web5", "fn_d", 0))
        self.assertAlmostEqual(lacking["typical_percent"], 20, delta=2)
        self.assertEqual([row["host"] for row in self.ask("outliers", "points=25.5")], ["web2"])
        self.assertEqual(self.ask("outliers", "--host", "web[0134]"), [])
        self.assertRefused("query", "run.db", "outliers", "points=many", status=2, saying="needs a number")

    def test_three_hosts_are_enough_and_live_memory_counts(self):
        hosts = [self.draw(SHARES, 500), self.draw({**SHARES, "af": 60}, 500), self.draw(SHARES, 500)]
        self.assertEqual([(row["host"], row["function"]) for row in self.among_logs(hosts, "inuse", kind="alloc")],
                         [("web1", "fn_f")])
        result = self.stackreel("query", "run.db", "outliers", "--host", "web0", "--host", "web1", "--no-header")
        self.assertEqual(result.stdout, "")
        self.assertIn("two hosts, and it takes three", result.stderr)

    def test_sampling_noise_is_no_difference(self):
        shares = {f"f{rank}": 1 / rank for rank in range(1, 60)}
        for count in (3, 4, 200):
            sizes = [self.random.choice((3, 20, 100, 1000, 5000)) for _ in range(count)]
            self.assertEqual(self.among_imports([self.draw(shares, size) for size in sizes], "points=0"), [])

    def test_hosts_that_all_vary_are_no_outliers_but_one_beyond_them_is(self):
        hosts = [{"parse": int(self.random.gauss(30000, 4000)), "send": 60000, "log": 10000} for _ in range(30)]
        self.assertEqual(self.among_imports(hosts), [])
        hosts[7]["log"] = 30000
        self.assertEqual(self.among_imports(hosts), [(7, "log")])

    def test_a_third_of_the_hosts_may_be_odd_alike(self):
        hosts = [self.draw({**SHARES, "spin": 20 * (n % 3 == 0)}, 2000) for n in range(12)]
        self.assertCountEqual(self.among_imports(hosts), [(n, "spin") for n in (0, 3, 6, 9)])

    def test_many_small_functions_differ_together(self):
        more = {f"extra{n}": 0.2 for n in range(100)}
        hosts = [self.draw({**SHARES, **(more if n == 4 else {})}, 5000) for n in range(6)]
        self.assertEqual(self.among_imports(hosts), [(4, "[small functions]")])


class Trend(Fleet):
    def analyze_runs(self, *runs, **options):
        """Each is (tags, seconds, the counts of each host)."""
        for n, (tags, seconds, hosts) in enumerate(runs):
            logs = [self.record(f"{n}-{host}", counts, f"web{host}", seconds, **options)
                    for host, counts in enumerate(hosts)]
            self.stackreel("analyze", *logs, *(f"--tag={tag}" for tag in tags), "-o", f"{n}.db")
        self.stackreel("analyze", *(f"{n}.db" for n in range(len(runs))), "-o", "run.db")

    def trend(self, *words):
        return [tuple(row.values()) for row in self.ask("trend", *words)]

    def test_runs_of_any_size_and_length_compare_in_the_order_of_their_numbers(self):
        self.analyze_runs((["run=10", "build=a"], 2, [{"ac": 20, "acd": 40, "ab": 40}]),
                          (["run=9", "build=a"], 1, [{"ac": 10, "accd": 10, "ab": 30}] * 2),
                          (["run=11", "build=b"], 1, [{"ab": 5}]))
        self.assertEqual(self.trend("fn_c"), [("9", 2, 20 * MS, 40 * MS, 40, 20 * MS, None),
                                              ("10", 1, 20 * MS, 60 * MS, 60, 30 * MS, 50),
                                              ("11", 1, 0, 0, 0, 0, -100)])
        self.assertEqual(self.trend("fn_c", "limit=2"), self.trend("fn_c")[1:])
        self.assertEqual([row[:4] for row in self.trend("fn_c", "tag=build")],
                         [("a", 3, 40 * MS, 100 * MS), ("b", 1, 0, 0)])
        self.assertEqual(self.trend("fn_c", "--host", "web1"), [("9", 1, 10 * MS, 20 * MS, 40, 20 * MS, None)])
        self.assertRefused("query", "run.db", "trend", "fn_c", "tag=built", saying="no tag 'built'.*'build'")

    def test_a_level_is_not_divided_by_time(self):
        self.analyze_runs((["run=1"], 1, [{"ab": 10}] * 2), (["run=2"], 5, [{"ab": 12}]), kind="alloc")
        self.assertEqual([row[-2:] for row in self.trend("fn_b", "kind=inuse")], [(None, None), (None, 20)])
