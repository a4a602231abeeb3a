"""--host and --tag: a part of a database answers as a database of that part does."""

import contextlib
import gzip
import json
import sqlite3

from harness import ROOT
from report_payload import unpack
from scripted import MS
from several_hosts import SeveralHosts


class ChosenRecordings(SeveralHosts):
    def setUp(self):
        super().setUp()
        self.make("all.db", "web0.reel", "web1.reel", "web2.reel")

    def test_a_part_answers_as_a_database_of_its_logs(self):
        self.make("part.db", "web0.reel", "web2.reel")
        choice = ["--host", "web[02]"]
        self.assertSameRelations("all.db", "part.db", *choice)
        self.assertSameSelections("all.db", "part.db", *choice)
        for command in (["info"], ["top", "--kind", "alloc"], ["query", "by-host"], ["annotate", "fn_b"],
                        ["query", "leaks", "--phase", "steady"], ["query", "by-phase", "kind=mutex"],
                        ["query", "hot-functions"]):
            with self.subTest(command):
                part = self.stackreel(command[0], "part.db", *command[1:])
                chosen = self.stackreel(command[0], "all.db", *command[1:], *choice)
                self.assertEqual((chosen.stdout + chosen.stderr).replace("all.db (host web[02])", "part.db"),
                                 part.stdout + part.stderr)

    def test_a_page_has_only_the_chosen_recordings(self):
        self.make("part.db", "web2.reel")
        pages = []
        for source, *choice in (["part.db"], ["all.db", "--host", "web2"]):
            self.stackreel("report", source, "-o", "page.html", *choice)
            pages.append(json.loads(unpack((self.dir / "page.html").read_text())))
        for key in ("recordings", "processes", "phases", "kinds"):
            self.assertEqual(pages[1][key], pages[0][key], key)
        self.assertEqual((pages[1]["filter"], pages[1]["narrowed"]["path"], pages[1]["narrowed"]["hosts"]),
                         ("host web2", "all.db", ["web2"]))

    def test_only_the_chosen_recordings_have_notices_and_names(self):
        self.assertIn("cpu_unsampled_ns", self.stackreel("top", "all.db", "--host", "web1").stderr)
        self.assertNotIn("cpu_unsampled_ns", self.stackreel("top", "all.db", "--host", "web0").stderr)
        for option, name in (("--phase", "drain"), ("--span", "vacuum"), ("--thread", "janitor"), ("--pid", "201"),
                             ("--label", "shard=1"), ("--kind", "rows")):
            self.assertRefused("top", "all.db", "--host", "web0", option, name,
                               saying=rf"all.db \(host web0\) has no .*'{name}'")

    def test_a_log_is_chosen_or_not(self):
        for follow in ([], ["--follow"]):
            self.assertIn("fn_a", self.stackreel("top", "web1.reel", "--host", "web*", *follow).stdout)
            self.assertRefused("top", "web1.reel", "--host", "web2", *follow,
                               saying=r"web1.reel has no host 'web2' \(it has web1\)")
            self.assertRefused("top", "web1.reel", "--tag", "run=1", *follow, saying=r"no tag 'run=1' \(it has none\)")


class Tags(SeveralHosts):
    """Host n has 8 samples of 1 ms and 8 of n + 1 ms."""

    def setUp(self):
        super().setUp()
        self.make("run.db", "web0.reel", "--tag", "run=1", "--tag", "build=it's a=b")
        self.make("run.db", "run.db", "web1.reel", "--tag", "run=2", "--host", "web*")
        self.make("run.db", "run.db", "web2.reel", "--tag", "run=3", "--tag", "build=new")

    def cpu_ms(self, *filter):
        return sum(self.exported("--kind", "cpu", *filter).values()) // MS

    def test_each_key_must_have_one_of_its_values(self):
        self.assertEqual(self.cpu_ms("--tag", "build=it's a=b"), 16)
        self.assertEqual(self.cpu_ms("--tag", "run=2", "--tag", "run=3"), 24 + 32)
        self.assertEqual(self.cpu_ms("--tag", "run=2", "--tag", "build=new", "--tag", "run=3"), 32)
        self.assertEqual(self.cpu_ms("--host", "web*"), 24)
        self.assertEqual(self.cpu_ms("--host", "web?", "--tag", "run=1"), 16)
        self.assertEqual(self.ask("run.db", "select key, value from recording_tags", "--tag", "run=2"),
                         ['{"key": "run", "value": "2"}'])
        self.assertIn("Tags:      build=new\n           run=3\n", self.stackreel("info", "run.db").stdout)

    def test_a_choice_of_nothing_says_what_there_is(self):
        for choice, said in [(["--tag", "run=7"], r"no tag 'run=7' \(it has run=3, run=2, run=1\)"),
                             (["--tag", "biuld=new"], "did you mean 'build=new'"),
                             (["--host", "web0", "--host", "db"], r"no host 'db' \(it has web0, web\*, web2\)"),
                             (["--host", "web0", "--tag", "run=2"], "no recording with all of: host web0, run=2")]:
            for command in (["top", "run.db"], ["query", "run.db", "select 1"]):
                self.assertRefused(*command, *choice, saying=said)
        self.assertRefused("analyze", "web0.reel", "--tag", "run", status=2, saying="KEY=VALUE")
        self.assertRefused("analyze", "web0.reel", "--host=", status=2, saying="--host needs a name")

    def test_the_last_tag_of_a_key_holds(self):
        self.assertIn("'run=1' is dropped", self.make("run.db", "web0.reel", "--tag", "run=1", "--tag", "run=2").stderr)
        self.assertEqual(self.rows("select key, value from recording_tags"), [("run", "2")])

    def test_diff_compares_two_parts_of_one_database(self):
        expected = self.stackreel("diff", "web0.reel", "web2.reel").stdout
        for sides in (["--old-tag", "run=1", "--new-tag", "run=3"], ["--old-host", "web0", "--new-host", "web2"],
                      ["run.db", "--tag", "run=1", "--new-tag", "run=3"]):
            self.assertEqual(self.stackreel("diff", "run.db", *sides).stdout, expected)
        self.assertRefused("diff", "run.db", "--old-tag", "run=1", status=2, saying="a tag or a host for each side")

    def test_an_earlier_database_has_hosts_and_no_tags(self):
        (self.dir / "old.db").write_bytes(gzip.decompress((ROOT / "tests/compat/0.1.0/fleet.db.gz").read_bytes()))
        self.assertEqual(self.ask("old.db", "select * from recording_tags"), [])
        with contextlib.closing(sqlite3.connect(self.dir / "old.db")) as database, database:
            database.execute("update recording set host = 'web' || recording_id")
        self.assertEqual(self.ask("old.db", "select sum(value) as v from totals where kind = 'alloc'", "--host", "web2"),
                         self.ask("old.db", "select sum(value) as v from events where kind = 'alloc' and recording_id = 2"))
        self.stackreel("info", "old.db", "--host", "web2")
