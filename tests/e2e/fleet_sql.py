"""A user's SQL at a ClickHouse address: the relations, the manual's examples, types and writing."""

import json
import re

from busy_server import END, busy_server
from harness import ROOT
from query_logs import ODD_TEXT, python_service
from several_hosts import host_script
from two_stores import TwoStores

MANUAL = (ROOT / "docs" / "fleet-sql.md").read_text()
COLUMNS = {name: re.findall(r"`(\w+)`", columns) for name, columns in
           re.findall(r"^\| `(\w+)` \| (`\w+`(?:, `\w+`)+) \|$", MANUAL, re.M)}
ONLY_IN_CLUSTER = {"functions", "label_keys", "label_values", "number"}
FILTERED = ["events", "waits", "costs", "totals", "recording_totals", "spans", "loop_stalls"]


class OwnSql(TwoStores):
    def fill(self):
        for host, script in {"web1": host_script(1), "web2": busy_server(), "web3": python_service(self)}.items():
            self.write_log(script, END, name=f"{host}.reel", host=host)
        (self.dir / "import.folded").write_text("main;malloc 7\nmain;parse;parse 3\n")
        self.stackreel("export", "web1.reel", "--kind", "heap", "-o", "heap.pb.gz")
        self.store(["web1.reel", "web2.reel", "--tag", "run=1432"], ["web3.reel", "import.folded", "heap.pb.gz"])

    def ask(self, sql, *words, source=None, **options):
        return json.loads(self.stackreel("query", source or self.address, sql, *words, "--format", "json",
                                         **options).stdout)

    def assertRefused(self, *arguments, saying, status=1):
        result = self.stackreel(*arguments, status=status)
        errors = [line for line in result.stderr.splitlines() if not line.startswith("stackreel: warning: ")]
        self.assertEqual((result.stdout, len(errors)), ("", 1), result.stderr)
        self.assertIn(saying, errors[0])

    def meanings(self, source):
        """For each column of ids, what tells their rows in any store."""
        def by_id(sql):
            return {id: tuple(rest) for id, *rest in (row.values() for row in self.ask(sql, source=source))}

        spans = by_id("select span_id, name, start_ns, pid from spans")
        meanings = {"recording_id": by_id("select recording_id, source from recordings"),
                    "stack_id": by_id("select stack_id, folded from stacks"), "span_id": spans, "parent_id": spans,
                    "process_id": by_id("select process_id, pid, start_ns from processes"),
                    "module_id": by_id("select module_id, path from modules"), "event_id": {}}
        if source == self.address:
            stretches = by_id("select stretch_id, span_id from stretches")
            meanings["stretch_id"] = {id: spans[span] for id, (span,) in stretches.items()}
        return meanings

    def assertSameRelations(self, relations, *options):
        if not hasattr(OwnSql, "ids"):
            OwnSql.ids = {source: self.meanings(source) for source in (self.address, "all.db")}
        for relation in relations:
            with self.subTest(relation, options=options):
                remote, local = ([
                    repr([self.ids[source][name].get(value) if name in self.ids[source] else
                          float(f"{value:.9g}") if name == "count" else value
                          for name, value in row.items() if name not in ONLY_IN_CLUSTER])
                    for row in self.ask(f"select * from {relation}", *options, source=source)]
                    for source in (self.address, "all.db"))
                self.assertSameItems(sorted(remote), sorted(local))

    def test_the_relations_are_as_documented_and_hold_what_sqlites_do(self):
        described = {name: [] for name in COLUMNS}
        for table, column in self.cluster.sql(
                "select table, name from system.columns where database = currentDatabase()", self.database):
            described.get(table, []).append(column)
        self.assertEqual(described, COLUMNS)
        local = [name for name, in self.rows("select name from sqlite_master where type = 'view'", database="all.db")]
        self.assertEqual(set(COLUMNS) - set(local), {"stretches", "totals_by_recording"})
        self.assertSameRelations(local)

    def test_filters(self):
        self.assertSameRelations(FILTERED, "--phase", "steady", "--from", "350ms", "--to", "800ms")
        self.assertSameRelations(FILTERED, "--span", "request", "--slower-than", "p50", "--thread", "pool-*")
        self.assertSameRelations(["recordings", "processes", "function_totals"], "--tag", "run=1432")
        self.assertEqual(self.ask("select count() as n, any(r.host) as one from recordings r", "--host", "web2"),
                         [{"n": 1, "one": "web2"}])
        self.assertEqual(self.ask(f'select count() as n from "{self.database}".recordings', "--host", "web2"), [{"n": 1}])
        self.assertEqual([row["name"] for row in self.ask("describe events", "--host", "web2")], COLUMNS["events"])
        self.assertRefused("query", self.address, "select 1 in recordings", "--host", "web2", saying="recordings")
        self.assertRefused("query", self.address, "select 1", "--frames", "managed", saying="only ready queries")

    def test_rows_of_no_commit_are_not_shown(self):
        sums = "select (select sum(value) from events) as a, (select sum(value) from totals) as b"
        before = self.ask(sums)
        for shard in (1, 2):
            for table, ids in (("event", 2), ("context", 2), ("total", 1)):
                names = [name for name, *_ in self.cluster.sql(f"describe {table}", self.database, shard)]
                copied = [f"intDiv({name}, 2)" if name in ("batch_id", "context_id")[:ids] else name for name in names]
                self.cluster.sql(f"insert into {table} select {', '.join(copied)} from {table}", self.database, shard)
        self.assertEqual(self.ask(sums), before)

    def test_the_manuals_examples(self):
        examples = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)
        answers = [self.ask(sql.replace("malloc", "fn_b")) for sql in examples]
        self.assertEqual([bool(rows) for rows in answers], [True] * 5)
        self.assertEqual(answers[0], self.ask(examples[0], source="all.db"))
        self.assertEqual(answers[4], self.ask(
            "select reason, sum(value) / 1e6 as blocked_ms from events join spans s using (span_id) where state = 'blocked'"
            " and name = 'request' and duration_ns > 10e6 group by 1 order by 2 desc", source="all.db"))

    def test_types_nulls_and_parameters(self):
        sql = ("select -3 as i, 0.5 as r, 1 / 0 as big, nullIf(1, 1) as none, '\\\\N' as not_none, '7' as digits,"
               " ['a\\'b'] as list, :text as `a\tb`, 1 - :n as n, ':n' as quoted /* :m */ -- it's :m\n;")
        self.assertEqual(self.ask(sql, f"text={ODD_TEXT}", "n=-2"), [
            {"i": -3, "r": 0.5, "big": "inf", "none": None, "not_none": "\\N", "digits": "7", "list": "['a\\'b']",
             "a\tb": ODD_TEXT, "n": 3, "quoted": ":n"}])
        self.assertEqual(self.ask("select '' as empty"), [{"empty": ""}])
        self.assertEqual(self.ask("select 1 as one where 0"), [])
        for format in ("table", "tsv", "csv"):
            self.assertSame("query", "select source, host, duration_ns from recordings order by source", "--format", format)

    def test_mistakes_get_one_message_and_no_rows(self):
        for sql, saying in (("select * from event_lables", "event_lables"), ("select 1; select 2", "one statement"),
                            ("select 1 format CSV", "--format"), (" -- nothing", "no statement"),
                            ("select throwIf(number = 900000) from system.numbers limit 999999", "throwIf")):
            self.assertRefused("query", self.address, sql, saying=saying)
        self.assertRefused("query", self.address, "select :n", status=2, saying="needs n=VALUE")

    def test_nothing_is_written(self):
        tables = "select name from system.tables where database = currentDatabase() order by name"
        before = self.ask(tables)
        for sql in ("drop table events", "insert into layout values (9, '')", "create table t (n Int8) engine = Log",
                    "/* select */ alter table event delete where 1", "select * from numbers(1) settings readonly = 0"):
            self.assertRefused("query", self.address, sql, saying="read-only")
        self.assertEqual(self.ask(tables), before)
        for user in ("writer", "reader"):
            self.assertEqual(self.ask("select value from system.settings where name = 'readonly'",
                                      source=self.cluster.address(self.database, shard=2, user=user),
                                      env={"STACKREEL_CLICKHOUSE_PASSWORD": self.cluster.password}), [{"value": "1"}])
