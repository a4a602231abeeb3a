"""`query`: its formats, its ready queries, that it cannot write, and the manual's SQL."""

import contextlib
import csv
import io
import json
import re
import shlex
import sqlite3

from harness import ROOT
from scripted import MS, Script, ScriptedScenario

HOSTILE = b'=a,"b"\t\\\n\x1b[2J</script>\xff\xe2\x80\xae\xc3\xa9'


class Query(ScriptedScenario):
    def setUp(self):
        super().setUp()
        script = Script().builtin_kinds(wait_threshold=1000)
        search = script.thread(0, 101, "worker", {"route": "/search"})
        login = script.thread(0, 102, "worker", {"route": "/login"})
        script.thread(0, 103, HOSTILE)
        script.mark(0, "warm-up")
        script.mark(100 * MS, "steady")
        script.event("cpu", "abc", 1, 50, search)
        script.event("cpu", "aB", 2, 10, login)
        script.event("cpu", "ab", 3, 15, login)
        script.event("cpu", "adc", 101 * MS, 25)
        cache = script.event("alloc", "ae", 10, 1000)
        script.free(script.event("alloc", "af", 20, 64), 120)
        script.event("alloc", "ag", 102 * MS, 300, search)
        script.free(cache, 103 * MS)
        script.event("mutex", "ah", 104 * MS, 125)
        script.event("mutex", "ah", 105 * MS, 2000)
        script.event("mutex", "ah", 106 * MS, 9000)
        script.event("block", "a", 107 * MS, 5000, 3)
        self.analyze(script, 300 * MS)

    def query(self, *arguments, **options):
        return self.stackreel("query", "run.db", *arguments, **options).stdout

    def answer(self, command, columns):
        rows = json.loads(self.query(*command.split(), "--format", "json"))
        return [tuple(row[column] for column in columns.split()) for row in rows]

    def test_a_pid_that_was_used_again_shows_both_processes(self):
        [(title,)] = self.answer("by-process", "title")
        with contextlib.closing(sqlite3.connect(self.dir / "run.db")) as database, database:
            database.execute("update process set end_ns = 1e9")
            database.execute("""insert into process (recording_id, pid, parent_pid, command, start_ns)
                                select recording_id, pid, 1, 'later', 3e9 from process""")
        self.assertEqual(self.answer("by-process", "processes title"), [(2, f"{title} | later")])

    def test_every_ready_query(self):
        cases = [
            ("hot-functions limit=2", "function self total", [("fn_c", 75, 75), ("fn_b", 25, 75)]),
            ("hot-lines", "function self", [("fn_c", 75), ("fn_b", 15), ("fn_b", 10)]),
            ("hot-stacks cpu 2", "folded percent", [("fn_a;fn_b;fn_c", 50), ("fn_a;fn_b", 25)]),
            ("callers fn_c", "caller total percent", [("fn_b", 50, 66.7), ("fn_d", 25, 33.3)]),
            ("callees kind=alloc function=fn_a", "callee total",
             [("fn_e", 1000), ("fn_g", 300), ("fn_f", 64)]),
            ("leaks", "function caller bytes blocks", [("fn_g", "fn_a", 300, 1)]),
            ("growth", "phase function growth_bytes",
             [("warm-up", "fn_e", 1000), ("steady", "fn_g", 300)]),
            ("heap-trend", "function", []),  # test_over_time.py has a run in which something rises
            ("short-lived", "function mean_life_ns", [("fn_f", 100)]),
            ("short_lived within=1s", "function", [("fn_e",), ("fn_f",)]),
            ("lock-waits", "function waits total_ns p50_ns p90_ns p99_ns max_ns",
             [("fn_h", 10, 12000, 125, 2000, 9000, 9000)]),
            ("by-label", "key label value", [("route", "/search", 50), ("route", "/login", 25)]),
            ("by-label inuse route", "label value", [("/search", 300)]),
            ("by-thread", "thread threads percent", [("worker", 2, 75), ("main", 1, 25)]),
            ("by-process", "pid threads percent", [(100, 3, 100)]),
            ("by-process inuse by=title", "pid processes value", [(None, 1, 300)]),
            ("by-phase", "phase value value_per_second", [("warm-up", 75, 750), ("steady", 25, 125)]),
            ("by-host kind=peak", "host value", [("web1", 1300)]),
            ("by-module", "module self", [("scripted_log", 100)]),
            ("outliers", "", []),  # test_outliers.py has several hosts and runs
            ("trend fn_a", "run recordings", [("run.reel", 1)]),
            # test_latency_queries.py has logs with wall time, spans and holders.
            *((name, "", []) for name in ("time-split", "slow-spans", "stalls", "lock-holders")),
        ]
        for command, columns, rows in cases:
            self.assertEqual(self.answer(command, columns), rows, command)
        listed = set(re.findall(r"^\S+", self.stackreel("query", "--list").stdout, re.M))
        self.assertEqual(listed, {case[0].split()[0].replace("_", "-") for case in cases})
        manual = (ROOT / "docs" / "sql.md").read_text()
        self.assertEqual([name for name in listed if f"| `{name}`" not in manual], [])
        self.assertEqual(self.stackreel("query", "--show", "leaks").stdout,
                         (ROOT / "schema" / "queries" / "leaks.sql").read_text())

    def test_shown_queries_of_memory_need_only_their_limit(self):
        script = Script().builtin_kinds()
        script.mark(0, "steady")
        for step in range(20):
            script.event("alloc", "ab", step * MS + 1, 100)
        self.analyze(script, 20 * MS)
        for name in ("leaks", "growth", "heap-trend"):
            sql = self.stackreel("query", "--show", name).stdout
            plainly = "--format", "tsv", "--no-header"
            ready = self.query(name, "limit=5", *plainly)
            self.assertTrue(ready, name)
            for limit in ("limit=5", "5"):
                self.assertEqual(self.stackreel("query", "run.db", "-", limit, *plainly, input=sql).stdout,
                                 ready, name)
            self.assertEqual(self.execute("sqlite3", "-tabs", "run.db",
                                          input=".parameter set :limit 5\n" + sql).stdout, ready, name)

    def test_live_memory_under_a_time_filter(self):
        for words, columns, rows in (
                ("growth --phase steady", "phase function growth_bytes", [("steady", "fn_g", 300)]),
                ("growth --from 15ns --to 50ms", "phase function", []),
                ("leaks --to 50ms", "function bytes", [("fn_e", 1000)]),
                ("by-thread inuse --to 50ms", "thread value", [("main", 1000)]),
                ("by-thread peak --to 50ms", "thread value", [("main", 1064)]),
                ("by-label peak --last 198ms", "label value", [("/search", 300)]),
                ("by-phase inuse --to 103ms", "phase value", [("warm-up", 1000), ("steady", 300)])):
            self.assertCountEqual(self.answer(words, columns), rows, words)
        self.assertEqual(self.answer("hot-lines inuse --to 50ms", "function self"), [("fn_e", 1000)])
        self.assertEqual(self.answer("short-lived --to 50ms", "function"), [("fn_f",)])
        self.assertEqual(self.answer("leaks --thread worker", "function"), [("fn_g",)])
        for relation in ("allocations", "costs"):
            words = "query", "run.db", f"select count(*) from {relation}"
            self.assertRegex(self.stackreel(*words, "--to", "50ms").stderr, f"with --phase.*{relation}")
            self.assertNotIn("--phase", self.stackreel(*words).stderr)

    def test_the_manual_is_true(self):
        manual = (ROOT / "docs" / "sql.md").read_text().replace("'malloc'", "'fn_c'")
        statements = re.findall(r"```sql\n(.*?)```", manual, re.S)
        self.assertGreater(len(statements), 5)
        for sql in statements:
            ours = self.query(sql, "--format", "tsv", "--no-header")
            self.assertTrue(ours, sql)
            if "thread" not in sql:  # one thread's name needs escaping
                self.assertEqual(ours, self.execute("sqlite3", "-tabs", "run.db", input=sql).stdout)
        commands = re.findall(r"^stackreel (query .*)", manual, re.M)
        self.assertTrue(commands)
        for command in commands:
            words = shlex.split(command.replace("malloc", "fn_c"), comments=True)
            self.assertTrue(self.stackreel(*words).stdout, command)
        documented = {name: set(re.findall(r"`(\w+)`", columns)) for name, columns
                      in re.findall(r"^\| `(\w+)` \| an? [^|]* \| (.*) \|$", manual, re.M)}
        views = [name for name, in self.rows("select name from sqlite_master where type = 'view'")]
        self.assertEqual(documented, {
            view: {name for name, in self.rows("select name from pragma_table_info(?)", view)}
            for view in views})

    def test_hostile_text_stays_text_in_every_format(self):
        sql = "select thread, 1.5 n, null z from events where kind = 'block'"
        escaped = '=a,"b"\\t\\\\n\\x1b[2J</script>\\xff\\xe2\\x80\\xaeé'
        self.assertEqual(json.loads(self.query(sql, "--format", "json")),
                         [{"thread": HOSTILE.decode(errors="replace"), "n": 1.5, "z": None}])
        self.assertEqual(list(csv.reader(io.StringIO(self.query(sql, "--format", "csv")))),
                         [["thread", "n", "z"], ["'" + escaped.replace("\\n", "\n"), "1.5", ""]])
        self.assertEqual(self.query(sql, "--format", "tsv", "--no-header"),
                         escaped.replace("\\\\", "\\\\\\") + "\t1.5\t\n")
        self.assertEqual(self.query(sql, "--no-header").split(), [escaped, "1.5"])

    def test_json_is_valid_for_any_value(self):
        sql = "select 1e999 a, x'00ff' a, -5 \"q\"\"\", 1e300 e"
        self.assertEqual(json.loads(self.query(sql, "--format", "json")),
                         [{"a": "Inf", "a_2": "00ff", 'q"': -5, "e": 1e300}])
        self.assertEqual(json.loads(self.query("select 1 where 0", "--format", "json")), [])

    def test_a_long_table_keeps_every_row(self):
        sql = "with n(i) as (select 1 union select i + 1 from n where i < 12000) select i from n"
        self.assertEqual(self.query(sql).split(), ["i", *map(str, range(1, 12001))])

    def test_parameters_are_values_and_sql_may_come_from_a_file(self):
        self.assertEqual(self.query("select :a + 1, :b", "b=x'); --", "41", "--format", "csv",
                                    "--no-header"), "42,x'); --\n")
        self.assertEqual(self.query("-", "--no-header", input="\ufeff-- note\r\nselect 7;\r\n"), "7\n")
        self.assertEqual(self.query("-- note\nselect 7; -- end", "--no-header"), "7\n")

    def test_it_cannot_write(self):
        before = {path: path.read_bytes() for path in self.dir.iterdir()}
        for source in ("run.db", "run.reel"):
            for sql in ("delete from event", "delete from events", "drop view events",
                        "create table t(x)", "attach 'new.db' as new", "vacuum into 'copy.db'",
                        "pragma user_version = 9", "pragma journal_mode = wal"):
                self.assertRefused("query", source, sql, saying="read-only")
        self.assertEqual({path: path.read_bytes() for path in self.dir.iterdir()}, before)

    def test_mistakes_get_one_message(self):
        for words, status, message in (
                (["selec 1"], 1, 'bad SQL: near "selec"'),
                (["select nothing_here from events"], 1, "no such column: nothing_here"),
                (["select * from funtion_totals"], 1, "did you mean 'function_totals'"),
                (["select 1; select 2"], 1, "one statement"),
                (["select abs(-9223372036854775807 - 1)"], 1, "overflow"),
                ([""], 1, "no statement"),
                (["leeks"], 1, "did you mean 'leaks'"),
                (["callers"], 2, "needs function=VALUE"),
                (["callers", "n_c"], 1, "no function 'n_c'; did you mean 'fn_c'"),
                (["hot-lines", "kind=aloc"], 1, "did you mean 'alloc'"),
                (["hot-lines", "limt=3"], 2, "did you mean 'limit'"),
                (["leaks", "many"], 2, "limit needs a whole number"),
                (["select 1", "--format", "xml"], 2, "choose table, tsv, csv or json")):
            self.assertRefused("query", "run.db", *words, status=status, saying=message)
