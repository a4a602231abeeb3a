"""Every ready query gives the same rows from the cluster as from SQLite.

Each query gets two combinations of filters. With STACKREEL_EVERY_FILTER=1 it also gets each filter
alone, which takes some minutes."""

import json
import os

from busy_server import busy_server
from harness import ROOT
from made_profiles import write_cpu_profile
from query_logs import END, ODD_TEXT, event_loops, many_marks, nested_spans, python_service, wrapping_log
from two_stores import TwoStores

QUERIES = sorted(path.stem for path in (ROOT / "schema" / "queries").glob("*.sql"))
FILTERS = ["--phase steady", "--from 300ms", "--to 450ms", "--last 250ms", "--pid 200", "--thread pool-*",
           "--label route=/a", "--state blocked", "--idle with", "--idle only", "--span query", "--tag run=2",
           "--span request --slower-than p50", "--host web*", "--frames managed", "--charge own", "--charge leaf"]
COMBINED = ["--phase steady --from 250ms --to 850ms --thread pool-* --host web*",
            "--last 800ms --pid 100 --pid 200 --label route=/a --span request --slower-than 15ms --tag run=2"]
KINDS = ["wall", "inuse", "cpu", "peak", "block", "mapped", "alloc", "mapped_peak", "holder", "sent", "mutex"]
REQUIRED = {"callers": ["fn_h"], "callees": ["fn_a"], "trend": ["fn_b"], "short-lived": ["100ms"]}


def text_of(query):
    return (ROOT / "schema" / "queries" / f"{query}.sql").read_text()


class Queries(TwoStores):
    def ask(self, query, *words, **options):
        limit = ["limit=200"] if ":limit" in text_of(query) and not any("limit=" in word for word in words) else []
        return self.assertSame("query", query, *limit, *words, "--format", "json", **options)

    def assertRows(self, query, *words):
        rows = self.ask(query, *words)
        self.assertTrue(not rows or json.loads(rows), f"no rows: {query} {words}")


class ReadyQueries(Queries):
    def fill(self):
        logs = {"web1": busy_server(1), "web2": busy_server(2), "web3": busy_server(3), "loops": event_loops(),
                "nested": nested_spans(3), "python": python_service(self)}
        for host, script in logs.items():
            self.write_log(script, END, name=f"{host}.reel", host=host)
        self.write_log(wrapping_log(), END, name="wrapped.reel", host="wrapped", size=64 << 10)
        self.stackreel("export", "web1.reel", "--kind", "heap", "--to", "700ms", "-o", "heap.pb.gz")
        self.stackreel("export", "web2.reel", "--kind", "cpu", "--to", "700ms", "-o", "cpu.pb.gz")
        (self.dir / "ours.rules").write_text("library fn_[cdh]\n")
        # After so many samples, the steps that run in parts begin another.
        write_cpu_profile(self.dir / "many.pb.gz", {("main", "work"): 5_000_000})
        self.store(["web1.reel", "loops.reel", "python.reel", "many.pb.gz", "--tag", "run=1", "--rules", "ours.rules"],
                   ["web2.reel", "web3.reel", "nested.reel", "wrapped.reel", "--tag", "run=2", "--rules", "ours.rules"],
                   ["heap.pb.gz", "cpu.pb.gz"])
        self.assertEqual(self.rows("select host from recordings where complete_from_ns", database="all.db"),
                         [("wrapped",)])
        self.assertEqual(self.value("select max(samples) from recording_totals", database="all.db"), 5_000_000)

    def kinds_for(self, query):
        if "first with samples" in text_of(query):
            return [[f"kind={kind}"] for kind in KINDS]
        choices = ["inuse", "mapped"] if "inuse, mapped" in text_of(query) else ["mutex", "block"]
        return [[f"kind={kind}"] for kind in choices] if ":kind" in text_of(query) else [[]]

    def test_each_query_has_rows(self):
        for query in QUERIES:
            self.assertRows(query, *REQUIRED.get(query, []))

    def test_each_query_under_the_filters(self):
        for number, query in enumerate(QUERIES):
            kinds, words = self.kinds_for(query), REQUIRED.get(query, [])
            for turn, chosen in enumerate(COMBINED):
                self.ask(query, *words, *kinds[(2 * number + turn) % len(kinds)], *chosen.split())
            for turn, chosen in enumerate(FILTERS if os.environ.get("STACKREEL_EVERY_FILTER") else []):
                kind = kinds[0 if "--state" in chosen or "--idle" in chosen else (number + turn) % len(kinds)]
                self.ask(query, *words, *kind, *chosen.split(), statuses=(0, 2))

    def test_parameters_frames_and_states(self):
        for words in ("by-process peak by=title", "by-label wall ROU% --state running", "by-host wall --idle with",
                      "by-label limit=1", "by-phase block", "by-thread inuse",
                      "time-split by=name --idle only", "leaks pattern=growing",
                      "hot-lines --frames managed", "callers fn_b --charge own --from 100ms",
                      "lock-waits --frames managed", "growth limit=1 --charge leaf", "stalls limit=3 --to 600ms",
                      "slow-spans request percentile=50", "slow-spans query slower_than=1ms --span request",
                      "outliers alloc points=0.5 --frames managed", "trend fn_h run inuse limit=2"):
            self.assertRows(*words.split())

    def test_names_stay_data(self):
        self.assertRows("callers", ODD_TEXT)
        self.assertRows("slow-spans", ODD_TEXT, "--phase", ODD_TEXT, "--label", f"route={ODD_TEXT}")
        self.assertRows("stalls", "--thread", ODD_TEXT[:15])

    def test_a_table_has_short_names_and_a_read_only_user_gets_it(self):
        self.assertSame("query", "hot-stacks", "--frames", "managed")
        address = self.cluster.address(self.database, shard=2, user="reader")
        self.assertEqual(self.stackreel("query", address, "leaks", env={
            "STACKREEL_CLICKHOUSE_PASSWORD": self.cluster.password}).stdout, self.stackreel("query", "all.db", "leaks").stdout)


class OneServer(Queries):
    """It has few kinds, spans that are nested deep, and very many marks."""

    def fill(self):
        self.write_log(nested_spans(40), END)
        self.write_log(many_marks(), END, name="marks.reel", host="marks")
        self.store(["run.reel", "marks.reel"], is_spread=False)

    def test_many_marks(self):
        self.assertRows("growth")
        self.assertRows("growth", "--from", "200ms", "--to", "700ms")

    def test_deep_spans(self):
        self.assertRows("slow-spans", "request", "percentile=70")

    def test_queries_of_what_was_not_recorded(self):
        for query in ("leaks", "growth", "heap-trend", "short-lived", "lock-holders", "stalls", "by-label"):
            self.assertEqual(json.loads(self.ask(query, "--host", "web1")), [])
