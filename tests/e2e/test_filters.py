"""--last, every filter on every ready query and on the report, and diff's windows."""

import json
import re

from busy_server import END, busy_server
from report_payload import unpack
from scripted import MS, Script, ScriptedScenario

FILTERS = ["--phase steady", "--from 300ms", "--to 450ms", "--last 250ms", "--pid 200", "--thread pool-1",
           "--label route=/a", "--state blocked", "--idle only", "--span query",
           "--span request --slower-than 35ms", "--frames managed"]
WITHOUT_STATES = "growth heap-trend leaks lock-holders lock-waits short-lived".split()
WITHOUT_FUNCTIONS = "by-host by-label by-phase by-process by-thread time-split".split()


class Filters(ScriptedScenario):
    def setUp(self):
        super().setUp()
        self.analyze(busy_server(), END)

    def ready_queries(self):
        """Each as the words that run it, on wall time where it takes any kind."""
        for name, parameters in re.findall(r"^(\S+).*((?:\n .*)*)", self.stackreel("query", "--list").stdout, re.M):
            if name == "outliers":  # it needs several hosts: see test_outliers.py
                continue
            yield [name, *["kind=wall"] * ("first with samples" in parameters),
                   *["function=fn_h" if name == "callers" else "function=fn_a"] * ("  function\n" in parameters),
                   *["within=100ms"] * (name == "short-lived")]

    def answer(self, words, source="run.db"):
        return self.stackreel("query", source, *words, "--format", "tsv").stdout.replace("part.reel", "run.reel")

    def test_every_filter_changes_every_ready_query_or_is_refused(self):
        for words in self.ready_queries():
            whole = self.answer(words)
            self.assertGreater(len(whole.splitlines()), 1, words)
            for chosen in FILTERS:
                command = [*words, *chosen.split()]
                if words[0] in WITHOUT_STATES and re.match("--state|--idle", chosen):
                    self.assertRefused("query", "run.db", *command, status=2, saying="needs wall time, and")
                elif words[0] in WITHOUT_FUNCTIONS and "--frames" in chosen:
                    self.assertRefused("query", "run.db", *command, status=2, saying="names no function")
                else:
                    self.assertNotEqual(self.answer(command), whole, command)

    def test_repeated_pids_and_threads_give_the_answer_of_a_log_with_only_those(self):
        for chosen, threads in (("--pid 200 --pid 300", [3, 4]), ("--thread main --thread pool-*", [0, 1, 2])):
            self.write_log(busy_server(only=threads), END, name="part.reel")
            self.stackreel("analyze", "part.reel", "-o", "part.db")
            for words in self.ready_queries():
                if words[0] != "slow-spans" or "--pid" in chosen:  # a span has no one thread
                    self.assertEqual(self.answer([*words, *chosen.split()]), self.answer(words, "part.db"),
                                     (words, chosen))

    def test_up_to_a_time_gives_the_answer_of_a_log_that_ends_there(self):
        for end in (450, 350):
            script = busy_server(until=end * MS)
            script.lines = [line.replace(f"process 200 {400 * MS}", "process 200 -1") if end < 400 else line
                            for line in script.lines]
            self.write_log(script, end * MS, name="part.reel")
            self.stackreel("analyze", "part.reel", "-o", "part.db")
            for query in ("leaks", "leaks kind=mapped", "growth", "heap-trend", "by-thread inuse", "by-label peak",
                          "by-process mapped_peak", "by-phase mapped", "by-phase cpu", "by-host cpu"):
                self.assertEqual(self.answer([*query.split(), "--to", f"{end}ms"]),
                                 self.answer(query.split(), "part.db"), (query, end))

    def test_memory_queries_add_up_to_top_in_any_time(self):
        for chosen in ("--phase steady", "--from 450ms --to 550ms", "--last 250ms", "--phase warm-up --pid 200"):
            for query, kind in (("leaks", "inuse"), ("by-thread", "inuse"), ("by-process", "peak")):
                rows = self.answer([query, f"kind={kind}", *chosen.split()]).splitlines()[1:]
                self.assertEqual(sum(int(row.split("\t")[0]) for row in rows),
                                 sum(self.exported("-k", kind, *chosen.split()).values()), (query, chosen))
        self.assertIn("was marked 2 times", self.stackreel("query", "run.db", "leaks", "--phase", "steady").stderr)

    def test_rates_divide_by_the_filters_time(self):
        for query, chosen, seconds in (("by-host", "--last 250ms", 0.25), ("by-host", "--phase steady", 0.7),
                                       ("by-phase", "--from 250ms --to 300ms", 0.05)):
            [row] = json.loads(self.stackreel("query", "run.db", query, *chosen.split(), "--format", "json").stdout)
            self.assertAlmostEqual(row["value_per_second"], row["value"] / seconds, delta=0.1)

    def test_every_filter_changes_the_report(self):
        def page(*chosen):
            text = self.stackreel("report", "run.db", "-o", "-", *chosen).stdout
            return re.sub(rb'"filter":"[^"]*"', b"", unpack(text)), re.findall(r'id="packed-[^>]*>([^<]+)<', text)

        pages = [page(*chosen.split()) for chosen in ["", *FILTERS, "--pid 200 --pid 300",
                                                      "--thread pool-1 --thread cron"]]
        self.assertEqual([pages.count(one) for one in pages], [1] * len(pages))

    def test_last_counts_from_the_end_of_each_recording(self):
        for kind in ("cpu", "wall", "inuse", "peak"):
            self.assertEqual(self.exported("-k", kind, "--last", "250ms"), self.exported("-k", kind, "--from", "750ms"))
        self.assertEqual(self.exported("--last", "1h"), self.exported())
        self.write_log(busy_server(seed=2), 1100 * MS, name="longer.reel")
        self.stackreel("analyze", "run.reel", "longer.reel", "-o", "run.db")
        self.assertEqual(sum(self.exported("--last", "300ms").values()), self.value(
            "select sum(value) from events join recordings using (recording_id)"
            " where kind = 'cpu' and time_ns >= duration_ns - ?", 300 * MS))
        (self.dir / "in.folded").write_text("a;b 1\n")
        for words, status, saying in (("run.db --last 0", 2, "a time above zero"),
                                      ("run.db --last 100ms --phase warm-up", 1, "lie outside that phase"),
                                      ("in.folded --last 1s", 1, "have no times")):
            self.assertRefused("top", *words.split(), status=status, saying=saying)


class Windows(ScriptedScenario):
    def setUp(self):
        """fn_b does the same in every second of ten. fn_c does as much again in the last two."""
        super().setUp()
        script = Script().builtin_kinds().kind("work", "items")
        for time in range(0, 10000, 100):
            script.event("work", "ab", time * MS, 7)
            script.event("alloc", "ad", time * MS, 10)
            if time >= 8000:
                script.event("work", "ac", time * MS, 7)
        self.analyze(script, 10000 * MS)

    def diff(self, words, status=0):
        answer = json.loads(self.stackreel("diff", "run.db", "-k", *words.split(), "--format", "json", status=status).stdout)
        return answer["per"], {row["name"]: (row["old"], row["new"]) for row in answer["functions"] if row["name"] != "fn_a"}

    def test_windows_of_one_length_are_compared_as_they_are(self):
        self.assertEqual(self.diff("work --old-from 1s --old-to 3s --new-from 8s --new-to 10s --fail-above 5", 3),
                         ("", {"fn_b": (140, 140), "fn_c": (0, 140)}))

    def test_others_are_compared_per_second_unless_the_kind_is_a_level(self):
        windows = "--old-to 1s --new-from 2s --new-to 6s --fail-above 5"
        self.assertEqual(self.diff(f"work {windows}"), ("second", {"fn_b": (70, 70)}))
        self.assertEqual(self.diff(f"work {windows} --totals", 3), ("", {"fn_b": (70, 280)}))
        self.assertEqual(self.diff(f"work {windows} --per alloc"), ("alloc", {"fn_b": (7, 7)}))
        self.assertEqual(self.diff(f"inuse {windows}", 3), ("", {"fn_d": (100, 600)}))
        self.assertEqual(self.diff("work run.reel --new-from 9s --new-to 1m"),
                         ("second", {"fn_b": (70, 70), "fn_c": (14, 70)}))

    def test_the_page_names_the_windows(self):
        said = self.stackreel("diff", "run.db", "-k", "work", "--old-to", "4s", "--new-from", "8s", "-o", "diff.html")
        page = unpack((self.dir / "diff.html").read_text()).decode()
        self.assertRegex(page, r"run.db \(0 ns to 4.00 s\) . run.db \(8.00 s to 10.0 s\)")
        for text in (said.stdout, page):
            self.assertIn("The old side covers 4.00 s and the new one 2.00 s", text)

    def test_mistakes_are_named(self):
        for words, status, saying in (("--old-to 1s", 2, "a window, a tag or a host for each side"),
                                      ("--old-from 2s --old-to 1s --new-to 3s", 2, "old window must begin before"),
                                      ("--old-to 1s --new-to 0", 2, "new window must begin before"),
                                      ("--old-to 1s --new-to 2s --totals --per second", 2, "--totals excludes"),
                                      ("--old-to 1s --new-from 11s", 1, "lasts only 10.0 s")):
            self.assertRefused("diff", "run.db", *words.split(), status=status, saying=saying)
